//! What dies when a frame ends.

use super::{counts, revival, sharing};
use crate::code::hooks::Saved;
use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::record::state;
use crate::objects::shadow;
use crate::objects::store::{Known, reference};
use crate::objects::tally::Outcome;
use crate::status;
use crate::system::cold::aside;
use crate::thread::Thread;
use crate::translate::registers::Registers;
use stackable_format::{Ending, Escape, Place, doubt};
use std::sync::atomic::Ordering::Relaxed;

/// A register that passes through this many returns untouched is taken as used.
const MOST_RETURNS: u32 = 16;

/// The innermost frame is returning, with these registers.
#[inline(always)]
pub fn frame_returns(thread: &mut Thread, saved: &Saved) {
    let site = thread.stack.top().site();
    let possible = site.live | site.passed_on;
    if possible.contains(Registers::RAX) {
        returns_value(thread, Registers::RAX, saved.rax);
    }
    if possible.intersects(!Registers::RAX) {
        let [low0, high0, low1, high1] = &saved.vectors;
        let others = [
            (Registers::RDX, &saved.rdx),
            (Registers::RCX, &saved.rcx),
            (Registers::XMM0, low0),
            (Registers::XMM0, high0),
            (Registers::XMM1, low1),
            (Registers::XMM1, high1),
        ];
        for &(register, value) in &others {
            if possible.contains(register) {
                returns_value(thread, register, *value);
            }
        }
    }
    end_frame(thread, true);
}

#[inline(always)]
fn returns_value(thread: &mut Thread, register: Registers, value: usize) {
    let stack = thread.stack;
    let (depth, frame) = (stack.depth.get(), stack.top());
    let Some(object) = counts::target(value) else {
        return;
    };
    if object.stack.get() != stack.id
        || object.birth.get() < frame.serial.get()
        || !is_used(stack, register)
    {
        return;
    }
    if object.is_dead() {
        // One that died in a callee is only a stale value. One that a scan of this frame missed is not.
        if object.stamp.get() == depth {
            revival::if_dead(thread, object);
        }
        return;
    }
    object.stamp.set(object.stamp.get().min(depth - 1));
    object.escapes_to(Escape::Returned);
    if frame.site().native_call != 0 {
        sharing::spread(object, doubt::NATIVE_REACH, frame.site().native_call);
    }
}

/// Whether some caller may use the register that the innermost frame returns.
#[inline(always)]
fn is_used(stack: &Stack, register: Registers) -> bool {
    let top = stack.depth.get();
    for depth in (top.saturating_sub(MOST_RETURNS) + 1..top + 1).rev() {
        let site = stack.frame(depth).site();
        if site.live.contains(register) || !site.passed_on.contains(register) {
            return site.live.contains(register);
        }
    }
    true
}

/// The innermost frame has ended without returning. `announced` says that no count has changed
/// since; otherwise a live frame may have loaded its candidates, and they pass to its caller.
#[inline(always)]
pub fn skip_frame(thread: &mut Thread, announced: bool) {
    if status::counting() {
        aside(|| end_frame(thread, announced));
    }
    thread.stack.pop();
}

#[inline(always)]
fn end_frame(thread: &mut Thread, candidates_die: bool) {
    let stack = thread.stack;
    let (depth, frame) = (stack.depth.get(), stack.top());
    if frame.lowest_counted.get() != 0 {
        shadow::each_counted(frame.lowest_counted.get()..frame.slot.get(), |_, slot| {
            counts::replace(stack, slot, 0)
        });
    }
    // A death may list more candidates here, so this needs no recursion however long a chain is.
    while let Some(object) = stack.candidates.take(&frame.candidates) {
        if candidates_die && object.stamp.get() >= depth {
            aside(|| kill(thread, object));
        } else {
            object.stamp.set(object.stamp.get().min(depth - 1));
            stack.candidates.enlist(stack, object);
        }
    }
}

/// Drops a stack's frames without knowing when they ended, or whether they have.
pub fn abandon_frames(stack: &Stack) {
    while stack.depth.get() > 0 {
        while let Some(object) = stack.candidates.take(&stack.top().candidates) {
            object.pinned.set(true);
        }
        stack.pop();
    }
}

/// The outcome that a dead object stands in the recording with.
pub fn counted_outcome(object: Known) -> Outcome {
    Outcome {
        ending: Ending::Counted,
        home: object.stamp.get(),
        at: Place::UNKNOWN,
        doubts: object.doubts.get(),
    }
}

/// Enters an object's death, with its stamp as its home, unless another thread is freeing it.
pub fn declare(thread: &mut Thread, object: Known) -> bool {
    sharing::settle_doubts(object);
    let died = object
        .state
        .0
        .compare_exchange(state::LIVE, state::DEAD, Relaxed, Relaxed)
        .is_ok();
    if died {
        thread.ledger.end(&object, counted_outcome(object));
    }
    died
}

/// Stops counting a dead object's slots. They keep their references, in case it is revived.
pub fn release(stack: &Stack, object: Known) {
    object.each_slot(|_, slot| {
        let counted = slot.get();
        slot.set(counted | reference::RELEASED);
        counts::decrement(stack, counted);
    });
}

pub fn kill(thread: &mut Thread, object: Known) {
    if declare(thread, object) {
        release(thread.stack, object);
    }
}

/// Something other than its count shows that an object is dead by now.
pub fn died_by_now(thread: &mut Thread, object: Known) {
    let Some(stack) = stacks::by_id(object.stack.get()) else {
        return;
    };
    object
        .stamp
        .set(stack.home(object.birth.get(), object.stamp.get()));
    if stack.thread.get() != thread.identity.id.get() {
        object.doubts.set(object.doubts.get() | doubt::SHARED);
    }
    declare(thread, object);
}
