//! Checks, once, all that the analysis relies on, so that it can index and add without checking.

use super::{Cohort, Process, Run};
use crate::Defect;

/// No real run comes near this many objects or bytes, and sums of many such totals still fit.
const MOST: u64 = 1 << 56;

pub fn validate(run: &Run) -> Result<(), Defect> {
    let is_name = |name: u32| (name as usize) < run.names.len();
    let is_module = |module: u32| (module as usize) < run.modules.len();
    let places_hold = run.places.iter().all(|place| {
        place.module.is_none_or(is_module)
            && place.callee.is_none_or(is_name)
            && (place.element).is_none_or(|it| is_name(it.name) && it.size > 0)
            && (1..=u16::MAX as usize).contains(&place.calls.len())
            && place
                .calls
                .iter()
                .all(|call| is_name(call.function) && call.file.is_none_or(is_name))
    });
    require(places_hold, "a place names something that is missing")?;
    let sources_hold = run.sources.iter().all(|source| {
        is_name(source.file) && source.lines.is_sorted_by(|left, right| left.0 < right.0)
    });
    require(sources_hold, "its source excerpts are out of order")?;

    let mut total = 0;
    for process in &run.processes {
        require(
            process.modules.iter().copied().all(is_module),
            "a module is missing",
        )?;
        let has_members = (process.merged.as_ref()).is_none_or(|it| !it.members.is_empty());
        require(has_members, "a merged process stands for none")?;
        let is_tree = process.contexts.iter().enumerate().all(|(index, context)| {
            context
                .parent
                .is_none_or(|parent| (parent as usize) < index)
                && (context.place as usize) < run.places.len()
        });
        require(is_tree, "its contexts form no tree")?;
        let spans_hold = (process.spans.iter())
            .all(|it| (it.context as usize) < process.contexts.len() && it.longest < MOST);
        require(spans_hold, "a span is impossible")?;
        for cohort in &process.cohorts {
            require(
                is_linked(run, process, cohort),
                "objects name something that is missing",
            )?;
            let ended: u128 = cohort
                .fates
                .iter()
                .map(|fate| u128::from(fate.objects))
                .sum();
            require(
                ended <= cohort.objects.into(),
                "more objects end than were born",
            )?;
            require(cohort.objects > 0, "a cohort has no objects")?;
            let counts = [
                cohort.objects,
                cohort.bytes,
                cohort.reallocations,
                cohort.revived,
            ];
            total += counts
                .into_iter()
                .chain(cohort.sizes.iter().map(|bucket| bucket.objects))
                .chain(cohort.lifetimes)
                .map(u128::from)
                .sum::<u128>();
        }
    }
    require(total < MOST.into(), "its counts are impossibly large")
}

fn is_linked(run: &Run, process: &Process, cohort: &Cohort) -> bool {
    let levels = |context: u32| {
        run.places[process.contexts[context as usize].place as usize]
            .calls
            .len() as u16
    };
    let is_context = |context: u32| (context as usize) < process.contexts.len();
    let is_name = |name: u32| (name as usize) < run.names.len();
    is_context(cohort.context)
        && cohort.holders.iter().copied().all(is_context)
        && cohort.witnesses.iter().all(|witness| {
            is_context(witness.context)
                && witness.holder.is_none_or(is_context)
                && witness.home.is_none_or(is_context)
                && witness.name.is_none_or(is_name)
        })
        && cohort.fates.iter().all(|fate| {
            fate.native_call.is_none_or(is_name)
                && fate.home.is_none_or(|home| {
                    home.context <= cohort.context
                        && home.level <= home.possible_level
                        && home.possible_level < levels(home.context)
                })
        })
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Defect> {
    holds.then_some(()).ok_or(Defect::Corrupt(otherwise))
}
