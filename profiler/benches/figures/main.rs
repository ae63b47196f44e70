//! Makes `docs/figures.md` from `page.md`, by tracing and simulating every workload.

#[path = "../overhead/workloads/mod.rs"]
pub mod workloads;

use stackable_reports::simulate::{
    COLLECTORS, Experiment, Layout, Reduction, Simulation, Way, simulate,
};
use stackable_reports::{Options, Profile, Summary, Traces, place};
use std::error::Error;
use workloads::{WORKLOADS, Workload};

/// The size of the inputs, as a multiple of that in the benchmark.
const SCALE: f64 = 0.25;
/// The one that is most like the published collector.
const COLLECTOR: &str = "appel";

type Fallible<T> = Result<T, Box<dyn Error>>;
type Figure = fn(&Reduction) -> Option<f64>;

const FALLS: [Figure; 3] = [
    |it| it.collections,
    |it| it.total_pause,
    |it| it.longest_pause,
];

struct Measured {
    name: &'static str,
    summary: Summary,
    simulation: Simulation,
}

impl Measured {
    fn of(workload: &Workload) -> Fallible<Measured> {
        eprintln!("{}", workload.name);
        let folder = tempfile::tempdir()?;
        let path =
            (workload.prepare(folder.path(), SCALE)).trace(env!("CARGO_BIN_EXE_stackable"))?;
        let (report, placements) = place(&[Profile::open(&path)?], &Options::default())?;
        let traces = Traces::open(&path)?.ok_or("there is no trace")?;
        Ok(Measured {
            name: workload.name,
            summary: report.summary,
            simulation: simulate(traces.busiest(&[])?, &placements, &Experiment::default())?,
        })
    }

    fn layout(&self, way: Way) -> &Layout {
        &self.simulation.ways[way as usize]
    }

    fn fall(&self, collector: &str, way: Way, figure: Figure) -> Option<f64> {
        let mut runs = self.simulation.runs.iter();
        figure(
            &runs
                .find(|it| it.collector == collector && it.way == way)?
                .reduction?,
        )
    }

    /// Each of [`FALLS`] in each way but the first.
    fn falls(&self, collector: &str) -> Vec<Option<f64>> {
        let each_way = |figure| {
            Way::ALL[1..]
                .iter()
                .map(move |&way| self.fall(collector, way, figure))
        };
        FALLS.into_iter().flat_map(each_way).collect()
    }

    fn shares(&self) -> Vec<Option<f64>> {
        let both = [
            self.summary.conservative.as_ref(),
            Some(&self.summary.optimistic),
        ];
        let objects = both.map(|share| Some(share?.objects_percent));
        let sites = both.map(|share| Some(share?.sites_percent));
        [objects, sites, both.map(|share| Some(share?.bytes_percent))].concat()
    }

    fn memory(&self) -> Vec<Option<f64>> {
        let clustered = self.layout(Way::Clusters);
        let peak = Some(clustered.clusters.peak as f64).filter(|&peak| peak > 0.0);
        vec![
            Some(self.layout(Way::Stack).stack.bytes_percent),
            Some(clustered.clusters.bytes_percent),
            Some(100.0 - self.layout(Way::Both).heap.bytes_percent),
            peak.map(|peak| 100.0 * clustered.stranded as f64 / peak),
            self.fall(COLLECTOR, Way::Clusters, |it| it.smallest_heap),
            self.fall(COLLECTOR, Way::Clusters, |it| it.smallest_memory),
        ]
    }
}

/// A row of percentages, `joined` to a cell.
fn row(name: &str, figures: &[Option<f64>], joined: usize) -> String {
    let spell = |it: &Option<f64>| it.map_or("-".into(), |it| format!("{}%", it.round() as i64));
    let cell = |some: &[Option<f64>]| Vec::from_iter(some.iter().map(spell)).join(" / ");
    format!(
        "| {name} | {} |",
        Vec::from_iter(figures.chunks(joined).map(cell)).join(" | ")
    )
}

/// Of each column, over the rows that have it.
fn means(rows: &[Vec<Option<f64>>]) -> Vec<Option<f64>> {
    let mean = |column: usize| {
        let known: Vec<f64> = rows.iter().filter_map(|row| row[column]).collect();
        (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
    };
    (0..rows[0].len()).map(mean).collect()
}

/// A row for each workload, and one of their means.
fn table(
    all: &[Measured],
    joined: usize,
    figures: impl Fn(&Measured) -> Vec<Option<f64>>,
) -> String {
    let rows: Vec<_> = all.iter().map(figures).collect();
    let lines = all
        .iter()
        .zip(&rows)
        .map(|(it, figures)| row(it.name, figures, joined));
    Vec::from_iter(lines.chain([row("**mean**", &means(&rows), joined)])).join("\n")
}

fn main() -> Fallible<()> {
    // `cargo test --all-targets` runs this too, but without the flag.
    if !std::env::args().any(|it| it == "--bench") {
        return Ok(());
    }
    let all = WORKLOADS
        .iter()
        .map(Measured::of)
        .collect::<Fallible<Vec<_>>>()?;
    let collectors = COLLECTORS.iter().map(|kind| {
        let rows: Vec<_> = all.iter().map(|it| it.falls(kind.name)).collect();
        row(kind.name, &means(&rows), 3)
    });
    let page = format!(
        include_str!("page.md"),
        shares = table(&all, 1, Measured::shares),
        falls = table(&all, 3, |it| it.falls(COLLECTOR)),
        collectors = Vec::from_iter(collectors).join("\n"),
        memory = table(&all, 1, Measured::memory),
    );
    Ok(std::fs::write(
        concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/figures.md"),
        page,
    )?)
}
