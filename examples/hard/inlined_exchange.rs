//! Inlined owners whose object is freed by the next call, which allocates nothing.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::hint::black_box;
use std::mem;
use std::rc::Rc;

struct Lease<'a> {
    bytes: Vec<u8>,
    pool: &'a RefCell<Vec<u8>>,
}

impl Drop for Lease<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        mem::swap(&mut self.bytes, &mut self.pool.borrow_mut());
    }
}

#[inline(always)]
fn lease(pool: &RefCell<Vec<u8>>, length: usize) {
    let bytes = vec![1; length]; // site: objects=50 optimistic=false
    black_box(&Lease { bytes, pool });
}

thread_local!(static SPARE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

struct Recycled(Vec<u8>);

impl Drop for Recycled {
    fn drop(&mut self) {
        SPARE.set(mem::take(&mut self.0));
    }
}

#[inline(always)]
fn recycle(length: usize) {
    let bytes = vec![1; length]; // site: objects=50 optimistic=false
    black_box(&Recycled(bytes));
}

#[inline(never)]
fn offer(mine: &mut Vec<usize>, best: &mut Vec<usize>) {
    mem::swap(mine, black_box(best));
}

#[inline(always)]
fn search(best: &mut Vec<usize>, count: usize) {
    let mut mine = Vec::new();
    for index in 0..count {
        mine.push(index); // site: objects=50 optimistic=false
    }
    offer(&mut mine, best);
}

#[inline(always)]
fn retire(current: &mut String, count: usize) {
    let mut garbage = Vec::new();
    garbage.push(mem::take(current));
    *current = "word".repeat(count); // site: objects=50 optimistic=false
    black_box(&garbage);
}

#[inline(always)]
fn retire_box(current: &mut Option<Box<usize>>, count: usize) {
    let mut garbage = HashMap::new();
    garbage.insert(0, current.take());
    if count > 0 {
        *current = Some(Box::new(count)); // site: objects=50 optimistic=false
    }
    black_box(&garbage);
}

#[inline(always)]
fn flush(queue: &mut Vec<String>, count: usize) {
    let mut done = Vec::new();
    done.append(queue);
    let word = "word".repeat(count); // site: objects=50 optimistic=false
    queue.push(word);
    black_box(&done);
}

#[inline(always)]
fn drain(queue: &mut VecDeque<String>, count: usize) {
    let done: Vec<_> = queue.drain(..).collect();
    let word = "word".repeat(count); // site: objects=50 optimistic=false
    queue.push_back(word);
    black_box(&done);
}

#[inline(always)]
fn share(cache: &mut Option<Rc<usize>>, count: usize) {
    let held = vec![cache.clone()];
    *cache = None;
    if count > 0 {
        *cache = Some(Rc::new(count)); // site: objects=50 optimistic=false
    }
    black_box(&held);
}

#[inline(always)]
fn capture(best: &mut Vec<u8>, count: usize) {
    let mut mine = vec![1; count]; // site: objects=50 optimistic=false
    let mut trade = || mem::swap(&mut mine, best);
    black_box::<&mut dyn FnMut()>(&mut trade)();
}

#[inline(always)]
fn swap_rows(best: &mut [String], count: usize) {
    let mut mine = vec![String::new()];
    mine[0] = "word".repeat(count); // site: objects=50 optimistic=false
    mine.swap_with_slice(best);
}

fn main() {
    let (pool, mut best, mut text) = (RefCell::default(), Vec::new(), String::new());
    let (mut number, mut cache) = (None, None);
    let (mut words, mut queue) = (Vec::new(), VecDeque::new());
    let (mut bytes, mut rows) = (Vec::new(), [String::new()]);
    for call in 1..=black_box(100) {
        let count = black_box(call % 2);
        lease(&pool, count);
        recycle(count);
        search(&mut best, count);
        retire(&mut text, count);
        retire_box(&mut number, count);
        flush(&mut words, count);
        drain(&mut queue, count);
        share(&mut cache, count);
        capture(&mut bytes, count);
        swap_rows(black_box(&mut rows), count);
    }
}
