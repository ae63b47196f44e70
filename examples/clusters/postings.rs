// A growing vector of boxes, which is the key since its owner keeps it in a local.
use std::hint::black_box;

struct Posting {
    text: String,
}

#[inline(never)]
fn post(postings: &mut Vec<Box<Posting>>, length: usize) {
    let text = "x".repeat(length); // cluster: postings::index
    let posting = Box::new(Posting { text }); // cluster: postings::index
    postings.push(posting); // cluster: postings::index key
}

#[inline(never)]
fn index() -> usize {
    let mut postings = Vec::new();
    for number in 0..1000 {
        post(&mut postings, 1 + number % 30);
    }
    black_box(&postings).iter().map(|it| it.text.len()).sum()
}

fn main() {
    assert!(index() > 1000);
}
