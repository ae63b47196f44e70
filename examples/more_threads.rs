// Rust's scoped threads only borrow; channels and thread-locals take an object away from its owner.
use std::cell::RefCell;
use std::hint::black_box;
use std::sync::mpsc::{Sender, channel};
use std::thread;

thread_local!(static LAST: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

#[inline(never)]
fn borrowed_in_a_scope() {
    let data = vec![1u8; 40]; // site: objects=10 conservative=true optimistic=true
    thread::scope(|scope| _ = scope.spawn(|| black_box(&data).len()));
}

#[inline(never)]
fn sent(sender: &Sender<Box<u64>>) {
    let job = Box::new(1); // site: objects=10 stackable_objects=0 escape=thread
    sender.send(job).unwrap();
}

#[inline(never)]
fn kept_by_the_thread() {
    let data = vec![1u8; 40]; // site: objects=10 stackable_objects=0 escape=global
    LAST.set(black_box(data));
}

fn main() {
    let (sender, receiver) = channel();
    for _ in 0..black_box(10) {
        borrowed_in_a_scope();
        sent(&sender);
        kept_by_the_thread();
    }
    drop(sender);
    let worker = thread::spawn(move || receiver.into_iter().map(black_box).count());
    worker.join().unwrap();
}
