//! All the shadow stacks of the process, and a thread's moves between them.
//!
//! A run of frames that can be followed is a stack of its own, so besides threads and fibers there
//! is one for a signal handler, and one for each call out of code without unwind tables.

use super::context::{CUT, WHOLE};
use super::stack::Stack;
use crate::objects;
use crate::references::{deaths, sharing};
use crate::status;
use crate::system::cells::{Growing, Link, forever};
use crate::system::lock::{Latch, Lock};
use crate::system::real_stack;
use crate::thread::Thread;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It starts a thread.
    Thread = 1,
    /// It keeps its frames while other stacks run.
    Fiber,
    /// It lies on top of another stack, and has ended once that one runs again.
    Nested,
    /// It is a signal handler's, and has ended once any other stack runs.
    Signal,
}

struct Registry {
    /// The stacks in use, by the slot of their outermost frame.
    by_base: BTreeMap<usize, &'static Stack>,
    spare: Vec<&'static Stack>,
    made: u32,
    /// The end of each piece of memory that has been given to `makecontext`, by its start.
    fiber_memory: BTreeMap<usize, usize>,
}

static REGISTRY: Lock<Registry> = Lock::new(Registry {
    by_base: BTreeMap::new(),
    spare: Vec::new(),
    made: 0,
    fiber_memory: BTreeMap::new(),
});
static NO_STACK: Link<Stack> = Link::none();
static BY_ID: Growing<Link<Stack>> = Growing::of_one(&NO_STACK);

/// The stacks other than fibers that a thread has entered and not left, oldest first, each with
/// its incarnation then.
pub type Visited = Vec<(&'static Stack, u32)>;

pub fn latch() -> &'static Latch {
    &REGISTRY.latch
}

pub fn by_id(id: u32) -> Option<&'static Stack> {
    BY_ID.at(id as usize).get()
}

pub fn all() -> Vec<&'static Stack> {
    REGISTRY.with(|registry| registry.by_base.values().copied().collect())
}

/// A stack that will never have frames. Nothing born there could die by its count.
pub fn nowhere() -> &'static Stack {
    REGISTRY.with(|registry| registry.make(false))
}

impl Registry {
    fn make(&mut self, counted: bool) -> &'static Stack {
        self.made += 1;
        let stack = forever(Stack::new(self.made, counted));
        BY_ID.put(self.made as usize, stack);
        stack
    }

    /// Gives up a stack. If it still has frames, when they ended is unknown.
    fn abandon(&mut self, stack: &'static Stack) {
        if self.by_base.remove(&stack.base_slot.get()).is_some() {
            deaths::abandon_frames(stack);
            stack.base_slot.set(0);
            stack
                .incarnation
                .set(stack.incarnation.get().wrapping_add(1));
            self.spare.push(stack);
        }
    }

    fn abandon_within(&mut self, memory: Range<usize>) {
        while let Some((_, &stack)) = self.by_base.range(memory.clone()).next() {
            self.abandon(stack);
        }
    }
}

/// The stack and depth of the frame whose return address is at `slot`.
#[cold]
pub fn find(likely: &'static Stack, slot: usize) -> Option<(&'static Stack, u32)> {
    if let Some(depth) = likely.frame_at(slot) {
        return Some((likely, depth));
    }
    // Usually the nearest base above; but a fiber's stack may be an array in another's frame.
    const NEAREST: usize = 8;
    REGISTRY.with(|registry| {
        registry
            .by_base
            .range(slot..)
            .take(NEAREST)
            .find_map(|(_, &stack)| Some((stack, stack.frame_at(slot)?)))
    })
}

/// Abandons the stacks in memory that the program is giving back.
pub fn abandon_within(memory: Range<usize>) {
    REGISTRY.with(|registry| registry.abandon_within(memory));
}

pub fn note_fiber_memory(memory: Range<usize>) {
    REGISTRY.with(|registry| registry.fiber_memory.insert(memory.start, memory.end));
}

