//! `stackable report`.

use crate::failure::Failure;
use crate::output;
use crate::reading::{Selection, say_grave_notes};
use clap::{Args, ValueEnum};
use stackable_reports::render;
use stackable_reports::render::text::{self, Listing, Screen};
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable report app.stackable                        One screen
  stackable report --all --details app.stackable        Every site, with its reasons
  stackable report --format json a.stackable b.stackable  Two runs as one, for a script
  stackable report --process cc1 make.stackable         One program of a build";

#[derive(Debug, Args)]
pub struct Arguments {
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Write to this file, not to stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// List the first N sites, not those that fit the screen
    #[arg(long, value_name = "N", conflicts_with = "all")]
    pub top: Option<usize>,
    /// List every site, those with no advice too
    #[arg(long)]
    pub all: bool,
    /// Give each site's advice, reasons, homes, escapes and native calls
    #[arg(long)]
    pub details: bool,
    /// List the recorded processes, not the sites
    #[arg(long, conflicts_with_all = ["top", "all", "details"])]
    pub list_processes: bool,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Writes the text or JSON report.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let file = arguments.output.as_deref();
    let listing = Listing {
        top: if arguments.all {
            Some(usize::MAX)
        } else {
            arguments.top
        },
        details: arguments.details,
    };
    if arguments.format == Format::Json && (arguments.top.is_some() || arguments.list_processes) {
        return Err(
            Failure::new("the JSON report always holds every site and every process")
                .cure("Leave out --top and --list-processes.")
                .status(2),
        );
    }
    let report = arguments.selection.report(file, false)?;
    let screen = file.map_or_else(|| output::screen(&io::stdout()), |_| Screen::default());
    let mut bytes = Vec::new();
    match arguments.format {
        Format::Json => {
            render::json(&report, &mut bytes).map_err(Failure::new)?;
            say_grave_notes(&report);
        }
        Format::Text if arguments.list_processes => bytes = text::processes(&report, screen).into(),
        Format::Text => bytes = text::report(&report, screen, listing).into(),
    }
    output::write(file, &bytes)?;
    Ok(ExitCode::SUCCESS)
}
