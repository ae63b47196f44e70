//! What every allocator's entries have in common. The real allocator always runs outside a hook,
//! since it may call the program back.

use super::Call;
use crate::frames::site::Found;
use crate::frames::walk::Start;
use crate::objects::life::{self, Block};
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
    fn enter<const COUNTING: bool>(caller: Start, start: usize, size: usize, traits: u8) -> usize {
        let block = Block {
            start,
            size,
            traits,
        };
        hook(
            caller,
            #[inline(always)]
            |thread, local, site| life::birth::<COUNTING>(thread, local, caller, site, block),
        );
        start
    }
    match block.start {
        0 => 0,
        start if status::counting() => enter::<true>(caller, start, block.size, block.traits),
        start => enter::<false>(caller, start, block.size, block.traits),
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

#[inline(always)]
fn end(caller: Start, start: usize) {
    #[inline(never)]
    fn enter<const COUNTING: bool>(caller: Start, start: usize) {
        thread::enter(
            #[inline(always)]
            |thread, local| life::free::<COUNTING>(thread, local, caller, start),
        );
        if COUNTING {
            lifecycle::wait_for_exit_scan();
        }
    }
    match status::counting() {
        true => enter::<true>(caller, start),
        false => enter::<false>(caller, start),
    }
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
    let mut moving = None;
    hook(call.caller, |thread, local, site| {
        moving = life::begin_move(thread, local, call.caller, site, old)
    });
    lifecycle::wait_for_exit_scan();
    let block = Block {
        start: call.allocate(),
        size,
        traits,
    };
    match moving {
        None => return born(call.caller, block),
        Some(moving) => thread::enter(|thread, _| life::finish_move(thread, moving, old, block)),
    }
    block.start
}
