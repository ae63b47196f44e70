//! Finds the dead objects that counts alone cannot: cycles, and what only they hold.

use super::deaths;
use super::graph::{self, Graph};
use crate::allocators::collector;
use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::record::marks;
use crate::objects::store::{self, Known};
use crate::thread::Thread;
use rustc_hash::FxHashMap;

/// How many returns to one site are searched in vain before that stops.
pub const PATIENCE: u8 = 4;
/// The most objects that a search at a return looks at.
const MOST_AT_RETURN: usize = 1 << 12;

/// Some live objects, as a graph.
struct Objects<P, F> {
    members: Vec<Known>,
    /// An object's position among the members.
    position: P,
    may_be_held: F,
}

impl<P: Fn(Known) -> Option<usize>, F: Fn(Known) -> bool> Graph for Objects<P, F> {
    fn size(&self) -> usize {
        self.members.len()
    }

    fn count(&self, node: usize) -> u32 {
        self.members[node].references()
    }

    fn is_anchored(&self, node: usize) -> bool {
        let object = self.members[node];
        object.is_pinned() || object.stamp.get() == 0 || (self.may_be_held)(object)
    }

    fn stamp(&self, node: usize) -> u32 {
        self.members[node].stamp.get()
    }

    /// Depths on different stacks do not compare, so a reference between two explains nothing.
    fn each_child(&self, node: usize, mut visit: impl FnMut(usize)) {
        let holder = self.members[node];
        holder.each_slot(|_, slot| {
            let child = store::in_slot(slot).filter(|child| child.tag() == holder.tag());
            if let Some(position) = child.and_then(&self.position) {
                visit(position);
            }
        });
    }
}

/// Whether the frame at an object's stamp is still running.
pub fn stamp_is_running(object: Known) -> bool {
    let (birth, stamp) = (object.birth.get(), object.stamp.get());
    stamp > 0
        && stacks::by_id(object.stack_id()).is_some_and(|stack| stack.has_run_since(stamp, birth))
}

/// Declares the death of each live object that `chosen` picks and only garbage refers to.
pub fn declare_dead(
    thread: &mut Thread,
    chosen: impl Fn(Known) -> bool,
    may_be_held: impl Fn(Known) -> bool,
) -> Vec<Known> {
    let members: Vec<Known> = store::all()
        .filter(|&object| object.is_live() && chosen(object))
        .collect();
    let mut positions = vec![0; members.last().map_or(0, |last| last.index() + 1)];
    members
        .iter()
        .zip(1..)
        .for_each(|(object, position)| positions[object.index()] = position);
    let position = |object: Known| (*positions.get(object.index())? as usize).checked_sub(1);
    declare_among(
        thread,
        Objects {
            members,
            position,
            may_be_held,
        },
    )
}

fn declare_among(
    thread: &mut Thread,
    objects: Objects<impl Fn(Known) -> Option<usize>, impl Fn(Known) -> bool>,
) -> Vec<Known> {
    let dead = graph::dead(&objects).into_iter().map(|(node, home)| {
        objects.members[node].stamp.set(home);
        objects.members[node]
    });
    dead.filter(|&object| deaths::declare(thread, object, marks::PINNED))
        .collect()
}

/// Where to look for dead cycles as the innermost frame returns. Asking costs its site patience.
pub fn suspects(stack: &Stack) -> Vec<Known> {
    let (frame, site) = (stack.top(), stack.top().site());
    let patience = site.patience.get();
    site.set_patience(patience.saturating_sub(1));
    match patience {
        0 => Vec::new(),
        _ => stack.candidates.listed(&frame.candidates),
    }
}

/// Looks among those and the young objects that they reach. The scan at exit would give dead cycles
/// the same homes, but they would count as alive until then.
pub fn at_return(thread: &mut Thread, suspects: &[Known]) {
    if !suspects.is_empty() {
        among_young(thread, suspects.to_vec(), MOST_AT_RETURN);
    }
}

/// One such look, at no more than `most` objects.
pub fn among_young(thread: &mut Thread, mut pending: Vec<Known>, most: usize) {
    let stack = thread.stack;
    let (depth, frame) = (stack.depth(), stack.top());
    let (mut members, mut positions) = (Vec::new(), FxHashMap::default());
    while let Some(object) = pending.pop().filter(|_| members.len() < most) {
        if object.is_young(stack) && object.is_live() && !positions.contains_key(&object.id()) {
            positions.insert(object.id(), members.len());
            members.push(object);
            object.each_slot(|_, slot| pending.extend(store::in_slot(slot)));
        }
    }
    let position = |object: Known| positions.get(&object.id()).copied();
    let dead = declare_among(
        thread,
        Objects {
            members,
            position,
            may_be_held: |object: Known| object.stamp.get() < depth,
        },
    );
    if !dead.is_empty() {
        frame.site().set_patience(PATIENCE);
        dead.into_iter()
            .for_each(|object| deaths::release(thread, object));
        deaths::end_frame(thread, stack, true);
    }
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
    let stack = thread.stack;
    if !object.belongs_to(stack) || object.is_pinned() || object.references() == 0 {
        return;
    }
    let Some(collection) = collector::collections().filter(|&it| it >= thread.cycles.next) else {
        return;
    };
    let dead = declare_dead(thread, |object| object.belongs_to(stack), stamp_is_running);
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
