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
    #[inline(always)]
    fn enter<const COUNTING: bool>(caller: Start, block: Block) {
        hook(
            caller,
            #[inline(always)]
            |thread, local, site| life::birth::<COUNTING>(thread, local, caller, site, block),
        );
    }
    match block.start {
        0 => {}
        _ if status::counting() => enter::<true>(caller, block),
        _ => enter::<false>(caller, block),
    }
    block.start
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
    #[inline(always)]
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
    let mut moving = None;
    match (old, size) {
        (0, _) => {}
        // That frees the block; some allocators return another.
        (_, 0) => end(call.caller, old),
        _ => hook(call.caller, |thread, local, site| {
            moving = life::begin_move(thread, local, call.caller, site, old)
        }),
    }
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
