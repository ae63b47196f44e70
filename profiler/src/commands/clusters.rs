//! `stackable clusters`.

use crate::failure::Failure;
use crate::output;
use crate::reading::{Selection, say_grave_notes};
use clap::{Args, ValueEnum};
use stackable_reports::render::{self, text};
use stackable_reports::{Options, analyse, compare};
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable clusters app.stackable                      Which sites could share an arena
  stackable clusters --function load app.stackable      What one function builds
  stackable clusters -o app.dot app.stackable           Who holds whom, for Graphviz";

/// The most nodes that are drawn without `--all`.
const NODES: usize = 50;

#[derive(Debug, Args)]
pub struct Arguments {
    /// What to write [default: text, or what the extension of FILE stands for]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show the graph as this function sees it, not that of the whole run
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// List or draw everything, not only the largest
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// All clusters and the whole graph, for a script (.json)
    Json,
    /// The graph, for Graphviz (.dot, .gv)
    Dot,
}

/// How to get a picture or a page.
fn cure(format: &str) -> Option<String> {
    match format {
        "svg" | "png" | "pdf" => Some(format!(
            "Write -o app.dot, and draw that with `dot -T{format} -O app.dot`."
        )),
        "html" => Some("`stackable report -o app.html` has a Clusters tab.".into()),
        _ => None,
    }
}

/// Writes the clusters or their graph.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let file = arguments.output.as_deref();
    let format = output::format_or_cure(arguments.format, file, cure)?.unwrap_or(Format::Text);
    let Selection { scope, profiles } = &arguments.selection;
    let wanted = Options {
        clusters: true,
        graph_of: arguments.function.clone(),
        ..Options::default()
    };
    let report = scope.study(profiles, file, wanted, analyse)?;
    say_grave_notes(&report);
    let Some(clustering) = report.clustering.filter(|it| it.has_edges) else {
        return Err(no_edges());
    };
    let written = match format {
        Format::Json => compare::json(&clustering),
        Format::Dot => render::dot(&clustering, if arguments.all { usize::MAX } else { NODES }),
        Format::Text => {
            let screen = file.map_or_else(|| output::screen(&io::stdout()), |_| Default::default());
            text::clusters(&clustering, &report.command, screen, arguments.all)
        }
    };
    output::write(file, written.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// Why a profile can have no clusters.
pub fn no_edges() -> Failure {
    let cause = "the profile does not say which objects hold which: it is from a run with \
                     --quick, or of format 1";
    Failure::new(cause).cure("Run the program again, without --quick.")
}
