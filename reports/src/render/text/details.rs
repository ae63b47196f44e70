//! All that is known about one site.

use super::page::{BOLD, PLAIN, Page, verdict_style};
use crate::Site;
use crate::words::{self, bytes, counted, number, seconds};

/// The most names in one list; the JSON report has them all.
const MOST_NAMES: usize = 4;

pub fn site(page: &mut Page, site: &Site) {
    page.gap();
    let call = (site.via.as_ref().and(site.call.as_ref())).map(|call| format!(", through {call}"));
    let title = format!(
        "{} in {}{}",
        site.location,
        site.function,
        call.unwrap_or_default()
    );
    page.paragraph(BOLD, &title);
    let verdict = format!("verdict: {}", words::verdict(site.verdict));
    page.indented(verdict_style(site.verdict), "  ", &verdict);
    let escapes = site.escapes.iter().map(|it| (it.reason.name(), it.objects));
    let native_calls = site
        .native_calls
        .iter()
        .map(|it| (&*it.function, it.objects));
    let advice = format!("advice ({})", site.advice.kind.name());
    let more = [
        ("escapes", tally(escapes)),
        ("native calls", tally(native_calls)),
        (&advice, site.advice.text.clone()),
    ];
    let mut fields = facts(site);
    fields.extend(more.into_iter().filter(|(_, text)| !text.is_empty()));
    for (name, text) in fields {
        page.indented(PLAIN, "  ", &format!("{name}: {text}"));
    }
}

/// The figures that an explanation gives too, each with its name.
pub fn facts<'a>(site: &Site) -> Vec<(&'a str, String)> {
    let deaths = [
        ("freed", site.deaths.freed),
        ("counted", site.deaths.counted),
        ("inside the library call", site.temporaries),
        ("revived", site.revived),
        ("alive at exit", site.alive_at_exit),
    ];
    let homes = site
        .homes
        .iter()
        .map(|home| (&*home.function, home.objects));
    let facts = [
        ("why", site.why.join("; ")),
        ("objects", objects(site)),
        ("sizes", sizes(site)),
        (
            "deaths",
            tally(deaths.into_iter().filter(|&(_, objects)| objects > 0)),
        ),
        ("homes", tally(homes)),
        ("saving", saving(site)),
    ];
    facts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .collect()
}

fn objects(site: &Site) -> String {
    let mut text = format!(
        "{} ({}), at most {} ({}) at once in a call",
        number(site.objects),
        bytes(site.bytes),
        number(site.max_live_per_frame),
        bytes(site.max_bytes_per_frame)
    );
    if let Some(depth) = site.recursion_depth {
        text += &format!(", in a recursion up to {} frames deep", number(depth));
    }
    text
}

fn sizes(site: &Site) -> String {
    let largest = bytes(site.max_size);
    let mut text = match site.min_size == site.max_size {
        true => format!("always {largest}"),
        false => format!(
            "half ≤ {}, 99% ≤ {}, largest {largest}",
            bytes(site.median_size),
            bytes(site.p99_size)
        ),
    };
    if site.reallocations > 0 {
        text += &format!(
            "; {}",
            counted(site.reallocations, "reallocation", "reallocations")
        );
    }
    text
}

fn saving(Site { advice, calls, .. }: &Site) -> String {
    match advice.calls_saved {
        0 => String::new(),
        saved => format!(
            "{} and {} of its {} allocator calls ({}, estimated)",
            counted(advice.objects_saved, "object", "objects"),
            number(saved),
            number(*calls),
            seconds(advice.seconds_saved)
        ),
    }
}

fn tally<'a>(mut entries: impl Iterator<Item = (&'a str, u64)>) -> String {
    let spell = |(name, objects)| format!("{name} ({})", number(objects));
    let mut names: Vec<String> = entries.by_ref().take(MOST_NAMES).map(spell).collect();
    if let rest @ 1.. = entries.count() {
        names.push(format!("and {rest} more"));
    }
    names.join(", ")
}
