//! Finds the dead objects that counts alone cannot: cycles, and what only they hold.

use super::deaths;
use super::graph::{self, Graph};
use crate::frames::stacks;
use crate::modules::next::Next;
use crate::objects::record::state;
use crate::objects::store::{self, Known, reference};
use crate::system::memory;
use crate::thread::Thread;

/// Some live objects, as a graph.
struct Objects<F> {
    members: Vec<Known>,
    /// For each id, its position among the members plus 1, or 0.
    positions: Vec<u32>,
    may_be_held: F,
}

impl<F: Fn(Known) -> bool> Graph for Objects<F> {
    fn size(&self) -> usize {
        self.members.len()
    }

    fn count(&self, node: usize) -> u32 {
        self.members[node].count.get()
    }

    fn is_anchored(&self, node: usize) -> bool {
        let object = self.members[node];
        object.pinned.get() || object.stamp.get() == 0 || (self.may_be_held)(object)
    }

    fn stamp(&self, node: usize) -> u32 {
        self.members[node].stamp.get()
    }

    /// Depths on different stacks do not compare, so a reference between two explains nothing.
    fn each_child(&self, node: usize, mut visit: impl FnMut(usize)) {
        let holder = self.members[node];
        holder.each_slot(|_, slot| {
            let child = reference::target(slot.get())
                .filter(|child| child.stack.get() == holder.stack.get());
            if let Some(&position @ 1..) =
                child.and_then(|child| self.positions.get(child.id as usize))
            {
                visit(position as usize - 1);
            }
        });
    }
}

/// Whether the frame at an object's stamp is still running.
pub fn stamp_is_running(object: Known) -> bool {
    let (birth, stamp) = (object.birth.get(), object.stamp.get());
    stamp > 0
        && stacks::by_id(object.stack.get()).is_some_and(|stack| stack.has_run_since(stamp, birth))
}

/// Declares the death of each live object that `chosen` picks and only garbage refers to.
pub fn declare_dead(
    thread: &mut Thread,
    chosen: impl Fn(Known) -> bool,
    may_be_held: impl Fn(Known) -> bool,
) -> Vec<Known> {
    let members: Vec<Known> = store::all()
        .filter(|&object| object.state.get() == state::LIVE && chosen(object))
        .collect();
    let mut positions = vec![0; members.last().map_or(0, |last| last.id as usize + 1)];
    members
        .iter()
        .zip(1..)
        .for_each(|(object, position)| positions[object.id as usize] = position);
    let objects = Objects {
        members,
        positions,
        may_be_held,
    };
    let dead = graph::dead(&objects).into_iter().map(|(node, home)| {
        objects.members[node].stamp.set(home);
        objects.members[node]
    });
    dead.filter(|&object| deaths::declare(thread, object))
        .collect()
}

/// When one thread last looked for cycles among collected objects.
#[derive(Default)]
pub struct Schedule {
    /// The number of the collection that the next look waits for.
    next: usize,
    /// The collections to skip after a look that finds nothing.
    pause: usize,
}

/// A garbage collector is reusing the memory of an object that still has references. If they come
/// from a dead cycle, the stamps that date its death are about to be lost.
pub fn after_collection(thread: &mut Thread, object: Known) {
    static COLLECTIONS: Next = Next::new("GC_gc_no");
    let stack = thread.stack;
    if object.stack.get() != stack.id
        || object.pinned.get()
        || object.count.get() == 0
        || COLLECTIONS.address() == 0
    {
        return;
    }
    // SAFETY: the collector's public counter, a word.
    let collection: usize = unsafe { memory::read(COLLECTIONS.address()) };
    if collection < thread.cycles.next {
        return;
    }
    let dead = declare_dead(
        thread,
        |object| object.stack.get() == stack.id,
        stamp_is_running,
    );
    dead.iter()
        .for_each(|&object| deaths::release(thread, object));
    let pause = if dead.is_empty() {
        thread.cycles.pause * 2 + 1
    } else {
        0
    };
    thread.cycles = Schedule {
        next: collection + 1 + pause,
        pause,
    };
}
