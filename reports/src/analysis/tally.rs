//! Adds up what became of each site's objects.

use super::chains::{Chains, Position};
use super::ownership::Class;
use super::wrappers::Owner;
use crate::profile::{Cohort, Fate, Home, Run};
use crate::{Deaths, EscapeReason};
use rustc_hash::{FxBuildHasher, FxHashMap};
use stackable_format::format_1::{SIZE_CLASSES, size_class};
use stackable_format::{Ending, Escape, Stop, doubt};
use std::hash::BuildHasher;

/// A caller is near if at most this many calls of the user's lead from it to the owner.
const NEAR: usize = 3;
const NATIVE: u8 = doubt::HANDED | doubt::NATIVE_REACH;

/// Counts are of objects.
#[derive(Default)]
pub struct Tally<'a> {
    pub is_users: bool,
    pub objects: u64,
    pub bytes: u64,
    pub min_size: u64,
    pub max_size: u64,
    pub sizes: [u64; SIZE_CLASSES],
    pub reallocations: u64,
    pub revived: u64,
    pub deaths: Deaths,

    // Each object is in exactly one of these six.
    pub stackable: u64,
    pub outlived: u64,
    /// They died in the machine frame of an inlined owner, perhaps within its call.
    pub unproven: u64,
    /// Their owner or its end lies beyond the frames that could be followed.
    pub unfollowed: u64,
    pub alive: u64,
    pub unseen: u64,
    /// Recording stopped early in a process that used the site.
    pub stopped: bool,

    // Stackable objects that are so only optimistically.
    pub native: u64,
    pub shared: u64,
    pub unscanned: u64,

    /// They died in the owner or in a near caller, on their own thread.
    pub near: u64,
    /// Those in a near caller, by its name.
    pub callers: FxHashMap<u32, u64>,
    /// Upper bounds on those alive at once: in one call of the owner, and in one of a near caller.
    pub live: u64,
    pub live_in_caller: u64,
    /// The owner, or a near caller that is a home, is part of a recursion.
    pub recurses: bool,
    /// An upper bound on those alive at once in all calls of the owner, in one process.
    pub live_in_all: u64,
    /// The owner runs below a recursion of unknown depth.
    pub is_deep: bool,

    pub homes: FxHashMap<u32, u64>,
    pub escapes: FxHashMap<EscapeReason, u64>,
    pub native_calls: FxHashMap<&'a str, u64>,
    pub via: FxHashMap<Option<u32>, u64>,
}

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
    pub fn add(&mut self, run: &'a Run, chains: &Chains<'_>, owners: &[Owner], recursive: &[bool]) {
        let (mut in_owner, mut in_caller) = (FxHashMap::default(), FxHashMap::default());
        let mut in_all = FxHashMap::<u32, u64>::default();
        let recurses = |at: Position| recursive[chains.frames(at.context)[0].function as usize];
        for (cohort, owner) in chains.process.cohorts.iter().zip(owners) {
            let frame = chains.frame(owner.at);
            let tally = self.0.entry(frame.line).or_default();
            tally.add_births(cohort);
            tally.is_users |= frame.class == Class::User;
            tally.stopped |= chains.process.stop != Stop::None;
            tally.is_deep |= chains.has_gap(owner.at.context, None);
            *tally
                .via
                .entry(owner.via.map(|via| chains.frame(via).name))
                .or_default() += cohort.objects;
            // A turn of a recursion is like the one that is kept. Other gaps may hide the owner.
            let gap = chains.gap(cohort.context, owner.at.context);
            let is_guess = gap.is_some_and(|gap| !recurses(chains.tip(gap)))
                || (frame.class != Class::User && chains.is_cut(owner.at.context));
            let callers = cohort.fates.iter().filter_map(|fate| {
                // A home between two gaps is recorded only as being inside the outer one.
                let is_vague =
                    |home: Home| home.folded && gap.is_some() && home.context < owner.at.context;
                let is_guess = is_guess || fate.home.is_some_and(is_vague);
                tally.add_native_call(run, fate);
                tally.add_fate(chains, owner.at, is_guess, fate)
            });
            let caller = callers.min().unwrap_or(owner.at);
            tally.recurses |= recurses(owner.at) || recurses(caller);

            let live = |at: Position, sums: &mut FxHashMap<_, u64>| {
                let sum = sums.entry((frame.line, call_key(chains, at))).or_default();
                let has_gap = chains.has_gap(cohort.context, Some(at.context));
                let peak = if has_gap {
                    cohort.peak_live
                } else {
                    cohort.peak_live_at_depth
                };
                *sum += u64::from(peak).clamp(1, cohort.objects);
                *sum
            };
            tally.live = tally.live.max(live(owner.at, &mut in_owner));
            let all = in_all.entry(frame.line).or_default();
            *all += u64::from(cohort.peak_live).max(1);
            tally.live_in_all = tally.live_in_all.max(*all);
            if caller != owner.at {
                tally.live_in_caller = tally.live_in_caller.max(live(caller, &mut in_caller));
            }
        }
    }
}

