//! All that is known about one site.

use super::page::{BOLD, PLAIN, Page, verdict_style};
use crate::Site;
use crate::words::{self, bytes, counted, number};

/// The most names in one list; the JSON report has them all.
const MOST_NAMES: usize = 4;

pub fn site(page: &mut Page, site: &Site) {
    page.gap();
    let via = site
        .via
        .as_ref()
        .map(|via| format!(", through {via}"))
        .unwrap_or_default();
    page.paragraph(
        BOLD,
        &format!("{} in {}{via}", site.location, site.function),
    );
    let mut field = |style, name: &str, value: String| {
        if !value.is_empty() {
            page.indented(style, "  ", &format!("{name}: {value}"));
        }
    };
    field(
        verdict_style(site.verdict),
        "verdict",
        words::verdict(site.verdict).into(),
    );
    field(PLAIN, "why", site.why.join("; "));
    field(PLAIN, "objects", objects(site));
    let deaths = [
        ("freed", site.deaths.freed),
        ("counted", site.deaths.counted),
        ("revived", site.revived),
        ("alive at exit", site.alive_at_exit),
    ];
    field(
        PLAIN,
        "deaths",
        tally(deaths.into_iter().filter(|&(_, objects)| objects > 0)),
    );
    field(
        PLAIN,
        "homes",
        tally(
            site.homes
                .iter()
                .map(|home| (&*home.function, home.objects)),
        ),
    );
    field(
        PLAIN,
        "escapes",
        tally(
            site.escapes
                .iter()
                .map(|escape| (escape.reason.name(), escape.objects)),
        ),
    );
    field(
        PLAIN,
        "native calls",
        tally(
            site.native_calls
                .iter()
                .map(|call| (&*call.function, call.objects)),
        ),
    );
    field(
        PLAIN,
        &format!("advice ({})", site.advice.kind.name()),
        site.advice.text.clone(),
    );
}

fn objects(site: &Site) -> String {
    let mut text = format!("{} of ", number(site.objects));
    if site.min_size != site.max_size {
        text += &format!("{} to ", bytes(site.min_size));
    }
    text += &format!("{}, {} in all", bytes(site.max_size), bytes(site.bytes));
    text += &format!(
        ", at most {} at once in a call",
        number(site.max_live_per_frame)
    );
    if site.reallocations > 0 {
        text += &format!(
            ", {}",
            counted(site.reallocations, "reallocation", "reallocations")
        );
    }
    text
}

fn tally<'a>(mut entries: impl Iterator<Item = (&'a str, u64)>) -> String {
    let spell = |(name, objects)| format!("{name} ({})", number(objects));
    let mut names: Vec<String> = entries.by_ref().take(MOST_NAMES).map(spell).collect();
    if let rest @ 1.. = entries.count() {
        names.push(format!("and {rest} more"));
    }
    names.join(", ")
}
