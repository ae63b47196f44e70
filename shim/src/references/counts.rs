//! Changes to an object's count.

use super::{revival, sharing};
use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::record::{marks, traits};
use crate::objects::store::{self, Known};
use crate::objects::{self, shadow};
use crate::system::cells::Half;
use crate::system::cold::cold;
use crate::thread::{Pace, Thread};
use stackable_format::doubt;
use std::sync::atomic::Ordering::AcqRel;

/// The object that a value refers to.
#[inline(always)]
pub fn target(value: usize) -> Option<Known> {
    let spot = spot_of(value)?;
    if shadow::is_packed() {
        pin_block_ending_at(value);
    }
    objects::in_spot(spot)
}

/// The same, unless the pace gives up.
#[inline(always)]
pub fn look_up<P: Pace>(stack: &Stack, value: usize) -> Option<Option<Known>> {
    if P::THOROUGH {
        return Some(target(value));
    }
    let Some(spot) = spot_of(value) else {
        return Some(None);
    };
    // A pointer's tag could make up the difference between two stacks' tags.
    (shadow::untagged(value) == value).then_some(())?;
    objects::look_up::<P>(stack, spot)
}

#[inline(always)]
fn spot_of(value: usize) -> Option<shadow::Spot> {
    shadow::may_be_address(value).then_some(())?;
    shadow::spot(value)
}

/// Without headers, one block's end is the next one's start, and a slot can count for only one.
#[cold]
#[inline(never)]
fn pin_block_ending_at(value: usize) {
    if let Some(before) = objects::at(value.wrapping_sub(1))
        && before.end() == shadow::untagged(value)
        && !before.is(traits::SPACED)
    {
        before.pin();
    }
}

#[inline(always)]
fn restamp(pace: &mut impl Pace, stack: &Stack, object: Known) -> Option<()> {
    let (birth, stamp) = (object.birth.get(), object.stamp.get());
    if !stack.has_run_since(stamp, birth) {
        let home = stack
            .near_home(birth, stamp)
            .or_else(|| pace.rare(|_| stack.home(birth, stamp)))?;
        object.stamp.set(home);
    }
    Some(())
}

/// Returns the new count. If another thread is just pinning the object, its own change may be lost:
/// that is a decrement, so the count can only stay too high. A glance meets no pinned object.
#[inline(always)]
fn change<P: Pace>(object: Known, by: i32) -> u32 {
    if P::THOROUGH && object.is_pinned() && sharing::has_threads() {
        let before = object.count.0.fetch_add(by as u32, AcqRel);
        return before.wrapping_add_signed(by);
    }
    let count = object.count.get().wrapping_add_signed(by);
    object.count.set(count);
    count
}

/// Takes 1 from its count, and returns what is left.
#[inline(always)]
pub fn release(object: Known) -> u32 {
    change::<Thread>(object, -1)
}

/// Makes a slot count for an object of this stack, or for none. The running code may have loaded
/// the one that it counted for until now.
#[inline(always)]
pub fn replace<P: Pace>(
    pace: &mut P,
    stack: &Stack,
    slot: &Half,
    new: Option<Known>,
) -> Option<()> {
    let before = slot.get();
    let Some(old) = store::by_id(before) else {
        fill::<P>(slot, before, new);
        return Some(());
    };
    if old.belongs_to(stack) {
        if old.is_pinned() {
            pace.uncommon()?;
        }
        restamp(pace, stack, old)?;
        if old.references() == 1 {
            stack.candidates.reserve(pace)?;
        }
    } else {
        pace.uncommon()?;
        leaves_slot_elsewhere(pace, stack, old)?;
    }
    if fill::<P>(slot, before, new) {
        match change::<P>(old, -1) {
            2.. => {}
            0 if old.has(marks::ALLOCATED) => {}
            0 if !P::THOROUGH || old.belongs_to(stack) => stack.spent.push(old),
            0 => {
                old.count.set(1);
                send_home(old);
            }
            1 if old.has(marks::ALLOCATED) => stack.candidates.enlist(stack, old),
            _ => {}
        }
    }
    Some(())
}

/// Makes a slot count for `new`, unless another thread or a signal handler has just stored there.
/// The slot may then hold `new` all the same. If this is cut short, the count is not too low.
#[inline(always)]
fn fill<P: Pace>(slot: &Half, before: u32, new: Option<Known>) -> bool {
    new.map(|new| change::<P>(new, 1));
    let filled = slot.exchange(before, new.map_or(0, Known::id), sharing::has_threads());
    if !filled && let Some(new) = new {
        cold();
        new.pin();
        change::<P>(new, -1);
    }
    filled
}

/// A slot on `stack` is about to stop counting for an object of another.
#[inline(never)]
fn leaves_slot_elsewhere(pace: &mut impl Pace, stack: &Stack, object: Known) -> Option<()> {
    touched_from(pace, stack, object)?;
    if !object.is_pinned() {
        object.pin();
    }
    Some(())
}

/// Puts a gone object's record in its stack's [inbox](store::Inbox), unless it belongs to none.
#[inline(never)]
pub fn send_home(object: Known) -> bool {
    let own = stacks::by_id(object.stack_id()).filter(|own| object.belongs_to(own));
    own.map(|own| own.inbox.send(object)).is_some()
}

#[inline(always)]
pub fn clear(thread: &mut Thread, slot: &Half) {
    let stack = thread.stack;
    replace(thread, stack, slot, None);
}

/// The running code has the object.
#[inline(always)]
pub fn held_in_registers(thread: &mut Thread, object: Known) {
    let stack = thread.stack;
    if !object.belongs_to(stack) {
        touched_from(thread, stack, object);
        return;
    }
    restamp(thread, stack, object);
    if object.references() == 0 {
        stack.candidates.reserve(thread);
        stack.candidates.enlist(stack, object);
    }
}

/// Code on another stack than the object's own has it. When that code lets go cannot be seen.
#[inline(never)]
pub fn touched_from(pace: &mut impl Pace, stack: &Stack, object: Known) -> Option<()> {
    if !object.is_live() || object.has_all(marks::THREAD) {
        return Some(());
    }
    let own = stacks::by_id(object.stack_id());
    let elsewhere = own.is_some_and(|own| own.thread.get() != stack.thread.get());
    if !object.is_pinned() {
        object.pin();
    }
    sharing::pass_on(pace, object, doubt::SHARED.into(), 0)?;
    if elsewhere {
        object.mark(marks::THREAD);
    }
    Some(())
}

/// A reference to the object has gone where it cannot be counted. `call` is the native call that
/// took it there, or 0.
pub fn pin(thread: &mut Thread, object: Known, call: u16) {
    revival::if_dead(thread, object);
    object.pin();
    sharing::spread(object, doubt::NATIVE_REACH.into(), call);
}
