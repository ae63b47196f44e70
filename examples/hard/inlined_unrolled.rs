//! An outer loop that the compiler unrolls until one call's birth and the next call's drop are all
//! that is left.

use std::hint::black_box;

#[inline(always)]
fn phase(state: &mut Option<Box<usize>>, is_first: bool) {
    if is_first {
        *state = black_box(Some(Box::new(1))); // site: objects=50 optimistic=false
    } else {
        *state = None;
    }
}

#[inline(never)]
fn unrolled() {
    let mut state = None;
    for turn in 0..2 {
        phase(&mut state, turn == 0);
    }
}

fn main() {
    for _ in 0..50 {
        unrolled();
    }
}
