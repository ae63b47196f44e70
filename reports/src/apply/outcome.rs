//! What came of a plan.

use super::{Choice, Plan, Usage, notes};
use crate::{Collected, End, Exit, Report};
use serde::Serialize;
use stackable_format::plan::Served;
use std::cmp::Reverse;

/// The version of the JSON. Fields may be added within a version.
const FORMAT: u32 = 1;
/// The signals of a program that uses bad memory: `SIGILL`, `SIGABRT`, `SIGBUS`, `SIGFPE` and `SIGSEGV`.
const FAULTS: [i32; 5] = [4, 6, 7, 8, 11];

/// A run under a plan, beside one without.
#[derive(Debug, Serialize)]
pub struct Outcome {
    /// Its version.
    pub format: u32,
    /// What was asked for.
    #[serde(flatten)]
    pub choice: Choice,
    /// The run under the plan.
    pub with: Run,
    /// The same run without it, as far as that is known.
    pub without: Run,
    /// Where those figures come from.
    pub baseline: Baseline,
    /// Whether both runs wrote the same to stdout and ended alike, if there were two.
    pub same_output: Option<bool>,
    /// How the run under the plan ended.
    pub end: End,
    /// The sums over the targets.
    pub served: Amounts,
    /// The objects that were served, as a percentage of all.
    pub served_percent: f64,
    /// The calls that were avoided, as a percentage of all.
    pub avoided_percent: f64,
    /// The most bytes in regions.
    pub peaks: Peaks,
    /// Every site and cluster in the plan, the most calls avoided first.
    pub targets: Vec<Target>,
    /// What makes the result worthless, with the cure.
    pub warnings: Vec<String>,
    /// What limits the result.
    pub notes: Vec<String>,
}

/// Where the figures without regions come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Baseline {
    /// The collector's are those of the profiled run. The calls are those that this run would have made.
    Profile,
    /// The program was run again.
    SecondRun,
}

/// The work of a run's allocators.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Run {
    /// How many objects were born.
    pub objects: u64,
    /// The allocations, reallocations and frees that reached an allocator.
    pub allocator_calls: u64,
    /// How often a garbage collector ran, if there is one.
    pub collections: Option<u64>,
    /// How long that took.
    pub collection_milliseconds: Option<u64>,
}

/// The most bytes at once in one process, padding and dead objects included.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Peaks {
    /// In the regions of all frames.
    pub frames: u64,
    /// In one of them.
    pub largest_region: u64,
    /// In the mature space.
    pub mature: u64,
    /// Kept for survivors.
    pub survivors: u64,
}

/// A site, or a cluster by its first key site.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Target {
    /// The site's owner.
    pub function: String,
    /// Its source file.
    pub file: Option<String>,
    /// Its line there.
    pub line: Option<u32>,
    /// The short form of where it is.
    pub location: String,
    /// Whether it stands for a cluster.
    pub is_cluster: bool,
    /// The function that releases the cluster, unless that lasts until the process ends.
    pub released_by: Option<String>,
    /// Whether the profile has revivals among its objects.
    #[serde(skip)]
    pub has_revivals: bool,
    /// What became of its objects.
    #[serde(flatten)]
    pub amounts: Amounts,
}

/// What became of some objects.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Amounts {
    /// How many were served from regions.
    pub objects: u64,
    /// Their bytes at birth.
    pub bytes: u64,
    /// The allocations, reallocations and frees that never reached the allocator.
    pub calls_avoided: u64,
    /// How many were released, and poisoned if that was asked for.
    pub released: u64,
    /// Those of them that nobody freed.
    pub released_by_count: u64,
    /// How many were not known to be dead when their frame ended, and stayed valid.
    pub survivors: u64,
    /// How many were left to the allocator after all.
    pub declined: u64,
    /// How many uses of released objects were seen.
    pub used_after_release: u64,
}

impl Amounts {
    fn add(&mut self, more: &Served) {
        self.objects += more.objects;
        self.bytes += more.bytes;
        self.calls_avoided += more.calls;
        self.released += more.freed + more.counted;
        self.released_by_count += more.counted;
        self.survivors += more.survivors;
        self.declined += more.declined;
        self.used_after_release += more.misused;
    }
}

impl Run {
    fn new(objects: u64, allocator_calls: u64, collected: Option<Collected>) -> Run {
        Run {
            objects,
            allocator_calls,
            collections: collected.map(|it| it.collections),
            collection_milliseconds: collected.and_then(|it| it.collection_milliseconds),
        }
    }
}

impl Outcome {
    /// `second` is a run without the plan, and whether its output was the same.
    pub fn new(
        plan: &Plan,
        profile: &Report,
        (usage, exit): (&Usage, Exit),
        second: Option<(&Usage, bool)>,
    ) -> Outcome {
        let (mut targets, mut served) = (plan.targets.clone(), Amounts::default());
        for row in &usage.served {
            if let Some(target) = targets.get_mut(row.target as usize) {
                target.amounts.add(row);
                served.add(row);
            }
        }
        targets.sort_by_key(|it| Reverse(it.amounts.calls_avoided));
        let made = usage.calls.saturating_sub(served.calls_avoided);
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
        let mut outcome = Outcome {
            format: FORMAT,
            choice: plan.choice,
            with: Run::new(usage.objects, made, usage.collected),
            without: match second {
                Some((second, _)) => Run::new(second.objects, second.calls, second.collected),
                None => Run::new(
                    profile.summary.objects,
                    usage.calls,
                    profile.summary.collector,
                ),
            },
            baseline: second.map_or(Baseline::Profile, |_| Baseline::SecondRun),
            same_output: second.map(|it| it.1),
            end: exit.into(),
            served,
            served_percent: percent(served.objects, usage.objects),
            avoided_percent: percent(served.calls_avoided, usage.calls),
            peaks: usage.peaks,
            targets,
            warnings: Vec::new(),
            notes: Vec::new(),
        };
        outcome.warnings = notes::warnings(&outcome, plan, profile, usage);
        outcome.notes = notes::limits(&outcome, plan, usage);
        outcome
    }

    /// Whether the program crashed, and regions may be the cause.
    pub(super) fn has_crashed(&self) -> bool {
        matches!(self.end, End::Signal(signal) if FAULTS.contains(&signal))
            && self.served.objects > 0
            && self.same_output != Some(true)
    }
}
