//! Enters what a diverted entry did. In a process that has pools, it goes by way of their table.

use super::catalogue::Kind;
use super::pools;
use super::serve::Call;
use crate::frames::walk;
use crate::objects::life::{self, Block};
use crate::objects::witness;
use crate::references::barrier;
use crate::system::local::Local;
use crate::thread::{self, Thread};
use crate::{lifecycle, status};

#[inline(always)]
fn is_tabled(call: &Call) -> bool {
    pools::exist() && call.entry.allocator.kind != Kind::Collector
}

/// Makes a block an object.
#[inline(always)]
pub fn birth(thread: &mut Thread, local: &Local, call: &Call, block: Block) {
    let (caller, site) = (call.caller, call.caller.site());
    match status::counting() {
        true => life::birth::<true>(thread, local, caller, site, block),
        false => life::birth::<false>(thread, local, caller, site, block),
    }
}

/// Ends the object that the shadow has at an address.
pub fn death(thread: &mut Thread, local: &Local, call: &Call, start: usize) {
    match status::counting() {
        true => life::free::<true>(thread, local, call.caller, start),
        false => life::free::<false>(thread, local, call.caller, start),
    }
}

/// The call has made a block, unless that is null, and stored its address at `out`, unless that is.
pub fn born(call: &Call, block: Block, out: usize) {
    if block.start == 0 {
        return;
    }
    thread::enter(|thread, local| {
        if is_tabled(call) {
            pools::add(thread, local, call, block);
        } else if !call.is_inner {
            birth(thread, local, call, block);
        }
        if out != 0 && !call.is_inner {
            stored(thread, local, call, out, block.start);
        }
    });
}

/// The call has stored the address of its block at `out`.
#[inline(always)]
pub fn stored(thread: &mut Thread, local: &Local, call: &Call, out: usize, start: usize) {
    if status::counting() && !local.is_lost() {
        barrier::store_slowly(thread, thread.stack, call.caller.slot(), out, start);
        witness::record(thread, call.caller);
    }
}

/// The call is about to store a value for its caller.
pub fn store(call: &Call, address: usize, value: usize) {
    thread::enter(|thread, local| {
        if status::counting() && local.is_lost() {
            walk::at_event(thread, local, call.caller);
        }
        stored(thread, local, call, address, value);
    });
}

pub fn free(call: &Call, start: usize) {
    if start != 0 {
        thread::enter(|thread, local| match is_tabled(call) {
            true => pools::free(thread, local, call, start),
            false => death(thread, local, call, start),
        });
        lifecycle::wait_for_exit_scan();
    }
}

pub fn reset(call: &Call) {
    thread::enter(|thread, local| pools::reset(thread, local, call));
    lifecycle::wait_for_exit_scan();
}

/// A block inside `realloc`.
pub enum Moving {
    Unknown,
    Object(life::Moving),
    Tabled(pools::Moving),
}

pub fn begin_move(call: &Call, old: usize) -> Moving {
    let mut moving = None;
    thread::enter(|thread, local| {
        if is_tabled(call) {
            moving = pools::begin_move(thread, local, call, old).map(Moving::Tabled);
        } else if !call.is_inner {
            let (caller, site) = (call.caller, call.caller.site());
            moving = life::begin_move(thread, local, caller, site, old).map(Moving::Object);
        }
    });
    lifecycle::wait_for_exit_scan();
    moving.unwrap_or(Moving::Unknown)
}

/// The block at `old` continues in `block`, unless that is null.
pub fn finish_move(call: &Call, moving: Moving, old: usize, block: Block) {
    match moving {
        Moving::Unknown => born(call, block, 0),
        Moving::Object(moving) => {
            thread::enter(|thread, _| life::finish_move(thread, moving, old, block))
        }
        Moving::Tabled(moving) => {
            thread::enter(|thread, local| pools::finish_move(thread, local, call, moving, block))
        }
    }
}
