//! Changes to an object's count.

use super::{revival, sharing};
use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::record::{state, traits};
use crate::objects::store::{Known, reference};
use crate::objects::{self, shadow};
use crate::system::cells::Word;
use crate::thread::{Pace, Thread};
use stackable_format::{Escape, doubt};

/// The object that a value refers to.
#[inline(always)]
pub fn target(value: usize) -> Option<Known> {
    shadow::may_be_address(value).then_some(())?;
    let spot = shadow::spot(value)?;
    if shadow::is_packed() {
        pin_block_ending_at(value);
    }
    objects::in_spot(spot)
}

/// Without headers, one block's end is the next one's start, and a slot can count for only one.
#[cold]
#[inline(never)]
fn pin_block_ending_at(value: usize) {
    if let Some(before) = objects::at(value.wrapping_sub(1))
        && before.end() == shadow::untagged(value)
        && !before.is(traits::SPACED)
    {
        before.pinned.set(true);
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

/// Makes a slot count for an object of this stack, or for none. The running code may have loaded
/// the one that it counted for until now.
#[inline(always)]
pub fn replace(pace: &mut impl Pace, stack: &Stack, slot: &Word, new: Option<Known>) -> Option<()> {
    if let Some(new) = new {
        restamp(pace, stack, new)?;
    }
    let mut old = reference::target(slot.get());
    if let Some(object) = old {
        if object.stack.get() == stack.id {
            restamp(pace, stack, object)?;
            stack.candidates.reserve(pace)?;
        } else {
            touched_from(pace, stack, old.take()?)?;
        }
    }
    // Nothing can fail from here on. In this order, being cut short leaves counts too high.
    if let Some(new) = new {
        new.count.set(new.count.get().wrapping_add(1));
    }
    slot.set(new.map_or(0, reference::to));
    if let Some(old) = old {
        let count = old.count.get().wrapping_sub(1);
        old.count.set(count);
        if count == 0 {
            stack.candidates.enlist(stack, old);
        }
    }
    Some(())
}

#[inline(always)]
pub fn clear(thread: &mut Thread, slot: &Word) {
    let stack = thread.stack;
    replace(thread, stack, slot, None);
}

/// The running code has the object.
pub fn held_in_registers(thread: &mut Thread, object: Known) {
    let stack = thread.stack;
    if object.stack.get() != stack.id {
        touched_from(thread, stack, object);
        return;
    }
    restamp(thread, stack, object);
    if object.count.get() == 0 {
        stack.candidates.reserve(thread);
        stack.candidates.enlist(stack, object);
    }
}

/// Code on another stack than the object's own has it. When that code lets go cannot be seen.
#[inline(always)]
pub fn touched_from(pace: &mut impl Pace, stack: &Stack, object: Known) -> Option<()> {
    if object.state.get() != state::LIVE || object.escape.get() == Escape::Thread as u8 {
        return Some(());
    }
    pace.rare(|_| {
        if stacks::by_id(object.stack.get())
            .is_some_and(|own| own.thread.get() != stack.thread.get())
        {
            object.escapes_to(Escape::Thread);
        }
        object.pinned.set(true);
        sharing::spread(object, doubt::SHARED, 0);
    })
}

/// A reference to the object has gone where it cannot be counted. `call` is the native call that
/// took it there, or 0.
pub fn pin(thread: &mut Thread, object: Known, call: u16) {
    revival::if_dead(thread, object);
    object.pinned.set(true);
    sharing::spread(object, doubt::NATIVE_REACH, call);
}