/// The owner's calls of itself add no distance: one more parameter serves them all.
fn is_near(chains: &Chains<'_>, owner: Position, caller: Position) -> bool {
    let is_owner = |at: &Position| chains.frame(*at).function == chains.frame(owner).function;
    let peers = || std::iter::successors(Some(owner), |&at| chains.next_peer(at));
    let turns = peers().take_while(|at| *at > caller && is_owner(at));
    let outermost = turns.last().unwrap_or(owner);
    // The turns that a chain leaves out of a recursion lie just outside those that it keeps.
    let beyond = match chains.context(outermost.context).parent {
        Some(parent) if outermost.context != owner.context => parent,
        _ => outermost.context,
    };
    !chains.has_gap(beyond, Some(caller.context))
        && (peers().skip_while(|&at| at >= outermost).take(NEAR)).any(|at| at == caller)
}

/// Equal for all positions that one call may pass through: they share whatever is outside it.
fn call_key(chains: &Chains<'_>, at: Position) -> (Option<u32>, u64) {
    let outer = &chains.frames(at.context)[..at.level.into()];
    let lines = outer.iter().fold(0, |hash, frame| {
        FxBuildHasher.hash_one((hash, frame.line, 1))
    });
    (chains.context(at.context).parent, lines)
}

impl<'a> Tally<'a> {
    fn add_births(&mut self, cohort: &Cohort) {
        if self.objects == 0 || cohort.min_size < self.min_size {
            self.min_size = cohort.min_size;
        }
        self.objects += cohort.objects;
        self.bytes += cohort.bytes;
        self.max_size = self.max_size.max(cohort.max_size);
        for bucket in &cohort.sizes {
            self.sizes[size_class(bucket.limit)] += bucket.objects;
        }
        self.reallocations += cohort.reallocations;
        self.revived += cohort.revived;
        let unseen = cohort.objects - cohort.fates.iter().map(|fate| fate.objects).sum::<u64>();
        self.unseen += unseen;
        self.add_escape(EscapeReason::Unknown, unseen);
    }

    fn add_escape(&mut self, reason: EscapeReason, objects: u64) {
        if objects > 0 {
            *self.escapes.entry(reason).or_default() += objects;
        }
    }

    fn add_native_call(&mut self, run: &'a Run, fate: &Fate) {
        if let Some(name) = fate.native_call.filter(|_| fate.doubts & NATIVE != 0) {
            *self
                .native_calls
                .entry(&run.names[name as usize])
                .or_default() += fate.objects;
        }
    }

    /// Returns the near caller in which the objects died, if any. `is_guess` says that the true
    /// owner or home may be a frame that the chain lacks.
    fn add_fate(
        &mut self,
        chains: &Chains<'_>,
        owner: Position,
        is_guess: bool,
        fate: &Fate,
    ) -> Option<Position> {
        let objects = fate.objects;
        match fate.ending {
            Ending::Freed => self.deaths.freed += objects,
            Ending::Counted | Ending::Unreachable => self.deaths.counted += objects,
            Ending::Alive => {}
        }
        let died = matches!(fate.ending, Ending::Freed | Ending::Counted);
        let home = fate.home.filter(|_| died);
        let class = chains.frame(owner).class;
        // The end of the frame at a cut does not show.
        let is_at_cut = chains.context(owner.context).cut && home.is_none();
        if died && (is_guess || is_at_cut) {
            self.unfollowed += objects;
            return None;
        }
        if home.is_some_and(|home| Position::from(home) >= owner) {
            self.add_stackable(chains, fate);
            *self.homes.entry(chains.frame(owner).name).or_default() += objects;
            return None;
        }

        let in_frame = home.filter(|home| home.context == owner.context);
        let is_unproven =
            in_frame.is_some_and(|home| home.folded || home.possible_level >= owner.level);
        match fate.ending {
            Ending::Alive => self.alive += objects,
            _ if is_unproven => self.unproven += objects,
            _ => self.outlived += objects,
        }
        let reason = match fate.escape {
            Escape::Thread => EscapeReason::Thread,
            Escape::Global => EscapeReason::Global,
            Escape::Heap => EscapeReason::Heap,
            Escape::Returned => EscapeReason::Returned,
            // An inlined call returns in no register that the shim watches.
            Escape::Unknown if in_frame.is_some() && !chains.process.quick => {
                EscapeReason::Returned
            }
            Escape::Unknown => EscapeReason::Unknown,
        };
        self.add_escape(reason, objects);

        let home = home?;
        let caller = chains.nearest(home.into(), class);
        let name = chains.frame(caller.unwrap_or(home.into())).name;
        *self.homes.entry(name).or_default() += objects;
        let is_shared = fate.doubts & doubt::SHARED != 0 || fate.escape == Escape::Thread;
        let caller = caller
            .filter(|&caller| !is_shared && !home.folded && is_near(chains, owner, caller))?;
        self.near += objects;
        *self.callers.entry(name).or_default() += objects;
        Some(caller)
    }

    fn add_stackable(&mut self, chains: &Chains<'_>, fate: &Fate) {
        let objects = fate.objects;
        self.stackable += objects;
        self.near += objects;
        // A doubt that this release does not know is a doubt all the same.
        if fate.doubts & !doubt::SHARED != 0 {
            self.native += objects;
        }
        if fate.doubts & doubt::SHARED != 0 {
            self.shared += objects;
        }
        if fate.ending == Ending::Counted && !chains.process.finished {
            self.unscanned += objects;
        }
    }
}