/// Whether an address lies in memory that a fiber has had for its stack.
pub fn is_fiber_memory(address: usize) -> bool {
    REGISTRY.with(|registry| {
        let nearest = registry.fiber_memory.range(..=address).next_back();
        nearest.is_some_and(|(_, &end)| address < end)
    })
}

/// Moves the thread to a new stack, whose frames have their return addresses in `slots`.
pub fn open(thread: &mut Thread, slots: Range<usize>, kind: Kind) {
    let base = slots.end;
    // The barrier's filter passes only values that have a shadow, and must pass stack addresses.
    let spot = status::counting().then(|| objects::shadow::make_spot(base));
    let holder = spot.flatten().and_then(objects::in_spot);
    // Taking a fiber for a nested stack loses its frames; the opposite would keep frames that have
    // ended.
    let kind = if kind == Kind::Nested && (holder.is_some() || !real_stack::may_hold(base)) {
        Kind::Fiber
    } else {
        kind
    };
    if let Some(holder) = holder {
        holder.becomes_stack();
    }
    let stack = REGISTRY.with(|registry| {
        registry.abandon_within(slots.start..base + 1);
        let stack = registry.spare.pop().unwrap_or_else(|| registry.make(true));
        stack.base_slot.set(base);
        registry.by_base.insert(base, stack);
        stack
    });
    stack.kind.set(kind as u8);
    stack.shared.set(false);
    stack
        .frame(0)
        .context
        .set(if kind == Kind::Thread { &WHOLE } else { &CUT });
    let floor = holder.map(|holder| holder.start());
    let floor = floor.or_else(|| (kind == Kind::Thread).then(|| real_stack::floor(base))?);
    stack.floor.set(floor.unwrap_or(usize::MAX));
    match kind {
        Kind::Fiber => sharing::note_fiber(),
        _ => thread.visited.push((stack, stack.incarnation.get())),
    }
    stack.thread.set(thread.identity.id.get());
    thread.stack = stack;
}

/// Moves the thread to a stack that it has been found to run on.
#[cold]
pub fn resume(thread: &mut Thread, stack: &'static Stack, announced: bool) {
    let below = thread
        .visited
        .iter()
        .rposition(|each| std::ptr::eq(each.0, stack));
    let is_signal = |each: &(&Stack, u32)| each.0.kind.get() == Kind::Signal as u8;
    let kept = match below {
        Some(position) => position + 1,
        None => thread
            .visited
            .iter()
            .position(is_signal)
            .unwrap_or(thread.visited.len()),
    };
    // Without fibers, only a jump leaves a handler; with them, it may have been suspended.
    let left = thread.stack;
    if announced
        && !sharing::has_fibers()
        && thread.visited[kept..]
            .last()
            .is_some_and(|last| is_signal(last) && std::ptr::eq(last.0, left))
    {
        deaths::skip_frames(thread, 0, true);
    }
    leave_from(thread, kept);
    stack.thread.set(thread.identity.id.get());
    thread.stack = stack;
}

fn leave_from(thread: &mut Thread, position: usize) {
    for (stack, incarnation) in thread.visited.drain(position..) {
        // Else it was abandoned already, and the record may be another thread's by now.
        REGISTRY.with(|registry| {
            (stack.incarnation.get() == incarnation).then(|| registry.abandon(stack))
        });
    }
}

/// The thread's stack has lost its last frame.
#[cold]
pub fn close(thread: &mut Thread) {
    let stack = std::mem::replace(&mut thread.stack, thread.nowhere);
    match thread
        .visited
        .iter()
        .rposition(|each| std::ptr::eq(each.0, stack))
    {
        Some(position) => leave_from(thread, position),
        None => REGISTRY.with(|registry| registry.abandon(stack)),
    }
}

/// Clears a state for a new thread.
pub fn leave_all(thread: &mut Thread) {
    leave_from(thread, 0);
    thread.stack = thread.nowhere;
    thread.nowhere.thread.set(thread.identity.id.get());
}

/// In a forked child: every stack is the parent's.
pub fn forget_all() {
    REGISTRY.with(|registry| {
        registry.by_base.clear();
        registry.spare.clear();
    });
}
