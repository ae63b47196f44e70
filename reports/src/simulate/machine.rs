//! Runs one collector, with one size of heap, over batches.

use super::batch::{Batch, Digest, Request, Step};
use super::collectors::{Collector, Kind};
use super::heap::Heap;
use super::{Cost, Parameters, space};

pub struct Machine {
    pub heap: Heap,
    collector: Box<dyn Collector>,
    has_barrier: bool,
    root_work: u64,
    /// Whether the heap has been too small.
    pub has_failed: bool,
    /// The least and most that it has used, in each part of the clock and in the one that runs.
    pub used: Vec<[u64; 2]>,
    extremes: [u64; 2],
}

impl Machine {
    pub fn new(kind: &Kind, memory: u64, parameters: &Parameters) -> Machine {
        let (collector, heap) = (kind.new)(memory, parameters);
        Machine {
            has_barrier: heap.spaces.len() > 1,
            heap,
            collector,
            root_work: parameters.root_work,
            has_failed: false,
            used: Vec::new(),
            extremes: [0; 2],
        }
    }

    /// One that only tells whether the heap is too small, and is faster for that.
    pub fn probe(kind: &Kind, memory: u64, parameters: &Parameters) -> Machine {
        let mut machine = Machine::new(kind, memory, parameters);
        machine.has_barrier &= machine.collector.is_steered_by_stores();
        machine
    }

    /// `digest` is the batch's, if one was worth making.
    pub fn run(&mut self, batch: &Batch, digest: Option<&Digest>) {
        if self.has_failed {
            return;
        }
        match digest.filter(|it| self.has_room(it)) {
            Some(digest) => self.absorb(digest),
            None => self.has_failed = self.step_through(&batch.steps).is_none(),
        }
        for _ in 0..if self.has_failed { 0 } else { batch.ticks } {
            let now = self.observe();
            self.used
                .push(std::mem::replace(&mut self.extremes, [now; 2]));
        }
    }

    /// What it has cost, unless it has failed.
    pub fn cost(&mut self) -> Option<Cost> {
        (!self.has_failed).then(|| {
            self.observe();
            self.heap.cost
        })
    }

    fn step_through(&mut self, steps: &[Step]) -> Option<()> {
        for &step in steps {
            match step {
                Step::Birth(request) => {
                    (self.heap.allocate(request)).or_else(|| self.make_room(request))?
                }
                Step::Death(born, request) => self.heap.kill(born, request),
                Step::Store { holder, target } if self.has_barrier => {
                    self.heap.store(holder, target, 1)
                }
                Step::Store { .. } => {}
                Step::Roots(roots) => self.heap.roots = roots,
            }
        }
        Some(())
    }

    #[cold]
    fn make_room(&mut self, request: Request) -> Option<()> {
        self.observe();
        self.heap.room = self.collector.make_room(&mut self.heap, request)?;
        self.heap.end_pause(self.root_work);
        self.observe();
        self.heap.allocate(request)
    }

    fn has_room(&self, digest: &Digest) -> bool {
        let [small, large] = digest.allocated;
        match self.heap.large_room {
            Some(large_room) => small <= self.heap.room && large <= large_room,
            None => small + large <= self.heap.room,
        }
    }

    fn absorb(&mut self, digest: &Digest) {
        let (born, heap) = (self.heap.clock, &mut self.heap);
        for (class, is_large) in [false, true].into_iter().enumerate() {
            let request = |size| Request { size, is_large };
            heap.allocate(request(digest.allocated[class]));
            heap.kill(born, request(digest.died[class]));
        }
        for &(born, request) in &digest.deaths {
            heap.kill(born, request);
        }
        if self.has_barrier {
            for &(holder, target, count) in &digest.stores {
                heap.store(holder, target, count);
            }
        }
        heap.roots = digest.roots.unwrap_or(heap.roots);
    }

    /// Use and footprint rise until the collector runs, so looking then misses no extreme.
    fn observe(&mut self) -> u64 {
        let used = space::used(&self.heap.spaces);
        self.extremes = [self.extremes[0].min(used), self.extremes[1].max(used)];
        self.heap.occupy(self.collector.footprint(&self.heap));
        used
    }
}
