//! Follows frames by marking return addresses lazily.
//!
//! At a birth the shim unwinds as far as the first marked frame, and marks the new ones by
//! replacing each return address with a stub's. A frame that still has its mark is the same call.

pub mod context;
mod describe;
mod fold;
pub mod rule;
pub mod site;
pub mod stack;
pub mod stacks;
pub mod walk;

use crate::code::hooks::Saved;
use crate::references::deaths;
use crate::status;
use crate::system::cold::aside;
use crate::system::local::Local;
use crate::thread::{self, Thread};

/// A marked frame has returned. The stub's call has put its own return address in the same slot.
pub extern "C" fn on_return(_: usize, _: usize, saved: &mut Saved) {
    thread::enter(
        #[inline(always)]
        |thread, local| {
            let slot = saved.slot();
            if thread.stack.top_slot.get() != slot && !aside(|| find_frame(thread, local, slot)) {
                return local.lost.set(true);
            }
            let stack = thread.stack;
            if status::counting() {
                deaths::frame_returns(thread, saved);
            }
            stack.pop();
            local.lost.set(stack.depth.get() == 0);
            if stack.depth.get() == 0 {
                aside(|| stacks::close(thread));
            }
        },
    );
}

/// After a jump or a switch of stacks, makes the frame at `slot` the innermost, if it is known.
fn find_frame(thread: &mut Thread, local: &Local, slot: usize) -> bool {
    let here = thread
        .stack
        .frame_at(slot)
        .map(|depth| (thread.stack, depth));
    let found = here.or_else(|| stacks::find(slot));
    found
        .map(|(stack, depth)| walk::rejoin(thread, local, stack, depth))
        .is_some()
}
