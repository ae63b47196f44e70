//! `stackable flamegraph`.

use crate::failure::{Failure, say};
use crate::output;
use crate::reading::{Selection, say_grave_notes};
use clap::{Args, ValueEnum};
use stackable_reports::render::{self, flamegraph};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable flamegraph -o app.svg app.stackable
  stackable flamegraph --weight bytes -o app.svg app.stackable";

#[derive(Debug, Args)]
pub struct Arguments {
    /// Write to this file [default: stdout, or flamegraph.svg if that is a terminal]
    #[arg(short, long, value_name = "FILE.svg")]
    pub output: Option<PathBuf>,
    /// What a frame's width stands for
    #[arg(long, value_enum, default_value_t = Weight::Objects)]
    pub weight: Weight,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Weight {
    Objects,
    Bytes,
}

impl From<Weight> for render::Weight {
    fn from(weight: Weight) -> Self {
        match weight {
            Weight::Objects => render::Weight::Objects,
            Weight::Bytes => render::Weight::Bytes,
        }
    }
}

/// Writes the flame graph.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let fallback = (arguments.output.is_none() && io::stdout().is_terminal())
        .then_some(Path::new("flamegraph.svg"));
    let file = arguments.output.as_deref().or(fallback);
    let report = arguments.selection.report(file, true)?;
    say_grave_notes(&report);
    let svg = flamegraph::draw(&report, arguments.weight.into()).map_err(Failure::new)?;
    output::write(file, svg.as_bytes())?;
    if let Some(path) = fallback {
        say(format_args!("wrote {}", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}
