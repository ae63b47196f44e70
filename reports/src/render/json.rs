//! The report for programs to read.

use crate::Report;
use std::io::{self, Write};

/// Writes the whole report as JSON, every site included.
pub fn json(report: &Report, writer: impl Write) -> io::Result<()> {
    let mut writer = io::BufWriter::new(writer);
    serde_json::to_writer_pretty(&mut writer, report)?;
    writeln!(writer)?;
    writer.flush()
}
