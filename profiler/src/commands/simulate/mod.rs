//! `stackable simulate`.

mod parameters;
mod values;

use crate::failure::{Failure, say};
use crate::output;
use crate::progress::Progress;
use crate::reading::{Scope, say_grave_notes, spare};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Args, ValueEnum};
use stackable_reports::render::{self, text};
use stackable_reports::simulate::{COLLECTORS, Experiment, Size, simulate};
use stackable_reports::{Options, Profile, Traces, compare, place};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable run --trace -o app.stackable -- ./app       Record a trace first
  stackable simulate app.stackable                      Every collector, in four ways
  stackable simulate -o app.html app.stackable          A page with plots
  stackable simulate --collector appel --heap 8M app.stackable  One collector, in 8 MiB
  stackable simulate --verdicts a.stackable b.stackable  Place b's objects by a's verdicts";

#[derive(Debug, Args)]
pub struct Arguments {
    /// What to write [default: text, or what the extension of FILE stands for]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Simulate only these [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = collectors())]
    collector: Vec<String>,
    /// Each collector's memory, as 64M, or as 3x for a multiple of the live bytes [default: 3x, at least 256K]
    #[arg(long, value_name = "SIZE", value_parser = values::heap)]
    heap: Option<Size>,
    /// Other heap sizes, for the JSON and the page [default: eight, from 0.4 to 4 times the heap]
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = values::heap)]
    sweep: Vec<Size>,
    /// Try no other size, and so find no smallest heap; faster
    #[arg(long, conflicts_with = "sweep")]
    one_size: bool,
    /// Take stackable sites and clusters from these profiles, not from the traced one
    #[arg(long, value_name = "PROFILE")]
    verdicts: Vec<PathBuf>,
    /// Assume that native code keeps no pointer
    #[arg(long)]
    optimistic: bool,
    #[command(flatten)]
    scope: Scope,
    /// A profile from `stackable run --trace`; its process with the most objects is replayed
    #[arg(value_name = "PROFILE")]
    profile: PathBuf,
    #[command(flatten)]
    parameters: parameters::Arguments,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// Everything, for a script (.json)
    Json,
    /// The report's page, with plots (.html)
    Html,
}

fn collectors() -> PossibleValuesParser {
    let value =
        |kind: &stackable_reports::simulate::Kind| PossibleValue::new(kind.name).help(kind.about);
    PossibleValuesParser::new(COLLECTORS.iter().map(value))
}

/// Replays the trace, and writes the result.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let file = arguments.output.as_deref();
    let format = output::format(arguments.format, file)?.unwrap_or(Format::Text);
    if format == Format::Html && file.is_none() && io::stdout().is_terminal() {
        let failure = Failure::new("the page is for a browser, and stdout is a terminal");
        return Err(failure.cure("Add -o app.html.").status(2));
    }
    if format == Format::Text && !arguments.sweep.is_empty() {
        let failure = Failure::new("--sweep does not apply to the text format");
        return Err(failure
            .cure("Leave out --sweep, or use --format json|html.")
            .status(2));
    }
    let traced = std::slice::from_ref(&arguments.profile);
    spare(traced, file)?;
    let traces = open(&arguments.profile)?;
    let trace = (traces.busiest(&arguments.scope.process)).map_err(Failure::new)?;

    let mut scope = arguments.scope.clone();
    let judged = match &arguments.verdicts[..] {
        [] => traced,
        others => {
            // A pid means nothing in another run.
            scope.process.retain(|it| it.parse::<u32>().is_err());
            others
        }
    };
    let wanted = Options {
        stacks: format == Format::Html,
        ..Options::default()
    };
    let (report, placements) = scope.study(judged, file, wanted, place)?;
    say_grave_notes(&report);
    if !trace.is_known_to(&placements) {
        let failure =
            Failure::new("the verdicts are not of the traced program, or of another build of it");
        return Err(failure.cure("Profile this build, or leave out --verdicts."));
    }
    if report.summary.conservative.is_none() && !arguments.optimistic {
        let failure = Failure::new("a run with --quick has no conservative verdicts");
        return Err(failure.cure("Add --optimistic, or name another profile."));
    }
    if traces.count() > 1 && arguments.scope.process.is_empty() {
        say(format_args!(
            "of {} traced processes, the one with the most objects is replayed; --process names another",
            traces.count()
        ));
    }

    let experiment = Experiment {
        collectors: arguments.collector.clone(),
        heap: arguments.heap,
        sweep: arguments.sweep.clone(),
        one_size: arguments.one_size,
        optimistic: arguments.optimistic,
        parameters: arguments.parameters.get(),
    };
    let progress = Progress::start("replaying the trace");
    let simulation = simulate(trace, &placements, &experiment).map_err(Failure::new)?;
    drop(progress);
    let mut bytes = Vec::new();
    match format {
        Format::Json => bytes = compare::json(&simulation).into(),
        Format::Html => {
            render::html_with(&report, Some(&simulation), &mut bytes).map_err(Failure::new)?
        }
        Format::Text => {
            let screen = file.map_or_else(|| output::screen(&io::stdout()), |_| Default::default());
            bytes = text::simulation(&simulation, screen).into();
        }
    }
    output::write(file, &bytes)?;
    Ok(ExitCode::SUCCESS)
}

fn open(path: &Path) -> Result<Traces, Failure> {
    if path.exists() && !path.is_file() {
        let failure = Failure::new(format!("{} is not a regular file", path.display()));
        return Err(failure.cure("Name one profile: its trace is read several times."));
    }
    if let Some(traces) = Traces::open(path).map_err(Failure::new)? {
        return Ok(traces);
    }
    // The file may be no profile at all, or a damaged one.
    Profile::open(path).map_err(Failure::new)?;
    Err(Failure::new(format!("{} has no trace", path.display()))
        .cure("Run the program with `stackable run --trace`. It must allocate, and merging keeps no trace."))
}
