//! Adds up what became of each site's objects.

use super::chains::{Chains, Position};
use super::histograms::Sizes;
use super::movable::{Live, Movable};
use super::ownership::Class;
use super::recursion;
use super::shape::{Shape, Shapes};
use super::wrappers::Owner;
use crate::profile::{Cohort, Fate, Home, Run, SizeOrigin, file_name};
use crate::{Caller, Deaths, EscapeReason};
use rustc_hash::{FxBuildHasher, FxHashMap};
use stackable_format::{Ending, Escape, LIFETIME_CLASSES, Stop, doubt};
use std::collections::BTreeMap;
use std::hash::BuildHasher;

/// A caller is near if at most this many calls of the user's lead from it to the owner.
const NEAR: usize = 3;
pub const NATIVE: u8 = doubt::HANDED | doubt::NATIVE_REACH;

/// Counts are of objects.
#[derive(Default)]
pub struct Tally<'a> {
    pub is_users: bool,
    pub objects: u64,
    pub bytes: u64,
    pub min_size: u64,
    pub max_size: u64,
    pub sizes: Sizes,
    pub lifetimes: [u64; LIFETIME_CLASSES],
    pub reallocations: u64,
    pub revived: u64,
    pub deaths: Deaths,
    pub leaked: u64,
    /// Stackable objects that died inside the library call that made them.
    pub temporaries: u64,
    /// All other objects.
    pub movable: BTreeMap<Shape, Movable<'a>>,
    /// The allocator that is called, where the code shows it.
    pub callee: Option<&'a str>,
    pub is_rust_module: bool,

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

    // Objects in the owner or a near caller that are so only optimistically.
    pub native: u64,
    pub shared: u64,
    pub unscanned: u64,

    /// They died in the owner or in a near caller, on their own thread.
    pub near: u64,
    /// Those in a near caller, by its name.
    pub callers: FxHashMap<u32, u64>,
    /// Those that may have died in a call inlined into their near caller, by the name of that call.
    pub likely_callers: FxHashMap<u32, u64>,
    /// By the name of the owner's caller.
    pub by_caller: FxHashMap<u32, Caller>,
    /// In one call of the owner.
    pub live: Live,
    /// The owner, or a near caller that is a home, is part of a recursion.
    pub recurses: bool,
    pub recursion_depth: Option<u64>,
    /// An upper bound on those alive at once in all calls of the owner, in one process.
    pub live_in_all: u64,
    /// The owner runs below a recursion of unknown depth, or on a stack of unknown size.
    pub is_deep: bool,
    /// The least stack that was left at a birth.
    pub stack_room: Option<u64>,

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
    pub fn add(
        &mut self,
        run: &'a Run,
        chains: &Chains<'_>,
        owners: &[Owner],
        recursive: &[bool],
        shapes: &Shapes<'_>,
    ) {
        // By site, by shape if only movable objects count, by whether it is a caller's, and by call.
        let mut in_call = FxHashMap::<_, Live>::default();
        let mut in_all = FxHashMap::<u32, u64>::default();
        let recurses = |at: Position| recursive[chains.frames(at.context)[0].function as usize];
        let mut modules = chains
            .process
            .modules
            .iter()
            .map(|&it| &run.modules[it as usize]);
        let has_collector = modules.any(|it| file_name(&it.path).starts_with("libgc."));
        for (cohort, owner) in chains.process.cohorts.iter().zip(owners) {
            let frame = chains.frame(owner.at);
            let tally = self.0.entry(frame.line).or_default();
            let before = (
                tally.stackable,
                tally.near,
                tally.temporaries,
                tally.calls(),
            );
            let via = owner.via.map(|via| chains.frame(via).name);
            tally.add_births(cohort);
            tally.add_owner(run, chains, cohort, owner.at);
            *tally.via.entry(via).or_default() += cohort.objects;
            tally.add_leaks(run, chains, cohort, has_collector);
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
            for at in [owner.at, caller].into_iter().filter(|&at| recurses(at)) {
                tally.recurses = true;
                let depth = recursion::depth(chains, cohort, at.context);
                tally.recursion_depth = tally.recursion_depth.max(depth);
            }
            let stackable = tally.stackable - before.0;
            if let Some(at) = recursion::caller(chains, owner.at) {
                let of_caller = tally.by_caller.entry(chains.frame(at).name).or_default();
                of_caller.objects += cohort.objects;
                of_caller.stackable_objects += stackable;
                of_caller.near_objects += tally.near - before.1;
            }

            let mut live = |at: Position, shape: Option<Shape>| {
                let peak = match chains.has_gap(cohort.context, Some(at.context)) {
                    true => cohort.peak_live,
                    false => cohort.peak_live_at_depth,
                };
                let key = (frame.line, shape, at != owner.at, call_key(chains, at));
                in_call.entry(key).or_default().add(peak, cohort)
            };
            tally.live.raise(live(owner.at, None));
            let all = in_all.entry(frame.line).or_default();
            *all += u64::from(cohort.peak_live).max(1);
            tally.live_in_all = tally.live_in_all.max(*all);

            let (temporaries, calls) = (tally.temporaries - before.2, tally.calls() - before.3);
            if let objects @ 1.. = cohort.objects - temporaries {
                let (shape, element) = shapes.of(run, chains, cohort, owner.at);
                let movable = tally.movable.entry(shape).or_default();
                movable.add(cohort, objects, calls, element);
                movable.stackable += stackable - temporaries;
                movable.via = movable.via.max((objects, via));
                movable.may_vary |=
                    chains.place(run, owner.at.context).size != SizeOrigin::Constant;
                movable.live.raise(live(owner.at, Some(shape)));
                if caller != owner.at {
                    movable.live_in_caller.raise(live(caller, Some(shape)));
                }
            }
        }
    }
}

