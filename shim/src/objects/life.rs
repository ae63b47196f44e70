//! What an allocator's calls do to objects, in either mode. `COUNTING` says which.

use super::birth::{Birth, TICK};
use super::record::{marks, traits};
use super::store::Known;
use super::tally::Outcome;
use super::{quick, shadow, tenancy, witness};
use crate::frames::site::Found;
use crate::frames::stacks;
use crate::frames::walk::{self, Start};
use crate::references::{frame_scan, revival, sharing};
use crate::status;
use crate::system::local::Local;
use crate::thread::Thread;
use stackable_format::{Ending, Escape, Stop, doubt};
use std::ops::Range;

/// A block that an allocator has just returned.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: usize,
    pub size: usize,
    /// The [`traits`] that its allocator gives it.
    pub traits: u8,
}

impl Block {
    /// The addresses that name it: as far as its allocator's alignment, for tags in the low bits.
    #[inline(always)]
    pub fn extent(self) -> Range<usize> {
        let length = self.size + usize::from(self.traits & traits::SPACED);
        self.start..self.start + (length.saturating_sub(1) | shadow::padding()) + 1
    }
}

#[inline(always)]
pub fn birth<const COUNTING: bool>(
    thread: &mut Thread,
    local: &Local,
    caller: Start,
    site: Found,
    block: Block,
) {
    let (context, depth) = walk::at_birth::<COUNTING>(thread, local, caller, site);
    let stack = thread.stack;
    if COUNTING {
        stack.candidates.enlist_newest(thread, stack, 0);
        frame_scan::if_crowded(thread);
    }
    let Some(now) = stack.clock.get().checked_add(TICK) else {
        return status::stop(Stop::Memory);
    };
    let birth = Birth {
        time: now | context.id as usize,
        depth,
        stack: stack.id,
    };
    if COUNTING {
        tenancy::move_in(thread, birth, context, site, block);
    } else {
        let size = block.size;
        quick::put(block.start, quick::Object { birth, size });
    }
    stack.clock.set(now);
    let room = || caller.slot().saturating_sub(stack.floor.get());
    thread.ledger.birth(context, birth, block.size, room);
}

/// Enters the `free` of the object at `start`, if it is one: many blocks were never seen. It matters
/// not who frees it, since an allocator's own call comes second, or inside a `realloc`.
#[inline(always)]
pub fn free<const COUNTING: bool>(thread: &mut Thread, local: &Local, caller: Start, start: usize) {
    if !COUNTING {
        if let Some(object) = quick::take(start) {
            let birth = object.birth;
            let innermost = Some(walk::at_event(thread, local, caller));
            let outcome = freed(thread, local, caller, birth, birth.depth, innermost);
            end(thread, caller, birth, outcome);
        }
        return;
    }
    let Some(object) = super::starting_at(start).filter(|object| !object.has(marks::MOVING)) else {
        return;
    };
    // Watched code announces every jump, so the shadow stack is right unless other code runs.
    let innermost = (sharing::has_unseen_jumps() || !walk::is_in_step(local, caller))
        .then(|| walk::at_event(thread, local, caller));
    if !object.belongs_to(thread.stack) {
        // Its own thread may be about to find it dead.
        object.pin();
    }
    revival::if_dead(thread, object);
    let birth = object.born();
    let mut outcome = freed(thread, local, caller, birth, object.stamp.get(), innermost);
    outcome.escape = outcome.escape.max(object.escape());
    if object.has(doubt::HANDED.into()) || outcome.doubts != 0 {
        outcome.doubts |= object.doubts() as u8 & doubt::HANDED;
        outcome.native_call = object.native_call();
    }
    end(thread, caller, birth, outcome);
    if crate::trace::is_on() {
        crate::trace::free(thread, object);
    }
    tenancy::move_out(thread, object);
}

/// What the frames say of a `free`. `earlier` was once the object's home, and `innermost` is what a
/// walk found, if one has been made.
#[inline(always)]
fn freed(
    thread: &mut Thread,
    local: &Local,
    caller: Start,
    birth: Birth,
    earlier: u32,
    innermost: Option<Found>,
) -> Outcome {
    let mut outcome = Outcome::of(Ending::Freed);
    let stack = thread.stack;
    let site = match innermost {
        Some(site) => Some(site),
        None if birth.stack == stack.id && birth.time >= stack.top().serial.get() => {
            Some(walk::at_event(thread, local, caller))
        }
        None => None,
    };
    let stack = thread.stack;
    if birth.stack == stack.id {
        outcome.home = stack.home(birth.time, earlier);
        outcome.at = match site {
            Some(site) if outcome.home == stack.depth() => site.place,
            _ => stack.frame(outcome.home + 1).site().place,
        };
    } else if let Some(stack) = stacks::by_id(birth.stack) {
        outcome.home = stack.home(birth.time, earlier);
        if stack.thread.get() != thread.identity.id.get() {
            (outcome.escape, outcome.doubts) = (Escape::Thread, doubt::SHARED);
        }
    }
    outcome
}

#[inline(always)]
fn end(thread: &mut Thread, caller: Start, birth: Birth, outcome: Outcome) {
    let now = (birth.stack == thread.stack.id).then(|| thread.stack.clock.get());
    if thread.ledger.end(birth, now, outcome) {
        witness::freed(thread, caller, birth, outcome.home);
    }
}

/// Drops the object at `start` without entering an end: it is dead already, or its end was not seen.
pub fn forget(thread: &mut Thread, start: usize) {
    if !status::counting() {
        quick::take(start);
    } else if let Some(object) = super::starting_at(start) {
        if crate::trace::is_on() && !object.is_dead() {
            crate::trace::free(thread, object);
        }
        tenancy::move_out(thread, object);
    }
}

pub use tenancy::set_aside;

/// An object inside `realloc`.
#[derive(Clone, Copy)]
pub enum Moving {
    Quick(quick::Object),
    Counted(Known),
}

/// Before a `realloc`: until it returns, other threads may be handed the object's old memory.
#[inline(always)]
pub fn begin_move(
    thread: &mut Thread,
    local: &Local,
    caller: Start,
    site: Found,
    start: usize,
) -> Option<Moving> {
    if !status::counting() {
        return quick::take(start).map(Moving::Quick);
    }
    let object = super::starting_at(start)?;
    if sharing::has_unseen_jumps() || !walk::is_in_step(local, caller) {
        walk::at_event(thread, local, caller);
    }
    revival::if_dead(thread, object);
    object.mark(marks::MOVING);
    if !site.is_ordinary() && site.native_call != 0 {
        // As with `getline`, native code will store the new address.
        object.pin();
    }
    Some(Moving::Counted(object))
}

/// After a `realloc` of the object at `old`. It continues in `block`, unless that is null.
#[inline(always)]
pub fn finish_move(thread: &mut Thread, moving: Moving, old: usize, block: Block) {
    match moving {
        Moving::Quick(object) if block.start == 0 => quick::put(old, object),
        Moving::Quick(quick::Object { birth, size }) => {
            thread.ledger.resize(birth.context(), size, block.size);
            let size = size.max(block.size);
            quick::put(block.start, quick::Object { birth, size });
        }
        Moving::Counted(object) if block.start == 0 => object.unmark(marks::MOVING),
        Moving::Counted(object) => {
            let largest = object.largest_size();
            thread.ledger.resize(object.context(), largest, block.size);
            tenancy::relocate(thread, object, block);
        }
    }
}
