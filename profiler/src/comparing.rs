//! What `diff` and `check` share.

use crate::failure::Failure;
use crate::output;
use clap::{Args, ValueEnum};
use serde::Serialize;
use stackable_reports::compare;
use stackable_reports::render::text::Screen;
use std::io;
use std::path::PathBuf;

/// The most sites in a list, without `--all`.
const TOP: usize = 10;

#[derive(Debug, Args)]
pub struct Presentation {
    /// What to write; JSON holds every site [default: text, or json if FILE ends in .json]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, not to stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// List every site, not the first ten of each list
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Presentation {
    /// Writes a result, which `text` lays out with some number of sites.
    pub fn write<T: Serialize>(
        &self,
        result: &T,
        text: fn(&T, Screen, usize) -> String,
    ) -> Result<(), Failure> {
        let file = self.output.as_deref();
        let screen = file.map_or_else(|| output::screen(&io::stdout()), |_| Screen::default());
        let written = match output::format(self.format, file)?.unwrap_or(Format::Text) {
            Format::Text => text(result, screen, if self.all { usize::MAX } else { TOP }),
            Format::Json => compare::json(result),
        };
        output::write(file, written.as_bytes())
    }
}
