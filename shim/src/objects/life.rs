//! What an allocator's calls do to objects.

use super::claims;
use super::record::{state, traits};
use super::shadow;
use super::store::{self, Known};
use super::tally::Outcome;
use crate::frames::site::{Found, ReturnSite};
use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::frames::walk::{self, Start};
use crate::references::{counts, cycles, deaths, frame_scan, revival, sharing};
use crate::status;
use crate::system::local::Local;
use crate::thread::Thread;
use stackable_format::{Ending, Escape, Place, doubt};

/// A block that an allocator has just returned.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: usize,
    pub size: usize,
    /// The [`traits`] that its allocator gives it.
    pub traits: u8,
}

#[inline(always)]
pub fn birth(thread: &mut Thread, local: &Local, caller: Start, site: Found, block: Block) {
    let (context, depth) = walk::at_birth(thread, local, caller);
    if status::counting() {
        let stack = thread.stack;
        stack.candidates.enlist_newest(thread, stack, 0);
        frame_scan::if_crowded(thread);
    }
    let Some(object) = thread.spare_ids.take() else {
        return;
    };
    let stack = thread.stack;
    object.start.set(block.start);
    object.size.set(block.size);
    object.former_size.set(0);
    object.stack.set(stack.id);
    object.count.set(0);
    object.birth_depth.set(depth);
    object.stamp.set(depth);
    object.traits.set(
        block.traits
            | if sharing::is_shared() {
                0
            } else {
                traits::BORN_ALONE
            },
    );
    object.holds.set(0);
    object.escape.set(Escape::Unknown as u8);
    object.native_call.set(0);
    object.doubts.set(0);
    object.pinned.set(false);
    if !site.is_ordinary() {
        born_in_native_code(stack, site, object);
    }
    claim_from(thread, object, 0);

    stack.clock.set(stack.clock.get() + 1);
    object.birth.set(stack.clock.get());
    object.state.set(state::LIVE);
    thread.ledger.birth(context, &object);
    stack.candidates.set_newest(object);
}

/// Native code stores what it allocates where the shim cannot see. The call to blame is the one
/// that watched code made.
#[inline(never)]
fn born_in_native_code(stack: &Stack, site: &ReturnSite, object: Known) {
    const MOST_FRAMES: usize = 32;
    let callers = (1..=object.birth_depth.get())
        .rev()
        .map(|depth| stack.frame(depth).site());
    let native = std::iter::once(site)
        .chain(callers)
        .take_while(|site| site.is_native());
    if let Some(call) = native
        .take(MOST_FRAMES)
        .filter(|site| site.native_call != 0)
        .last()
    {
        object.native_call.set(call.native_call);
        object.doubts.set(
            doubt::NATIVE_REACH
                | if call.keeps_no_block {
                    0
                } else {
                    doubt::HANDED
                },
        );
        object.pinned.set(true);
    }
}

/// Claims the object's memory from `offset` on.
#[inline(always)]
fn claim_from(thread: &mut Thread, object: Known, offset: usize) {
    let extent = object.extent();
    // Every free of glibc's blocks is seen.
    let thorough = !object.is_from_glibc();
    let claimed = claims::claim(
        extent.start + offset..extent.end,
        object.id(),
        thorough,
        |id| {
            if let Some(other) = store::by_id(id).filter(|other| other.id() != object.id()) {
                displace(thread, other);
            }
        },
    );
    if claimed.is_none() {
        object.pinned.set(true);
    }
}

/// An object's memory has been handed out again, so it was collected or freed unseen. That settles
/// a counted death; and one not noticed yet happened no later than now.
#[inline(never)]
fn displace(thread: &mut Thread, object: Known) {
    match object.state.get() {
        state::UNUSED | state::MOVING => return,
        state::LIVE if status::counting() => {
            if object.is(traits::COLLECTED) {
                cycles::after_collection(thread, object);
            }
            if !object.is_dead() {
                deaths::died_by_now(thread, object);
            }
        }
        _ => {}
    }
    claims::disclaim(object.extent(), object.id());
    remove(thread, object);
}

#[inline(always)]
fn remove(thread: &mut Thread, object: Known) {
    if object.is(traits::STACK) {
        stacks::abandon_within(object.extent());
    }
    object.each_slot(
        #[inline(always)]
        |_, slot| counts::clear(thread, slot),
    );
    thread.spare_ids.give(object);
}

#[inline(always)]
pub fn free(thread: &mut Thread, local: &Local, caller: Start, object: Known) {
    let innermost = walk::at_event(thread, local, caller);
    if object.stack.get() != thread.stack.id {
        // Its own thread may be about to find it dead.
        object.pinned.set(true);
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
    revival::if_dead(thread, object);
    let mut outcome = Outcome {
        ending: Ending::Freed,
        home: 0,
        at: Place::UNKNOWN,
        doubts: object.doubts.get() & doubt::HANDED,
    };
    if object.stack.get() == thread.stack.id {
        outcome.home = thread.stack.home(object.birth.get(), object.stamp.get());
        let is_innermost = outcome.home == thread.stack.depth.get();
        outcome.at = if is_innermost {
            innermost.place
        } else {
            thread.stack.frame(outcome.home + 1).site().place
        };
    } else if let Some(stack) = stacks::by_id(object.stack.get()) {
        outcome.home = stack.home(object.birth.get(), object.stamp.get());
        if stack.thread.get() != thread.identity.id.get() {
            object.escapes_to(Escape::Thread);
            outcome.doubts |= doubt::SHARED;
        }
    }
    thread.ledger.end(&object, outcome);
    claims::disclaim_whole(object.extent(), object.id());
    remove(thread, object);
}

/// Before a `realloc`: until it returns, other threads may be handed the object's old memory.
pub fn begin_move(thread: &mut Thread, local: &Local, caller: Start, site: Found, object: Known) {
    walk::at_event(thread, local, caller);
    revival::if_dead(thread, object);
    object.state.set(state::MOVING);
    if site.native_call != 0 {
        // As with `getline`, native code will store the new address.
        object.pinned.set(true);
    }
}

/// After a `realloc` that succeeded: the object continues in `block`, with its counted slots.
pub fn finish_move(thread: &mut Thread, object: Known, block: Block) {
    let (old, old_size) = (object.extent(), object.size.get());
    thread.ledger.resize(&object, block.size);
    object
        .former_size
        .set(object.largest_size().try_into().unwrap_or(u32::MAX));

    let moved = block.start != old.start;
    let mut carried = Vec::new();
    if status::counting() && object.holds.get() != 0 {
        let kept = old.start + (block.size.min(old_size) & !7);
        shadow::each_counted(
            if moved { old.start } else { kept }..old.end,
            |address, slot| {
                if address < kept {
                    carried.push((address - old.start, slot.get()));
                    slot.set(0);
                } else if moved || block.size < old_size {
                    counts::clear(thread, slot);
                }
            },
        );
    }

    object.start.set(block.start);
    object.size.set(block.size);
    let new = object.extent();
    // In place, only the tail changes hands; a block that grows step by step must stay cheap.
    let same = if moved {
        0
    } else {
        claims::common_pages(&old, &new)
    };
    claims::disclaim(old.start + same..old.end, object.id());
    claim_from(thread, object, same);
    for (offset, reference) in carried {
        if let Some(spot) = shadow::spot(block.start + offset) {
            spot.will_count();
            spot.slot().set(reference);
        }
    }
    object.state.set(state::LIVE);
    if status::counting() {
        counts::held_in_registers(thread, object);
    }
}
