//! A simulation as two tables: where the objects went, and what each collector did with the rest.

use super::Screen;
use super::page::{BOLD, DIM, GRAVE, PLAIN, Page};
use super::table::Column::{Number, SpareNumber, Text};
use super::table::{Cell, plain, table};
use crate::simulate::{Layout, Run, Simulation};
use crate::words::{bytes, counted, number, percent};

/// The figures at the chosen heap size.
pub fn simulation(simulation: &Simulation, screen: Screen) -> String {
    let mut page = Page::new(screen);
    let trace = &simulation.trace;
    let headline = format!(
        "{} (pid {}): {} ({} with headers and padding), at most {} live",
        trace.program,
        trace.pid,
        counted(trace.objects, "object", "objects"),
        bytes(trace.bytes),
        bytes(trace.peak_live),
    );
    page.paragraph(BOLD, &headline);
    if !trace.whole {
        let text = "The trace ends early: the process was killed, called exec or was still running, or recording stopped. Its dead cycles may count as live.";
        page.paragraph(GRAVE, text);
    }
    page.gap();
    let assumption = match simulation.optimistic {
        true => "optimistic",
        false => "conservative",
    };
    page.paragraph(
        PLAIN,
        &format!("Where the bytes go, by {assumption} verdicts:"),
    );
    layouts(&mut page, &simulation.ways);
    page.gap();
    page.paragraph(PLAIN, &format!("In a heap of {}:", bytes(simulation.heap)));
    runs(&mut page, &simulation.runs);
    page.gap();
    page.paragraph(
        DIM,
        "Crossings are stores of a pointer into another region. Pauses are work, not time: the bytes traced and copied, plus roots. The footprint includes frames and clusters; the smallest heap does not.",
    );
    page.finish()
}

fn layouts(page: &mut Page, ways: &[Layout]) {
    let columns = [
        ("way", Text),
        ("heap", Number),
        ("stack", Number),
        ("clusters", Number),
        ("peak stack", SpareNumber),
        ("peak clusters", Number),
        ("stranded", Number),
        ("evacuated", SpareNumber),
        ("crossings", Number),
    ];
    let row = |layout: &Layout| {
        [
            layout.way.name().into(),
            percent(layout.heap.bytes_percent),
            percent(layout.stack.bytes_percent),
            percent(layout.clusters.bytes_percent),
            bytes(layout.stack.peak),
            bytes(layout.clusters.peak),
            bytes(layout.stranded),
            bytes(layout.evacuated),
            number(layout.crossings),
        ]
        .map(plain)
    };
    table(page, columns, ways.iter().map(row).collect());
}

fn runs(page: &mut Page, runs: &[Run]) {
    let columns = [
        ("collector", Text),
        ("collections", Number),
        ("traced", SpareNumber),
        ("copied", SpareNumber),
        ("max pause", Number),
        ("all pauses", Number),
        ("footprint", Number),
        ("min heap", Number),
    ];
    let rows = runs
        .chunk_by(|a, b| a.collector == b.collector)
        .flat_map(|ways| {
            let mut title = [""; 8].map(plain);
            title[0] = (BOLD, ways[0].collector.into());
            [title].into_iter().chain(ways.iter().map(run))
        });
    table(page, columns, rows.collect());
}

fn run(run: &Run) -> [Cell; 8] {
    let size = |size: Option<u64>| size.map_or((DIM, "-".into()), |it| plain(bytes(it)));
    [
        plain(format!("  {}", run.way.name())),
        (run.cost).map_or((GRAVE, "too small".into()), |it| {
            plain(number(it.collections))
        }),
        size(run.cost.map(|it| it.traced)),
        size(run.cost.map(|it| it.copied)),
        size(run.cost.map(|it| it.longest_pause)),
        size(run.cost.map(|it| it.total_pause)),
        size(run.cost.map(|it| it.peak_footprint)),
        size(run.smallest_heap),
    ]
}
