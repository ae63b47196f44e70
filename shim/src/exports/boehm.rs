//! The `GC_malloc` family of the Boehm-Demers-Weiser collector.

use super::allocator::{allocate, born, free as release, reallocate};
use super::glibc::allocate_into;
use super::{Call, with_caller};
use crate::modules::next::Next;
use crate::objects::life::Block;
use crate::objects::record::traits::{COLLECTED, POINTER_FREE, SPACED};
use crate::system::memory;
use std::ffi::CStr;

/// The collector adds a byte to each object if, and only if, it honours interior pointers.
#[inline(always)]
fn traits() -> u8 {
    static INTERIOR: Next = Next::new("GC_all_interior_pointers");
    // SAFETY: the collector's public setting, an int.
    let interior =
        INTERIOR.address() != 0 && unsafe { memory::read::<libc::c_int>(INTERIOR.address()) } != 0;
    COLLECTED | if interior { SPACED } else { 0 }
}

fn normal(call: Call) -> usize {
    allocate(call, call.arguments[0], traits())
}

fn atomic(call: Call) -> usize {
    allocate(call, call.arguments[0], traits() | POINTER_FREE)
}

/// The second argument is a kind, of which 0 is pointer-free.
fn of_kind(call: Call) -> usize {
    if call.arguments[1] as libc::c_int == 0 {
        atomic(call)
    } else {
        normal(call)
    }
}

fn text(call: Call) -> usize {
    let start = call.allocate();
    // SAFETY: the collector has just copied a string there.
    let copy = (start != 0).then(|| unsafe { CStr::from_ptr(start as _) });
    let size = copy.map_or(0, |copy| copy.count_bytes() + 1);
    born(
        call.caller,
        Block {
            start,
            size,
            traits: traits() | POINTER_FREE,
        },
    )
}

with_caller! {
    GC_malloc => normal,
    GC_malloc_ignore_off_page => normal,
    GC_malloc_stubborn => normal,
    GC_malloc_uncollectable => normal,
    GC_malloc_explicitly_typed => normal,
    GC_malloc_atomic => atomic,
    GC_malloc_atomic_ignore_off_page => atomic,
    GC_malloc_atomic_uncollectable => atomic,
    GC_malloc_kind => of_kind,
    GC_generic_malloc => of_kind,
    GC_memalign => |call| allocate(call, call.arguments[1], traits()),
    GC_posix_memalign => |call| allocate_into(call, traits()),
    GC_strdup => text,
    GC_strndup => text,
    GC_realloc => |call| reallocate(&call, call.arguments[1], traits()),
    GC_free => |call| release(call),
    GC_debug_malloc => normal,
    GC_debug_malloc_atomic => atomic,
    GC_debug_malloc_uncollectable => normal,
    GC_debug_strdup => text,
    GC_debug_free => |call| release(call),
}
