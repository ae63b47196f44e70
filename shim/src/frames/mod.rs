//! Follows frames by marking return addresses lazily.
//!
//! At a birth the shim unwinds as far as the first marked frame, and marks the new ones by
//! replacing each return address with a stub's. A frame that still has its mark is the same call.

pub mod context;
mod describe;
mod fold;
mod handing_up;
pub mod rule;
pub mod site;
pub mod stack;
pub mod stacks;
pub mod walk;

use crate::code::hooks::Saved;
use crate::references::deaths::{self, Returned};
use crate::status;
use crate::system::cold::aside;
use crate::system::local::{Local, local};
use crate::system::memory;
use crate::thread::{self, Pace, Thread};
use site::facts;
use stack::Stack;

/// A marked frame has returned. The stub's call has put its own return address in the same `slot`.
/// Returns whether that needs no more.
#[inline(always)]
pub extern "C" fn attempt_return<P: Pace + Default>(
    rax: usize,
    slot: usize,
    rdx: usize,
    rcx: usize,
    stack: &Stack,
    vectors: &[usize; 4],
) -> bool {
    let values = Returned {
        rax,
        rdx,
        rcx,
        vectors,
    };
    let top = stack.top();
    let done = top.slot.get() == slot
        && !top.is(facts::OUTERMOST | facts::PATIENT)
        && deaths::frame_returns(&mut P::default(), stack, top, values).is_some();
    if done {
        stack.pop();
        local().next_marked.set(stack.top_slot());
    }
    done
}

/// The same just before a frame returns through `slot`. If that needs no more, it takes the mark
/// away, so that the return goes where the processor expects.
pub extern "C" fn attempt_leave<P: Pace + Default>(
    rax: usize,
    slot: usize,
    rdx: usize,
    rcx: usize,
    stack: &Stack,
    vectors: &[usize; 4],
) -> bool {
    let site = stack.top().site();
    let target = site.address();
    // SAFETY: the running frame is about to return through the slot.
    let done = unsafe { memory::read::<usize>(slot) } == site.mark()
        && attempt_return::<P>(rax, slot, rdx, rcx, stack, vectors);
    if done {
        // SAFETY: as above; the mark would have led there.
        unsafe { memory::write(slot, target) };
    }
    done
}

pub extern "C" fn on_return(_: usize, _: usize, saved: &mut Saved) {
    thread::enter(
        #[inline(always)]
        |thread, local| {
            let slot = saved.slot();
            if thread.stack.top_slot() != slot && !aside(|| find_frame(thread, local, slot)) {
                return local.lose();
            }
            let stack = thread.stack;
            if status::counting() {
                let values = Returned {
                    rax: saved.rax,
                    rdx: saved.rdx,
                    rcx: saved.rcx,
                    vectors: &saved.vectors,
                };
                aside(|| deaths::frame_returns_fully(thread, stack, values));
            }
            stack.pop();
            local.stack.set(Some(stack));
            local.next_marked.set(stack.top_slot());
            if stack.depth() == 0 {
                local.lose();
                aside(|| stacks::close(thread));
            }
        },
    );
}

/// After a jump or a switch of stacks, makes the frame at `slot` the innermost, if it is known.
fn find_frame(thread: &mut Thread, local: &Local, slot: usize) -> bool {
    let found = stacks::find(thread.stack, slot);
    found
        .map(|(stack, depth)| walk::rejoin(thread, local, stack, depth))
        .is_some()
}
