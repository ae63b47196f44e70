//! A row for each site, for spreadsheets.

use crate::Site;
use crate::words::{self, printable};
use std::io::{self, Write};

/// Without it, Excel reads UTF-8 as a legacy code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A heading, and how to fill in its cell.
type Column = (&'static str, fn(&Site) -> String);

/// Columns may be added at the end.
const COLUMNS: &[Column] = &[
    ("location", |site| text(&site.location)),
    ("function", |site| text(&site.function)),
    ("call", |site| optional(site.call.as_deref().map(text))),
    ("verdict", |site| words::verdict(site.verdict).into()),
    ("advice", |site| site.advice.kind.name().into()),
    ("calls_saved", |site| site.advice.calls_saved.to_string()),
    ("stack_bytes", |site| site.advice.stack_bytes.to_string()),
    ("calls", |site| site.calls.to_string()),
    ("objects", |site| site.objects.to_string()),
    ("bytes", |site| site.bytes.to_string()),
    ("min_size", |site| site.min_size.to_string()),
    ("median_size", |site| site.median_size.to_string()),
    ("p99_size", |site| site.p99_size.to_string()),
    ("max_size", |site| site.max_size.to_string()),
    ("reallocations", |site| site.reallocations.to_string()),
    ("max_live_per_frame", |site| {
        site.max_live_per_frame.to_string()
    }),
    ("stackable_objects", |site| {
        site.stackable_objects.to_string()
    }),
    ("freed", |site| site.deaths.freed.to_string()),
    ("counted", |site| site.deaths.counted.to_string()),
    ("alive_at_exit", |site| site.alive_at_exit.to_string()),
    ("conservative", |site| optional(site.conservative)),
    ("optimistic", |site| site.optimistic.to_string()),
    ("home", |site| {
        optional(site.homes.first().map(|home| text(&home.function)))
    }),
    ("why", |site| text(&site.why.join("; "))),
    ("advice_text", |site| text(&site.advice.text)),
    ("source", |site| optional(site.source.as_deref().map(text))),
    ("file", |site| optional(site.file.as_deref().map(text))),
    ("line", |site| optional(site.line)),
    ("module", |site| text(&site.module)),
    ("offset", |site| format!("{:#x}", site.offset)),
];

/// Writes the sites as RFC 4180 has it, under a row of headings.
pub fn csv(sites: &[Site], mut writer: impl Write) -> io::Result<()> {
    writer.write_all(BYTE_ORDER_MARK.as_bytes())?;
    // Some spreadsheets also split at `;`, which would start a cell in the middle of a text.
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(writer);
    writer.write_record(COLUMNS.iter().map(|(heading, _)| heading))?;
    for site in sites {
        writer.write_record(COLUMNS.iter().map(|(_, cell)| cell(site)))?;
    }
    writer.flush()
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A cell that no spreadsheet takes for a formula.
fn text(value: &str) -> String {
    let value = printable(value);
    if value.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{value}")
    } else {
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_start_a_formula_is_marked_as_text() {
        assert_eq!(
            ["=1", "+1", "-1", "@A1", " =1", "\t=1", "\r=1", "a=1", ""].map(text),
            [
                "'=1", "'+1", "'-1", "'@A1", "' =1", r"\t=1", r"\r=1", "a=1", ""
            ]
        );
    }
}
