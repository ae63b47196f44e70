// Rust panics through allocating frames: catch_unwind, resume_unwind and std::backtrace names.
// build: rustc --edition 2021 -O -o "$OUT" "$SRC"
// profile: objects=722+
use std::backtrace::Backtrace;
use std::hint::black_box;
use std::panic::{self, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static DROPS: AtomicUsize = AtomicUsize::new(0);

struct Held(Vec<u64>);

impl Drop for Held {
    fn drop(&mut self) {
        black_box(self.0.clone());
        DROPS.fetch_add(1, Relaxed);
    }
}

#[inline(never)]
fn descend(depth: usize, body: fn() -> usize) -> usize {
    let _held = black_box(Held(vec![1; depth]));
    if depth > 1 {
        descend(depth - 1, body)
    } else {
        body()
    }
}

fn explode() -> usize {
    panic!("code {}", black_box(7))
}

fn relay() -> usize {
    resume_unwind(catch_unwind(|| descend(3, explode)).unwrap_err())
}

fn count_frames() -> usize {
    let trace = Backtrace::force_capture().to_string();
    trace.matches("rust_panic::descend").count()
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    for _ in 0..50 {
        let payload = catch_unwind(|| descend(4, relay)).unwrap_err();
        assert_eq!(payload.downcast_ref::<String>().unwrap(), "code 7");
    }
    assert!(std::thread::spawn(|| descend(5, explode)).join().is_err());
    let frames = descend(6, count_frames);
    assert_eq!((frames, DROPS.load(Relaxed)), (6, 361));
    println!("ok frames={frames} drops={}", DROPS.load(Relaxed));
}
