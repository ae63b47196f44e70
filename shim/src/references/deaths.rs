//! What dies when a frame ends.

use super::{counts, cycles, revival, sharing};
use crate::frames::site::facts;
use crate::frames::stack::{Frame, Stack};
use crate::frames::stacks;
use crate::objects::record::{marks, traits};
use crate::objects::store::{self, Known};
use crate::objects::tally::Outcome;
use crate::objects::{self, shadow};
use crate::regions::releases;
use crate::status;
use crate::system::cells::Half;
use crate::thread::{Pace, Thread};
use crate::translate::registers::Registers;
use stackable_format::{Ending, doubt, note};

/// The registers in which a frame may return a reference.
#[derive(Clone, Copy)]
pub struct Returned<'a> {
    pub rax: usize,
    pub rdx: usize,
    pub rcx: usize,
    /// `xmm0` and `xmm1`.
    pub vectors: &'a [usize; 4],
}

impl Returned<'_> {
    /// `rdx`, `rcx`, and then the lanes of the vectors.
    #[inline(always)]
    fn other(self, position: usize) -> usize {
        match position {
            0 => self.rdx,
            1 => self.rcx,
            _ => self.vectors[(position - 2) % 4],
        }
    }
}

/// The innermost frame is returning.
#[inline(always)]
pub fn frame_returns<P: Pace>(
    pace: &mut P,
    stack: &Stack,
    frame: &Frame,
    values: Returned,
) -> Option<()> {
    let is_used = |registers: Registers| frame.is(registers.bits());
    if is_used(Registers::RAX) {
        // An allocator's wrappers hand the newest object up, and are the commonest marked frames.
        let newest = stack.candidates.newest();
        let found = match newest.contains(values.rax) {
            true => Some(newest),
            false => counts::look_up::<P>(stack, values.rax)?,
        };
        found.map_or(Some(()), |object| returns(pace, stack, frame, object))?;
    }
    // Most of these hold no address at all.
    let mut others = 0u8;
    if is_used(!Registers::RAX) {
        let mut vet = |position: usize, register| {
            let is_address = is_used(register) && shadow::may_be_address(values.other(position));
            others |= u8::from(is_address) << position;
        };
        vet(0, Registers::RDX);
        vet(1, Registers::RCX);
        if is_used(Registers::VECTORS) {
            vet(2, Registers::XMM0);
            vet(3, Registers::XMM0);
            vet(4, Registers::XMM1);
            vet(5, Registers::XMM1);
        }
    }
    while others != 0 {
        let value = values.other(others.trailing_zeros() as usize);
        others &= others - 1;
        if let Some(object) = counts::look_up::<P>(stack, value)? {
            returns(pace, stack, frame, object)?;
        }
    }
    stack.candidates.enlist_newest(pace, stack, frame.depth())?;
    if frame.is(facts::LADEN) {
        pace.uncommon()?;
        end_frame(pace, stack, true)?;
    }
    Some(())
}

/// The innermost frame leaves the object in a register that some caller may use.
#[inline(always)]
fn returns(pace: &mut impl Pace, stack: &Stack, frame: &Frame, object: Known) -> Option<()> {
    if object.birth.get() < frame.serial.get() || !object.belongs_to(stack) {
        return Some(());
    }
    if object.is_dead() {
        // One that died in a callee is only a stale value. One that a scan of this frame missed is
        // not.
        return if object.stamp.get() == frame.depth() {
            revival::if_dead(pace, object)
        } else {
            Some(())
        };
    }
    object.stamp.set(object.stamp.get().min(frame.depth() - 1));
    object.set(traits::RETURNED, true);
    if frame.is(facts::NATIVE) {
        pace.uncommon()?;
        let call = frame.site().native_call;
        sharing::pass_on(pace, object, doubt::NATIVE_REACH.into(), call)?;
    }
    Some(())
}

/// The innermost frame is returning, and anything may happen.
///
/// An object in `rax` or `rdx` that no caller uses may be a stale value or a result that is ignored;
/// only the function's type tells. So those die last, and a note marks what dies with each. A result
/// that fills `rdx` has `rax` too, so what both keep alive goes with `rax`.
pub fn frame_returns_fully(thread: &mut Thread, stack: &Stack, values: Returned) {
    let frame = stack.top();
    let suspects = cycles::suspects(stack);
    let results = [
        (values.rdx, traits::WITH_SECOND_RESULT),
        (values.rax, traits::WITH_RESULT),
    ];
    let results = results.map(|(value, note)| {
        let result = objects::at(value).filter(|it| it.is_young(stack) && !it.is_dead());
        let held = Half::new(0);
        counts::replace(thread, stack, &held, result);
        (held, note)
    });
    frame_returns(thread, stack, frame, values);
    cycles::at_return(thread, &suspects);
    for (held, note) in results.iter().filter(|result| result.0.get() != 0) {
        thread.dying_with = *note;
        counts::clear(thread, held);
        end_frame(thread, stack, true);
        cycles::at_return(thread, &suspects);
    }
    thread.dying_with = 0;
    releases::frame_ends(thread, true);
}

