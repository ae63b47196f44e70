//! Changes to an object's count.

use super::{revival, sharing};
use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::record::{state, traits};
use crate::objects::store::{Known, reference};
use crate::objects::{self, shadow};
use crate::system::cells::Word;
use crate::system::cold::aside;
use crate::thread::Thread;
use stackable_format::{Escape, doubt};

/// The object that a value refers to.
#[inline(always)]
pub fn target(value: usize) -> Option<Known> {
    let spot = shadow::spot(value)?;
    if shadow::is_packed() {
        pin_block_ending_at(value);
    }
    objects::in_spot(spot)
}

/// Without headers, one block's end is the next one's start, and a slot can count for only one.
#[inline(always)]
fn pin_block_ending_at(value: usize) {
    if let Some(before) = objects::at(value.wrapping_sub(1))
        && before.end() == shadow::untagged(value)
        && !before.is(traits::SPACED)
    {
        before.pinned.set(true);
    }
}

#[inline(always)]
fn restamp(stack: &Stack, object: Known) {
    object
        .stamp
        .set(stack.home(object.birth.get(), object.stamp.get()));
}

/// Counts one more reference to an object of this stack, and returns what the slot must hold.
#[inline(always)]
pub fn increment(stack: &Stack, object: Known) -> usize {
    restamp(stack, object);
    object.count.set(object.count.get().wrapping_add(1));
    reference::to(object)
}

/// Takes back what a slot counted for. The running code may have loaded the object first.
#[inline(always)]
pub fn decrement(stack: &Stack, counted: usize) {
    let Some(object) = reference::target(counted) else {
        return;
    };
    if object.stack.get() != stack.id {
        return touched_from(stack, object);
    }
    object.count.set(object.count.get().saturating_sub(1));
    held_in_registers(stack, object);
}

#[inline(always)]
pub fn replace(stack: &Stack, slot: &Word, counted: usize) {
    let former = slot.get();
    if former != counted {
        slot.set(counted);
        decrement(stack, former);
    }
}

/// The running code has the object, or may have.
#[inline(always)]
pub fn held_in_registers(stack: &Stack, object: Known) {
    if object.stack.get() != stack.id {
        return touched_from(stack, object);
    }
    restamp(stack, object);
    if object.count.get() == 0 {
        stack.candidates.enlist(stack, object);
    }
}

/// Code on another stack than the object's own has it. When that code lets go cannot be seen.
#[inline(always)]
pub fn touched_from(stack: &Stack, object: Known) {
    if object.state.get() == state::LIVE && object.escape.get() != Escape::Thread as u8 {
        aside(|| {
            if stacks::by_id(object.stack.get())
                .is_some_and(|own| own.thread.get() != stack.thread.get())
            {
                object.escapes_to(Escape::Thread);
            }
            object.pinned.set(true);
            sharing::spread(object, doubt::SHARED, 0);
        });
    }
}

/// A reference to the object has gone where it cannot be counted. `call` is the native call that
/// took it there, or 0.
pub fn pin(thread: &mut Thread, object: Known, call: u16) {
    revival::if_dead(thread, object);
    object.pinned.set(true);
    sharing::spread(object, doubt::NATIVE_REACH, call);
}
