//! An outcome, for a terminal.

use super::{Amounts, Outcome, Target};
use crate::render::text::Screen;
use crate::render::text::page::{BOLD, DIM, GRAVE, PLAIN, Page};
use crate::render::text::table::{Column, plain, table};
use crate::words::{bytes, counted, number, percent, short_name};

/// The most targets that are listed for the calls that they avoided.
const BEST: usize = 5;

/// The figures with and without regions, and then the sites.
pub fn text(outcome: &Outcome, screen: Screen) -> String {
    let (mut page, served) = (Page::new(screen), outcome.served);
    page.paragraph(
        BOLD,
        &format!(
            "Regions served {} of {} ({}, {}) and avoided {} ({}).",
            number(served.objects),
            counted(outcome.with.objects, "object", "objects"),
            percent(outcome.served_percent),
            bytes(served.bytes),
            counted(served.calls_avoided, "allocator call", "allocator calls"),
            percent(outcome.avoided_percent),
        ),
    );
    (outcome.warnings.iter()).for_each(|warning| page.paragraph(GRAVE, warning));
    page.gap();
    figures(&mut page, outcome);
    page.gap();
    if outcome.choice.poison {
        let (all, by_count) = (
            counted(served.released, "object", "objects"),
            number(served.released_by_count),
        );
        page.paragraph(
            PLAIN,
            &format!("Poison overwrote {all}, of which nobody had freed {by_count}."),
        );
    }
    match outcome.same_output {
        Some(true) => page.paragraph(
            PLAIN,
            "The output and the exit status were the same without regions.",
        ),
        Some(false) => page.paragraph(
            BOLD,
            "The output or the exit status was DIFFERENT without regions.",
        ),
        None => {}
    }

    let (targets, all) = (&outcome.targets[..], usize::MAX);
    list(
        &mut page,
        "These avoided the most:",
        "calls",
        targets,
        BEST,
        |it| it.calls_avoided,
    );
    let heading = "These had objects that were not known to be dead when their frame ended, and that stayed valid:";
    list(&mut page, heading, "survivors", targets, all, |it| {
        it.survivors
    });
    let heading = "These had objects that were USED AFTER THEIR RELEASE. Their verdicts are wrong for this run, \
                   and its results may be too:";
    list(&mut page, heading, "uses", targets, all, |it| {
        it.used_after_release
    });
    if outcome.has_crashed() {
        let heading = "These had objects released that nobody had freed, so suspect them first:";
        list(&mut page, heading, "released", targets, all, |it| {
            it.released_by_count
        });
    }
    page.gap();
    (outcome.notes.iter()).for_each(|note| page.paragraph(DIM, note));
    page.finish()
}

fn figures(page: &mut Page, outcome: &Outcome) {
    let (runs, peaks) = ([outcome.with, outcome.without], outcome.peaks);
    let mut rows = Vec::new();
    let mut row = |name: &str, [with, without]: [Option<String>; 2]| {
        let without = without.unwrap_or("-".into());
        rows.extend(with.map(|with| [plain(with), plain(without), plain(name)]));
    };
    row(
        "allocator calls",
        runs.map(|it| Some(number(it.allocator_calls))),
    );
    row("collections", runs.map(|it| it.collections.map(number)));
    let time = |milliseconds| format!("{} ms", number(milliseconds));
    row(
        "time collecting",
        runs.map(|it| it.collection_milliseconds.map(time)),
    );
    for (name, peak, is_shown) in [
        ("peak size of all frames' regions", peaks.frames, true),
        ("peak size of one region", peaks.largest_region, true),
        (
            "peak size of the mature space",
            peaks.mature,
            outcome.choice.clusters,
        ),
        (
            "peak size kept for survivors",
            peaks.survivors,
            outcome.served.survivors > 0,
        ),
    ] {
        row(name, [is_shown.then(|| bytes(peak)), None]);
    }
    table(
        page,
        [
            ("with regions", Column::Number),
            ("without", Column::Number),
            ("figure", Column::Text),
        ],
        rows,
    );
}

/// Lists the first targets that have some of a figure.
fn list(
    page: &mut Page,
    heading: &str,
    title: &str,
    targets: &[Target],
    most: usize,
    figure: fn(&Amounts) -> u64,
) {
    let row = |target: &Target| {
        let site = format!("{} {}", target.location, short_name(&target.function));
        let name = if target.is_cluster {
            format!("cluster of {site}")
        } else {
            site
        };
        [
            plain(number(figure(&target.amounts))),
            plain(number(target.amounts.objects)),
            plain(name),
        ]
    };
    let listed = targets.iter().filter(|it| figure(&it.amounts) > 0);
    let rows: Vec<_> = listed.take(most).map(row).collect();
    if !rows.is_empty() {
        page.gap();
        page.paragraph(PLAIN, heading);
        table(
            page,
            [
                (title, Column::Number),
                ("served", Column::Number),
                ("site", Column::Text),
            ],
            rows,
        );
    }
}
