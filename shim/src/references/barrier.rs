//! The write barrier: what a store of one word does to the counts.

use super::{counts, pieces, revival, sharing};
use crate::code::hooks::Saved;
use crate::frames::site::facts;
use crate::frames::stack::Stack;
use crate::frames::walk;
use crate::objects::record::{marks, traits};
use crate::objects::shadow::{self, Spot};
use crate::objects::store::{self, Known};
use crate::objects::{self, edges, witness};
use crate::system::cold::aside;
use crate::system::local::Local;
use crate::thread::{self, Attempt, Glance, Pace, Thread};
use stackable_format::{Event, doubt};

/// For an aligned slot outside the stack. Returns whether that was all that the store needed.
pub extern "C" fn glance_at_store(address: usize, value: usize, rsp: usize, stack: &Stack) -> bool {
    into_memory(&mut Glance, stack, rsp, address, value).is_some()
}

/// The same for any slot.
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
            witness::record(thread, saved.call());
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
        aside(|| walk::at_event(thread, local, saved.call()));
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
pub fn store_slowly(
    pace: &mut impl Pace,
    stack: &Stack,
    rsp: usize,
    address: usize,
    value: usize,
) -> Option<()> {
    pace.traced(|thread| crate::trace::stores::store(thread, stack, rsp, address, value))
        .or_else(|| store(pace, stack, rsp, address, value))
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
        Some(_) => _ = store_slowly(thread, stack, rsp, address, value),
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
        let (frame, callee) = (stack.frame(depth), stack.frame(depth + 1));
        // The frame is native if its callee returns to native code.
        if callee.is(facts::NATIVE) {
            let call = callee.site().native_call;
            sharing::pass_on(pace, object, doubt::NATIVE_REACH.into(), call)?;
        }
        if !object.belongs_to(stack) {
            counts::touched_from(pace, stack, object)?;
        } else if callee.serial.get() <= object.birth.get() {
            witness::stored(pace, object, Event::StoredInFrame, address)?;
            frame.will_count(address);
            object.set(traits::RETURNED, true);
            spot.will_count();
            counted = Some(object);
        }
    }
    if counted.is_none() && spot.slot().get() == 0 {
        return Some(());
    }
    counts::replace(pace, stack, spot.slot(), counted)
}

/// A slot in another object or in a global.
#[inline(always)]
fn into_memory<P: Pace>(
    pace: &mut P,
    stack: &Stack,
    rsp: usize,
    address: usize,
    value: usize,
) -> Option<()> {
    let Some(object) = counts::look_up::<P>(stack, value)? else {
        if stack.holds(value, rsp) {
            pace.uncommon()?;
            sharing::stack_address_stored(stack, address);
        }
        return shadow::spot(address).map_or(Some(()), |spot| no_reference(pace, stack, spot));
    };
    let Some(spot) = shadow::spot(address) else {
        return without_shadow(pace, stack, rsp, address, value);
    };
    if object.is_pinned() {
        pace.uncommon()?;
    }
    if !has_all_from_slot(object, spot.slot().get()) {
        take_from_slot(pace, stack, spot, object)?;
    }
    if P::THOROUGH && !object.belongs_to(stack) {
        counts::touched_from(pace, stack, object)?;
        return no_reference(pace, stack, spot);
    }
    counts::replace(pace, stack, spot.slot(), Some(object))
}

/// Such a slot gets a value that counts for nothing.
#[inline(always)]
fn no_reference(pace: &mut impl Pace, stack: &Stack, spot: Spot) -> Option<()> {
    match store::by_id(spot.slot().get()) {
        Some(_) => counts::replace(pace, stack, spot.slot(), None),
        None => Some(()),
    }
}

/// Whether [`take_from_slot`] would change nothing, to judge by the object that the slot counts for:
/// that has all the marks which the slot passes on.
#[inline(always)]
fn has_all_from_slot(object: Known, before: u32) -> bool {
    const PASSED_ON: u16 = marks::GLOBAL | marks::DOUBTS & !(doubt::HANDED as u16);
    store::by_id(before).is_some_and(|old| {
        let old = old.marks.get();
        let wanted = old & PASSED_ON | marks::HEAP | sharing::of_globals();
        old & marks::ALLOCATED != 0 && object.marks.get() & (wanted | marks::DEAD) == wanted
    })
}

/// Gives an object the escape and the doubts of the slot that it is being stored in.
#[inline(always)]
fn take_from_slot<P: Pace>(pace: &mut P, stack: &Stack, spot: Spot, object: Known) -> Option<()> {
    revival::if_dead(pace, object)?;
    let holder = objects::look_up::<P>(stack, spot)?;
    let (mut doubts, mut escape) = (sharing::of_globals(), marks::GLOBAL);
    if let Some(holder) = holder {
        revival::if_dead(pace, holder)?;
        if !holder.has(marks::HOLDS_COUNTED_SLOTS) {
            holder.mark(marks::HOLDS_COUNTED_SLOTS);
        }
        let of_others = if !P::THOROUGH || holder.belongs_to(stack) {
            0
        } else {
            doubts
        };
        (doubts, escape) = (sharing::reach(holder) | of_others, marks::HEAP);
        edges::stored_in(pace, object, holder)?;
    } else if !object.has_all(escape) {
        witness::stored(pace, object, Event::StoredInGlobal, spot.address)?;
    }
    if !object.has_all(doubts) {
        sharing::pass_on(pace, object, doubts, holder.map_or(0, Known::native_call))?;
    }
    object.mark(escape);
    spot.will_count();
    Some(())
}
