//! Turns a recording into a profile. This is the only stage that reads the program's files.
//!
//! It runs after every profiled program, so all costly work is done once for each distinct place,
//! and only cheap work once for each context.

mod allocators;
mod births;
mod cohorts;
mod diversions;
mod excerpts;
mod inlined;
mod jumps;
mod modules;
mod places;
mod results;
mod sizes;
mod source;
mod spans;
#[cfg(test)]
mod tests;
mod tree;
mod witnesses;

pub use diversions::collected;

use crate::Defect;
use crate::intern::Interner;
use crate::profile::{Missed, Process, Run, Why, blind};
use crate::recording::Recording;
use modules::Modules;
use places::Places;
use stackable_format::Stop;
use std::time::SystemTime;
use tree::Tree;

/// `written` is when the recording last changed.
pub fn finish(mut recording: Recording, written: Option<SystemTime>) -> Result<Run, Defect> {
    let (modules, loaded) = Modules::new(&recording, written)?;
    let diversions = diversions::gather(&recording, &loaded)?;
    let mut places = Places::new(&modules);
    places.learn_entries(&diversions);
    let mut names = Interner::default();
    let globals = witnesses::name_globals(&recording, &loaded, &modules, &mut names);
    let mut processes = Vec::new();
    let mut unsettled = Vec::new();

    for (records, loaded) in recording.processes.iter_mut().zip(&loaded) {
        let mut tree = Tree::new(std::mem::take(&mut records.contexts), loaded, &mut places);
        let (cohorts, fates) =
            cohorts::gather(records, &mut tree, &mut places, &globals, &mut names)?;
        let recorded = records.process;
        let stop = Stop::from_code(recorded.stop).ok_or(Defect::Corrupt("a code is unknown"))?;
        let mut module_ids: Vec<_> = loaded.values().copied().collect();
        module_ids.sort_unstable();
        module_ids.dedup();
        unsettled.push(fates);
        let bit = |flag: u8, bit| if flag == 0 { 0 } else { bit };
        let mut process = Process {
            pid: recorded.pid,
            parent: recorded.parent,
            executable: std::mem::take(&mut records.executable),
            quick: recorded.quick != 0,
            finished: recorded.finished != 0,
            blind: bit(recorded.own_malloc, blind::OWN_MALLOC)
                | bit(recorded.out_of_shadow, blind::OUT_OF_SHADOW),
            // The missing chunks may be any process's.
            stop: if recording.short { Stop::File } else { stop },
            modules: module_ids,
            spans: spans::spans(&records.spans, &tree),
            contexts: tree.into_contexts(),
            merged: None,
            cohorts,
        };
        if recorded.own_malloc == 0 && recorded.forked == 0 {
            process.blind |= allocators::out_of_sight(&process, &places, &diversions);
        }
        processes.push(process);
    }

    let missed = [
        diversions::missed(&diversions, &modules),
        unrecorded(&recording),
    ]
    .concat();
    let (collected, lost_processes) = (diversions::collected(&recording), recording.lost_processes);
    // What follows can use its memory.
    drop(recording);

    let sizes = sizes::origins(&processes, &mut places);
    let spans = unsettled
        .iter()
        .flat_map(|it| &it.deaths)
        .map(|death| death.span);
    let returning = unsettled
        .iter()
        .flat_map(|it| &it.results)
        .flat_map(|it| &it.frames)
        .map(|&(_, place)| place);
    let source = source::look_up(&modules, places.all(), spans, returning);
    for (process, fates) in processes.iter_mut().zip(unsettled) {
        for death in fates.deaths {
            if let Some(levels) = source.levels.get(&death.span) {
                death.settle(&levels, &mut process.cohorts);
            }
        }
        for result in fates.results {
            result.settle(|place| source.returns(place), &mut process.cohorts);
        }
    }
    let mut named = source.name_places(&modules, places.all(), &sizes, &mut names);
    allocators::name_callees(&processes, &places, &mut named, &mut names);
    let mut run = Run {
        launch: None,
        lost_processes,
        names: names.into_values(),
        modules: modules.describe(|id| source.unreadable.contains(&id)),
        places: named,
        processes,
        sources: Vec::new(),
        collected,
        missed,
    };
    run.sources = excerpts::excerpts(&run, &modules);
    Ok(run)
}

/// The distinct programs that were started without the shim.
fn unrecorded(recording: &Recording) -> Vec<Missed> {
    let names = recording.processes.iter().flat_map(|it| &it.unrecorded);
    let missed = |name: &String| Missed {
        why: Why::Unrecorded,
        name: name.clone(),
    };
    std::collections::BTreeSet::from_iter(names)
        .into_iter()
        .map(missed)
        .collect()
}
