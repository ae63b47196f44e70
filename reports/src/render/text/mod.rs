//! The reports for people to read in a terminal.

mod clusters;
mod details;
mod explain;
mod overview;
pub(crate) mod page;
mod simulation;
pub(crate) mod table;

pub use crate::words::printable;
pub use clusters::clusters;
pub use explain::explain;
pub use simulation::simulation;

use crate::words::{self, counted, number};
use crate::{Report, Site};
use page::{DIM, PLAIN, Page};

/// The most sites in the summary after a run.
const SUMMARY_SITES: usize = 8;
/// The fewest sites in a report, however small the screen.
const FEWEST_SITES: usize = 3;
/// The most sites without advice that a report speaks of unasked.
const BUSY_SITES: usize = 2;

/// The room that text has.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    /// Columns.
    pub width: usize,
    /// Lines.
    pub height: usize,
    /// Whether ANSI colours are wanted.
    pub colour: bool,
}

impl Default for Screen {
    /// For a file or a pipe.
    fn default() -> Self {
        Screen {
            width: 100,
            height: 45,
            colour: false,
        }
    }
}

/// How much of the sites to show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listing {
    /// How many. By default, those with advice that fit the screen.
    pub top: Option<usize>,
    /// Whether each gets a paragraph, not a row.
    pub details: bool,
}

/// The figures, then the sites that are most worth acting on.
pub fn report(report: &Report, screen: Screen, listing: Listing) -> String {
    if let Some(top) = listing.top {
        let shown = &report.sites[..top.min(report.sites.len())];
        return lay_out(report, screen, listing, shown, top).finish();
    }
    let worth_showing = report.worth_changing().len();
    let page =
        |rows: usize, advised| lay_out(report, screen, listing, &report.sites[..rows], advised);
    // The prompt takes a line. Rows come before advice, except for that of the first few sites.
    let fits = |rows, advised| page(rows, advised).height() < screen.height;
    let fewest = FEWEST_SITES.min(worth_showing);
    let rows = (fewest..=worth_showing)
        .take_while(|&rows| fits(rows, FEWEST_SITES))
        .last()
        .unwrap_or(fewest);
    let advised = (1..=rows)
        .take_while(|&advised| fits(rows, advised))
        .last()
        .unwrap_or(0);
    page(rows, advised).finish()
}

fn lay_out(
    report: &Report,
    screen: Screen,
    listing: Listing,
    shown: &[Site],
    advised: usize,
) -> Page {
    let mut page = Page::new(screen);
    overview::headline(&mut page, report);
    overview::figures(&mut page, &report.summary);
    overview::savings(&mut page, &report.summary);
    if listing.details {
        shown.iter().for_each(|site| details::site(&mut page, site));
    } else {
        page.gap();
        overview::advice_table(&mut page, shown);
        page.gap();
        for site in shown
            .iter()
            .take(advised)
            .filter(|site| site.advice.calls_saved > 0)
        {
            overview::advice(&mut page, site);
        }
    }
    if listing.top.is_none() && advised >= shown.len().min(FEWEST_SITES) {
        page.gap();
        for site in report.busy_without_advice().take(BUSY_SITES) {
            overview::advice(&mut page, site);
        }
    }
    page.gap();
    overview::notes(
        &mut page,
        report.notes.iter().filter(|note| !note.kind.is_grave()),
    );
    let hidden = (report.sites.len() - shown.len()) as u64;
    let mut hints = Vec::new();
    if hidden > 0 {
        hints.push(format!(
            "--all lists {}.",
            counted(hidden, "more site", "more sites")
        ));
    }
    if !listing.details && !shown.is_empty() {
        hints.push("--details and `stackable explain` give the reasons.".into());
    }
    page.paragraph(DIM, &hints.join(" "));
    page
}

/// What follows a run: the figures, where the profile is, and a table of the stackable sites.
pub fn summary(report: &Report, screen: Screen, profile: &str) -> String {
    let mut page = Page::new(screen);
    overview::headline(&mut page, report);
    page.unbroken(&format!(
        "For advice: stackable report {}",
        words::shell_word(profile)
    ));
    overview::figures(&mut page, &report.summary);
    if !report.sites.is_empty() {
        page.gap();
        match report.summary.optimistic.sites {
            0 => page.paragraph(PLAIN, "No site is stackable."),
            all if all > SUMMARY_SITES as u64 => {
                page.paragraph(
                    PLAIN,
                    &format!(
                        "The first {SUMMARY_SITES} of {} stackable sites:",
                        number(all)
                    ),
                );
            }
            all => page.paragraph(
                PLAIN,
                &format!("{}:", counted(all, "stackable site", "stackable sites")),
            ),
        }
        let stackable = report.sites.iter().filter(|site| site.optimistic);
        overview::site_table(&mut page, stackable.take(SUMMARY_SITES));
    }
    format!("\n{}", page.finish())
}

/// The recorded processes.
pub fn processes(report: &Report, screen: Screen) -> String {
    let mut page = Page::new(screen);
    overview::processes(&mut page, &report.processes);
    page.gap();
    overview::notes(
        &mut page,
        report.notes.iter().filter(|note| note.kind.is_grave()),
    );
    page.finish()
}
