//! `stackable diff`.

use crate::comparing::Presentation;
use crate::failure::Failure;
use crate::reading::Scope;
use clap::Args;
use stackable_reports::compare;
use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable diff before.stackable after.stackable       What a change did
  stackable diff --format json main/ branch/            Two folders of runs, for a script";

#[derive(Debug, Args)]
pub struct Arguments {
    /// The profile, or folder of them, from before the change
    old: PathBuf,
    /// The one from after it, of the same work
    new: PathBuf,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    scope: Scope,
}

/// Writes what has changed. Any change is a success: failing is for `check`.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let output = arguments.presentation.output.as_deref();
    let report = |path| arguments.scope.report(slice::from_ref(path), output, false);
    let diff = compare::diff(&report(&arguments.old)?, &report(&arguments.new)?);
    arguments.presentation.write(&diff, compare::text::diff)?;
    Ok(ExitCode::SUCCESS)
}
