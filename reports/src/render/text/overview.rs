//! The parts that the report and the summary share.

use super::page::{BOLD, DIM, GRAVE, PLAIN, Page, verdict_style};
use super::table::{Column, plain, table};
use crate::words::{self, bytes, counted, number, percent};
use crate::{Note, Process, Report, Share, Site, Summary, Verdict};

/// What ran, how it ended and what it allocated; then whatever undermines that.
pub fn headline(page: &mut Page, report: &Report) {
    let summary = &report.summary;
    let ending = match &report.processes[..] {
        [] if report.command.is_empty() => "No process".into(),
        [] => String::new(),
        [only] => format!(" {}", only.end),
        [first, ..] => {
            // After an `exec`, the last image with the first pid is the one that ended.
            let last_image = report
                .processes
                .iter()
                .rfind(|each| each.pid == first.pid)
                .unwrap_or(first);
            format!(
                " {} ({} processes)",
                last_image.end,
                number(report.processes.len() as u64)
            )
        }
    };
    let totals = format!(
        "{} ({}) from {}, {} collectible",
        counted(summary.objects, "object", "objects"),
        bytes(summary.bytes),
        counted(summary.sites, "site", "sites"),
        number(summary.collectible),
    );
    page.paragraph(BOLD, &format!("{}{ending}: {totals}", report.command));
    if let Some(collector) = summary.collector {
        let [seen, total] = [collector.bytes_seen, collector.bytes_total].map(bytes);
        let text = format!(
            "Seen of the collector's own total: {seen} of {total}. Unlike the bytes above, these are rounded up, count a block again when it moves, and leave out malloc."
        );
        page.paragraph(DIM, &text);
    }
    notes(
        page,
        report.notes.iter().filter(|note| note.kind.is_grave()),
    );
}

/// The share of collectible objects, of sites and of bytes that is stackable under each assumption.
pub fn figures(page: &mut Page, summary: &Summary) {
    if summary.objects == 0 {
        return;
    }
    let row = |verdict, share: Option<&Share>| {
        let [objects, sites, size] = match share {
            Some(share) => [
                format!(
                    "{} ({})",
                    percent(share.objects_percent),
                    number(share.objects)
                ),
                format!("{} ({})", percent(share.sites_percent), number(share.sites)),
                format!("{} ({})", percent(share.bytes_percent), bytes(share.bytes)),
            ],
            None => ["none with --quick", "-", "-"].map(String::from),
        };
        [
            (verdict_style(verdict), words::verdict(verdict).into()),
            plain(objects),
            plain(sites),
            plain(size),
        ]
    };
    let columns = [
        ("stackable", Column::Text),
        ("collectible objects", Column::Number),
        ("sites", Column::Number),
        ("bytes", Column::Number),
    ];
    let rows = vec![
        row(Verdict::Conservative, summary.conservative.as_ref()),
        row(Verdict::Optimistic, Some(&summary.optimistic)),
    ];
    page.gap();
    table(page, columns, rows);
}

/// What all the advice would gain.
pub fn savings(page: &mut Page, summary: &Summary) {
    let all = &summary.optimistic;
    if all.calls_saved > 0 {
        page.gap();
        let text = format!(
            "The advice saves {} and {} allocator calls ({}). Estimated time: {}.",
            counted(all.objects_saved, "object", "objects"),
            number(all.calls_saved),
            percent(all.calls_saved_percent),
            words::seconds(all.seconds_saved)
        );
        page.paragraph(BOLD, &text);
    }
}

/// A row for each site, with what it allocates.
pub fn site_table<'a>(page: &mut Page, sites: impl Iterator<Item = &'a Site>) {
    let figures = |site: &Site| [number(site.objects), bytes(site.bytes)];
    sites_with(page, sites, ["objects", "bytes"], figures);
}

/// A row for each site, with what its advice saves.
pub fn advice_table(page: &mut Page, sites: &[Site]) {
    let figures = |site: &Site| [site.advice.calls_saved, site.objects].map(number);
    sites_with(page, sites.iter(), ["calls saved", "objects"], figures);
}

fn sites_with<'a>(
    page: &mut Page,
    sites: impl Iterator<Item = &'a Site>,
    titles: [&str; 2],
    figures: fn(&Site) -> [String; 2],
) {
    let row = |site: &Site| {
        let [first, second] = figures(site).map(plain);
        let is_mixed = site.deaths.freed > 0 && site.deaths.counted > 0;
        [
            first,
            second,
            (
                verdict_style(site.verdict),
                words::verdict(site.verdict).into(),
            ),
            plain(if is_mixed {
                "both"
            } else {
                site.deaths.basis()
            }),
            plain(site.advice.kind.name()),
            plain(format!(
                "{} in {}",
                site.location,
                words::short_name(&site.function)
            )),
        ]
    };
    let columns = [
        (titles[0], Column::Number),
        (titles[1], Column::SpareNumber),
        ("verdict", Column::Text),
        ("deaths", Column::Text),
        ("advice", Column::Text),
        ("site", Column::Text),
    ];
    let rows: Vec<_> = sites.map(row).collect();
    if !rows.is_empty() {
        table(page, columns, rows);
    }
}

/// What to do at a site, after the call that it goes through.
pub fn advice(page: &mut Page, site: &Site) {
    let call = site
        .call
        .as_ref()
        .map(|call| format!("{call}: "))
        .unwrap_or_default();
    let calls = match site.advice.calls_saved {
        0 => format!(" ({} calls)", number(site.calls)),
        _ => String::new(),
    };
    page.paragraph(
        PLAIN,
        &format!("{}{calls}: {call}{}", site.location, site.advice.text),
    );
}

/// A row for each process.
pub fn processes(page: &mut Page, processes: &[Process]) {
    let row = |process: &Process| {
        [
            plain(process.pid),
            plain(process.parent),
            plain(number(process.objects)),
            plain(bytes(process.bytes)),
            plain(process.end),
            plain(process.executable.rsplit('/').next().unwrap_or_default()),
        ]
    };
    let columns = [
        ("pid", Column::Number),
        ("parent", Column::Number),
        ("objects", Column::Number),
        ("bytes", Column::SpareNumber),
        ("end", Column::Text),
        ("program", Column::Text),
    ];
    table(page, columns, processes.iter().map(row).collect());
}

/// A paragraph for each note.
pub fn notes<'a>(page: &mut Page, notes: impl Iterator<Item = &'a Note>) {
    for note in notes {
        let (style, label) = if note.kind.is_grave() {
            (GRAVE, "Warning")
        } else {
            (DIM, "Note")
        };
        page.paragraph(style, &format!("{label}: {}", note.text));
    }
}
