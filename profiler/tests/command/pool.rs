//! A global allocator that serves from a pool (`--cfg pool`) or else forwards to the system's.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const ALIGNMENT: usize = 128;
static mut POOL: [u8; 1 << 20] = [0; 1 << 20];
static USED: AtomicUsize = AtomicUsize::new(0);

struct Allocator;

unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if cfg!(pool) {
            let start = USED.fetch_add(layout.size() + ALIGNMENT, Relaxed);
            let block = (&raw mut POOL).cast::<u8>().add(start);
            block.add(block.align_offset(ALIGNMENT))
        } else {
            System.alloc(layout)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !cfg!(pool) {
            System.dealloc(block, layout);
        }
    }
}

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() {
    let work = || (0..100).for_each(|number| drop(black_box(number.to_string())));
    match std::env::args().nth(1) {
        Some(_) => std::thread::spawn(work).join().unwrap(),
        None => work(),
    }
}
