//! What a reader must know about an outcome, in sentences.

use super::{Baseline, Outcome, Plan, Usage};
use crate::Report;
use crate::profile::file_name;
use crate::words::{counted, number};
use std::collections::BTreeSet;

/// Two runs did the same work if their objects differ by less than one in this many.
const ALIKE: u64 = 50;
/// The most programs of a profile that are named.
const MOST_PROGRAMS: usize = 3;

/// That the profile is not of what ran, or that the program crashed.
pub fn warnings(outcome: &Outcome, plan: &Plan, profile: &Report, usage: &Usage) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut ran = BTreeSet::new();
    for (key, path) in &usage.modules {
        ran.insert(file_name(path));
        // A copy under another name is the same build.
        let same = plan.modules.iter().find(|it| it.0 == *key);
        ran.extend(same.map(|it| file_name(&it.1)));
        if same.is_none()
            && plan
                .modules
                .iter()
                .any(|it| file_name(&it.1) == file_name(path))
        {
            warnings.push(format!(
                "{path} is not the build that was profiled, so its sites were not served. Profile it again."
            ));
        }
    }
    let profiled =
        BTreeSet::from_iter(profile.processes.iter().map(|it| file_name(&it.executable)));
    if !profiled.is_empty() && profiled.is_disjoint(&ran) {
        let programs = Vec::from_iter(profiled.into_iter().take(MOST_PROGRAMS)).join(", ");
        warnings.push(format!(
            "The profile is of {programs}, which did not run, so only libraries in common could be \
             served. Profile this program with `stackable run`."
        ));
    }
    if outcome.has_crashed() {
        let cure = match (outcome.choice.optimistic, outcome.same_output) {
            (true, _) => "An optimistic verdict may be wrong: try without --optimistic.",
            (false, None) => "--compare shows whether regions are the cause.",
            (false, Some(_)) => "A verdict may be wrong for this input: add a profile of it.",
        };
        warnings.push(format!("The program {}. {cure}", outcome.end));
    }
    warnings
}

/// What limits the result. The outcome has its warnings.
pub fn limits(outcome: &Outcome, plan: &Plan, usage: &Usage) -> Vec<String> {
    let (mut notes, with, without) = (Vec::new(), outcome.with, outcome.without);
    if plan.targets.is_empty() {
        notes.push("The profile has nothing to serve from regions.".into());
    } else if outcome.served.objects == 0 && outcome.warnings.is_empty() {
        notes.push(
            "No object was served. Either the profile's sites did not run, or they allocate from \
             the program's own pools, which are left alone."
                .into(),
        );
    }
    if plan.only_optimistic > 0 && outcome.warnings.is_empty() {
        let sites = counted(plan.only_optimistic as u64, "more site", "more sites");
        notes.push(format!("--optimistic would serve {sites}."));
    }
    if outcome.served.declined > 0 {
        notes.push(format!(
            "{} left to the allocator, because a region was full or a site had proved wrong.",
            counted(outcome.served.declined, "object was", "objects were")
        ));
    }
    if usage.has_stopped {
        notes
            .push("The shim stopped early in some process, which then served nothing more.".into());
    }
    if without.collections.is_some() && with.collections > without.collections {
        notes.push(
            "The collector sizes its heap by what it sees, and a smaller heap is collected more \
             often. Set GC_INITIAL_HEAP_SIZE to give both runs the same start."
                .into(),
        );
    }
    if outcome.baseline == Baseline::Profile && with.collections.is_some() {
        let (now, then) = (with.objects, without.objects);
        notes.push(match now.abs_diff(then) * ALIKE <= now {
            true => "The collections without regions are those of the profiled run.".into(),
            false => format!(
                "The collections without regions are those of the profiled run, which made {} \
                 objects against this one's {}. --compare runs this input both ways.",
                number(then),
                number(now)
            ),
        });
    }
    notes
}
