//! Takes each cohort of a process to the tally of its site.

use super::catalogue::Catalogue;
use super::chains::{Chains, Position};
use super::erasure::is_erased;
use super::movable::Live;
use super::ownership::Class;
use super::recursion;
use super::shape::{Shape, Shapes};
use super::tally::Tally;
use super::wrappers::Owner;
use crate::profile::{Cohort, Home, Run, SizeOrigin, file_name};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// By the line of each site.
#[derive(Default)]
pub struct Tallies<'a>(FxHashMap<u32, Tally<'a>>);

impl<'a> std::ops::Deref for Tallies<'a> {
    type Target = FxHashMap<u32, Tally<'a>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> Tallies<'a> {
    /// Adds a process. `recursive` is by function.
    pub fn add(
        &mut self,
        run: &'a Run,
        chains: &Chains<'_>,
        owners: &[Owner],
        recursive: &[bool],
        shapes: &Shapes<'_>,
        catalogue: &Catalogue<'_>,
    ) {
        let recurses = |at: Position| recursive[chains.frames(at.context)[0].function as usize];
        let mut modules = chains
            .process
            .modules
            .iter()
            .map(|&it| &run.modules[it as usize]);
        let has_collector = modules.any(|it| file_name(&it.path).starts_with("libgc."));
        let mut peaks = Peaks::default();
        for (cohort, &Owner { at: owner, via, .. }) in chains.process.cohorts.iter().zip(owners) {
            let site = chains.frame(owner).line;
            let tally = self.0.entry(site).or_default();
            let call = (cohort.objects, chains.called(run, owner, via));
            tally.call = tally.call.max(call);
            let via = via.map(|via| chains.frame(via).name);
            *tally.via.entry(via).or_default() += cohort.objects;
            tally.add_owner(run, chains, cohort, owner);
            tally.add_leaks(run, chains, cohort, has_collector);
            let added = add_cohort(tally, run, chains, cohort, owner, recurses);

            for at in [owner, added.home].into_iter().filter(|&at| recurses(at)) {
                let so_far = if tally.recurses {
                    tally.recursion_depth
                } else {
                    Some(0)
                };
                let depth = recursion::depth(chains, cohort, at.context);
                tally.recursion_depth = so_far.zip(depth).map(|(old, new)| old.max(new));
                tally.recurses = true;
            }
            if let Some(at) = recursion::caller(chains, owner) {
                let caller = tally.by_caller.entry(chains.frame(at).name).or_default();
                caller.objects += cohort.objects;
                caller.stackable_objects += added.stackable;
                caller.near_objects += added.near;
            }
            tally
                .live
                .raise(peaks.add(chains, cohort, owner, Group::All(site)));

            if let objects @ 1.. = cohort.objects - added.temporaries {
                let (shape, element) = shapes.of(run, chains, cohort, owner);
                let movable = tally.movable.entry(shape).or_default();
                movable.add(cohort, objects, added.calls, element);
                movable.stackable += added.stackable - added.temporaries;
                movable.call = movable.call.max((objects, call.1));
                if let Some(call) = call.1 {
                    *movable.by_call.entry(call).or_default() += objects;
                }
                movable.is_erased |= is_erased(catalogue, chains, cohort);
                movable.may_vary |= chains.place(run, owner.context).size != SizeOrigin::Constant;
                let mut live = |at, group| peaks.add(chains, cohort, at, group);
                movable.live.raise(live(owner, Group::Movable(site, shape)));
                if added.home != owner {
                    (movable.live_in_caller).raise(live(added.home, Group::Hoisted(site, shape)));
                }
            }
        }
    }
}

/// What one cohort added to a tally.
struct Added {
    stackable: u64,
    near: u64,
    temporaries: u64,
    calls: u64,
    /// The farthest near caller that is a home, or else the owner.
    home: Position,
}

fn add_cohort<'a>(
    tally: &mut Tally<'a>,
    run: &'a Run,
    chains: &Chains<'_>,
    cohort: &Cohort,
    owner: Position,
    recurses: impl Fn(Position) -> bool,
) -> Added {
    let (stackable, near, temporaries, calls) = (
        tally.stackable,
        tally.near,
        tally.temporaries,
        tally.calls(),
    );
    tally.add_births(cohort);
    // A turn of a recursion is like the one that is kept. Other gaps may hide the owner.
    let gap = chains.gap(cohort.context, owner.context);
    let is_guess = gap.is_some_and(|gap| !recurses(chains.tip(gap)))
        || (chains.frame(owner).class != Class::User && chains.is_cut(owner.context));
    // A home between two gaps is recorded only as being inside the outer one.
    let is_vague = |home: Home| home.folded && gap.is_some() && home.context < owner.context;
    let callers = cohort.fates.iter().filter_map(|fate| {
        tally.add_native_call(run, fate);
        tally.add_fate(
            chains,
            owner,
            is_guess || fate.home.is_some_and(is_vague),
            fate,
        )
    });
    Added {
        home: callers.min().unwrap_or(owner),
        stackable: tally.stackable - stackable,
        near: tally.near - near,
        temporaries: tally.temporaries - temporaries,
        calls: tally.calls() - calls,
    }
}

/// Objects of the site with this line whose peaks add up.
#[derive(PartialEq, Eq, Hash)]
enum Group {
    All(u32),
    Movable(u32, Shape),
    Hoisted(u32, Shape),
}

/// What may be alive at once in each call of a process.
#[derive(Default)]
struct Peaks(FxHashMap<(Group, CallKey), Live>);

impl Peaks {
    /// Adds a cohort to the call at `at`. Returns the sum so far.
    fn add(&mut self, chains: &Chains<'_>, cohort: &Cohort, at: Position, group: Group) -> Live {
        let peak = match chains.has_gap(cohort.context, Some(at.context)) {
            true => cohort.peak_live,
            false => cohort.peak_live_at_depth,
        };
        self.0
            .entry((group, call_key(chains, at)))
            .or_default()
            .add(peak, cohort)
    }
}

/// Equal for all positions that one call may pass through: they share whatever is outside it.
pub type CallKey = (Option<u32>, u64);

pub fn call_key(chains: &Chains<'_>, at: Position) -> CallKey {
    let outer = &chains.frames(at.context)[..at.level.into()];
    let lines = outer.iter().fold(0, |hash, frame| {
        FxBuildHasher.hash_one((hash, frame.line, 1))
    });
    (chains.context(at.context).parent, lines)
}
