//! Runs every chosen collector, at every size and in every way, and compares the ways.

use super::machine::Machine;
use super::program::PARTS;
use super::search::{Bracket, search};
use super::{
    COLLECTORS, Kind, Layout, Point, Reduction, Replay, Run, SIMULATION_FORMAT, Simulation, Way,
};
use crate::Error;
use rayon::prelude::*;

pub fn conduct(replay: &Replay<'_>) -> Result<Simulation, Error> {
    let experiment = replay.experiment;
    let is_chosen = |kind: &&Kind| {
        experiment.collectors.is_empty() || experiment.collectors.iter().any(|it| it == kind.name)
    };
    let kinds: Vec<&Kind> = COLLECTORS.iter().filter(is_chosen).collect();
    let results = Way::ALL.par_iter().map(|&way| run_way(replay, &kinds, way));
    let (ways, by_way): (Vec<Layout>, Vec<Vec<Run>>) = results.collect::<Result<_, Error>>()?;

    let mut runs = Vec::new();
    for index in 0..kinds.len() {
        let as_is = (&by_way[0][index], &ways[0]);
        runs.extend(by_way.iter().zip(&ways).map(|(runs, layout)| Run {
            reduction: (layout.way != Way::AsIs).then(|| reduction(as_is, (&runs[index], layout))),
            ..runs[index].clone()
        }));
    }
    Ok(Simulation {
        format: SIMULATION_FORMAT,
        trace: replay.summary().clone(),
        optimistic: experiment.optimistic,
        heap: replay.heap,
        parameters: experiment.parameters.clone(),
        ways,
        runs,
    })
}

fn run_way(
    replay: &Replay<'_>,
    kinds: &[&'static Kind],
    way: Way,
) -> Result<(Layout, Vec<Run>), Error> {
    let sizes = replay.sizes();
    let machine = |kind, &size| Machine::new(kind, size, &replay.experiment.parameters);
    let mut machines: Vec<Machine> = (kinds.iter())
        .flat_map(|&kind| sizes.iter().map(move |size| machine(kind, size)))
        .collect();
    let layout = replay.spread(way, &mut machines)?;
    let (mut runs, mut searches) = (Vec::new(), Vec::new());
    for (&kind, machines) in kinds.iter().zip(machines.chunks_mut(sizes.len())) {
        let point = |(&heap, machine): (&u64, &mut Machine)| Point {
            heap,
            cost: machine.cost().map(|cost| cost.beside(&layout)),
        };
        let sweep: Vec<Point> = sizes.iter().zip(&mut *machines).map(point).collect();
        let mut bracket = Bracket {
            fails: layout.heap.peak.saturating_sub(1),
            works: (layout.heap.peak == 0).then_some(0),
        };
        (sweep.iter()).for_each(|it| bracket.learn(it.heap, it.cost.is_some()));
        searches.extend((!replay.experiment.one_size).then_some((kind, bracket)));

        let chosen = sizes.partition_point(|&size| size < replay.heap);
        let (cost, used) = (
            sweep[chosen].cost,
            std::mem::take(&mut machines[chosen].used),
        );
        let passed = 100.0 * used.len() as f64 / PARTS as f64;
        runs.push(Run {
            collector: kind.name,
            way,
            cost,
            failed_at_percent: cost.is_none().then_some(passed),
            smallest_heap: None,
            reduction: None,
            used,
            sweep,
        });
    }
    search(replay, way, &mut searches)?;
    for (run, (_, bracket)) in runs.iter_mut().zip(searches) {
        run.smallest_heap = bracket.works;
    }
    Ok((layout, runs))
}

fn reduction(before: (&Run, &Layout), after: (&Run, &Layout)) -> Reduction {
    let of = |figure: fn(&Run, &Layout) -> Option<u64>| {
        let before = figure(before.0, before.1).filter(|&it| it > 0)? as f64;
        Some(100.0 * (before - figure(after.0, after.1)? as f64) / before)
    };
    Reduction {
        collections: of(|run, _| Some(run.cost?.collections)),
        total_pause: of(|run, _| Some(run.cost?.total_pause)),
        longest_pause: of(|run, _| Some(run.cost?.longest_pause)),
        smallest_heap: of(|run, _| run.smallest_heap),
        smallest_memory: of(|run, layout| Some(run.smallest_heap? + layout.peak_outside())),
    }
}
