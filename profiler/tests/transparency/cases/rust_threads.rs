// Rust threads that free each other's blocks, share an Arc and allocate in thread-local drops.
// build: rustc --edition 2021 -O -o "$OUT" "$SRC"
// profile: objects=4000+
use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{mpsc, Arc, Mutex};
use std::thread;

static FAREWELLS: AtomicUsize = AtomicUsize::new(0);

struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        FAREWELLS.fetch_add(batch(3).len(), Relaxed);
    }
}

thread_local!(static FAREWELL: Farewell = const { Farewell });

#[inline(never)]
fn label(number: usize) -> String {
    black_box(format!("{number:06}"))
}

#[inline(never)]
fn batch(count: usize) -> Vec<String> {
    (0..count).map(label).collect()
}

fn main() {
    let shared = Arc::new(Mutex::new(BTreeMap::new()));
    let (sender, receiver) = mpsc::sync_channel(4);
    let spawn = |id: usize| {
        let (shared, sender) = (Arc::clone(&shared), sender.clone());
        thread::spawn(move || {
            FAREWELL.with(|_| ());
            for round in 0..100 {
                let key = label(id * 100 + round);
                shared.lock().unwrap().insert(key, batch(2));
                sender.send(batch(5)).unwrap();
            }
        })
    };
    let workers: Vec<_> = (0..4).map(spawn).collect();
    drop(sender);
    let received = receiver.iter().flatten().count();
    for worker in workers {
        worker.join().unwrap();
    }
    let keys = Arc::into_inner(shared).unwrap().into_inner().unwrap().len();
    assert_eq!((received, keys, FAREWELLS.load(Relaxed)), (2000, 400, 12));
    println!("ok received={received} keys={keys}");
}
