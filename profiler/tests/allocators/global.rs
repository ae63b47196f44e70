//! A global allocator that serves from chunks of the system's, or with `--cfg jemalloc` from that.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::Mutex;

const CHUNK: usize = 1 << 16;

/// The next address, and the end of its chunk.
struct Bump(Mutex<(usize, usize)>);

unsafe impl GlobalAlloc for Bump {
    #[cfg_attr(not(inlined), inline(never))]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut room = self.0.lock().unwrap();
        if room.0 + layout.size() + layout.align() > room.1 {
            let chunk = System.alloc(Layout::new::<[u128; CHUNK / 16]>()) as usize;
            *room = (chunk, chunk + CHUNK);
        }
        let start = room.0.next_multiple_of(layout.align());
        room.0 = start + layout.size();
        start as *mut u8
    }

    #[cfg_attr(not(inlined), inline(never))]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let mut room = self.0.lock().unwrap();
        if room.0 == block as usize + layout.size() {
            room.0 = block as usize;
        }
    }
}

struct Jemalloc;

#[cfg(jemalloc)]
#[link(name = "jemalloc_pic", kind = "static")]
extern "C" {
    fn mallocx(size: usize, flags: i32) -> *mut u8;
    fn rallocx(block: *mut u8, size: usize, flags: i32) -> *mut u8;
    fn sdallocx(block: *mut u8, size: usize, flags: i32);
}

#[cfg(jemalloc)]
unsafe impl GlobalAlloc for Jemalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        mallocx(layout.size(), 0)
    }

    unsafe fn realloc(&self, block: *mut u8, _: Layout, size: usize) -> *mut u8 {
        rallocx(block, size, 0)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        sdallocx(block, layout.size(), 0)
    }
}

#[cfg(not(jemalloc))]
#[global_allocator]
static ALLOCATOR: Bump = Bump(Mutex::new((0, 0)));
#[cfg(jemalloc)]
#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

#[inline(never)]
fn uses() {
    let boxed = Box::new([7u8; 21]); // site: objects=200 bytes=4200 conservative=true
    black_box(&boxed);
    let zeros = vec![0u8; black_box(35)]; // site: objects=200 bytes=7000 conservative=true
    black_box(&zeros);
}

#[inline(never)]
fn makes() -> Box<u16> {
    Box::new(black_box(1)) // site: objects=200 optimistic=false
}

fn main() {
    let work = || {
        for _ in 0..100 {
            uses();
            black_box(makes());
        }
    };
    let other = std::thread::spawn(work);
    work();
    other.join().unwrap();
    println!("done");
}
