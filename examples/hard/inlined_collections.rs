//! The standard collections in owners that are all inlined into one loop.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;

#[inline(always)]
fn sized(n: usize) -> u32 {
    let v = vec![1u32; n]; // site: optimistic=true
    black_box(&v).iter().sum()
}

#[inline(always)]
fn pushed(n: usize) -> usize {
    let mut v = Vec::new();
    for i in 0..n {
        v.push(i); // site: optimistic=true
    }
    black_box(&v).len()
}

#[inline(always)]
fn formatted(n: usize) -> usize {
    let s = format!("request number {n}"); // site: optimistic=true
    black_box(&s).len()
}

#[inline(always)]
fn lowered(line: &str) -> usize {
    let s = line.to_lowercase(); // site: optimistic=true
    black_box(&s).len()
}

#[inline(always)]
fn raised(line: &str, last: &mut String) {
    *last = line.to_uppercase(); // site: optimistic=false
    black_box(last);
}

#[inline(always)]
fn collected(line: &str) -> usize {
    let v: Vec<&str> = line.split(' ').collect(); // site: optimistic=true
    black_box(&v).len()
}

#[inline(always)]
fn owned(line: &str) -> usize {
    let s = line.to_string(); // site: optimistic=true
    black_box(&s).len()
}

#[inline(always)]
fn number(n: usize) -> usize {
    let s = n.to_string(); // site: optimistic=true
    black_box(&s).len()
}

#[inline(always)]
fn replaced(line: &str) -> usize {
    let s = line.replace("b", "xyz"); // site: optimistic=true
    black_box(&s).len()
}

#[inline(always)]
fn boxed(n: usize) -> usize {
    let b = Box::new([n; 4]); // site: optimistic=true
    black_box(&b)[0]
}

#[inline(always)]
fn counted(n: usize) -> usize {
    let b = std::rc::Rc::new([n; 4]); // site: optimistic=true
    black_box(&b)[0]
}

#[inline(always)]
fn hashed(n: usize) -> usize {
    let mut m = HashMap::new();
    for i in 0..n {
        m.insert(i, i); // site: optimistic=true
    }
    black_box(&m).len()
}

#[inline(always)]
fn tree(n: usize) -> usize {
    let mut m = BTreeMap::new();
    for i in 0..n {
        m.insert(i, i); // site: optimistic=true
    }
    black_box(&m).len()
}

// From here on, each object outlives the call that made it.
#[inline(always)]
fn batch(buffer: &mut String, last: bool) {
    buffer.push_str(black_box("some words")); // site: optimistic=false
    black_box(&buffer);
    if last {
        *buffer = String::new();
    }
}

#[inline(always)]
fn taken(buffer: &mut Vec<u8>, last: bool) {
    buffer.push(1); // site: optimistic=false
    if last {
        let full = std::mem::take(buffer);
        black_box(&full);
    }
}

#[inline(always)]
fn keep(slot: &mut Option<Box<usize>>, wanted: bool) {
    let next = if wanted { Some(Box::new(1)) } else { None }; // site: optimistic=false
    *slot = black_box(next);
}

#[inline(always)]
fn key(n: usize) -> String {
    format!("key {n}") // site: optimistic=false home=lookup
}

#[inline(always)]
fn lookup(n: usize) -> usize {
    let k = key(n);
    black_box(&k).len()
}

fn main() {
    let (mut buffer, mut bytes, mut slot) = (String::new(), Vec::new(), None);
    let (mut sum, mut last) = (0, String::new());
    for i in 0..black_box(100) {
        let (n, line) = (black_box(20), black_box("A b c d e f g h i"));
        sum += sized(n) as usize
            + pushed(n)
            + formatted(i)
            + collected(line)
            + lowered(line)
            + owned(line)
            + number(i)
            + replaced(line);
        sum += boxed(n) + counted(n) + hashed(n) + tree(n) + lookup(i);
        batch(&mut buffer, i % 2 == 1);
        raised(line, &mut last);
        taken(&mut bytes, i % 2 == 1);
        keep(&mut slot, i % 2 == 0);
    }
    black_box(sum);
}
