//! What a collected heap sees of a program, a stretch at a time.

use rustc_hash::FxHashMap;

/// The birth of whatever is not in the heap.
pub const OUTSIDE: u64 = 0;

/// The memory of an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub size: u64,
    pub is_large: bool,
}

/// An object is known by its *birth*: 1 more than the bytes allocated in the heap before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Birth(Request),
    Death(u64, Request),
    Store {
        holder: u64,
        target: u64,
    },
    /// This many pointers now lead into the heap from outside.
    Roots(u64),
}

#[derive(Default)]
pub struct Batch {
    pub steps: Vec<Step>,
    /// How many parts of the program's clock end with it.
    pub ticks: usize,
}

/// A batch as it is for a heap that has room for all of it. Most objects are then born and dead
/// without a collector's noticing, so many heaps can take this in the time of a few.
#[derive(Default)]
pub struct Digest {
    /// The bytes of small objects, and of large ones.
    pub allocated: [u64; 2],
    /// Those of them that died.
    pub died: [u64; 2],
    /// The deaths of older objects.
    pub deaths: Vec<(u64, Request)>,
    /// The stores in older objects, and outside the heap: holder, target, and how many were alike.
    pub stores: Vec<(u64, u64, u64)>,
    positions: FxHashMap<(u64, u64), usize>,
    pub roots: Option<u64>,
}

impl Digest {
    /// `clock` is the birth of the batch's first object.
    pub fn fill(&mut self, batch: &Batch, clock: u64) {
        (self.allocated, self.died, self.roots) = ([0; 2], [0; 2], None);
        self.deaths.clear();
        self.stores.clear();
        self.positions.clear();
        for &step in &batch.steps {
            match step {
                Step::Birth(it) => self.allocated[usize::from(it.is_large)] += it.size,
                Step::Death(born, it) if born < clock => self.deaths.push((born, it)),
                Step::Death(_, it) => self.died[usize::from(it.is_large)] += it.size,
                Step::Store { holder, target } if holder < clock => {
                    // No barrier tells apart targets older than the holder, or those of this batch.
                    let target = if target > holder {
                        target.min(clock)
                    } else {
                        OUTSIDE
                    };
                    let position = self.positions.entry((holder, target)).or_insert_with(|| {
                        self.stores.push((holder, target, 0));
                        self.stores.len() - 1
                    });
                    self.stores[*position].2 += 1;
                }
                Step::Store { .. } => {}
                Step::Roots(roots) => self.roots = Some(roots),
            }
        }
    }
}
