//! Appel's generational collector (1989).
//!
//! ```text
//! | old space | reserve | nursery |        the last two are equal
//! ```

use super::{Collector, Heap, Kind, NURSERY, OLD, Request};
use crate::simulate::parameters::times;

pub const KIND: Kind = Kind {
    name: "appel",
    about: "Appel's two generations, with a nursery of half the free memory",
    new: |memory, parameters| {
        let major_at = times(memory, parameters.appel_major);
        (
            Box::new(Appel { memory, major_at }),
            Heap::new([1, 0], memory / 2),
        )
    },
};

struct Appel {
    memory: u64,
    major_at: u64,
}

impl Collector for Appel {
    fn make_room(&mut self, heap: &mut Heap, request: Request) -> Option<u64> {
        let nursery = |heap: &Heap| (self.memory - heap.spaces[OLD].used()) / 2;
        heap.copy(NURSERY);
        heap.promote();
        if heap.spaces[OLD].used() >= self.major_at || nursery(heap) < request.size {
            // The copy is made above the middle of the heap, and then moved back down.
            let live = Some(heap.spaces[OLD].live()).filter(|&live| live <= self.memory / 2)?;
            heap.occupy((heap.spaces[OLD].used() + live).min(self.memory));
            heap.copy(OLD);
        }
        Some(nursery(heap))
    }

    fn footprint(&self, heap: &Heap) -> u64 {
        heap.spaces[OLD].used() + 2 * heap.spaces[NURSERY].used()
    }
}
