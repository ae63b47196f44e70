//! `stackable explain`.

use crate::failure::Failure;
use crate::output;
use crate::reading::{Selection, say_grave_notes};
use clap::Args;
use stackable_reports::render::text;
use std::io;
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable explain app.stackable src/parse.c:41        The site on that line
  stackable explain app.stackable parse_header          Every site of a function
  stackable explain jq.stackable libjq.so.1+0x2a371     A site in stripped code";

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(flatten)]
    pub selection: Selection,
    /// FILE:LINE, with any end of the file's path; a site as the report names it; or a function
    #[arg(value_name = "SITE")]
    pub site: String,
}

/// Writes a diagnostic for each site that is named.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let report = arguments.selection.report(None, false)?;
    say_grave_notes(&report);
    let sites = report.sites_at(&arguments.site).map_err(Failure::new)?;
    let text = text::explain(&report, &sites, output::screen(&io::stdout()));
    output::write(None, text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
