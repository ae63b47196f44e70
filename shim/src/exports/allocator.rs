//! What every allocator's entries have in common. The real allocator always runs outside a hook,
//! since it may call the program back.

use super::Call;
use crate::frames::site::Found;
use crate::objects::life::{self, Block};
use crate::objects::record::state;
use crate::objects::{self, store::Known};
use crate::system::local::Local;
use crate::thread::{self, Thread};
use crate::{lifecycle, status};
use stackable_format::Role;

/// Runs a hook, unless the call is an allocator's own, on behalf of one that is hooked already.
#[inline(always)]
fn hook(call: Call, action: impl FnOnce(&mut Thread, &Local, Found)) {
    thread::enter(
        #[inline(always)]
        |thread, local| {
            let site = call.caller.site();
            if site.is_ordinary
                || !(site.role == Some(Role::Shim)
                    || site.role == Some(Role::Allocator) && local.forwarding.get())
            {
                action(thread, local, site);
            }
        },
    );
}

/// Enters a block that the allocator has returned, unless it is null. Returns its address.
#[inline(never)]
pub fn born(call: &Call, block: Block) -> usize {
    if block.start != 0 {
        hook(*call, |thread, local, site| {
            life::birth(thread, local, call.caller, site, block)
        });
    }
    block.start
}

#[inline(always)]
pub fn allocate(call: Call, size: usize, traits: u8) -> usize {
    born(
        &call,
        Block {
            start: call.allocate(),
            size,
            traits,
        },
    )
}

/// Enters the end of the object at `start`, if it is one: many blocks were never seen.
#[inline(always)]
fn end(call: Call, start: usize) {
    hook(
        call,
        #[inline(always)]
        |thread, local, site| {
            if let Some(object) = objects::starting_at(start) {
                life::free(thread, local, call.caller, site, object);
            }
        },
    );
}

#[inline(never)]
pub fn free(call: &Call) -> usize {
    if call.arguments[0] != 0 {
        end(*call, call.arguments[0]);
        lifecycle::wait_for_exit_scan();
    }
    call.allocate()
}

/// `traits` are those of a new object; one that continues keeps its own.
#[inline(never)]
pub fn reallocate(call: &Call, size: usize, traits: u8) -> usize {
    let old = call.arguments[0];
    if old == 0 || !status::recording() {
        lifecycle::wait_for_exit_scan();
        return allocate(*call, size, traits);
    }
    if size == 0 {
        // That frees the block; some allocators return another.
        end(*call, old);
        lifecycle::wait_for_exit_scan();
        return allocate(*call, size, traits);
    }
    let mut moving: Option<Known> = None;
    hook(*call, |thread, local, site| {
        moving = objects::starting_at(old);
        moving
            .into_iter()
            .for_each(|object| life::begin_move(thread, local, call.caller, site, object));
    });
    lifecycle::wait_for_exit_scan();
    let block = Block {
        start: call.allocate(),
        size,
        traits,
    };
    match moving {
        None => return born(call, block),
        Some(object) if block.start == 0 => object.state.set(state::LIVE),
        Some(object) => thread::enter(|thread, _| life::finish_move(thread, object, block)),
    }
    block.start
}
