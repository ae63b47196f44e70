//! The flame graph: callers in grey, and on top of them each site in its verdict's colour.

use super::folded::{self, Weight};
use crate::words::printable;
use crate::{Report, Verdict};
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap, StrokeColor};
use inferno::flamegraph::{Options, TextTruncateDirection, from_lines};
use std::io;

const WHITE: Color = Color::new(255, 255, 255);
/// At full width, outlines would paint over the narrowest frames.
const THIN_OUTLINES: &str = "<style>#frames rect { stroke-width: 0.4; }</style>";
const CALLER: Color = Color::new(222, 222, 222);
/// Each verdict with its colour and meaning. The colours also differ to colour-blind eyes.
const LEGEND: [(Verdict, Color, &str); 3] = [
    (
        Verdict::Conservative,
        Color::new(45, 190, 145),
        "conservative: stackable",
    ),
    (
        Verdict::Optimistic,
        Color::new(245, 200, 60),
        "optimistic: stackable if native code keeps nothing",
    ),
    (
        Verdict::NotStackable,
        Color::new(240, 125, 110),
        "not stackable",
    ),
];

/// Draws an SVG file. The report needs its [stacks](crate::Options::stacks), and some weight.
pub fn draw(report: &Report, weight: Weight) -> io::Result<String> {
    let unit = match weight {
        Weight::Objects => "objects",
        Weight::Bytes => "bytes",
    };
    let mut palette = palette(report);
    let lines = folded::folded(report, weight);
    if lines.is_empty() {
        return Err(io::Error::other(format!(
            "there is nothing to draw: no {unit} were allocated"
        )));
    }

    let mut options = Options::default();
    options.title = format!("{}: allocation sites by {unit}", printable(&report.command));
    // An empty subtitle makes room for the legend.
    options.subtitle = Some(" ".into());
    options.count_name = unit.into();
    options.name_type = String::new();
    options.bgcolors = Some(BackgroundColor::Flat(WHITE));
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.stroke_color = StrokeColor::Color(WHITE);
    options.min_width = 0.05;
    options.palette_map = Some(&mut palette);
    let mut svg = Vec::new();
    from_lines(&mut options, lines.lines(), &mut svg)?;

    let mut svg = String::from_utf8(svg).map_err(io::Error::other)?;
    let end = svg.rfind("</svg>").unwrap_or(svg.len());
    svg.insert_str(end, &(legend() + THIN_OUTLINES));
    Ok(svg)
}

/// The palette goes by name, which is why the verdict is part of a site's.
fn palette(report: &Report) -> PaletteMap {
    let mut palette = PaletteMap::default();
    // The empty name is the root's.
    for name in report.frame_names.iter().map(String::as_str).chain([""]) {
        palette.insert(folded::frame(name), CALLER);
    }
    for (verdict, colour, _) in LEGEND {
        for site in report.sites.iter().filter(|site| site.verdict == verdict) {
            palette.insert(folded::leaf(site), colour);
        }
    }
    palette
}

fn legend() -> String {
    let entries = LEGEND
        .iter()
        .map(|&(_, colour, text)| (colour, text))
        .chain([(CALLER, "caller")]);
    let mut legend = String::from(r#"<g id="legend">"#);
    let mut x = 10;
    for (Color { r, g, b }, text) in entries {
        legend +=
            &format!(r#"<rect x="{x}" y="35" width="12" height="12" fill="rgb({r},{g},{b})"/>"#);
        legend += &format!(r#"<text x="{}" y="45">{text}</text>"#, x + 17);
        x += 40 + text.len() * 15 / 2;
    }
    legend + "</g>"
}
