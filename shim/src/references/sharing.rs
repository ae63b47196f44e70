//! Who else could reach an object: native code, or another thread or fiber. Either may keep a
//! reference that is never counted, which makes a counted death only optimistic.

use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::record::marks::{self, PUBLIC};
use crate::objects::record::traits;
use crate::objects::store::{self, Known};
use crate::objects::{self, shadow};
use crate::system::cells::{Flag, Short};
use crate::thread::Pace;
use stackable_format::doubt;
use std::sync::atomic::Ordering::Relaxed;

const NATIVE_REACH: u16 = doubt::NATIVE_REACH as u16;
const SHARED: u16 = doubt::SHARED as u16;

static THREADS: Flag = Flag::new(false);
static FIBERS: Flag = Flag::new(false);
static UNSEEN_JUMPS: Flag = Flag::new(false);
/// The doubts that a global passes on. There are none until something could read it unseen.
static OF_GLOBALS: Short = Short::new(0);

#[inline(always)]
pub fn of_globals() -> u16 {
    OF_GLOBALS.get()
}

pub fn note_opaque_code() {
    OF_GLOBALS.0.fetch_or(PUBLIC, Relaxed);
    note_unseen_jumps();
}

pub fn note_unseen_jumps() {
    UNSEEN_JUMPS.set(true);
}

/// Whether native code may leave frames without a word.
#[inline(always)]
pub fn has_unseen_jumps() -> bool {
    UNSEEN_JUMPS.get()
}

pub fn note_thread() {
    THREADS.set(true);
    OF_GLOBALS.0.fetch_or(SHARED, Relaxed);
}

pub fn has_fibers() -> bool {
    FIBERS.get()
}

pub fn note_fiber() {
    FIBERS.set(true);
    OF_GLOBALS.0.fetch_or(SHARED, Relaxed);
}

/// Whether the process has had a second thread.
#[inline(always)]
pub fn has_threads() -> bool {
    THREADS.get()
}

/// Whether it has had a second thread or a fiber.
#[inline(always)]
pub fn is_shared() -> bool {
    of_globals() & SHARED != 0
}

/// The doubts that an object passes on to whatever it holds. While the process was alone nothing
/// was marked as shared, so any object stored in that time may be.
#[inline(always)]
pub fn reach(object: Known) -> u16 {
    let early = is_shared() && object.is(traits::BORN_ALONE) && object.has(marks::HEAP);
    object.doubts() & !u16::from(doubt::HANDED) | if early { SHARED } else { 0 }
}

/// Like [`spread`], which is rare unless the object holds nothing.
#[inline(always)]
pub fn pass_on(pace: &mut impl Pace, object: Known, doubts: u16, call: u16) -> Option<()> {
    if object.has(marks::HOLDS) && doubts & !object.doubts() != 0 {
        return pace.rare(|_| spread(object, doubts, call));
    }
    mark(object, doubts, call);
    Some(())
}

/// Gives doubts to an object and to all that it reaches. Each object gains each doubt once, so
/// this takes linear time over a run.
pub fn spread(object: Known, doubts: u16, call: u16) {
    if !object.has(marks::HOLDS) {
        mark(object, doubts, call);
    } else if doubts & !object.doubts() != 0 {
        spread_from(object, doubts, call);
    }
}

#[inline(always)]
fn mark(object: Known, doubts: u16, call: u16) -> bool {
    let gained = doubts & !object.doubts();
    if gained == 0 || object.is_dead() {
        return false;
    }
    object.doubt(gained, call);
    true
}

fn spread_from(object: Known, doubts: u16, call: u16) {
    // Only objects that hold something wait here, so it is seldom allocated.
    let mut pending = Vec::new();
    let mut first = mark(object, doubts, call).then_some(object);
    while let Some(object) = first.take().or_else(|| pending.pop()) {
        object.each_slot(|_, slot| {
            let gains = |held: &Known| mark(*held, doubts, call) && held.has(marks::HOLDS);
            pending.extend(store::in_slot(slot).filter(gains));
        });
        if object.has(marks::HOLDS_STACK_ADDRESS)
            && let Some(stack) = stacks::by_id(object.stack_id())
        {
            expose_stack(stack, doubts, call);
        }
    }
}

/// Others can reach into a stack. Its own-frame stores are not seen, so the doubt falls on every
/// object born on it: so far, for native code; for good, for threads.
#[inline(always)]
pub fn expose_stack(stack: &Stack, doubts: u16, call: u16) {
    if doubts & SHARED != 0 {
        stack.shared.set(true);
    }
    if doubts & NATIVE_REACH != 0 {
        stack.lent_at.set(stack.now());
        stack.lent_to.set(call);
    }
}

/// An address in the stack is being stored at `address`, in an object or a global.
#[inline(never)]
pub fn stack_address_stored(stack: &Stack, address: usize) {
    match shadow::spot(address).and_then(objects::in_spot) {
        Some(holder) if holder.belongs_to(stack) => {
            if !holder.has(marks::HOLDS_STACK_ADDRESS) {
                holder.mark(marks::HOLDS_STACK_ADDRESS);
            }
            expose_stack(stack, reach(holder), holder.native_call());
        }
        _ => expose_stack(stack, SHARED, 0),
    }
}

/// Fixes the doubts of an object that is dying by its count.
#[inline(always)]
pub fn settle_doubts(object: Known) {
    let (mut doubts, mut call) = (object.doubts() | reach(object), 0);
    if let Some(stack) = stacks::by_id(object.stack_id()) {
        if stack.shared.get() && is_shared() {
            doubts |= SHARED;
        }
        if stack.lent_at.get() >= object.birth.get() {
            (doubts, call) = (doubts | NATIVE_REACH, stack.lent_to.get());
        } else if stack.called_at.get() >= object.birth.get() && doubts & PUBLIC != 0 {
            (doubts, call) = (doubts | NATIVE_REACH, stack.called.get());
        }
    }
    if !object.has_all(doubts) {
        object.doubt(doubts, call);
    }
}
