//! The write barrier: what a store of one word does to the counts.

use super::{counts, revival, sharing};
use crate::code::hooks::Saved;
use crate::frames::stack::Stack;
use crate::frames::walk::{self, Start};
use crate::objects::record::holds;
use crate::objects::store::Known;
use crate::objects::{self, shadow};
use crate::system::cold::aside;
use crate::system::local::Local;
use crate::thread::{self, Thread};
use stackable_format::{Escape, doubt};

pub extern "C" fn on_store(address: usize, value: usize, saved: &mut Saved) {
    thread::enter(
        #[inline(always)]
        |thread, local| {
            find_stack(thread, local, saved);
            store(thread, saved.slot(), address, value);
        },
    );
}

/// A reference added into a word makes one. A number added to a reference leaves it one.
pub extern "C" fn on_merge(address: usize, value: usize, saved: &mut Saved) {
    if objects::at(value).is_some() {
        aside(|| on_store(address, value, saved));
    }
}

/// No count may change while the shadow stack shows frames that have ended.
#[inline(always)]
pub fn find_stack(thread: &mut Thread, local: &Local, saved: &Saved) {
    if local.lost.get() {
        aside(|| {
            // SAFETY: the trampoline's own call, with the `rbp` that it saved.
            let start = unsafe { Start::new(saved.slot(), saved.rbp) };
            walk::at_event(thread, local, start, start.site());
        });
    }
}

/// Accounts for `value` being stored at `address` by a thread whose stack pointer is `rsp`.
#[inline(always)]
pub fn store(thread: &mut Thread, rsp: usize, address: usize, value: usize) {
    let stack = thread.stack;
    let in_stack = stack.holds(address, rsp);
    // No object's home is younger than the innermost marked frame.
    if in_stack && address < stack.top_slot.get() {
        return;
    }
    let target = counts::target(value);
    if !address.is_multiple_of(8) {
        // Copies of a packed structure would carry it on unseen.
        return target
            .into_iter()
            .for_each(|object| aside(|| counts::pin(thread, object, 0)));
    }
    let spot = match target {
        Some(_) => shadow::make_spot(address),
        None => shadow::spot(address),
    };
    let holder = if in_stack {
        None
    } else {
        spot.and_then(objects::in_spot)
    };
    let counted = match target {
        Some(object) => {
            revival::if_dead(thread, object);
            if in_stack {
                into_frame(stack, address, object)
            } else {
                into_memory(thread, holder, object)
            }
        }
        None => {
            if !in_stack && stack.holds(value, rsp) {
                sharing::stack_address_stored(stack, holder);
            }
            0
        }
    };
    let Some(spot) = spot else { return };
    let former = spot.slot().get();
    if counted != 0 {
        spot.count_as(counted);
    } else if former != 0 && !holder.is_some_and(|holder| holder.is_dead()) {
        spot.slot().set(0);
    }
    counts::decrement(stack, former);
}

/// Returns what the slot now counts for. It need not count if it ends before the object's home.
#[inline(always)]
fn into_frame(stack: &Stack, address: usize, object: Known) -> usize {
    if object.stack.get() != stack.id {
        counts::touched_from(stack, object);
        return 0;
    }
    let depth = stack.frame_holding(address);
    if object.birth.get() < stack.frame(depth + 1).serial.get() {
        return 0;
    }
    let lowest = &stack.frame(depth).lowest_counted;
    if lowest.get().wrapping_sub(1) >= address {
        lowest.set(address);
    }
    object.escapes_to(Escape::Returned);
    counts::increment(stack, object)
}

/// The same for a slot in another object or, without a holder, in a global.
#[inline(always)]
fn into_memory(thread: &mut Thread, holder: Option<Known>, object: Known) -> usize {
    let stack = thread.stack;
    let (mut doubts, mut call) = (
        if sharing::is_shared() {
            doubt::SHARED
        } else {
            0
        },
        0,
    );
    if let Some(holder) = holder {
        revival::if_dead(thread, holder);
        if holder.holds.get() & holds::COUNTED_SLOTS == 0 {
            holder.holds.set(holder.holds.get() | holds::COUNTED_SLOTS);
        }
        if holder.stack.get() == stack.id {
            doubts = 0;
        }
        (doubts, call) = (doubts | sharing::reach(holder), holder.native_call.get());
    }
    object.escapes_to(if holder.is_some() {
        Escape::Heap
    } else {
        Escape::Global
    });
    if doubts & !object.doubts.get() != 0 {
        sharing::spread(object, doubts, call);
    }
    if object.stack.get() != stack.id {
        counts::touched_from(stack, object);
        return 0;
    }
    counts::increment(stack, object)
}
