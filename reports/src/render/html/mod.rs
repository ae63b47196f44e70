//! One page that needs nothing else: the report as JSON, and the script that shows it.

mod data;
mod tree;

use crate::Report;
use crate::simulate::Simulation;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use std::io::{self, Write};

const STYLES: &[&str] = &[
    include_str!("style/base.css"),
    include_str!("style/frame.css"),
    include_str!("style/parts.css"),
    include_str!("style/listing.css"),
    include_str!("style/views.css"),
    include_str!("style/flame.css"),
    include_str!("style/graph.css"),
    include_str!("style/plot.css"),
];

/// Each comes after those that it imports. A new view is added here and in `main.js`.
const MODULES: &[&str] = &[
    include_str!("script/dom.js"),
    include_str!("script/words.js"),
    include_str!("script/report.js"),
    include_str!("script/parts.js"),
    include_str!("script/listing.js"),
    include_str!("script/histogram.js"),
    include_str!("script/site-table.js"),
    include_str!("script/call-tree.js"),
    include_str!("script/graph.js"),
    include_str!("script/plot.js"),
    include_str!("script/views/summary.js"),
    include_str!("script/views/sites.js"),
    include_str!("script/views/site.js"),
    include_str!("script/views/source.js"),
    include_str!("script/views/homes.js"),
    include_str!("script/views/clusters.js"),
    include_str!("script/views/histograms.js"),
    include_str!("script/views/flame.js"),
    include_str!("script/views/collectors.js"),
    include_str!("script/main.js"),
];

/// Writes the page. The report needs its [stacks](crate::Options::stacks) and its
/// [clusters](crate::Options::clusters).
pub fn html(report: &Report, writer: impl Write) -> io::Result<()> {
    html_with(report, None, writer)
}

/// The same, with a tab for a simulation if there is one.
pub fn html_with(
    report: &Report,
    simulation: Option<&Simulation>,
    mut writer: impl Write,
) -> io::Result<()> {
    let (style, script) = (STYLES.concat(), script());
    // The report is the only part that a profile can influence, and it holds no `<`.
    write!(
        writer,
        include_str!("page.html"),
        style_hash = hash(&style),
        script_hash = hash(&script),
        style = style,
        script = script,
        data = data::json(report, simulation)?,
    )
}

/// The modules as one, since a page cannot import from itself. They share their top-level names.
fn script() -> String {
    let mut is_import = false;
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let kept = lines.filter(|line| {
        let is_dropped = is_import || line.starts_with("import ");
        is_import = is_dropped && !line.ends_with(';');
        !is_dropped
    });
    kept.flat_map(|line| [line, "\n"]).collect()
}

/// How a content security policy names a script or a style. Browsers drop the CR of a CRLF first.
fn hash(text: &str) -> String {
    let digest = Sha256::digest(text.replace("\r\n", "\n"));
    format!("'sha256-{}'", BASE64_STANDARD.encode(digest))
}
