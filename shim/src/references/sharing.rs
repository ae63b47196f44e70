//! Who else could reach an object: native code, or another thread or fiber. Either may keep a
//! reference that is never counted, which makes a counted death only optimistic.

use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::record::{holds, traits};
use crate::objects::store::{Known, reference};
use crate::system::cells::Flag;
use stackable_format::{Escape, doubt};
use std::sync::atomic::Ordering::Relaxed;

static THREADS: Flag = Flag::new(false);
static FIBERS: Flag = Flag::new(false);
static SHARED: Flag = Flag::new(false);

pub fn note_thread() {
    THREADS.set(true);
    SHARED.set(true);
}

pub fn has_fibers() -> bool {
    FIBERS.get()
}

pub fn note_fiber() {
    FIBERS.set(true);
    SHARED.set(true);
}

/// Whether the process has had a second thread.
#[inline(always)]
pub fn has_threads() -> bool {
    THREADS.get()
}

/// Whether it has had a second thread or a fiber.
#[inline(always)]
pub fn is_shared() -> bool {
    SHARED.get()
}

/// The doubts that an object passes on to whatever it holds. While the process was alone nothing
/// was marked as shared, so any object stored in that time may be.
#[inline(always)]
pub fn reach(object: Known) -> u8 {
    let early =
        is_shared() && object.is(traits::BORN_ALONE) && object.escape.get() >= Escape::Heap as u8;
    object.doubts.get() & (doubt::NATIVE_REACH | doubt::SHARED)
        | if early { doubt::SHARED } else { 0 }
}

/// Gives doubts to an object and to all that it reaches. Each object gains each doubt once, so
/// this takes linear time over a run.
pub fn spread(object: Known, doubts: u8, call: u16) {
    if object.holds.get() == 0 {
        mark(object, doubts, call);
    } else if doubts & !object.doubts.get() != 0 {
        spread_from(object, doubts, call);
    }
}

#[inline(always)]
fn mark(object: Known, doubts: u8, call: u16) -> bool {
    let gained = doubts & !object.doubts.get();
    if gained == 0 || object.is_dead() {
        return false;
    }
    if gained & doubt::NATIVE_REACH != 0 {
        object.native_call.set(call);
    }
    object.doubts.0.fetch_or(gained, Relaxed);
    true
}

fn spread_from(object: Known, doubts: u8, call: u16) {
    let mut pending = vec![object];
    while let Some(object) = pending.pop() {
        if !mark(object, doubts, call) {
            continue;
        }
        object.each_slot(|_, slot| pending.extend(reference::target(slot.get())));
        if object.holds.get() & holds::STACK_ADDRESS != 0
            && let Some(stack) = stacks::by_id(object.stack.get())
        {
            expose_stack(stack, doubts, call);
        }
    }
}

/// Others can reach into a stack. Its own-frame stores are not seen, so the doubt falls on every
/// object born on it: so far, for native code; for good, for threads.
#[inline(always)]
pub fn expose_stack(stack: &Stack, doubts: u8, call: u16) {
    if doubts & doubt::SHARED != 0 {
        stack.shared.set(true);
    }
    if doubts & doubt::NATIVE_REACH != 0 {
        stack.lent_at.set(stack.clock.get());
        stack.lent_to.set(call);
    }
}

/// An address in the stack is being stored in an object or, without a holder, in a global.
#[inline(always)]
pub fn stack_address_stored(stack: &Stack, holder: Option<Known>) {
    match holder {
        Some(holder) if holder.stack.get() == stack.id => {
            holder.holds.set(holder.holds.get() | holds::STACK_ADDRESS);
            expose_stack(stack, reach(holder), holder.native_call.get());
        }
        _ => expose_stack(stack, doubt::SHARED, 0),
    }
}

/// Fixes the doubts of an object that is dying by its count.
pub fn settle_doubts(object: Known) {
    let mut doubts = object.doubts.get() | reach(object);
    if let Some(stack) = stacks::by_id(object.stack.get()) {
        if stack.shared.get() && is_shared() {
            doubts |= doubt::SHARED;
        }
        if stack.lent_at.get() >= object.birth.get() && doubts & doubt::NATIVE_REACH == 0 {
            doubts |= doubt::NATIVE_REACH;
            object.native_call.set(stack.lent_to.get());
        }
    }
    object.doubts.set(doubts);
}
