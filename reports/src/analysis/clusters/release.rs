//! The call at whose end all objects of a cohort are dead, and what an arena there would strand.

use super::calls::{Calls, Extent};
use crate::analysis::chains::{Chains, Position};
use crate::profile::{Cohort, Fate};
use crate::{Amount, Site};
use stackable_format::{Ending, SHORTEST_SPAN, Stop};
use std::cmp::Reverse;

/// A call is long-lived if it spans this many births, or one in [`LONG_SHARE`] of a short run's.
const LONG_CALL: u64 = 256;
const LONG_SHARE: u64 = 20;
/// An object is long-lived if it may have seen one in this many of its call's births.
const LONG_LIFE: u64 = 16;
/// Short calls that differ in length are more than [`Extent::calls`], so a cohort with one object
/// in each seems to have several. This many are not taken for garbage.
const OBJECTS_OF_UNEVEN_CALLS: u64 = 16;

#[derive(Clone, Copy)]
pub struct Release {
    /// `None` for the end of the process.
    pub at: Option<Position>,
    /// The innermost call that may outlast them, which can be one inlined into that.
    pub possibly_at: Option<Position>,
    pub extent: Extent,
    /// That of the machine frame.
    pub frame_extent: Extent,
    pub amount: Amount,
    pub is_long_lived: bool,
    pub conservative: bool,
}

pub fn has_edges(chains: &Chains<'_>, cohort: &Cohort) -> bool {
    // Only format 1 lacks depths.
    !chains.process.quick && cohort.left_out.is_some()
}

fn home(fate: &Fate) -> Option<Position> {
    let died = matches!(fate.ending, Ending::Freed | Ending::Counted);
    fate.home.filter(|_| died).map(Position::from)
}

fn possible_home(fate: &Fate) -> Option<Position> {
    let level = fate.home?.possible_level;
    home(fate).map(|home| Position { level, ..home })
}

/// The innermost call, of the owner's kind of code, that outlasts every object.
fn outlasting(
    chains: &Chains<'_>,
    cohort: &Cohort,
    owner: Position,
    home: fn(&Fate) -> Option<Position>,
) -> Option<Position> {
    let ended: u64 = cohort.fates.iter().map(|fate| fate.objects).sum();
    let outermost = (cohort.fates.iter()).try_fold(owner, |at, fate| Some(at.min(home(fate)?)))?;
    let class = chains.frame(owner).class;
    // The body of a thread is often inlined into a frame of the standard library.
    let is_own = (chains.frames(outermost.context).iter()).any(|it| it.class == class);
    let candidates = [
        chains.nearest(outermost, class),
        is_own.then_some(outermost),
    ];
    // The end of the outermost frame cannot be seen.
    let is_seen = |at: &Position| chains.context(at.context).parent.is_some();
    (candidates.into_iter().flatten().find(is_seen)).filter(|_| ended == cohort.objects)
}

/// `None` if that call is not long-lived, or too little is known.
pub fn of(
    chains: &Chains<'_>,
    calls: &Calls<'_>,
    cohort: &Cohort,
    owner: Position,
    site: &Site,
) -> Option<Release> {
    let process = chains.process;
    let at = outlasting(chains, cohort, owner, home);
    let extent = at.map_or(calls.whole(), |at| calls.at(at));
    let frame_extent = at.map_or(extent, |at| calls.at(Position { level: 0, ..at }));
    let long = (calls.whole().longest / LONG_SHARE).clamp(SHORTEST_SPAN, LONG_CALL);
    if extent.longest < long || process.stop != Stop::None || !has_edges(chains, cohort) {
        return None;
    }

    let length = at.map_or(calls.longest_around(cohort.context), |_| extent.longest);
    let is_early = |fate: &&Fate| {
        let is_short = |home| calls.at(home).longest * 2 < length;
        home(fate).is_some_and(is_short)
    };
    let early: u64 = (cohort.fates.iter().filter(is_early).map(|it| it.objects)).sum();
    let call_count = frame_extent.calls();
    let at_once = match at.is_some() && call_count > 1 {
        true => OBJECTS_OF_UNEVEN_CALLS.max(cohort.peak_live.into()),
        false => cohort.peak_live.into(),
    };
    // What follows the end of an inlined call is no time of its own.
    let is_idle = at.is_some_and(|at| at.level == 0) && cohort.idle > extent.longest / 4;
    let kept = match is_idle {
        true => 0,
        false => (cohort.objects - early).min(at_once.saturating_mul(call_count)),
    };

    let oldest = cohort.lifetimes.iter().rposition(|&objects| objects > 0);
    let may_be_long = |class: usize| (LONG_LIFE << (2 * class)) > extent.longest;
    let is_last = |class: usize| class + 1 == cohort.lifetimes.len();
    let is_sure = |fate: &Fate| {
        let is_counted = fate.ending == Ending::Counted;
        fate.doubts == 0 && (!is_counted || (process.finished && site.revived == 0))
    };
    Some(Release {
        at,
        possibly_at: outlasting(chains, cohort, owner, possible_home),
        extent,
        frame_extent,
        amount: Amount {
            objects: cohort.objects,
            bytes: cohort.bytes,
            stranded_bytes: stranded_bytes(cohort, kept),
        },
        is_long_lived: at.is_none() || oldest.is_some_and(|it| may_be_long(it) || is_last(it)),
        conservative: at.is_none() || cohort.fates.iter().all(is_sure),
    })
}

/// The bytes of all objects but the `kept` largest.
fn stranded_bytes(cohort: &Cohort, kept: u64) -> u64 {
    let mut buckets = cohort.sizes.clone();
    buckets.sort_unstable_by_key(|it| Reverse(it.limit));
    let (mut to_keep, mut stranded, mut all) = (kept, 0.0, 0.0);
    for bucket in buckets {
        let kept = bucket.objects.min(to_keep);
        to_keep -= kept;
        stranded += (bucket.objects - kept) as f64 * bucket.limit as f64;
        all += bucket.objects as f64 * bucket.limit as f64;
    }
    // Limits are only bounds, so they give a share and not a sum.
    ((cohort.bytes as f64 * stranded / all.max(1.0)).round() as u64).min(cohort.bytes)
}
