//! MLton's collector, after Sansom (1991). By how the live bytes compare with memory, it sizes its
//! heap, copies or compacts, and uses a nursery or none.

use super::{Collector, Heap, Kind, NURSERY, OLD, Request};
use crate::simulate::Ratios;
use crate::simulate::parameters::times;

pub const KIND: Kind = Kind {
    name: "mlton",
    about: "MLton's dual mode: copying, compacting or generational, as memory allows",
    new: |memory, parameters| {
        let ram = times(memory, parameters.mlton.ram_slop);
        let mlton = Mlton {
            ratios: parameters.mlton,
            memory,
            ram,
            least: parameters.initial_heap.min(ram),
            size: parameters.initial_heap.min(ram),
            major_live: 0,
            has_compacted: false,
            is_generational: false,
        };
        let heap = Heap::new([1, 0], mlton.size);
        (Box::new(mlton), heap)
    },
};

struct Mlton {
    ratios: Ratios,
    memory: u64,
    /// What the heap tries to stay within.
    ram: u64,
    /// The heap's size, and the least that it may be.
    size: u64,
    least: u64,
    /// What the latest major collection left, and how.
    major_live: u64,
    has_compacted: bool,
    is_generational: bool,
}

/// The heap's size after a major collection.
fn resized(ratios: &Ratios, ram: u64, live: u64, present: u64) -> u64 {
    let unless_near = |size: u64, least: f64| {
        let is_near = (times(present, least)..=times(present, 1.1)).contains(&size);
        if is_near && present >= live {
            present
        } else {
            size
        }
    };
    match ram as f64 / live as f64 {
        r if r >= ratios.live + ratios.grow => unless_near(times(live, ratios.live), 0.5),
        r if ratios.grow >= ratios.copy && r >= 2.0 * ratios.copy => ram / 2,
        r if r >= ratios.copy + ratios.grow => {
            unless_near(ram.saturating_sub(times(live, ratios.grow)), 1.0)
        }
        r if r >= ratios.mark_compact => ram,
        _ => times(live, ratios.mark_compact),
    }
}

impl Mlton {
    fn major(&mut self, heap: &mut Heap, request: Request) {
        let (used, live) = (heap.spaces[OLD].used(), heap.spaces[OLD].live());
        // Without memory for a second space, it compacts even a small heap.
        self.has_compacted = self.size >= self.ram || self.size + used > self.memory;
        if self.has_compacted {
            heap.compact();
        } else {
            heap.occupy(2 * used);
            heap.copy(OLD);
        }
        let wanted = resized(&self.ratios, self.ram, live + request.size, self.size);
        (self.size, self.major_live) = (wanted.clamp(self.least, self.memory), live);
    }

    fn prefers_nursery(&self, free: u64) -> bool {
        let (size, live) = (self.size as f64, self.major_live as f64);
        let most = match self.size < self.ram {
            true => self.ratios.copy_generational,
            false => self.ratios.mark_compact_generational,
        };
        (size - live) / free as f64 <= self.ratios.nursery
            && (self.has_compacted || size / live <= most)
    }
}

impl Collector for Mlton {
    fn make_room(&mut self, heap: &mut Heap, request: Request) -> Option<u64> {
        if self.is_generational {
            heap.copy(NURSERY);
        }
        heap.promote();
        if heap.spaces[OLD].used() + request.size > self.size {
            self.major(heap, request);
        }
        let free = self.size.checked_sub(heap.spaces[OLD].used())?;
        self.is_generational = request.size <= free / 2 && self.prefers_nursery(free);
        Some(if self.is_generational { free / 2 } else { free })
    }

    fn footprint(&self, heap: &Heap) -> u64 {
        let copies = 1 + u64::from(self.is_generational);
        heap.spaces[OLD].used() + copies * heap.spaces[NURSERY].used()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulate::Parameters;

    #[test]
    fn each_row_of_the_table_sizes_the_heap() {
        let usual = Parameters::default().mlton;
        let sized = |live, present| resized(&usual, 16_000, live, present);
        // Eight times the live bytes, unless that is 0.5 to 1.1 times the present size.
        let presents = [7_000, 7_500, 16_000, 17_000];
        assert_eq!(
            presents.map(|it| sized(1_000, it)),
            [8_000, 7_500, 16_000, 8_000]
        );
        let lives = [1_001, 2_000, 2_001, 15_000, 20_000];
        assert_eq!(
            lives.map(|it| sized(it, 1)),
            [8_000, 8_000, 16_000, 16_000, 20_800]
        );
        // The third row is reached only if `grow` is below `copy`.
        let slow = Ratios { grow: 2.0, ..usual };
        let sized = |present| resized(&slow, 16_000, 2_000, present);
        assert_eq!(
            [10_000, 11_000, 12_001].map(sized),
            [12_000, 11_000, 12_000]
        );
    }
}
