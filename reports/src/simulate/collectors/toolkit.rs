//! The UMass toolkit (Hudson, Moss, Diwan and Weight, 1991).
//!
//! A generation is a chain of steps, and each scavenge promotes survivors by one. Each space is a
//! step, made of blocks from a common pool; only the nursery has memory of its own. Large objects
//! belong to steps too, but are never copied.

use super::{Collector, Heap, Kind, Request};
use crate::simulate::parameters::times;
use crate::simulate::space::{self, Space};

pub const KIND: Kind = Kind {
    name: "toolkit",
    about: "The UMass toolkit's generations, steps, blocks and large-object space",
    new: |memory, parameters| {
        let block = parameters.block;
        let steps = parameters.steps.iter().enumerate().rev();
        let toolkit = Toolkit {
            memory,
            block,
            nursery: (times(memory, parameters.nursery) / block).max(1) * block,
            generations: steps
                .flat_map(|(it, &steps)| vec![it; steps.into()])
                .collect(),
            growth: parameters.generation_growth,
            full_at: parameters.full_scavenge,
        };
        let mut heap = Heap::new(toolkit.generations.clone(), 0);
        heap.large_room = Some(0);
        heap.room = toolkit.share_out(&mut heap, 0).unwrap_or(0);
        (Box::new(toolkit), heap)
    },
};

struct Toolkit {
    memory: u64,
    block: u64,
    nursery: u64,
    /// The generation of each step, oldest first.
    generations: Vec<usize>,
    growth: f64,
    full_at: f64,
}

impl Toolkit {
    fn blocks(&self, steps: &[Space], bytes: impl Fn(&Space) -> u64) -> u64 {
        (steps
            .iter()
            .map(|it| bytes(it).next_multiple_of(self.block)))
        .sum()
    }

    /// The oldest generation that has passed its limit.
    fn oldest_due(&self, heap: &Heap) -> usize {
        let (last, steps) = (self.generations[0], &heap.spaces[..heap.spaces.len() - 1]);
        let large = self.blocks(&heap.spaces, |it| it.large.used);
        let pool = self.memory.saturating_sub(self.nursery + large);
        if self.blocks(steps, |it| it.small.used) > times(pool, self.full_at) {
            return last;
        }
        let is_due = |generation: &[Space]| {
            let limit = times(
                self.nursery,
                self.growth.powi(generation[0].generation as i32),
            );
            generation[0].generation < last && space::used(generation) > limit
        };
        let mut generations = steps.chunk_by(|a, b| a.generation == b.generation);
        generations
            .find(|it| is_due(it))
            .map_or(0, |it| it[0].generation)
    }

    /// Scavenges a generation and all younger ones, if the pool has blocks for the survivors.
    fn scavenge(&self, heap: &mut Heap, generation: usize) -> Option<()> {
        let oldest = self.generations.partition_point(|&it| it > generation);
        let needed = self.footprint(heap) + self.blocks(&heap.spaces[oldest..], |it| it.small.live);
        (needed <= self.memory).then(|| heap.occupy(needed))?;
        heap.copy(oldest);
        // The last step of all keeps its survivors.
        let receiver = oldest.saturating_sub(1);
        heap.merge(receiver..receiver + 2);
        heap.open(0);
        for (step, &generation) in heap.spaces.iter_mut().zip(&self.generations) {
            step.generation = generation;
        }
        Some(())
    }

    /// Returns the room for small objects. Large ones get as much, or `least`, if the pool has it.
    fn share_out(&self, heap: &mut Heap, least: u64) -> Option<u64> {
        let free = self.memory.checked_sub(self.footprint(heap))? / self.block * self.block;
        let room = self.nursery.max(least);
        heap.large_room = Some(room.min(free));
        (least <= free).then_some(self.nursery)
    }
}

impl Collector for Toolkit {
    fn make_room(&mut self, heap: &mut Heap, request: Request) -> Option<u64> {
        // An object that is not large may yet be too much for a small nursery.
        let excess = request.size.saturating_sub(self.nursery);
        let wanted = if request.is_large {
            request.size
        } else {
            excess
        };
        self.scavenge(heap, self.oldest_due(heap))?;
        let room = self.share_out(heap, wanted).or_else(|| {
            self.scavenge(heap, self.generations[0])?;
            self.share_out(heap, wanted)
        })?;
        if request.is_large || excess == 0 {
            return Some(room);
        }
        heap.large_room = Some(0);
        Some(request.size)
    }

    fn footprint(&self, heap: &Heap) -> u64 {
        let (steps, nursery) = heap.spaces.split_at(heap.spaces.len() - 1);
        self.blocks(nursery, |it| it.small.used).max(self.nursery)
            + self.blocks(steps, |it| it.small.used)
            + self.blocks(&heap.spaces, |it| it.large.used)
    }
}
