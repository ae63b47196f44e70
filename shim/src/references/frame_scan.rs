//! Finds deaths inside a frame that runs for long, by looking for its candidates on the stack.

use super::candidates::FIRST_LIMIT;
use super::{counts, deaths};
use crate::objects::record::traits;
use crate::objects::store::Known;
use crate::system::memory;
use crate::thread::Thread;

/// A frame is scanned at most once for each this many words that it has, in new candidates.
const WORDS_PER_CANDIDATE: usize = 256;

/// At a birth, with the shadow stack up to date.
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
    let list = &stack.frame(depth).candidates;
    if depth <= stack.depth.get() && list.is_crowded() {
        let mut kept: Vec<Known> = std::iter::from_fn(|| stack.candidates.take(list)).collect();
        let mut words = 0;
        if kept.len() >= FIRST_LIMIT as usize / 2 {
            words = with_running_frames_seen(stack.id, stack.frame(depth).slot.get(), || {
                let mut pending = std::mem::take(&mut kept);
                while let Some(object) = pending.pop().or_else(|| stack.candidates.take(list)) {
                    if object.is(traits::SEEN) {
                        kept.push(object)
                    } else {
                        deaths::kill(thread, object)
                    }
                }
            });
        }
        // Doubling keeps the work linear where scans find nothing.
        let limit = (kept.len() * 2).max(FIRST_LIMIT as usize) + words / WORDS_PER_CANDIDATE;
        list.limit.set(limit.try_into().unwrap_or(u32::MAX));
        for object in kept {
            stack.candidates.reserve(thread);
            stack.candidates.enlist(stack, object);
        }
    }
    stack.candidates.crowded.set(0);
}

/// Runs `action` while every object of this stack named by a register, or by the stack below `end`, is seen.
/// Returns the number of words scanned.
fn with_running_frames_seen(stack: u32, end: usize, action: impl FnOnce()) -> usize {
    let (registers, rsp) = memory::callee_saved();
    // SAFETY: from this thread's stack pointer to a frame that is running on the same stack.
    let values = unsafe { memory::words(rsp..end) }
        .map(|word| word.1)
        .chain(registers);
    let seen: Vec<Known> = values
        .filter_map(counts::target)
        .filter(|object| object.stack.get() == stack)
        .collect();
    seen.iter()
        .for_each(|object| object.set(traits::SEEN, true));
    action();
    seen.iter()
        .for_each(|object| object.set(traits::SEEN, false));
    end.saturating_sub(rsp) / 8
}
