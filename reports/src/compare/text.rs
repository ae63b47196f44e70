//! Comparisons for people to read in a terminal.

use super::{Breach, Change, ChangeKind, Check, Diff, Entry, Limit, Totals};
use crate::render::text::Screen;
use crate::render::text::page::{BOLD, DIM, GRAVE, PLAIN, Page, verdict_style};
use crate::render::text::table::{Cell, Column, plain, table};
use crate::words::{self, bytes, counted, number, percent};

const SECTIONS: [(ChangeKind, &str); 4] = [
    (ChangeKind::Fixed, "Fixed, or not reached"),
    (ChangeKind::Shrunk, "Shrunk"),
    (ChangeKind::New, "New"),
    (ChangeKind::Grown, "Grown"),
];

/// The totals, then at most `top` sites for each kind of change.
pub fn diff(diff: &Diff, screen: Screen, top: usize) -> String {
    let mut page = Page::new(screen);
    totals(&mut page, &diff.old, &diff.new);
    let mut hidden = 0;
    for (kind, title) in SECTIONS {
        let columns = [
            ("old", Column::Number),
            ("new", Column::Number),
            ("verdict", Column::Text),
            ("site", Column::Text),
        ];
        let rows = diff
            .sites
            .iter()
            .filter(|it| it.change == kind)
            .filter_map(|change| {
                let ([old, new], site) = (
                    change.objects(),
                    change.new.as_ref().or(change.old.as_ref())?,
                );
                Some([
                    plain(number(old)),
                    plain(number(new)),
                    verdict(site),
                    plain(site.title()),
                ])
            });
        hidden += section(&mut page, title, columns, rows.collect(), top);
    }
    let columns = [
        ("objects", Column::Number),
        ("old", Column::Text),
        ("new", Column::Text),
        ("site", Column::Text),
    ];
    let rows = diff
        .sites
        .iter()
        .filter(|it| it.verdict_changed)
        .filter_map(|change| {
            let (old, new) = change.old.as_ref().zip(change.new.as_ref())?;
            Some([
                plain(number(new.objects)),
                verdict(old),
                verdict(new),
                plain(new.title()),
            ])
        });
    hidden += section(&mut page, "Verdict changed", columns, rows.collect(), top);

    page.gap();
    let is_same = |it: &&Change| it.change == ChangeKind::Same && !it.verdict_changed;
    match diff.sites.iter().filter(is_same).count() {
        0 => {}
        all if all == diff.sites.len() => page.paragraph(PLAIN, "No site has changed."),
        same => page.paragraph(
            PLAIN,
            &format!(
                "{} not changed.",
                counted(same as u64, "site has", "sites have")
            ),
        ),
    }
    for note in &diff.notes {
        page.paragraph(PLAIN, &format!("Note: {note}"));
    }
    offer_all(&mut page, hidden);
    page.finish()
}

fn totals(page: &mut Page, old: &Totals, new: &Totals) {
    let row = |title, old: u64, new: u64, spell: fn(u64) -> String| {
        let sign = if new < old { '-' } else { '+' };
        let step = old.abs_diff(new);
        let change = match old {
            _ if step == 0 => "0".into(),
            0 => format!("{sign}{}", spell(step)),
            _ => format!(
                "{sign}{} ({})",
                spell(step),
                percent(step as f64 * 100.0 / old as f64)
            ),
        };
        [
            plain(title),
            plain(spell(old)),
            plain(spell(new)),
            plain(change),
        ]
    };
    let columns = [
        ("total", Column::Text),
        ("old", Column::Number),
        ("new", Column::Number),
        ("change", Column::Number),
    ];
    let rows = vec![
        row("objects", old.objects, new.objects, number),
        row("avoidable", old.avoidable, new.avoidable, number),
        row("allocator calls", old.calls, new.calls, number),
        row("bytes", old.bytes, new.bytes, bytes),
        row("sites", old.sites, new.sites, number),
    ];
    table(page, columns, rows);
}

/// Whether it passed; if not, why, with at most `top` sites.
pub fn check(check: &Check, screen: Screen, top: usize) -> String {
    let mut page = Page::new(screen);
    let (style, outcome) = if check.passed {
        (BOLD, "Passed")
    } else {
        (GRAVE, "Failed")
    };
    let share = percent(check.avoidable as f64 * 100.0 / check.objects as f64);
    let baseline = check
        .baseline
        .map(|it| format!("; the baseline has {}", number(it)));
    page.paragraph(
        style,
        &format!(
            "{outcome}: {} avoidable of {} ({share}){}.",
            number(check.avoidable),
            counted(check.objects, "object", "objects"),
            baseline.unwrap_or_default(),
        ),
    );
    if check.passed {
        if check.baseline.is_some_and(|it| check.avoidable < it) {
            page.paragraph(
                DIM,
                "To keep the gain, write the baseline again with --write-baseline.",
            );
        }
        return page.finish();
    }

    let columns = [
        ("avoidable", Column::Number),
        ("allowed", Column::Number),
        ("limit", Column::Text),
        ("site", Column::Text),
    ];
    let row = |breach: &Breach| {
        let limit = match breach.limit {
            Limit::Budget => "budget",
            Limit::Baseline => "baseline",
            Limit::NewSite => "new site",
        };
        let site = breach
            .site
            .as_ref()
            .map_or("all sites together".into(), Entry::title);
        [
            plain(number(breach.avoidable)),
            plain(number(breach.allowed)),
            plain(limit),
            plain(site),
        ]
    };
    page.gap();
    table(
        &mut page,
        columns,
        check.breaches.iter().take(top).map(row).collect(),
    );
    let mut hidden = check.breaches.len().saturating_sub(top);
    if check.breaches.iter().all(|it| it.site.is_none()) {
        let columns = [
            ("avoidable", Column::Number),
            ("verdict", Column::Text),
            ("site", Column::Text),
        ];
        let row = |site: &Entry| {
            [
                plain(number(site.avoidable)),
                verdict(site),
                plain(site.title()),
            ]
        };
        hidden += section(
            &mut page,
            "With avoidable objects",
            columns,
            check.sites.iter().map(row).collect(),
            top,
        );
    }
    page.gap();
    let accept = check
        .baseline
        .map(|_| " To accept them as they are, use --write-baseline.");
    page.paragraph(
        DIM,
        &format!(
            "`stackable report` says what to change at these sites.{}",
            accept.unwrap_or_default()
        ),
    );
    offer_all(&mut page, hidden);
    page.finish()
}

fn verdict(site: &Entry) -> Cell {
    (
        verdict_style(site.verdict),
        words::verdict(site.verdict).into(),
    )
}

/// A titled table of sites, if there are any. Returns how many it leaves out.
fn section<const N: usize>(
    page: &mut Page,
    title: &str,
    columns: [(&str, Column); N],
    mut rows: Vec<[Cell; N]>,
    top: usize,
) -> usize {
    let all = rows.len();
    if all > 0 {
        page.gap();
        page.paragraph(
            BOLD,
            &format!("{title}: {}", counted(all as u64, "site", "sites")),
        );
        rows.truncate(top);
        table(page, columns, rows);
    }
    all.saturating_sub(top)
}

fn offer_all(page: &mut Page, hidden: usize) {
    if hidden > 0 {
        page.paragraph(DIM, &format!("--all lists {} more.", number(hidden as u64)));
    }
}
