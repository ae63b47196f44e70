//! The write barrier of a traced program: the usual one, and then an event if a slot outside the
//! thread's stack has come to count for another object.

use super::{Lane, name};
use crate::code::hooks::Saved;
use crate::frames::stack::Stack;
use crate::objects::shadow::{self, Spot};
use crate::objects::store::{self, Known};
use crate::objects::{self, witness};
use crate::references::{barrier, sharing};
use crate::status;
use crate::system::local::local;
use crate::thread::{self, Thread};
use stackable_format::trace::Event;

/// Returns whether that was all that the store needed. Unlike the usual attempt it defers signals,
/// since a handler writes to the same lane.
pub extern "C" fn attempt_store(address: usize, value: usize, rsp: usize, stack: &Stack) -> bool {
    let local = local();
    if stack.holds(address, rsp) || !status::recording() || !local.begin() {
        return barrier::attempt_store(address, value, rsp, stack);
    }
    // SAFETY: a thread that is not lost has a state, and `begin` rules out a second borrow.
    let lane = unsafe { &mut (*(local.thread.get() as *mut Thread)).lane };
    let spot = shadow::spot(address).filter(|_| address.is_multiple_of(8) && lane.has_room());
    let done = spot.is_some_and(
        #[inline(always)]
        |spot| {
            let before = spot.slot().get();
            let done = !shadow::is_packed() && barrier::glance_at_store(address, value, rsp, stack)
                || barrier::attempt_store(address, value, rsp, stack);
            if done {
                stored(lane, stack, spot, before, value);
            }
            done
        },
    );
    local.end();
    done
}

pub extern "C" fn on_store(address: usize, value: usize, saved: &mut Saved) {
    thread::enter(
        #[inline(always)]
        |thread, local| {
            barrier::find_stack(thread, local, saved);
            let stack = thread.stack;
            store(thread, stack, saved.slot(), address, value);
            witness::record(thread, saved.call());
        },
    );
}

pub extern "C" fn on_merge(address: usize, value: usize, saved: &mut Saved) {
    if !barrier::attempt_merge(address, value) {
        on_store(address, value, saved);
    }
}

/// [`barrier::store`]. If the slot has no shadow yet, that comes back here once it has.
#[inline(never)]
pub fn store(thread: &mut Thread, stack: &Stack, rsp: usize, address: usize, value: usize) {
    let is_traced = address.is_multiple_of(8) && !stack.holds(address, rsp);
    let spot = shadow::spot(address).filter(|_| is_traced);
    let before = spot.map(|spot| spot.slot().get());
    barrier::store(thread, stack, rsp, address, value);
    if let Some((spot, before)) = spot.zip(before) {
        thread.lane.reserve();
        stored(&mut thread.lane, stack, spot, before, value);
    }
}

/// `before` is what the slot counted for until `value` was stored in it.
#[inline(always)]
fn stored(lane: &mut Lane, stack: &Stack, spot: Spot, before: u32, value: usize) {
    let (old, mut new) = (store::by_id(before), store::by_id(spot.slot().get()));
    if sharing::is_shared() && new.is_none() {
        // No slot counts for an object of another stack.
        new = objects::at(value);
    }
    if old.map(Known::id) != new.map(Known::id) {
        tell(lane, stack, spot, old, new);
    }
}

/// A counted slot is about to be overwritten in bulk.
#[inline(never)]
pub fn clear(thread: &mut Thread, rsp: usize, address: usize) {
    if let Some(spot) = shadow::spot(address).filter(|_| !thread.stack.holds(address, rsp))
        && let Some(old) = store::by_id(spot.slot().get())
    {
        thread.lane.reserve();
        tell(&mut thread.lane, thread.stack, spot, Some(old), None);
    }
}

#[inline(always)]
fn tell(lane: &mut Lane, stack: &Stack, spot: Spot, old: Option<Known>, new: Option<Known>) {
    let holder = objects::in_spot(spot);
    let is_foreign = |object: Option<Known>| object.is_some_and(|it| !it.belongs_to(stack));
    let are_shared =
        sharing::is_shared() && (is_foreign(holder) || is_foreign(old) || is_foreign(new));
    lane.begin(stack, are_shared);
    lane.put(Event::Store {
        holder: holder.map_or(0, name),
        old: old.map_or(0, name),
        new: new.map_or(0, name),
    });
}
