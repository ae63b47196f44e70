//! The C allocator's entries. C++ and Rust allocate through them.

use super::allocator::{allocate, born, free as release, reallocate};
use super::{Call, with_caller};
use crate::allocators::MALLOC_TRAITS;
use crate::objects::life::Block;
use crate::objects::witness;
use crate::references::barrier;
use crate::regions::{
    self,
    calls::{self, ALIGNMENT},
};
use crate::system::memory::{self, PAGE};
use crate::{lifecycle, status, thread};

#[inline(always)]
fn traits() -> u8 {
    MALLOC_TRAITS.get()
}

with_caller! {
    malloc => |call| fresh(call, call.arguments[0], ALIGNMENT),
    calloc => |call| fresh(call, call.arguments[0].saturating_mul(call.arguments[1]), ALIGNMENT),
    memalign => |call| fresh(call, call.arguments[1], call.arguments[0]),
    aligned_alloc => |call| fresh(call, call.arguments[1], call.arguments[0]),
    valloc => |call| fresh(call, call.arguments[0], PAGE),
    pvalloc => |call| fresh(call, call.arguments[0].saturating_add(PAGE - 1) & !(PAGE - 1), PAGE),
    posix_memalign => |call| allocate_into(call, traits()),
    realloc => |call| resize(&call, call.arguments[1]),
    reallocarray => |call| match call.arguments[1].checked_mul(call.arguments[2]) {
        Some(size) => resize(&call, size),
        // The allocator refuses that before it looks at the block.
        None => call.allocate(),
    },
    free => |call| {
        lifecycle::notice_unloading(call.caller, call.arguments[0]);
        if regions::exist() && regions::hold(call.arguments[0]) {
            calls::free(call.caller, call.arguments[0]);
            return 0;
        }
        release(call)
    },
    malloc_usable_size => |call| match regions::hold(call.arguments[0]) {
        true => calls::size(call.arguments[0]),
        false => call.forward(),
    },
}

/// A new object from a region, if there is a plan that says so.
#[inline(always)]
fn planned(call: Call, size: usize, alignment: usize) -> Option<usize> {
    regions::exist().then(|| calls::allocate(call.caller, size, alignment, traits()))?
}

#[inline(always)]
fn fresh(call: Call, size: usize, alignment: usize) -> usize {
    match planned(call, size, alignment) {
        Some(start) => start,
        None => allocate(call, size, traits()),
    }
}

#[inline(always)]
fn resize(call: &Call, size: usize) -> usize {
    match call.arguments[0] {
        0 => fresh(*call, size, ALIGNMENT),
        old if !regions::hold(old) => reallocate(call, size, traits()),
        old if size == 0 => {
            calls::free(call.caller, old);
            0
        }
        old => {
            let mut without_block = *call;
            without_block.arguments[0] = 0;
            calls::reallocate(
                call.caller,
                old,
                size,
                Some(&mut || without_block.allocate()),
            )
        }
    }
}

/// As `posix_memalign`, which stores the block's address for its caller.
fn allocate_into(call: Call, traits: u8) -> usize {
    let [slot, alignment, size] = call.arguments;
    let served = (alignment >= size_of::<usize>()).then(|| planned(call, size, alignment));
    let error = match served.flatten() {
        Some(start) => {
            // SAFETY: the caller passed a place for it.
            unsafe { memory::write(slot, start) };
            0
        }
        None => call.allocate(),
    };
    if error as libc::c_int == 0 {
        // SAFETY: it has just been written.
        let start = unsafe { memory::read(slot) };
        if !regions::hold(start) {
            born(
                call.caller,
                Block {
                    start,
                    size,
                    traits,
                },
            );
        }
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