/// The frames deeper than `depth` have ended without returning. `announced` says that no count has
/// changed since; otherwise a live frame may have loaded their candidates, which pass to it.
#[inline(never)]
pub fn skip_frames(thread: &mut Thread, depth: u32, announced: bool) {
    let stack = thread.stack;
    if status::counting() && announced {
        // They ended at one moment, so none of them kept anything alive for longer than the others.
        (depth + 1..=stack.depth())
            .for_each(|each| _ = release_slots(thread, stack, stack.frame(each)));
    }
    while stack.depth() > depth {
        if status::counting() {
            stack.candidates.enlist_newest(thread, stack, stack.depth());
            end_frame(thread, stack, announced);
            releases::frame_ends(thread, announced);
        }
        stack.pop();
    }
}

#[inline(never)]
fn release_slots(pace: &mut impl Pace, stack: &Stack, frame: &Frame) -> Option<()> {
    if let Some(slots) = frame.counted_slots() {
        shadow::try_each_counted(
            slots,
            #[inline(always)]
            |_, slot| counts::replace(pace, stack, slot, None),
        )?;
        frame.forget_counted_slots();
    }
    Some(())
}

#[inline(never)]
pub fn end_frame(pace: &mut impl Pace, stack: &Stack, candidates_die: bool) -> Option<()> {
    let (depth, frame) = (stack.depth(), stack.top());
    if frame.counted_slots().is_some() {
        release_slots(pace, stack, frame)?;
    }
    // A death may list more candidates here, so this needs no recursion however long a chain is.
    while let Some(object) = stack.candidates.take(stack, &frame.candidates) {
        if !candidates_die || object.stamp.get() < depth {
            object.stamp.set(object.stamp.get().min(depth - 1));
            stack.candidates.enlist(stack, object);
        } else if pace.rare(|thread| kill(thread, object)).is_none() {
            stack.candidates.enlist(stack, object);
            return None;
        }
    }
    frame.candidates.allowance.set(0);
    Some(())
}

/// Drops a stack's frames without knowing when they ended, or whether they have.
pub fn abandon_frames(stack: &Stack) {
    let newest = stack.candidates.newest();
    if newest.is_candidate() && newest.belongs_to(stack) {
        newest.pin();
    }
    while stack.depth() > 0 {
        stack.top().forget_counted_slots();
        stack.top().candidates.allowance.set(0);
        while let Some(object) = stack.candidates.take(stack, &stack.top().candidates) {
            object.pin();
        }
        stack.pop();
    }
}

/// The outcome that a dead object stands in the recording with.
#[inline(always)]
pub fn counted_outcome(object: Known) -> Outcome {
    Outcome {
        home: object.stamp.get(),
        escape: object.escape(),
        doubts: (object.doubts() & !marks::PUBLIC) as u8,
        native_call: object.native_call(),
        notes: u8::from(object.is(traits::WITH_RESULT)) * note::WITH_RESULT
            + u8::from(object.is(traits::WITH_SECOND_RESULT)) * note::WITH_SECOND_RESULT,
        ..Outcome::of(Ending::Counted)
    }
}

/// Enters an object's death, with its stamp as its home. If it has a mark of `unless`, even from
/// another thread at this moment, it lives on.
pub fn declare(thread: &mut Thread, object: Known, unless: u16) -> bool {
    sharing::settle_doubts(object);
    object.set(traits::WITH_RESULT | traits::WITH_SECOND_RESULT, false);
    object.set(thread.dying_with, true);
    let (live, dead) = (marks::ALLOCATED, marks::ALLOCATED | marks::DEAD);
    let died = object.change_marks(marks::STATE | unless, live, dead);
    if died {
        if crate::trace::is_on() {
            crate::trace::counted_death(thread, object);
        }
        (thread.ledger).end(object.born(), None, counted_outcome(object));
    }
    died
}

/// Stops counting a dead object's slots. They keep their references, in case it is revived.
pub fn release(thread: &mut Thread, object: Known) {
    object.each_slot(|_, slot| {
        let counted = slot.get();
        counts::clear(thread, slot);
        slot.set(counted | store::RELEASED);
    });
    if object.has(marks::HOLDS_COUNTED_SLOTS) && object.belongs_to(thread.stack) {
        object.date(thread.stack.now());
    }
}

pub fn kill(thread: &mut Thread, object: Known) {
    if declare(thread, object, marks::PINNED) {
        release(thread, object);
    }
}

/// Something other than its count shows that an object is dead by now.
pub fn died_by_now(thread: &mut Thread, object: Known) {
    let Some(stack) = stacks::by_id(object.stack_id()) else {
        return;
    };
    object
        .stamp
        .set(stack.home(object.birth.get(), object.stamp.get()));
    if stack.thread.get() != thread.identity.id.get() {
        object.mark(doubt::SHARED.into());
    }
    declare(thread, object, 0);
}
