//! Objects fill one half of the heap, and the live ones are then copied to the other.

use super::{Collector, Heap, Kind, Request};

pub const KIND: Kind = Kind {
    name: "semispace",
    about: "Copies between two halves",
    new: |memory, _| {
        (
            Box::new(Semispace { half: memory / 2 }),
            Heap::new([0], memory / 2),
        )
    },
};

struct Semispace {
    half: u64,
}

impl Collector for Semispace {
    fn make_room(&mut self, heap: &mut Heap, _: Request) -> Option<u64> {
        heap.copy(0);
        self.half.checked_sub(heap.spaces[0].used())
    }

    fn footprint(&self, heap: &Heap) -> u64 {
        2 * heap.spaces[0].used()
    }
}
