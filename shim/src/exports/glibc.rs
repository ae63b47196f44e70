//! The C allocator's entries. C++ and Rust allocate through them.

use super::allocator::{allocate, born, free as release, reallocate};
use super::{Call, with_caller};
use crate::allocators::MALLOC_TRAITS;
use crate::objects::life::Block;
use crate::objects::witness;
use crate::references::barrier;
use crate::system::memory::{self, PAGE};
use crate::{lifecycle, status, thread};

#[inline(always)]
fn traits() -> u8 {
    MALLOC_TRAITS.get()
}

with_caller! {
    malloc => |call| allocate(call, call.arguments[0], traits()),
    calloc => |call| allocate(call, call.arguments[0].wrapping_mul(call.arguments[1]), traits()),
    memalign => |call| allocate(call, call.arguments[1], traits()),
    aligned_alloc => |call| allocate(call, call.arguments[1], traits()),
    valloc => |call| allocate(call, call.arguments[0], traits()),
    pvalloc => |call| allocate(call, call.arguments[0].wrapping_add(PAGE - 1) & !(PAGE - 1), traits()),
    posix_memalign => |call| allocate_into(call, traits()),
    realloc => |call| reallocate(&call, call.arguments[1], traits()),
    reallocarray => |call| match call.arguments[1].checked_mul(call.arguments[2]) {
        Some(size) => reallocate(&call, size, traits()),
        None => call.allocate(),
    },
    free => |call| {
        lifecycle::notice_unloading(call.caller, call.arguments[0]);
        release(call)
    },
}

/// As `posix_memalign`, which stores the block's address for its caller.
fn allocate_into(call: Call, traits: u8) -> usize {
    let [slot, _, size] = call.arguments;
    let error = call.allocate();
    if error as libc::c_int == 0 {
        // SAFETY: the allocator has just written it.
        let start = unsafe { memory::read(slot) };
        born(
            call.caller,
            Block {
                start,
                size,
                traits,
            },
        );
        if status::counting() {
            thread::enter(|thread, local| {
                if !local.is_lost() {
                    barrier::store_slowly(thread, thread.stack, call.caller.slot(), slot, start);
                    witness::record(thread, call.caller);
                }
            });
        }
    }
    error
}
