//! The shadow stack: a record of the marked frames on one real stack.

use super::context::{CUT, Context};
use super::site::{ReturnSite, UNKNOWN};
use crate::references::candidates::{Candidates, FIRST_LIMIT, List};
use crate::system::cells::{Byte, Flag, Growing, Half, Link, Short, Word};

/// A call that was running at some birth, and has not been seen to end.
#[derive(Default)]
#[repr(align(64))]
pub struct Frame {
    /// Where its return address is.
    pub slot: Word,
    /// The time of the first birth that it could have seen; never, once it has ended.
    pub serial: Word,
    site: Link<ReturnSite>,
    /// What its slot holds while it runs.
    pub stub: Word,
    /// The chain of its callers, down to `site`.
    pub context: Link<Context>,
    /// The lowest of its counted slots, or 0.
    pub lowest_counted: Word,
    pub candidates: List,
    /// Opaque code has been shown an address in it.
    pub lent: Flag,
}

impl Frame {
    #[inline(always)]
    pub fn context(&self) -> &'static Context {
        self.context.get().unwrap_or(&CUT)
    }

    /// Where it returns to.
    #[inline(always)]
    pub fn site(&self) -> &'static ReturnSite {
        self.site.get().unwrap_or(&UNKNOWN)
    }
}

/// Frames are numbered by depth. Number 0 stands for whatever lies beyond the marked ones: it is
/// older than every object, and is never seen to end.
///
/// Only the thread that runs on the stack changes it, and the counts of objects born on it.
pub struct Stack {
    pub id: u32,
    /// How often the record has been given up.
    pub incarnation: Half,
    pub depth: Half,
    /// The slots of the innermost and the outermost frame; 0 without frames.
    pub top_slot: Word,
    pub base_slot: Word,
    /// The number of births so far. It never goes back, even when the record is used again.
    pub clock: Word,
    frames: Growing<Frame>,
    pub candidates: Candidates,
    /// The kernel's id of the thread that last ran on it.
    pub thread: Half,
    /// A [`Kind`](super::stacks::Kind).
    pub kind: Byte,
    /// Other threads may know addresses in it.
    pub shared: Flag,
    /// The time at which native code was last handed an address in it, and the call.
    pub lent_at: Word,
    pub lent_to: Short,
    /// The time at which opaque code was last called on it, and the call.
    pub called_at: Word,
    pub called: Short,
}

impl Stack {
    pub fn new(id: u32) -> Stack {
        Stack {
            id,
            incarnation: Half::new(0),
            depth: Half::new(0),
            top_slot: Word::new(0),
            base_slot: Word::new(0),
            clock: Word::new(0),
            frames: Growing::new(16),
            candidates: Candidates::default(),
            thread: Half::new(0),
            kind: Byte::new(0),
            shared: Flag::new(false),
            lent_at: Word::new(0),
            lent_to: Short::new(0),
            called_at: Word::new(0),
            called: Short::new(0),
        }
    }

