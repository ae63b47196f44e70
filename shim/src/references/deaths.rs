//! What dies when a frame ends.

use super::{counts, cycles, revival, sharing};
use crate::frames::stack::{Frame, Stack};
use crate::frames::stacks;
use crate::objects;
use crate::objects::record::{state, traits};
use crate::objects::shadow;
use crate::objects::store::{Known, reference};
use crate::objects::tally::Outcome;
use crate::status;
use crate::system::cells::Word;
use crate::thread::{Pace, Thread};
use crate::translate::registers::Registers;
use stackable_format::{Ending, Escape, Place, doubt};
use std::sync::atomic::Ordering::Relaxed;

/// A register that passes through this many returns untouched is taken as used.
const MOST_RETURNS: u32 = 16;

/// The registers in which a frame may return a reference.
#[derive(Clone, Copy)]
pub struct Returned<'a> {
    pub rax: usize,
    pub rdx: usize,
    pub rcx: usize,
    /// `xmm0` and `xmm1`.
    pub vectors: &'a [usize; 4],
}

/// The innermost frame is returning.
#[inline(always)]
pub fn frame_returns(pace: &mut impl Pace, stack: &Stack, values: Returned) -> Option<()> {
    let frame = stack.top();
    let site = frame.site();
    let possible = site.live | site.passed_on;
    // An allocator's wrappers hand the newest object up, and are the commonest marked frames.
    match stack
        .candidates
        .newest()
        .filter(|object| values.rax.wrapping_sub(object.start.get()) < object.size.get())
    {
        _ if !possible.contains(Registers::RAX) => {}
        Some(object) => returns_object(pace, stack, Registers::RAX, object)?,
        None if shadow::may_be_address(values.rax) => {
            returns_value(pace, stack, Registers::RAX, values.rax)?
        }
        None => {}
    }
    let mut check =
        |register, value| match possible.contains(register) && shadow::may_be_address(value) {
            true => returns_value(pace, stack, register, value),
            false => Some(()),
        };
    if possible.intersects(!Registers::RAX) {
        check(Registers::RDX, values.rdx)?;
        check(Registers::RCX, values.rcx)?;
        if possible.intersects(Registers::VECTORS) {
            check(Registers::XMM0, values.vectors[0])?;
            check(Registers::XMM0, values.vectors[1])?;
            check(Registers::XMM1, values.vectors[2])?;
            check(Registers::XMM1, values.vectors[3])?;
        }
    }
    stack
        .candidates
        .enlist_newest(pace, stack, stack.depth.get())?;
    if frame.lowest_counted.get() != 0 || !frame.candidates.is_empty() {
        end_frame(pace, stack, true)?;
    }
    Some(())
}

#[inline(never)]
fn returns_value(
    pace: &mut impl Pace,
    stack: &Stack,
    register: Registers,
    value: usize,
) -> Option<()> {
    counts::target(value).map_or(Some(()), |object| {
        returns_object(pace, stack, register, object)
    })
}

#[inline(always)]
fn returns_object(
    pace: &mut impl Pace,
    stack: &Stack,
    register: Registers,
    object: Known,
) -> Option<()> {
    let (depth, frame) = (stack.depth.get(), stack.top());
    if !object.is_young(stack) || !is_used(stack, register) {
        return Some(());
    }
    if object.is_dead() {
        // One that died in a callee is only a stale value. One that a scan of this frame missed is
        // not.
        return if object.stamp.get() == depth {
            revival::if_dead(pace, object)
        } else {
            Some(())
        };
    }
    object.stamp.set(object.stamp.get().min(depth - 1));
    object.escapes_to(Escape::Returned);
    match frame.site().native_call {
        0 => Some(()),
        call => sharing::pass_on(pace, object, doubt::NATIVE_REACH, call),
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

/// The innermost frame is returning, and anything may happen.
///
/// An object in `rax` that no caller uses may be a stale value or a result that is ignored; only
/// the function's type tells. So it dies last, and a note marks what dies with it.
pub fn frame_returns_fully(thread: &mut Thread, stack: &Stack, values: Returned) {
    let frame = stack.top();
    let suspects = if frame.site().patience.get() > 0 {
        stack.candidates.listed(&frame.candidates)
    } else {
        Vec::new()
    };
    let result =
        objects::at(values.rax).filter(|object| object.is_young(stack) && !object.is_dead());
    let held = Word::new(0);
    counts::replace(thread, stack, &held, result);
    frame_returns(thread, stack, values);
    cycles::at_return(thread, &suspects, false);
    thread.result_dies = result.is_some();
    counts::clear(thread, &held);
    end_frame(thread, stack, true);
    cycles::at_return(thread, &suspects, true);
    thread.result_dies = false;
}

/// The frames deeper than `depth` have ended without returning. `announced` says that no count has
/// changed since; otherwise a live frame may have loaded their candidates, which pass to it.
#[inline(never)]
pub fn skip_frames(thread: &mut Thread, depth: u32, announced: bool) {
    let stack = thread.stack;
    if status::counting() && announced {
        // They ended at one moment, so none of them kept anything alive for longer than the others.
        (depth + 1..=stack.depth.get())
            .for_each(|each| _ = release_slots(thread, stack, stack.frame(each)));
    }
    while stack.depth.get() > depth {
        if status::counting() {
            stack
                .candidates
                .enlist_newest(thread, stack, stack.depth.get());
            end_frame(thread, stack, announced);
        }
        stack.pop();
    }
}

#[inline(never)]
fn release_slots(pace: &mut impl Pace, stack: &Stack, frame: &Frame) -> Option<()> {
    if frame.lowest_counted.get() != 0 {
        let slots = frame.lowest_counted.get()..frame.slot.get();
        shadow::try_each_counted(
            slots,
            #[inline(always)]
            |_, slot| counts::replace(pace, stack, slot, None),
        )?;
        frame.lowest_counted.set(0);
    }
    Some(())
}

#[inline(never)]
pub fn end_frame(pace: &mut impl Pace, stack: &Stack, candidates_die: bool) -> Option<()> {
    let (depth, frame) = (stack.depth.get(), stack.top());
    if frame.lowest_counted.get() != 0 {
        release_slots(pace, stack, frame)?;
    }
    // A death may list more candidates here, so this needs no recursion however long a chain is.
    while let Some(object) = stack.candidates.take(&frame.candidates) {
        if !candidates_die || object.stamp.get() < depth {
            object.stamp.set(object.stamp.get().min(depth - 1));
            stack.candidates.enlist(stack, object);
        } else if pace.rare(|thread| kill(thread, object)).is_none() {
            stack.candidates.enlist(stack, object);
            return None;
        }
    }
    Some(())
}

/// Drops a stack's frames without knowing when they ended, or whether they have.
pub fn abandon_frames(stack: &Stack) {
    stack
        .candidates
        .newest()
        .filter(|object| object.is_candidate())
        .inspect(|object| object.pinned.set(true));
    while stack.depth.get() > 0 {
        stack.top().lowest_counted.set(0);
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
    object.set(traits::WITH_RESULT, thread.result_dies);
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
pub fn release(thread: &mut Thread, object: Known) {
    object.each_slot(|_, slot| {
        let counted = slot.get();
        counts::clear(thread, slot);
        slot.set(counted | reference::RELEASED);
    });
}

pub fn kill(thread: &mut Thread, object: Known) {
    if declare(thread, object) {
        release(thread, object);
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
