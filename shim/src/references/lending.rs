//! What native code can reach when it is handed an address in the stack.

use super::{counts, sharing};
use crate::frames::stack::Stack;
use crate::system::memory;
use stackable_format::doubt;

/// Past this many words, the doubt falls on every object of the stack instead.
const MOST_WORDS: usize = 4096;

/// Gives doubts to whatever the frame that holds `address` refers to, and so on through the frames
/// that it points into. The thread must be on `stack`, at `rsp`.
pub fn lend(stack: &Stack, rsp: usize, address: usize, doubts: u8, call: u16) {
    // Another thread may look again at any time.
    sharing::expose_stack(stack, doubts & doubt::SHARED, call);
    let mut frames = vec![stack.frame_holding(address)];
    let (mut scanned, mut words) = (0, 0);
    while let Some(&depth) = frames.get(scanned) {
        scanned += 1;
        let start = if depth == stack.depth.get() {
            rsp
        } else {
            stack.frame(depth + 1).slot.get()
        };
        let extent = start.max(rsp)..stack.frame(depth).slot.get();
        words += extent.len() / 8;
        if words > MOST_WORDS {
            return sharing::expose_stack(stack, doubts, call);
        }
        // SAFETY: a running frame of this thread.
        for (_, value) in unsafe { memory::words(extent) } {
            if stack.holds(value, rsp) && !frames.contains(&stack.frame_holding(value)) {
                frames.push(stack.frame_holding(value));
            }
            counts::target(value)
                .into_iter()
                .for_each(|object| sharing::spread(object, doubts, call));
        }
    }
}
