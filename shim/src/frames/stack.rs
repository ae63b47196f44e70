//! The shadow stack: a record of the marked frames on one real stack.

use super::context::{CUT, Context};
use super::site::{self, Entry, Found};
use crate::objects::birth::TICK;
use crate::objects::record::{UNUSED_TAG, tag_bits};
use crate::objects::store::{Chain, Inbox};
use crate::references::candidates::{Candidates, List};
use crate::system::cells::{Byte, Flag, Growing, Half, Ref, Short, Word};
use crate::translate::registers::Registers;
use std::ops::Range;

/// A call that was running at some birth, and has not been seen to end.
#[repr(C, align(64))]
pub struct Frame {
    /// Where its return address is.
    pub slot: Word,
    /// The time of the first birth that it could have seen; never, once it has ended.
    pub serial: Word,
    site: Ref<Entry>,
    /// The chain of its callers, down to `site`.
    pub context: Ref<Context>,
    /// Its [`site::facts`].
    pub facts: Short,
    depth: Half,
    /// Its counted slots lie between these distances below `slot`. Without any, the first is 0.
    counted: [Half; 2],
    pub candidates: List,
}

impl Default for Frame {
    fn default() -> Frame {
        Frame {
            slot: Word::new(0),
            serial: Word::new(0),
            site: Ref::new(site::NONE),
            context: Ref::new(&CUT),
            facts: Short::new(Registers::all().bits()),
            depth: Half::new(0),
            counted: [Half::new(0), Half::new(u32::MAX)],
            candidates: List::default(),
        }
    }
}

impl Frame {
    /// Where it returns to.
    #[inline(always)]
    pub fn site(&self) -> Found {
        self.site.get()
    }

    #[inline(always)]
    pub fn depth(&self) -> u32 {
        self.depth.get()
    }

    #[inline(always)]
    pub fn is(&self, facts: u16) -> bool {
        self.facts.get() & facts != 0
    }

    #[inline(always)]
    pub fn becomes(&self, facts: u16) {
        self.facts.set(self.facts.get() | facts);
    }

    /// Notes that a slot in it is about to be counted.
    #[inline(always)]
    pub fn will_count(&self, address: usize) {
        // No walk steps over a frame too large for this.
        let distance = self.slot.get().wrapping_sub(address) as u32;
        let [farthest, nearest] = &self.counted;
        farthest.set(farthest.get().max(distance));
        nearest.set(nearest.get().min(distance));
        self.becomes(site::facts::LADEN);
    }

    /// A range with all its counted slots, if it has any.
    #[inline(always)]
    pub fn counted_slots(&self) -> Option<Range<usize>> {
        let [farthest, nearest] = self
            .counted
            .each_ref()
            .map(|distance| distance.get() as usize);
        (farthest != 0).then(|| self.slot.get() - farthest..self.slot.get() - nearest + 8)
    }

    #[inline(always)]
    pub fn forget_counted_slots(&self) {
        self.counted[0].set(0);
        self.counted[1].set(u32::MAX);
    }

    /// # Safety
    /// Its stack's array must have a frame that far from it.
    #[inline(always)]
    unsafe fn neighbour(&'static self, distance: isize) -> &'static Frame {
        let address = std::ptr::from_ref(self).expose_provenance();
        let address = address.wrapping_add_signed(distance * size_of::<Frame>() as isize);
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::with_exposed_provenance(address) }
    }
}

/// Frames are numbered by depth. Number 0 stands for whatever lies beyond the marked ones: it is
/// older than every object, and is never seen to end.
///
/// Only the thread that runs on the stack changes it, and the counts of objects born on it.
#[repr(C, align(64))]
pub struct Stack {
    /// The innermost frame.
    pub top: Ref<Frame>,
    /// The slot of the outermost frame; 0 without frames.
    pub base_slot: Word,
    /// A [`TICK`] for each birth so far. It never goes back, even when the record is used again.
    pub clock: Word,
    frames: Growing<Frame>,
    /// How many of them are valid, which is one past the innermost at least. The rest are untouched.
    ready: Half,
    pub id: u32,
    /// The [`tag_bits`] of the objects that belong to it.
    pub tag: usize,
    pub candidates: Candidates,
    /// The records that barriers on it have given up.
    pub spent: Chain,
    /// The lowest address that the real stack may reach, or the highest of all if that is unknown.
    pub floor: Word,
    /// How often the record has been given up.
    pub incarnation: Half,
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
    pub inbox: Inbox,
}

/// Frames are made ready this many at a time.
const BATCH: u32 = 16;

