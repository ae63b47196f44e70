//! `stackable report` and `stackable flamegraph`.

use crate::arguments::{self, Format, Selection, Weight};
use crate::failure::{Failure, say};
use crate::output;
use stackable_reports::render::text::{self, Listing, Screen};
use stackable_reports::render::{self, flamegraph};
use stackable_reports::{Options, Profile, Report, analyse};
use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

/// Writes the text or JSON report.
pub fn report(arguments: &arguments::Report) -> Result<ExitCode, Failure> {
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
    let report = read(&arguments.selection, file, false)?;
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

/// Writes the flame graph.
pub fn flamegraph(arguments: &arguments::Flamegraph) -> Result<ExitCode, Failure> {
    let fallback = (arguments.output.is_none() && io::stdout().is_terminal())
        .then_some(Path::new("flamegraph.svg"));
    let file = arguments.output.as_deref().or(fallback);
    let report = read(&arguments.selection, file, true)?;
    say_grave_notes(&report);
    let weight = match arguments.weight {
        Weight::Objects => flamegraph::Weight::Objects,
        Weight::Bytes => flamegraph::Weight::Bytes,
    };
    let svg = flamegraph::draw(&report, weight).map_err(Failure::new)?;
    output::write(file, svg.as_bytes())?;
    if let Some(path) = fallback {
        say(format_args!("wrote {}", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// Puts on stderr what a reader must know before trusting the result.
pub fn say_grave_notes(report: &Report) {
    for note in report.notes.iter().filter(|note| note.kind.is_grave()) {
        say(&note.text);
    }
}

fn read(selection: &Selection, output: Option<&Path>, stacks: bool) -> Result<Report, Failure> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    if let Some(output) = output.and_then(identity)
        && let Some(profile) = selection
            .profiles
            .iter()
            .find(|path| identity(path) == Some(output))
    {
        let cause = format!(
            "the output would overwrite the profile {}",
            profile.display()
        );
        return Err(Failure::new(cause).cure("Name another file with -o."));
    }
    let profiles: Result<Vec<_>, _> = selection.profiles.iter().map(Profile::open).collect();
    let options = Options {
        own: selection.own.clone(),
        wrappers: selection.wrapper.clone(),
        processes: selection.process.clone(),
        stacks,
    };
    analyse(&profiles.map_err(Failure::new)?, &options).map_err(Failure::new)
}
