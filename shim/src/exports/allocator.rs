//! What every allocator's entries have in common. The real allocator always runs outside a hook,
//! since it may call the program back.

use super::Call;
use crate::frames::site::Found;
use crate::frames::walk::Start;
use crate::objects::life::{self, Block};
use crate::objects::record::state;
use crate::objects::{self, store::Known};
use crate::system::local::Local;
use crate::thread::{self, Thread};
use crate::{lifecycle, status};
use stackable_format::Role;

/// Runs a hook, unless the call is an allocator's own, on behalf of one that is hooked already.
#[inline(always)]
fn hook(caller: Start, action: impl FnOnce(&mut Thread, &Local, Found)) {
    thread::enter(
        #[inline(always)]
        |thread, local| {
            let site = caller.site();
            if site.is_ordinary()
                || !(site.role == Some(Role::Shim)
                    || site.role == Some(Role::Allocator) && local.forwarding.get())
            {
                action(thread, local, site);
            }
        },
    );
}

/// Enters a block that the allocator has returned, unless it is null. Returns its address.
#[inline(always)]
pub fn born(caller: Start, block: Block) -> usize {
    // The block's parts travel in registers.
    #[inline(never)]
    fn enter(caller: Start, start: usize, size: usize, traits: u8) -> usize {
        hook(
            caller,
            #[inline(always)]
            |thread, local, site| {
                life::birth(
                    thread,
                    local,
                    caller,
                    site,
                    Block {
                        start,
                        size,
                        traits,
                    },
                )
            },
        );
        start
    }
    if block.start == 0 {
        0
    } else {
        enter(caller, block.start, block.size, block.traits)
    }
}

#[inline(always)]
pub fn allocate(call: Call, size: usize, traits: u8) -> usize {
    born(
        call.caller,
        Block {
            start: call.allocate(),
            size,
            traits,
        },
    )
}

/// Enters the end of the object at `start`, if it is one: many blocks were never seen. It matters
/// not who frees it, since an allocator's own call comes second, or inside a `realloc`.
#[inline(never)]
fn end(caller: Start, start: usize) {
    thread::enter(
        #[inline(always)]
        |thread, local| {
            if let Some(object) =
                objects::starting_at(start).filter(|object| object.state.get() != state::MOVING)
            {
                life::free(thread, local, caller, object);
            }
        },
    );
    lifecycle::wait_for_exit_scan();
}

#[inline(always)]
pub fn free(call: Call) -> usize {
    if call.arguments[0] != 0 {
        end(call.caller, call.arguments[0]);
    }
    call.forward()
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
        end(call.caller, old);
        return allocate(*call, size, traits);
    }
    let mut moving: Option<Known> = None;
    hook(call.caller, |thread, local, site| {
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
        None => return born(call.caller, block),
        Some(object) if block.start == 0 => object.state.set(state::LIVE),
        Some(object) => thread::enter(|thread, _| life::finish_move(thread, object, block)),
    }
    block.start
}
