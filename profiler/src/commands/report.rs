//! `stackable report`.

use super::flamegraph::Weight;
use crate::failure::{Failure, say};
use crate::output;
use crate::reading::{Selection, say_grave_notes};
use clap::{Args, ValueEnum};
use stackable_reports::render::text::{self, Listing, Screen};
use stackable_reports::render::{self, sarif};
use stackable_reports::{AdviceKind, Options, Report, analyse};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable report app.stackable                        One screen
  stackable report --all --details app.stackable        Every site, with its reasons
  stackable report -o app.html app.stackable            A page with source and a flame graph
  stackable report -o app.sarif app.stackable           The advice, for code scanning
  stackable report --format json a.stackable b.stackable  Two runs as one, for a script
  stackable report --process cc1 make.stackable         One program of a build";

#[derive(Debug, Args)]
pub struct Arguments {
    /// What to write [default: text, or what the extension of FILE stands for]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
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
    /// What the number of a folded stack stands for [default: objects]
    #[arg(long, value_enum)]
    pub weight: Option<Weight>,
    /// The top of the repository, to which SARIF's paths are relative [default: .]
    #[arg(long, value_name = "FOLDER")]
    pub source_root: Option<PathBuf>,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// One page that works offline, for a browser (.html)
    Html,
    /// Everything, for a script (.json)
    Json,
    /// A row for each site, for a spreadsheet (.csv)
    Csv,
    /// The advice, for code scanning and editors (.sarif)
    Sarif,
    /// The stacks, for flame graph tools (.folded)
    Folded,
    /// The stacks, for pprof (.pprof, .pb.gz)
    Pprof,
}

/// Writes the report in one of its formats.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let file = arguments.output.as_deref();
    let format = output::format(arguments.format, file)?.unwrap_or(Format::Text);
    refuse_idle_options(arguments, format)?;
    if file.is_none() && io::stdout().is_terminal() {
        refuse_terminal(format)?;
    }
    let wanted = Options {
        stacks: matches!(format, Format::Html | Format::Folded | Format::Pprof),
        clusters: format == Format::Html,
        ..Options::default()
    };
    let Selection { scope, profiles } = &arguments.selection;
    let report = scope.study(profiles, file, wanted, analyse)?;
    if format != Format::Text {
        say_grave_notes(&report);
    }
    let bytes = render(&report, format, arguments).map_err(Failure::new)?;
    output::write(file, &bytes)?;
    Ok(ExitCode::SUCCESS)
}

fn refuse_terminal(format: Format) -> Result<(), Failure> {
    let (cause, cure) = match format {
        Format::Html => ("the page is for a browser", "Add -o app.html."),
        Format::Pprof => ("a pprof profile is binary", "Add -o app.pb.gz."),
        _ => return Ok(()),
    };
    let cause = format!("{cause}, and stdout is a terminal");
    Err(Failure::new(cause).cure(cure).status(2))
}

/// Refuses an option that asks for what the format cannot give.
fn refuse_idle_options(arguments: &Arguments, format: Format) -> Result<(), Failure> {
    let options: [(_, _, &[Format]); 4] = [
        (
            "--top",
            arguments.top.is_some(),
            &[Format::Text, Format::Csv, Format::Sarif],
        ),
        (
            "--list-processes",
            arguments.list_processes,
            &[Format::Text],
        ),
        ("--weight", arguments.weight.is_some(), &[Format::Folded]),
        (
            "--source-root",
            arguments.source_root.is_some(),
            &[Format::Sarif],
        ),
    ];
    let name = |format: &Format| format!("{format:?}").to_lowercase();
    for (option, is_given, formats) in options {
        if is_given && !formats.contains(&format) {
            let cause = format!("{option} does not apply to the {} format", name(&format));
            let names: Vec<_> = formats.iter().map(name).collect();
            let cure = format!("Leave out {option}, or use --format {}.", names.join("|"));
            return Err(Failure::new(cause).cure(cure).status(2));
        }
    }
    Ok(())
}

fn render(report: &Report, format: Format, arguments: &Arguments) -> io::Result<Vec<u8>> {
    let top = arguments.top.unwrap_or(usize::MAX).min(report.sites.len());
    let mut bytes = Vec::new();
    match format {
        Format::Text => bytes = as_text(report, arguments).into(),
        Format::Html => render::html(report, &mut bytes)?,
        Format::Json => render::json(report, &mut bytes)?,
        Format::Csv => render::csv(&report.sites[..top], &mut bytes)?,
        Format::Sarif => sarif::write(report, &source_root(report, arguments)?, top, &mut bytes)?,
        Format::Folded => {
            let weight = arguments.weight.unwrap_or(Weight::Objects);
            bytes = render::folded(report, weight.into()).into();
        }
        Format::Pprof => render::pprof(report, &mut bytes)?,
    }
    Ok(bytes)
}

fn as_text(report: &Report, arguments: &Arguments) -> String {
    let screen = match arguments.output {
        Some(_) => Screen::default(),
        None => output::screen(&io::stdout()),
    };
    if arguments.list_processes {
        return text::processes(report, screen);
    }
    let listing = Listing {
        top: arguments.all.then_some(usize::MAX).or(arguments.top),
        details: arguments.details,
    };
    text::report(report, screen, listing)
}

/// Warns if code scanning could place no result, which it would not say itself.
fn source_root(report: &Report, arguments: &Arguments) -> io::Result<sarif::Root> {
    let root = sarif::Root::new(arguments.source_root.as_deref().unwrap_or(Path::new(".")))?;
    let mut files = (report.sites.iter())
        .filter(|site| site.advice.kind != AdviceKind::None)
        .filter_map(|site| site.file.as_deref());
    if let Some(example) = files.clone().next()
        && !files.any(|file| root.holds(file))
    {
        say(format_args!(
            "no result is below the source root; one is in {example}\n  \
             Name the top of the repository, as it was at build time, with --source-root."
        ));
    }
    Ok(root)
}
