//! The collectors. Each is a policy over a [`Heap`]: a new one is a file, and a line in the list.

mod appel;
mod mark_compact;
mod mlton;
mod replication;
mod semispace;
mod threshold;
mod toolkit;

use super::Parameters;
use super::batch::Request;
use super::heap::Heap;

/// In a heap of two generations, the indexes of their spaces.
const OLD: usize = 0;
const NURSERY: usize = 1;

pub trait Collector: Send {
    /// The heap's room is too little for `request`. Collects or grows, and returns the new room. If
    /// there is none, or still too little, the heap is too small.
    fn make_room(&mut self, heap: &mut Heap, request: Request) -> Option<u64>;

    /// The memory that the heap's objects take, with the reserve for copying them.
    fn footprint(&self, heap: &Heap) -> u64;

    /// Whether stores change when it collects, and not only what that costs.
    fn is_steered_by_stores(&self) -> bool {
        false
    }
}

type Started = (Box<dyn Collector>, Heap);

/// A collector that can be simulated.
pub struct Kind {
    /// What options and results call it.
    pub name: &'static str,
    /// What it is, in a phrase.
    pub about: &'static str,
    /// Starts one that may use this much memory.
    pub(super) new: fn(u64, &Parameters) -> Started,
}

/// Every collector.
pub static COLLECTORS: [Kind; 7] = [
    semispace::KIND,
    mark_compact::KIND,
    appel::KIND,
    mlton::KIND,
    threshold::KIND,
    toolkit::KIND,
    replication::KIND,
];
