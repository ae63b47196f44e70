//! What advice must say in Rust.

use std::hint::black_box;

#[inline(never)]
fn formatted(index: usize) {
    black_box(format!("the line with the number {index}").len()); // @format
}

#[inline(never)]
fn collected(index: usize) {
    let words: Vec<String> = (0..index % 6 + 1).map(|_| String::new()).collect(); // @collect
    black_box(&words);
}

#[inline(never)]
fn boxed(index: usize) {
    black_box(&Box::new([index; 3])); // @box
}

#[inline(never)]
fn sorted(numbers: &mut [u64]) {
    numbers.sort(); // @sort
}

#[inline(never)]
fn caught(index: usize) {
    let failed = std::panic::catch_unwind(|| assert!(black_box(false), "number {index}")); // @panic
    black_box(failed.is_err());
}

#[inline(never)]
fn paths(count: usize) {
    let mut all = Vec::with_capacity(count);
    for _ in 0..count {
        all.push(std::path::PathBuf::from("a/path")); // @paths
    }
    black_box(&all);
    black_box(all[0].join("below")); // @path
}

#[inline(never)]
fn mixed(index: usize) -> Box<usize> {
    black_box((vec![index; 1], vec![index; 1], Box::new(index))).2 // @mixed
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for index in 0..100 {
        formatted(index);
        collected(index);
        boxed(index);
        sorted(black_box(&mut [0; 2000]));
        caught(index);
        paths(black_box(50));
        black_box(mixed(index));
    }
}
