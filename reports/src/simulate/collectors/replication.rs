//! Concurrent replication (Nettles and O'Toole, 1993): a nursery, and old space in two halves.
//!
//! Both are cut into slices, which are replicated oldest first while the program uses the originals.
//! The collector gets its turn after each slice of the nursery. If a space fills up before it has
//! finished, the rest of the work is done in the pause.

use super::{Collector, Heap, Kind, Request};
use crate::simulate::parameters::times;
use crate::simulate::space;
use std::ops::Range;

pub const KIND: Kind = Kind {
    name: "replication",
    about: "Nettles and O'Toole's two generations, replicated while the program runs",
    new: |memory, parameters| {
        let nursery = times(memory, parameters.nursery);
        let half = (memory - nursery) / 2;
        let heap = Heap::new([1, 0], nursery / SLICES);
        let replication = Replication {
            nursery,
            half,
            minor_at: nursery - times(nursery, parameters.replicate_nursery),
            major_at: half - times(half, parameters.replicate_old),
            rate: parameters.replication_rate,
            last_turn: heap.clock,
            is_replicating: [false; 2],
            credit: 0.0,
        };
        (Box::new(replication), heap)
    },
};

const SLICES: u64 = 16;

struct Replication {
    nursery: u64,
    half: u64,
    /// The use above which each is replicated.
    minor_at: u64,
    major_at: u64,
    rate: f64,
    /// The clock at the collector's latest turn.
    last_turn: u64,
    /// Whether the nursery has been since then, and old space.
    is_replicating: [bool; 2],
    /// The bytes that it has had the time to replicate.
    credit: f64,
}

fn old(heap: &Heap) -> Range<usize> {
    0..heap.spaces.partition_point(|it| it.generation > 0)
}

fn young(heap: &Heap) -> Range<usize> {
    old(heap).end..heap.spaces.len()
}

fn used(heap: &Heap, range: Range<usize>) -> u64 {
    space::used(&heap.spaces[range])
}

impl Replication {
    /// Does what the credit allows. Returns whether every slice has its replica; the latest stores
    /// are then left for the flip.
    fn advance(&mut self, heap: &mut Heap, slices: Range<usize>) -> bool {
        for index in slices.clone() {
            let slice = heap.spaces[index];
            if slice.replica.is_none() {
                if self.credit < slice.live() as f64 {
                    self.credit -= heap.replay_log(slices, false) as f64;
                    return false;
                }
                self.credit -= slice.live() as f64;
                heap.replicate(index, false);
            }
        }
        true
    }

    /// Ends the nursery's cycle, and that of old space if it is done or room is short of `needed`.
    fn flip(&mut self, heap: &mut Heap, is_old_done: bool, needed: u64) -> Option<()> {
        let is_short = |heap: &Heap| space::used(&heap.spaces) + needed > self.half;
        heap.flip(young(heap));
        if is_old_done || is_short(heap) {
            heap.flip(old(heap));
        }
        if is_short(heap) {
            // Only replicas that have died can still make room.
            heap.copy(0);
        }
        (!is_short(heap)).then_some(())?;

        let promoted = young(heap);
        heap.merge(promoted.clone());
        heap.spaces[promoted.start].generation = 1;
        for index in (1..=promoted.start).rev() {
            let pair = &heap.spaces[index - 1..=index];
            if space::used(pair) <= self.half / SLICES && pair[0].replica.is_none() {
                heap.merge(index - 1..index + 1);
            }
        }
        Some(())
    }
}

impl Collector for Replication {
    fn make_room(&mut self, heap: &mut Heap, request: Request) -> Option<u64> {
        let [minor, major] = self.is_replicating;
        let elapsed = heap.clock - std::mem::replace(&mut self.last_turn, heap.clock);
        self.credit += self.rate * elapsed as f64;
        let is_young_done = minor && self.advance(heap, young(heap));
        let is_old_done = major && minor == is_young_done && self.advance(heap, old(heap));
        if minor == is_young_done && major == is_old_done {
            // Time without work is not saved up.
            self.credit = 0.0;
        }
        if is_young_done || used(heap, young(heap)) + request.size > self.nursery {
            // What the nursery cannot hold of a large object, old space must.
            self.flip(heap, is_old_done, request.size.saturating_sub(self.nursery))?;
        }
        heap.open(0);
        let in_nursery = used(heap, young(heap));
        self.is_replicating = [
            in_nursery >= self.minor_at,
            used(heap, old(heap)) >= self.major_at,
        ];
        let slice = (self.nursery / SLICES).min(self.nursery - in_nursery);
        Some(slice.max(request.size))
    }

    fn is_steered_by_stores(&self) -> bool {
        true
    }

    fn footprint(&self, heap: &Heap) -> u64 {
        let in_nursery = used(heap, young(heap)).min(self.nursery);
        in_nursery + 2 * (space::used(&heap.spaces) - in_nursery)
    }
}
