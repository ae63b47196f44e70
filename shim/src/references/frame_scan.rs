//! Finds deaths inside frames that are still running, by looking for their candidates on the stack.

use super::candidates::FIRST_LIMIT;
use super::counts;
use super::deaths;
use crate::frames::stack::Stack;
use crate::objects::record::traits;
use crate::objects::store::Known;
use crate::system::memory;
use crate::thread::Thread;

/// A frame is scanned at most once for each this many words that it has, in new candidates.
const WORDS_PER_CANDIDATE: usize = 256;
/// A function's arguments on the stack lie above its return address, and are taken to end within
/// this.
const ARGUMENT_BYTES: usize = 4096;

/// At a birth, with the shadow stack up to date: scans a frame that has gathered many candidates.
#[inline(always)]
pub fn if_crowded(thread: &mut Thread) {
    if thread.stack.candidates.crowded.get() != 0 {
        tidy(thread);
    }
}

#[inline(never)]
fn tidy(thread: &mut Thread) {
    let stack = thread.stack;
    let depth = stack.candidates.crowded.get();
    let (frame, list) = (stack.frame(depth), &stack.frame(depth).candidates);
    if depth <= stack.depth() && list.is_crowded() {
        // Most of a list has usually been freed or stored since.
        let (mut kept, mut words) = (sweep(thread, depth, |_| true), 0);
        if kept >= FIRST_LIMIT as usize / 2 {
            let (registers, rsp) = memory::callee_saved();
            let end = (frame.slot.get() + ARGUMENT_BYTES)
                .min(stack.frame(depth - 1).slot.get())
                .max(frame.slot.get());
            // SAFETY: from this thread's stack pointer to a frame that is running on the same
            // stack.
            let values = unsafe { memory::words(rsp..end) }.map(|word| word.1);
            words = end.saturating_sub(rsp) / 8;
            seeing(stack, values.chain(registers), || {
                kept = sweep(thread, depth, is_seen)
            });
        }
        // Doubling keeps the work linear where scans find nothing.
        let allowance =
            (kept * 2).saturating_sub(FIRST_LIMIT as usize) + words / WORDS_PER_CANDIDATE;
        list.allowance.set(allowance.min(1 << 31) as u32);
    }
    stack.candidates.crowded.set(0);
}

fn is_seen(object: Known) -> bool {
    object.is(traits::SEEN)
}

/// Runs `action` while each object of this stack that one of `values` refers to is seen.
fn seeing(stack: &Stack, values: impl Iterator<Item = usize>, action: impl FnOnce()) {
    let seen: Vec<Known> = values
        .filter_map(counts::target)
        .filter(|object| object.belongs_to(stack) && !object.is_dead())
        .collect();
    seen.iter()
        .for_each(|object| object.set(traits::SEEN, true));
    action();
    seen.iter()
        .for_each(|object| object.set(traits::SEEN, false));
}

/// Kills the candidates at `depth` that are not held, those that this leaves there too, and returns
/// how many remain.
fn sweep(thread: &mut Thread, depth: u32, is_held: impl Fn(Known) -> bool) -> usize {
    let stack = thread.stack;
    let mut kept = std::mem::take(&mut thread.kept);
    while let Some(object) = stack.candidates.take(stack, &stack.frame(depth).candidates) {
        if is_held(object) {
            kept.push(object)
        } else {
            deaths::kill(thread, object)
        }
    }
    let count = kept.len();
    for object in kept.drain(..) {
        stack.candidates.reserve(thread);
        stack.candidates.enlist(stack, object);
    }
    thread.kept = kept;
    count
}
