//! The write barrier: what a store of one word does to the counts.

use super::{counts, pieces, revival, sharing};
use crate::code::hooks::Saved;
use crate::frames::stack::Stack;
use crate::frames::walk::{self, Start};
use crate::objects::record::holds;
use crate::objects::store::reference;
use crate::objects::{self, shadow};
use crate::system::cold::aside;
use crate::system::local::Local;
use crate::thread::{self, Attempt, Pace, Thread};
use stackable_format::{Escape, doubt};

/// Returns whether that was all that the store needed.
pub extern "C" fn attempt_store(address: usize, value: usize, rsp: usize, stack: &Stack) -> bool {
    store(&mut Attempt, stack, rsp, address, value).is_some()
}

pub extern "C" fn on_store(address: usize, value: usize, saved: &mut Saved) {
    thread::enter(
        #[inline(always)]
        |thread, local| {
            find_stack(thread, local, saved);
            let stack = thread.stack;
            store(thread, stack, saved.slot(), address, value);
        },
    );
}

/// A reference added into a word makes one. A number added to a reference leaves it one.
pub extern "C" fn attempt_merge(_: usize, value: usize) -> bool {
    objects::at(value).is_none()
}

pub extern "C" fn on_merge(address: usize, value: usize, saved: &mut Saved) {
    if !attempt_merge(address, value) {
        on_store(address, value, saved);
    }
}

/// No count may change while the shadow stack shows frames that have ended.
#[inline(always)]
pub fn find_stack(thread: &mut Thread, local: &Local, saved: &Saved) {
    if local.is_lost() {
        aside(|| {
            // SAFETY: the trampoline's own call, with the `rbp` that it saved.
            let start = unsafe { Start::new(saved.slot(), saved.rbp) };
            walk::at_event(thread, local, start);
        });
    }
}

/// Accounts for `value` being stored at `address` by a thread whose stack pointer is `rsp`.
#[inline(always)]
pub fn store(
    pace: &mut impl Pace,
    stack: &Stack,
    rsp: usize,
    address: usize,
    value: usize,
) -> Option<()> {
    if !address.is_multiple_of(8) {
        pieces::unaligned(pace, stack, rsp, address, value)
    } else if stack.is_young(address, rsp) {
        Some(())
    } else if stack.holds(address, rsp) {
        into_frame(pace, stack, rsp, address, value)
    } else {
        into_memory(pace, stack, rsp, address, value)
    }
}

/// The same, out of line.
#[inline(never)]
pub fn store_slowly(thread: &mut Thread, stack: &Stack, rsp: usize, address: usize, value: usize) {
    store(thread, stack, rsp, address, value);
}

/// The first store to a region maps its shadow. Without room for that, nothing there can count.
#[inline(always)]
fn without_shadow(
    pace: &mut impl Pace,
    stack: &Stack,
    rsp: usize,
    address: usize,
    value: usize,
) -> Option<()> {
    pace.rare(|thread| match shadow::make_spot(address) {
        Some(_) => store_slowly(thread, stack, rsp, address, value),
        None => _ = uncounted(thread, value),
    })
}

/// For a reference that cannot be counted.
#[inline(never)]
pub fn uncounted(pace: &mut impl Pace, value: usize) -> Option<()> {
    match counts::target(value) {
        Some(object) => pace.rare(|thread| counts::pin(thread, object, 0)),
        None => Some(()),
    }
}

/// A slot in a frame need not count for an object whose home is that frame or an older one.
#[inline(never)]
fn into_frame(
    pace: &mut impl Pace,
    stack: &Stack,
    rsp: usize,
    address: usize,
    value: usize,
) -> Option<()> {
    let Some(spot) = shadow::spot(address) else {
        return without_shadow(pace, stack, rsp, address, value);
    };
    let mut counted = None;
    if let Some(object) = counts::target(value) {
        revival::if_dead(pace, object)?;
        let depth = stack.frame_holding(address);
        // The frame is native if its callee returns to native code.
        if let call @ 1.. = stack.frame(depth + 1).site().native_call {
            sharing::pass_on(pace, object, doubt::NATIVE_REACH, call)?;
        }
        if object.stack.get() != stack.id {
            counts::touched_from(pace, stack, object)?;
        } else if stack.has_run_since(depth + 1, object.birth.get()) {
            let lowest = &stack.frame(depth).lowest_counted;
            if lowest.get().wrapping_sub(1) >= address {
                lowest.set(address);
            }
            object.escapes_to(Escape::Returned);
            spot.will_count();
            counted = Some(object);
        }
    }
    counts::replace(pace, stack, spot.slot(), counted)
}

/// A slot in another object or in a global.
#[inline(always)]
fn into_memory(
    pace: &mut impl Pace,
    stack: &Stack,
    rsp: usize,
    address: usize,
    value: usize,
) -> Option<()> {
    let Some(object) = counts::target(value) else {
        return no_reference(pace, stack, rsp, address, value);
    };
    let Some(spot) = shadow::spot(address) else {
        return without_shadow(pace, stack, rsp, address, value);
    };
    if spot.slot().get() == reference::to(object) {
        return Some(());
    }
    revival::if_dead(pace, object)?;
    let holder = objects::in_spot(spot);
    let mut doubts = sharing::of_globals();
    if let Some(holder) = holder {
        revival::if_dead(pace, holder)?;
        if holder.holds.get() & holds::COUNTED_SLOTS == 0 {
            holder.holds.set(holder.holds.get() | holds::COUNTED_SLOTS);
        }
        doubts = sharing::reach(holder);
        if holder.stack.get() != stack.id {
            doubts |= sharing::of_globals();
        }
    }
    if doubts & !object.doubts.get() != 0 {
        sharing::pass_on(
            pace,
            object,
            doubts,
            holder.map_or(0, |holder| holder.native_call.get()),
        )?;
    }
    object.escapes_to(if holder.is_some() {
        Escape::Heap
    } else {
        Escape::Global
    });
    if object.stack.get() != stack.id {
        counts::touched_from(pace, stack, object)?;
        return no_reference(pace, stack, rsp, address, 0);
    }
    spot.will_count();
    counts::replace(pace, stack, spot.slot(), Some(object))
}

/// The same slot gets a value that counts for nothing.
#[inline(never)]
fn no_reference(
    pace: &mut impl Pace,
    stack: &Stack,
    rsp: usize,
    address: usize,
    value: usize,
) -> Option<()> {
    let spot = shadow::spot(address);
    if stack.holds(value, rsp) {
        sharing::stack_address_stored(stack, spot.and_then(objects::in_spot));
    }
    match spot.map(shadow::Spot::slot) {
        Some(slot) if slot.get() != 0 && slot.get() & reference::RELEASED == 0 => {
            counts::replace(pace, stack, slot, None)
        }
        _ => Some(()),
    }
}
