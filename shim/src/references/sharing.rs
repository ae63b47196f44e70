//! Who else could reach an object: native code, or another thread or fiber. Either may keep a
//! reference that is never counted, which makes a counted death only optimistic.

use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::record::{holds, traits};
use crate::objects::store::{Known, reference};
use crate::system::cells::{Byte, Flag};
use crate::thread::Pace;
use stackable_format::{Escape, doubt};
use std::sync::atomic::Ordering::Relaxed;

/// A doubt that is never recorded: the object has been within reach of a global. It becomes
/// [`doubt::NATIVE_REACH`] if opaque code is called while the object lives.
const PUBLIC: u8 = 1 << 7;

static THREADS: Flag = Flag::new(false);
static FIBERS: Flag = Flag::new(false);
/// The doubts that a global passes on. There are none until something could read it unseen.
static OF_GLOBALS: Byte = Byte::new(0);

#[inline(always)]
pub fn of_globals() -> u8 {
    OF_GLOBALS.get()
}

pub fn note_opaque_code() {
    OF_GLOBALS.0.fetch_or(PUBLIC, Relaxed);
}

pub fn note_thread() {
    THREADS.set(true);
    OF_GLOBALS.0.fetch_or(doubt::SHARED, Relaxed);
}

pub fn has_fibers() -> bool {
    FIBERS.get()
}

pub fn note_fiber() {
    FIBERS.set(true);
    OF_GLOBALS.0.fetch_or(doubt::SHARED, Relaxed);
}

/// Whether the process has had a second thread.
#[inline(always)]
pub fn has_threads() -> bool {
    THREADS.get()
}

/// Whether it has had a second thread or a fiber.
#[inline(always)]
pub fn is_shared() -> bool {
    of_globals() & doubt::SHARED != 0
}

/// The doubts that an object passes on to whatever it holds. While the process was alone nothing
/// was marked as shared, so any object stored in that time may be.
#[inline(always)]
pub fn reach(object: Known) -> u8 {
    let early =
        is_shared() && object.is(traits::BORN_ALONE) && object.escape.get() >= Escape::Heap as u8;
    object.doubts.get() & !doubt::HANDED | if early { doubt::SHARED } else { 0 }
}

/// Like [`spread`], which is rare unless the object holds nothing.
#[inline(always)]
pub fn pass_on(pace: &mut impl Pace, object: Known, doubts: u8, call: u16) -> Option<()> {
    if object.holds.get() != 0 && doubts & !object.doubts.get() != 0 {
        return pace.rare(|_| spread(object, doubts, call));
    }
    mark(object, doubts, call);
    Some(())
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
        if stack.called_at.get() >= object.birth.get()
            && doubts & (PUBLIC | doubt::NATIVE_REACH) == PUBLIC
        {
            doubts |= doubt::NATIVE_REACH;
            object.native_call.set(stack.called.get());
        }
    }
    object.doubts.set(doubts & !PUBLIC);
}
