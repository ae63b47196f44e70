//! What copying, filling or exporting a range of memory does to the counts. Each runs before the
//! operation itself.

use super::{barrier, counts};
use crate::objects::record::marks;
use crate::objects::store;
use crate::objects::{self, shadow};
use crate::system::cold::aside;
use crate::system::memory;
use crate::thread::Thread;
use std::ops::Range;

/// A copy longer than this is worth a look at whether its source holds any reference.
const LONG_COPY: usize = 64;

/// Whether the range lies in frames too young to need counting.
#[inline(always)]
fn is_local(thread: &Thread, rsp: usize, range: &Range<usize>) -> bool {
    rsp <= range.start && range.end <= thread.stack.top_slot()
}

/// The range is being overwritten.
#[inline(always)]
pub fn clear(thread: &mut Thread, rsp: usize, range: Range<usize>) {
    if !is_local(thread, rsp, &range) {
        // A slot that is only partly overwritten goes on counting.
        shadow::each_counted(
            range.start.next_multiple_of(8)..range.end & !7,
            |_, slot| {
                if slot.get() & store::RELEASED == 0 {
                    counts::clear(thread, slot);
                }
            },
        );
    }
}

/// # Safety
/// The program must be about to read `length` bytes at `from`.
#[inline(always)]
pub unsafe fn copy(thread: &mut Thread, rsp: usize, to: usize, from: usize, length: usize) {
    let destination = to..to.saturating_add(length);
    if is_local(thread, rsp, &destination) {
        return;
    }
    clear(thread, rsp, destination);
    if length > LONG_COPY
        && objects::at(from).is_some_and(|source| !source.has(marks::HOLDS | marks::PINNED))
    {
        return;
    }
    // A word may be aligned where it lands, where it comes from, or both.
    let (landing, leaving) = (to.wrapping_neg() % 8, from.wrapping_neg() % 8);
    for skew in [Some(landing), (leaving != landing).then_some(leaving)]
        .into_iter()
        .flatten()
    {
        // SAFETY: the caller's promise.
        for (address, value) in unsafe { memory::words(from + skew..from.saturating_add(length)) } {
            if shadow::may_be_address(value) {
                barrier::store_slowly(thread, thread.stack, rsp, to + (address - from), value);
            }
        }
    }
}

/// Every word of the range is being set to `value`.
pub fn fill(thread: &mut Thread, rsp: usize, range: Range<usize>, value: usize) {
    clear(thread, rsp, range.clone());
    if objects::at(value).is_some() {
        range
            .step_by(8)
            .for_each(|address| barrier::store_slowly(thread, thread.stack, rsp, address, value));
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
