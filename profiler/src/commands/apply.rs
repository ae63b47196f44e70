//! `stackable apply`.

use crate::failure::{Failure, LAUNCHER_FAILED, say};
use crate::launch::{self, Trial, Watching};
use crate::output;
use crate::reading::{Scope, say_grave_notes};
use clap::{Args, ValueEnum};
use stackable_reports::apply::{self, Choice, Outcome, Plan};
use stackable_reports::{Options, Report, compare, place};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable apply app.stackable -- ./app input.txt      What the verdicts would save
  stackable apply --clusters app.stackable -- ./app     The same with clusters
  stackable apply --poison --compare p -- ./app         Tests the verdicts; runs it twice";

#[derive(Debug, Args)]
#[command(override_usage = "stackable apply [OPTIONS] <PROFILE>... -- <PROGRAM>")]
pub struct Arguments {
    /// Also serve clusters, from a mature space
    #[arg(long)]
    clusters: bool,
    /// Overwrite objects as they are released, so that a wrong verdict shows
    #[arg(long)]
    poison: bool,
    /// Assume that native code and other threads keep no pointer; a program where they do may crash
    #[arg(long)]
    optimistic: bool,
    /// Run the program a second time, without regions, and compare; its side effects happen twice
    #[arg(long)]
    compare: bool,
    /// What to write [default: text, or json for a FILE that ends in .json]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the report to this file, not to stderr
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    watching: Watching,
    /// Profiles, recordings or folders of them; a site is served only if it was stackable in each
    #[arg(value_name = "PROFILE", required = true)]
    profiles: Vec<PathBuf>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, last = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// With every site, for a script
    Json,
}

/// Runs the program, and ends as it ended.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    launch::check(&arguments.command[0])?;
    let own = |failure: Failure| failure.status(LAUNCHER_FAILED);
    let format = output::format(arguments.format, arguments.output.as_deref()).map_err(own)?;
    let (report, plan) = prepare(arguments).map_err(own)?;
    let trial = Trial {
        command: &arguments.command,
        watching: &arguments.watching,
        plan: &plan,
        runs_twice: arguments.compare,
        needs_descriptors: arguments.output.is_some(),
    };
    let (exit, runs) = trial.run()?;
    let written = runs.and_then(|runs| {
        let second = runs
            .second
            .as_ref()
            .map(|(usage, is_same)| (usage, *is_same));
        write(
            arguments.output.as_deref(),
            format.unwrap_or(Format::Text),
            &Outcome::new(&plan, &report, (&runs.first, exit), second),
        )
    });
    written.unwrap_or_else(say);
    Ok(launch::end_as(exit))
}

/// Whatever can go wrong without the program does so before it runs.
fn prepare(arguments: &Arguments) -> Result<(Report, Plan), Failure> {
    let (scope, file) = (&arguments.scope, arguments.output.as_deref());
    let (report, placements) = scope.study(&arguments.profiles, file, Options::default(), place)?;
    say_grave_notes(&report);
    if report.summary.conservative.is_none() && !arguments.optimistic {
        let cause = "the profile has no conservative verdicts: it is from a run with --quick";
        return Err(
            Failure::new(cause).cure("Run the program again without --quick, or add --optimistic.")
        );
    }
    if arguments.clusters && !report.clustering.as_ref().is_some_and(|it| it.has_edges) {
        return Err(super::clusters::no_edges());
    }
    if let Some(path) = file {
        let opened = File::options().append(true).create(true).open(path);
        opened.map_err(|error| output::cannot_write(path, &error))?;
    }
    let choice = Choice {
        clusters: arguments.clusters,
        poison: arguments.poison,
        optimistic: arguments.optimistic,
    };
    let plan = Plan::new(&report, &placements, choice);
    Ok((report, plan))
}

fn write(file: Option<&Path>, format: Format, outcome: &Outcome) -> Result<(), Failure> {
    let written = match format {
        Format::Json => compare::json(outcome),
        Format::Text => apply::text(
            outcome,
            file.map_or_else(|| output::screen(&io::stderr()), |_| Default::default()),
        ),
    };
    if file.is_some() {
        return output::write(file, written.as_bytes());
    }
    let _ = io::stderr().write_all(written.as_bytes());
    Ok(())
}