    #[inline(always)]
    pub fn frame(&self, depth: u32) -> &'static Frame {
        self.frames.at(depth as usize)
    }

    #[inline(always)]
    pub fn top(&self) -> &'static Frame {
        self.frame(self.depth.get())
    }

    /// Pushes frames by their slot, stub, site and context. A frame that ended has left no counted
    /// slot and no candidate.
    #[inline(always)]
    pub fn push_all(
        &self,
        new: impl ExactSizeIterator<Item = (usize, usize, &'static ReturnSite, &'static Context)>,
    ) {
        let mut depth = self.depth.get() as usize;
        while depth + new.len() >= self.frames.length() {
            self.grow();
        }
        let (frames, serial) = (self.frames.view(), self.clock.get() + 1);
        for (slot, stub, site, context) in new {
            depth += 1;
            let frame = frames(depth);
            frame.slot.set(slot);
            frame.stub.set(stub);
            frame.serial.set(serial);
            frame.site.set(Some(site));
            frame.context.set(Some(context));
            frame.lent.set(false);
            frame.candidates.limit.set(FIRST_LIMIT);
        }
        self.depth.set(depth as u32);
        self.top_slot.set(frames(depth).slot.get());
    }

    #[cold]
    fn grow(&self) {
        self.frames.double(|old, new| {
            for (old, new) in old.iter().zip(new) {
                new.slot.set(old.slot.get());
                new.serial.set(old.serial.get());
                new.site.set(old.site.get());
                new.stub.set(old.stub.get());
                new.context.set(old.context.get());
                new.lowest_counted.set(old.lowest_counted.get());
                new.lent.set(old.lent.get());
                new.candidates.copy_from(&old.candidates);
            }
        });
    }

    #[inline(always)]
    pub fn pop(&self) {
        if let Some(depth) = self.depth.get().checked_sub(1) {
            let frames = self.frames.view();
            frames(depth as usize + 1).serial.set(usize::MAX);
            self.depth.set(depth);
            self.top_slot.set(frames(depth as usize).slot.get());
        }
    }

    /// The deepest frame, no deeper than `from`, that passes a test which all shallower ones pass
    /// too; or 0. It is nearly always one of the first few.
    #[inline(always)]
    fn deepest(&self, from: u32, passes: impl Fn(&Frame) -> bool) -> u32 {
        let (mut low, mut high) = (0, from.min(self.depth.get()));
        let mut tries = 0;
        while low < high {
            let probe = if tries < 4 {
                high
            } else {
                low + (high - low).div_ceil(2)
            };
            if passes(self.frame(probe)) {
                low = probe
            } else {
                high = probe - 1
            }
            tries += 1;
        }
        low
    }

    /// The home, as of now, of an object born at time `birth` whose home was once `earlier`.
    #[inline(always)]
    pub fn home(&self, birth: usize, earlier: u32) -> u32 {
        self.near_home(birth, earlier)
            .unwrap_or_else(|| self.deepest(earlier, |frame| frame.serial.get() <= birth))
    }

    /// The same, if it takes only a few steps.
    #[inline(always)]
    pub fn near_home(&self, birth: usize, earlier: u32) -> Option<u32> {
        let mut depth = earlier.min(self.depth.get());
        let farthest = depth.saturating_sub(16);
        let frames = self.frames.view();
        while frames(depth as usize).serial.get() > birth {
            depth = (depth > farthest).then(|| depth - 1)?;
        }
        Some(depth)
    }

    /// Whether the frame at `depth` is running, and was at time `birth`.
    #[inline(always)]
    pub fn has_run_since(&self, depth: u32, birth: usize) -> bool {
        self.frame(depth).serial.get() <= birth
    }

    /// The frame that `address` lies in, or the innermost if it lies in a younger, unmarked one.
    #[inline(always)]
    pub fn frame_holding(&self, address: usize) -> u32 {
        self.deepest(u32::MAX, |frame| frame.slot.get() >= address)
    }

    /// The frame whose return address is at `slot`.
    #[inline(always)]
    pub fn frame_at(&self, slot: usize) -> Option<u32> {
        Some(self.frame_holding(slot))
            .filter(|&depth| depth > 0 && self.frame(depth).slot.get() == slot)
    }

    /// Whether `address` lies in the innermost marked frame or a younger one, given that the thread
    /// is on this stack at `rsp`. No object's home is younger, so no slot there needs counting.
    #[inline(always)]
    pub fn is_young(&self, address: usize, rsp: usize) -> bool {
        rsp <= address && address < self.top_slot.get()
    }

    /// Whether `address` lies in this stack, given that the thread is on it at `rsp`.
    #[inline(always)]
    pub fn holds(&self, address: usize, rsp: usize) -> bool {
        rsp <= address && address < self.base_slot.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frames::context::WHOLE;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Steps: 0 returns, 1 and 2 call, 3 allocates.
        #[test]
        fn the_home_is_the_shallowest_depth_since_the_birth(steps in prop::collection::vec(0..4u8, 0..400)) {
            let stack = Stack::new(1);
            let mut objects: Vec<(usize, u32, u32)> = Vec::new();
            for step in steps {
                match step {
                    0 => stack.pop(),
                    3 => {
                        stack.clock.set(stack.clock.get() + 1);
                        objects.push((stack.clock.get(), stack.depth.get(), stack.depth.get()));
                    }
                    _ => stack.push_all([(1_000_000 - 64 * stack.depth.get() as usize, 0, &UNKNOWN, &WHOLE)].into_iter()),
                }
                for (birth, depth, shallowest) in &mut objects {
                    *shallowest = stack.depth.get().min(*shallowest);
                    prop_assert_eq!(stack.home(*birth, *depth), *shallowest);
                    prop_assert!(stack.near_home(*birth, *depth).is_none_or(|home| home == *shallowest));
                    prop_assert_eq!(stack.has_run_since(*depth, *birth), depth == shallowest);
                }
            }
            for depth in 1..=stack.depth.get() {
                let slot = stack.frame(depth).slot.get();
                prop_assert_eq!(stack.frame_at(slot), Some(depth));
                prop_assert_eq!((stack.frame_at(slot - 8), stack.frame_holding(slot - 8)), (None, depth));
            }
        }
    }
}
