//! The shim's private allocator, so that the program's heap holds only the program's objects.

use super::lock::{Latch, Lock};
use super::memory::{self, PAGE};
use std::alloc::{GlobalAlloc, Layout};

/// Larger blocks are mappings of their own.
const LARGEST_SMALL: usize = 64 << 10;
const SLAB: usize = 1 << 20;

/// Blocks of power-of-two sizes, cut from slabs. A free block starts with the next one's address.
struct Slabs {
    free: [usize; LARGEST_SMALL.ilog2() as usize + 1],
    next: usize,
    end: usize,
}

static SLABS: Lock<Slabs> = Lock::new(Slabs {
    free: [0; 17],
    next: 0,
    end: 0,
});

pub fn latch() -> &'static Latch {
    &SLABS.latch
}

struct PrivateHeap;

#[cfg_attr(not(test), global_allocator)]
#[cfg_attr(test, allow(dead_code))]
static HEAP: PrivateHeap = PrivateHeap;

fn block_size(layout: Layout) -> usize {
    match layout.size().max(layout.align()) {
        small @ ..=LARGEST_SMALL => small.max(16).next_power_of_two(),
        large => large.next_multiple_of(PAGE),
    }
}

impl Slabs {
    fn take(&mut self, size: usize) -> Option<usize> {
        let head = &mut self.free[size.ilog2() as usize];
        if *head != 0 {
            // SAFETY: a free block is ours, and holds the link.
            return Some(std::mem::replace(head, unsafe { memory::read(*head) }));
        }
        let mut block = self.next.next_multiple_of(size.min(64));
        if block + size > self.end {
            block = memory::map_private(SLAB)?;
            self.end = block + SLAB;
        }
        self.next = block + size;
        Some(block)
    }
}

// SAFETY: blocks are disjoint, and aligned to their size up to 64 bytes; more is refused.
unsafe impl GlobalAlloc for PrivateHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = match block_size(layout) {
            _ if layout.align() > 64 => None,
            size @ ..=LARGEST_SMALL => SLABS.with(|slabs| slabs.take(size)),
            size => memory::map_private(size),
        };
        block.unwrap_or(0) as *mut u8
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise. A large block is a fresh mapping, so it is zero already.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() && layout.size() <= LARGEST_SMALL {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            let (old, new) = (block_size(layout), block_size(wanted));
            if old == new {
                return block;
            }
            // Moving the pages spares a fault and a copy for each.
            if old.min(new) > LARGEST_SMALL
                && let Some(moved) = memory::remap(block as usize..block as usize + old, new)
            {
                return moved as *mut u8;
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let block = block as usize;
        match block_size(layout) {
            size @ ..=LARGEST_SMALL => SLABS.with(|slabs| {
                let next = std::mem::replace(&mut slabs.free[size.ilog2() as usize], block);
                // SAFETY: the caller has given the block up.
                unsafe { memory::write(block, next) }
            }),
            // SAFETY: the caller has given the block up.
            size => unsafe { memory::unmap(block..block + size) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_disjoint_aligned_and_reused() {
        let layouts = [1, 24, 64, 5000, LARGEST_SMALL, LARGEST_SMALL + 1]
            .map(|size| Layout::from_size_align(size, size.min(64).next_power_of_two()).unwrap());
        // SAFETY: each block is used within its layout and freed once.
        unsafe {
            let blocks = layouts.map(|layout| HEAP.alloc_zeroed(layout));
            for (block, layout) in blocks.iter().zip(layouts) {
                assert_eq!(*block as usize % layout.align(), 0);
                let bytes = std::slice::from_raw_parts_mut(*block, layout.size());
                assert!(bytes.iter().all(|&byte| byte == 0));
                bytes.fill(0xff);
            }
            let grown = HEAP.realloc(blocks[5], layouts[5], 1 << 20);
            assert_eq!([0, LARGEST_SMALL].map(|at| *grown.add(at)), [0xff; 2]);
            HEAP.dealloc(blocks[1], layouts[1]);
            assert_eq!(HEAP.alloc(layouts[1]), blocks[1]);
        }
    }
}
