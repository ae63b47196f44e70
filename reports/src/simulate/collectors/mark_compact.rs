//! Objects fill the heap, and the live ones then slide to its bottom.

use super::{Collector, Heap, Kind, Request};

pub const KIND: Kind = Kind {
    name: "mark-compact",
    about: "Slides live objects together in place",
    new: |memory, _| (Box::new(MarkCompact { memory }), Heap::new([0], memory)),
};

struct MarkCompact {
    memory: u64,
}

impl Collector for MarkCompact {
    fn make_room(&mut self, heap: &mut Heap, _: Request) -> Option<u64> {
        heap.compact();
        self.memory.checked_sub(heap.spaces[0].used())
    }

    fn footprint(&self, heap: &Heap) -> u64 {
        heap.spaces[0].used()
    }
}