impl Stack {
    pub fn new(id: u32, counted: bool) -> Stack {
        let frames = Growing::<Frame>::new(BATCH as usize);
        let has_tag = counted && id < UNUSED_TAG.into();
        let stack = Stack {
            top: Ref::new(frames.at(0)),
            base_slot: Word::new(0),
            clock: Word::new(0),
            frames,
            ready: Half::new(0),
            id,
            tag: tag_bits(if has_tag { id as u16 } else { UNUSED_TAG }),
            candidates: Candidates::default(),
            spent: Chain::default(),
            floor: Word::new(usize::MAX),
            incarnation: Half::new(0),
            thread: Half::new(0),
            kind: Byte::new(0),
            shared: Flag::new(false),
            lent_at: Word::new(0),
            lent_to: Short::new(0),
            called_at: Word::new(0),
            called: Short::new(0),
            inbox: Inbox::default(),
        };
        stack.number_batch();
        stack
    }

    #[inline(always)]
    pub fn frame(&self, depth: u32) -> &'static Frame {
        self.frames.at(depth as usize)
    }

    #[inline(always)]
    pub fn top(&self) -> &'static Frame {
        self.top.get()
    }

    #[inline(always)]
    pub fn depth(&self) -> u32 {
        self.top().depth()
    }

    /// The slot of the innermost frame; 0 without frames.
    #[inline(always)]
    pub fn top_slot(&self) -> usize {
        self.top().slot.get()
    }

    /// A time that no birth so far is later than.
    #[inline(always)]
    pub fn now(&self) -> usize {
        self.clock.get() | (TICK - 1)
    }

    /// Pushes frames by their slot, site and context. A frame that ended has left no counted slot
    /// and no candidate.
    #[inline(always)]
    pub fn push_all<const COUNTING: bool>(
        &self,
        new: impl ExactSizeIterator<Item = (usize, Found, &'static Context)>,
    ) {
        while self.depth() + new.len() as u32 + 1 >= self.ready.get() {
            self.grow();
        }
        let (mut frame, serial) = (self.top(), self.clock.get().wrapping_add(TICK));
        let mut facts = frame.facts.get();
        for (slot, site, context) in new {
            // SAFETY: the array has just been made long enough.
            frame = unsafe { frame.neighbour(1) };
            frame.slot.set(slot);
            frame.serial.set(serial);
            frame.site.set(site);
            frame.context.set(context);
            // Without counts, a frame at one depth always has the same facts.
            if COUNTING {
                facts = site.facts_below(facts);
                frame.facts.set(facts);
            }
        }
        self.top.set(frame);
    }

    /// Makes more frames ready. Other threads may be reading the array, so it is never freed; growing
    /// in long strides keeps the old ones small beside the frames in use.
    #[cold]
    fn grow(&self) {
        const STRIDE: usize = 8;
        let ready = self.ready.get();
        // SAFETY: only this thread changes frames, and none past `ready` has been in use.
        unsafe {
            if ready as usize == self.frames.length() {
                self.frames.widen(STRIDE);
                self.top.set(self.frame(self.depth()));
            }
            (ready..ready + BATCH).for_each(|depth| self.frames.reset(depth as usize));
        }
        self.number_batch();
    }

    fn number_batch(&self) {
        let batch = self.ready.get()..self.ready.get() + BATCH;
        self.ready.set(batch.end);
        batch.for_each(|depth| self.frame(depth).depth.set(depth));
    }

    #[inline(always)]
    pub fn pop(&self) {
        let top = self.top();
        if top.depth() > 0 {
            top.serial.set(usize::MAX);
            // SAFETY: the array starts at depth 0.
            self.top.set(unsafe { top.neighbour(-1) });
        }
    }

    /// The deepest frame, no deeper than `from`, that passes a test which all shallower ones pass
    /// too; or 0. It is nearly always one of the first few.
    #[inline(always)]
    fn deepest(&self, from: u32, passes: impl Fn(&Frame) -> bool) -> u32 {
        let (mut low, mut high) = (0, from.min(self.depth()));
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
        let mut depth = earlier.min(self.depth());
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
        rsp <= address && address < self.top_slot()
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
            let stack = Stack::new(1, true);
            let mut objects: Vec<(usize, u32, u32)> = Vec::new();
            for step in steps {
                match step {
                    0 => stack.pop(),
                    3 => {
                        stack.clock.set(stack.clock.get() + TICK);
                        objects.push((stack.clock.get(), stack.depth(), stack.depth()));
                    }
                    _ => stack.push_all::<true>([(1_000_000 - 64 * stack.depth() as usize, site::NONE, &WHOLE)].into_iter()),
                }
                for (birth, depth, shallowest) in &mut objects {
                    *shallowest = stack.depth().min(*shallowest);
                    prop_assert_eq!(stack.home(*birth, *depth), *shallowest);
                    prop_assert!(stack.near_home(*birth, *depth).is_none_or(|home| home == *shallowest));
                    prop_assert_eq!(stack.has_run_since(*depth, *birth), depth == shallowest);
                }
            }
            for depth in 1..=stack.depth() {
                let slot = stack.frame(depth).slot.get();
                prop_assert_eq!(stack.frame_at(slot), Some(depth));
                prop_assert_eq!((stack.frame_at(slot - 8), stack.frame_holding(slot - 8)), (None, depth));
            }
        }
    }
}