/// Whether the objects died before the owner's call ended.
pub fn is_within(fate: &Fate, owner: Position) -> bool {
    matches!(fate.ending, Ending::Freed | Ending::Counted)
        && fate.home.is_some_and(|home| Position::from(home) >= owner)
}

/// Why objects outlived their owner.
pub fn escape_reason(chains: &Chains<'_>, owner: Position, fate: &Fate) -> EscapeReason {
    let in_frame = matches!(fate.ending, Ending::Freed | Ending::Counted)
        && fate.home.is_some_and(|home| home.context == owner.context);
    match fate.escape {
        Escape::Thread => EscapeReason::Thread,
        Escape::Global => EscapeReason::Global,
        Escape::Heap => EscapeReason::Heap,
        Escape::Returned => EscapeReason::Returned,
        // An inlined call returns in no register that the shim watches.
        Escape::Unknown if in_frame && !chains.process.quick => EscapeReason::Returned,
        Escape::Unknown => EscapeReason::Unknown,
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
    /// The calls of the allocator.
    pub fn calls(&self) -> u64 {
        self.objects + self.reallocations + self.deaths.freed
    }

    /// The objects whose move would save the most calls.
    pub fn most_movable(&self) -> Option<(Shape, &Movable<'a>)> {
        let most = self.movable.iter().max_by_key(|(_, objects)| objects.calls);
        most.map(|(&shape, objects)| (shape, objects))
    }

    /// Whether some death in the owner or a near caller is only optimistic.
    pub fn is_doubted(&self) -> bool {
        self.native + self.shared + self.unscanned > 0 || self.revived.min(self.deaths.counted) > 0
    }

    fn add_owner(&mut self, run: &'a Run, chains: &Chains<'_>, cohort: &Cohort, owner: Position) {
        let module = chains.place(run, owner.context).module;
        self.is_rust_module |= module.is_some_and(|it| run.modules[it as usize].is_rust);
        self.callee = self.callee.or(chains.callee(run, cohort));
        self.is_users |= chains.frame(owner).class == Class::User;
        self.stopped |= chains.process.stop != Stop::None;
        let room = Some(cohort.stack_room).filter(|&room| room > 0);
        self.stack_room = self.stack_room.into_iter().chain(room).min();
        self.is_deep |=
            chains.has_gap(owner.context, None) || (room.is_none() && chains.is_cut(owner.context));
    }

    /// Only a death that is beyond doubt is a leak. A collector's objects need no `free`.
    fn add_leaks(&mut self, run: &Run, chains: &Chains<'_>, cohort: &Cohort, has_collector: bool) {
        let callee = chains.callee(run, cohort);
        let is_collected = has_collector && callee.is_none_or(|it| it.starts_with("GC_"));
        let is_lost = |fate: &&Fate| {
            matches!(fate.ending, Ending::Counted | Ending::Unreachable) && fate.doubts == 0
        };
        if chains.process.finished && !is_collected {
            self.leaked += cohort
                .fates
                .iter()
                .filter(is_lost)
                .map(|it| it.objects)
                .sum::<u64>();
        }
    }

    fn add_births(&mut self, cohort: &Cohort) {
        if self.objects == 0 || cohort.min_size < self.min_size {
            self.min_size = cohort.min_size;
        }
        self.objects += cohort.objects;
        self.bytes += cohort.bytes;
        self.max_size = self.max_size.max(cohort.max_size);
        for bucket in &cohort.sizes {
            self.sizes.add(bucket.limit, bucket.objects);
        }
        (self.lifetimes.iter_mut().zip(cohort.lifetimes)).for_each(|(sum, more)| *sum += more);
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
        if is_within(fate, owner) {
            self.stackable += objects;
            self.add_near(chains, fate);
            if home.is_some_and(|home| chains.is_library_call(owner, home.into())) {
                self.temporaries += objects;
            }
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
        self.add_escape(escape_reason(chains, owner, fate), objects);

        let home = home?;
        let caller = chains.nearest(home.into(), class);
        let name = chains.frame(caller.unwrap_or(home.into())).name;
        *self.homes.entry(name).or_default() += objects;
        let is_shared = fate.doubts & doubt::SHARED != 0 || fate.escape == Escape::Thread;
        let caller = caller
            .filter(|&caller| !is_shared && !home.folded && is_near(chains, owner, caller))?;
        self.add_near(chains, fate);
        *self.callers.entry(name).or_default() += objects;
        let possible = Position {
            level: home.possible_level,
            ..home.into()
        };
        let likely = chains.nearest(possible, class);
        if let Some(likely) = likely.filter(|&likely| caller < likely && likely < owner) {
            *self
                .likely_callers
                .entry(chains.frame(likely).name)
                .or_default() += objects;
        }
        Some(caller)
    }

    fn add_near(&mut self, chains: &Chains<'_>, fate: &Fate) {
        let objects = fate.objects;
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
