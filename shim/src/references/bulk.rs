//! What copying, filling or exporting a range of memory does to the counts. Each runs before the
//! operation itself.

use super::{barrier, counts};
use crate::frames::stack::Stack;
use crate::objects::record::marks;
use crate::objects::store::{self, Known};
use crate::objects::{self, shadow};
use crate::system::cold::{aside, direction_is_down};
use crate::system::memory;
use crate::thread::{Pace, Thread};
use std::ops::Range;

/// A copy longer than this is worth a look at whether its source holds any reference.
const LONG_COPY: usize = 64;
/// A glance does not make that look, and leaves anything longer than this to the next pace.
const LONGEST_GLANCE: usize = 256;

/// Before `memcpy` or `memmove`. Returns whether that was all that it needed.
#[inline(always)]
pub extern "C" fn attempt_copy<P: Pace + Default>(
    to: usize,
    from: usize,
    length: usize,
    rsp: usize,
    stack: &Stack,
) -> bool {
    (P::THOROUGH || length <= LONGEST_GLANCE)
        // SAFETY: the program is about to copy just that.
        && unsafe { copy(&mut P::default(), stack, rsp, to, from, length) }.is_some()
}

/// The same before `memset`.
#[inline(always)]
pub extern "C" fn attempt_fill<P: Pace + Default>(
    to: usize,
    _: usize,
    length: usize,
    rsp: usize,
    stack: &Stack,
) -> bool {
    (P::THOROUGH || length <= LONGEST_GLANCE)
        && clear(&mut P::default(), stack, rsp, to..to.saturating_add(length)).is_some()
}

/// The same before `rep movsq`, with which compilers copy structures.
pub extern "C" fn attempt_copy_words<P: Pace + Default>(
    to: usize,
    from: usize,
    words: usize,
    rsp: usize,
    stack: &Stack,
) -> bool {
    !direction_is_down() && attempt_copy::<P>(to, from, words.saturating_mul(8), rsp, stack)
}

/// The same before `rep stosq`.
pub extern "C" fn attempt_fill_words<P: Pace + Default>(
    to: usize,
    value: usize,
    words: usize,
    rsp: usize,
    stack: &Stack,
) -> bool {
    !(direction_is_down() || shadow::may_be_address(value))
        && attempt_fill::<P>(to, 0, words.saturating_mul(8), rsp, stack)
}

/// Whether the range lies in frames too young to need counting.
#[inline(always)]
fn is_local(stack: &Stack, rsp: usize, range: &Range<usize>) -> bool {
    rsp <= range.start && range.end <= stack.top_slot()
}

/// The range is being overwritten.
#[inline(always)]
pub fn clear(pace: &mut impl Pace, stack: &Stack, rsp: usize, range: Range<usize>) -> Option<()> {
    if is_local(stack, rsp, &range) {
        return Some(());
    }
    // A slot that is only partly overwritten goes on counting.
    shadow::try_each_counted(
        range.start.next_multiple_of(8)..range.end & !7,
        #[inline(always)]
        |address, slot| match slot.get() & store::RELEASED {
            0 => {
                pace.uncommon()?;
                pace.traced(|thread| crate::trace::stores::clear(thread, rsp, address));
                counts::replace(pace, stack, slot, None)
            }
            _ => Some(()),
        },
    )
}

/// # Safety
/// The program must be about to read `length` bytes at `from`.
#[inline(always)]
pub unsafe fn copy<P: Pace>(
    pace: &mut P,
    stack: &Stack,
    rsp: usize,
    to: usize,
    from: usize,
    length: usize,
) -> Option<()> {
    let destination = to..to.saturating_add(length);
    if is_local(stack, rsp, &destination) {
        return Some(());
    }
    clear(pace, stack, rsp, destination)?;
    let holds_nothing = |source: Known| !source.has(marks::HOLDS | marks::PINNED);
    if P::THOROUGH && length > LONG_COPY && objects::at(from).is_some_and(holds_nothing) {
        return Some(());
    }
    // A word may be aligned where it lands, where it comes from, or both.
    let (mut skew, leaving) = (to.wrapping_neg() % 8, from.wrapping_neg() % 8);
    loop {
        // SAFETY: the caller's promise.
        for (address, value) in unsafe { memory::words(from + skew..from.saturating_add(length)) } {
            if shadow::may_be_address(value) {
                pace.uncommon()?;
                barrier::store_slowly(pace, stack, rsp, to + (address - from), value)?;
            }
        }
        if std::mem::replace(&mut skew, leaving) == leaving {
            return Some(());
        }
    }
}

/// Every word of the range is being set to `value`.
#[inline(always)]
pub fn fill(thread: &mut Thread, rsp: usize, range: Range<usize>, value: usize) {
    let stack = thread.stack;
    clear(thread, stack, rsp, range.clone());
    if shadow::may_be_address(value) && aside(|| objects::at(value)).is_some() {
        for address in range.step_by(8) {
            barrier::store_slowly(thread, stack, rsp, address, value);
        }
    }
}

/// Native code is copying the range, so its references can no longer be followed. The
/// range may be invalid: the kernel answers that with an error, and programs rely on it.
#[inline(always)]
pub fn export(thread: &mut Thread, rsp: usize, range: Range<usize>, call: u16) {
    aside(|| {
        let stack = thread.stack;
        if stack.holds(range.start, rsp) {
            // SAFETY: between the stack pointer and a running frame.
            unsafe {
                pin_values(
                    thread,
                    range.start..range.end.min(stack.base_slot.get()),
                    call,
                )
            };
        } else {
            shadow::each_counted(range, |_, slot| {
                store::in_slot(slot)
                    .into_iter()
                    .for_each(|object| counts::pin(thread, object, call));
            });
        }
    })
}

/// Pins whatever the words of a range refer to.
///
/// # Safety
/// The range must be readable.
pub unsafe fn pin_values(thread: &mut Thread, range: Range<usize>, call: u16) {
    // SAFETY: the caller's promise.
    for (_, value) in unsafe { memory::words(range) } {
        counts::target(value)
            .into_iter()
            .for_each(|object| counts::pin(thread, object, call));
    }
}
