//! Adds up what became of each site's objects.

use super::chains::{Chains, Position};
use super::histograms::Sizes;
use super::movable::{Live, Movable};
use super::ownership::Class;
use super::shape::Shape;
use crate::profile::{Cohort, Fate, Run};
use crate::{Caller, Deaths, EscapeReason};
use rustc_hash::FxHashMap;
use stackable_format::{Ending, Escape, LIFETIME_CLASSES, Stop, doubt};
use std::collections::BTreeMap;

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
    /// The objects of the largest cohort, and what the owner called for them.
    pub call: (u64, Option<&'a str>),
    /// The name of a function that calls the allocator.
    pub innermost: u32,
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
    /// `None` also if a run did not record depths.
    pub recursion_depth: Option<u64>,
    /// The owner runs below a recursion of unknown depth, or on a stack of unknown size.
    pub is_deep: bool,
    /// The least stack that was left at a birth.
    pub stack_room: Option<u64>,

    pub homes: FxHashMap<u32, u64>,
    pub escapes: FxHashMap<EscapeReason, u64>,
    pub native_calls: FxHashMap<&'a str, u64>,
    pub via: FxHashMap<Option<u32>, u64>,
}

/// Whether the objects died before the owner's call ended.
pub fn is_within(fate: &Fate, owner: Position) -> bool {
    matches!(fate.ending, Ending::Freed | Ending::Counted)
        && fate.home.is_some_and(|home| Position::from(home) >= owner)
}

/// For objects that are not shown to have done so, whether they may have all the same.
pub fn is_unproven(fate: &Fate, owner: Position) -> bool {
    let home = fate.home.filter(|home| home.context == owner.context);
    matches!(fate.ending, Ending::Freed | Ending::Counted)
        && home.is_some_and(|home| home.folded || home.possible_level >= owner.level)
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

    pub fn add_owner(
        &mut self,
        run: &'a Run,
        chains: &Chains<'_>,
        cohort: &Cohort,
        owner: Position,
    ) {
        let module = chains.place(run, owner.context).module;
        self.is_rust_module |= module.is_some_and(|it| run.modules[it as usize].is_rust);
        self.innermost = chains.frame(chains.tip(cohort.context)).name;
        self.is_users |= chains.frame(owner).class == Class::User;
        self.stopped |= chains.process.stop != Stop::None;
        let room = Some(cohort.stack_room).filter(|&room| room > 0);
        self.stack_room = self.stack_room.into_iter().chain(room).min();
        self.is_deep |=
            chains.has_gap(owner.context, None) || (room.is_none() && chains.is_cut(owner.context));
    }

    /// Only a death that is beyond doubt is a leak. A collector's objects need no `free`.
    pub fn add_leaks(
        &mut self,
        run: &Run,
        chains: &Chains<'_>,
        cohort: &Cohort,
        has_collector: bool,
    ) {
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

    pub fn add_births(&mut self, cohort: &Cohort) {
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

    pub fn add_native_call(&mut self, run: &'a Run, fate: &Fate) {
        if let Some(name) = fate.native_call.filter(|_| fate.doubts & NATIVE != 0) {
            *self
                .native_calls
                .entry(&run.names[name as usize])
                .or_default() += fate.objects;
        }
    }

    /// Returns the near caller in which the objects died, if any. `is_guess` says that the true
    /// owner or home may be a frame that the chain lacks.
    pub fn add_fate(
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

        match fate.ending {
            Ending::Alive => self.alive += objects,
            _ if is_unproven(fate, owner) => self.unproven += objects,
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
