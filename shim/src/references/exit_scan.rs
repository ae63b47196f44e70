//! The scan at exit, which settles every object that was not freed.

use super::roots::{self, Exit, Kind, Readable};
use super::{counts, cycles, revival};
use crate::allocators::pools;
use crate::frames::stacks;
use crate::objects::record::{marks, traits};
use crate::objects::store::{self, Known};
use crate::objects::tally::Outcome;
use crate::objects::{self, shadow};
use crate::thread::Thread;
use stackable_format::{Ending, doubt};

/// Returns whether the scan could be done.
pub fn run(thread: &mut Thread, exit: &Exit) -> bool {
    let Some(readable) = Readable::now() else {
        return false;
    };
    let own_stack = thread.stack.id;
    // Other threads' registers and innermost frames are out of sight.
    let may_be_held =
        |object: Known| object.stack_id() != own_stack && cycles::stamp_is_running(object);

    let (aside, mut pools) = pools::for_exit_scan();
    pools.sort_unstable();
    pools.dedup();
    let mut marks = Marks {
        pools,
        reached: vec![false; store::count()],
        pending: Vec::new(),
    };
    for root in roots::all(thread, exit, &readable) {
        readable.each_word(root.range, |address, value| {
            marks.word(address, value, root.kind)
        });
    }
    store::all()
        .filter(|&object| object.is_candidate() && may_be_held(object))
        .for_each(|object| marks.reach(object));
    // Nothing can show that these are unreachable.
    (aside.into_iter().filter(|object| !object.is_dead())).for_each(|object| marks.reach(object));
    marks.trace(thread, &readable);
    // Memory that the program mapped itself is too large to scan, but its slots are counted.
    if store::all()
        .any(|object| !marks.has(object) && !object.is_dead() && object.has_all(marks::GLOBAL))
    {
        for mapping in readable.mappings().iter().flat_map(shadow::shadowed_parts) {
            shadow::each_counted(mapping, |address, slot| {
                let object = store::in_slot(slot).filter(|&object| !marks.has(object));
                if object.is_some_and(|object| object.has_all(marks::GLOBAL))
                    && objects::at(address).is_none()
                {
                    marks.word(address, readable.word(address), Kind::Plain);
                }
            });
        }
        marks.trace(thread, &readable);
    }

    cycles::declare_dead(thread, |object| !marks.has(object), may_be_held);
    for object in store::all().filter(|object| !object.is_dead()) {
        let ending = if marks.has(object) || may_be_held(object) {
            Ending::Alive
        } else {
            Ending::Unreachable
        };
        let doubts = object.doubts() as u8 & doubt::HANDED;
        let outcome = Outcome {
            escape: object.escape(),
            doubts,
            native_call: if doubts != 0 { object.native_call() } else { 0 },
            ..Outcome::of(ending)
        };
        thread.ledger.end(object.born(), None, outcome);
    }
    true
}

/// The size that a pool's own structure is taken to have.
const POOL_SIZE: usize = 256;

struct Marks {
    /// The sorted addresses of the pools that the user's allocators were given.
    pools: Vec<usize>,
    reached: Vec<bool>,
    pending: Vec<Known>,
}

impl Marks {
    fn has(&self, object: Known) -> bool {
        self.reached
            .get(object.index())
            .is_none_or(|&reached| reached)
    }

    fn trace(&mut self, thread: &mut Thread, readable: &Readable) {
        while let Some(object) = self.pending.pop() {
            revival::if_dead(thread, object);
            if object.is_live() && !object.is(traits::POINTER_FREE) {
                let was_linked = !object.is(traits::SPACED | traits::COLLECTED);
                readable.each_word(object.start()..object.end(), |address, value| {
                    let kind = match was_linked && address == object.start() {
                        true => Kind::Link,
                        false => Kind::NearAllocator,
                    };
                    self.word(address, value, kind)
                });
            }
        }
    }

    fn is_in_pool(&self, address: usize) -> bool {
        let before = &self.pools[..self.pools.partition_point(|&pool| pool <= address)];
        before.last().is_some_and(|pool| address - pool < POOL_SIZE)
    }

    fn reach(&mut self, object: Known) {
        if !self.has(object) {
            self.reached[object.index()] = true;
            self.pending.push(object);
        }
    }

    #[inline(always)]
    fn word(&mut self, address: usize, value: usize, kind: Kind) {
        let Some(object) = counts::target(value) else {
            return;
        };
        let is_counted =
            || shadow::spot(address).is_some_and(|spot| spot.slot().get() == object.id());
        if kind == Kind::NearAllocator
            && object.is_from_glibc()
            && value == object.start() + next_chunk(object.size())
            && !is_counted()
        {
            return;
        }
        // An allocator's stores are not counted, and no other native code has had the object.
        if (matches!(kind, Kind::WithAllocator | Kind::Link) || self.is_in_pool(address))
            && !object.is_from_glibc()
            && !object.is_pinned()
            && !object.has((doubt::HANDED | doubt::NATIVE_REACH).into())
            && !is_counted()
        {
            return;
        }
        // Such a word keeps nothing unless the object that it lies in is reached.
        if kind == Kind::WithAllocator && objects::at(address).is_some() {
            return;
        }
        // A fiber's stack may be a global or an object, and is full of what ended frames left behind.
        if object.is_dead() && kind != Kind::Frames && lies_in_fiber_stack(address) {
            return;
        }
        if kind != Kind::Exiting || !object.is_dead() && cycles::stamp_is_running(object) {
            self.reach(object);
        }
    }
}

fn lies_in_fiber_stack(address: usize) -> bool {
    stacks::is_fiber_memory(address) || objects::at(address).is_some_and(|it| it.has(marks::STACK))
}

/// How far into one of glibc's blocks the next chunk's header starts. The arena's lists, and blocks
/// that once were on them, point there.
fn next_chunk(size: usize) -> usize {
    (size + 8).next_multiple_of(16).max(32) - 16
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_next_chunk_starts_in_the_last_usable_word() {
        for size in [0, 1, 24, 25, 100, 1000] {
            // SAFETY: the block is only measured.
            let usable = unsafe { libc::malloc_usable_size(libc::malloc(size)) };
            // A free chunk that is too small to split is handed out whole.
            assert!(
                [usable - 8, usable.saturating_sub(24)].contains(&super::next_chunk(size)),
                "{size}"
            );
        }
    }
}
