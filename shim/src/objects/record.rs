//! What is kept for each object while references are counted.

use super::birth::{self, Birth, TICK};
use super::life::Block;
use super::shadow::{self, Grain};
use super::store::Known;
use crate::frames::context::Context;
use crate::frames::stack::Stack;
use crate::references::sharing;
use crate::system::cells::{Byte, Half, Short, Word};
use stackable_format::{Escape, doubt};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// The bits of [`Object::marks`]. The lowest are those of [`doubt`].
pub mod marks {
    /// A doubt that is never recorded: it has been within reach of a global. That becomes
    /// [`super::doubt::NATIVE_REACH`] if opaque code is called while it lives.
    pub const PUBLIC: u16 = 1 << 3;
    pub const DOUBTS: u16 = 0xf;
    /// Where it has been held. Each comes with those before it.
    pub const HEAP: u16 = 1 << 4;
    pub const GLOBAL: u16 = HEAP | 1 << 5;
    pub const THREAD: u16 = GLOBAL | 1 << 6;
    /// It has references that are not counted, so it cannot die by its count.
    pub const PINNED: u16 = 1 << 7;
    pub const HOLDS_COUNTED_SLOTS: u16 = 1 << 8;
    pub const HOLDS_STACK_ADDRESS: u16 = 1 << 9;
    pub const HOLDS: u16 = HOLDS_COUNTED_SLOTS | HOLDS_STACK_ADDRESS;
    /// A shadow stack lies in it.
    pub const STACK: u16 = 1 << 10;
    /// It has been larger than it is.
    pub const SHRUNK: u16 = 1 << 11;
    /// Its count said that it is dead, and that is in the recording; evidence may yet revive it.
    pub const DEAD: u16 = 1 << 12;
    /// It is inside `realloc`.
    pub const MOVING: u16 = 1 << 13;
    /// It has not been freed or collected.
    pub const ALLOCATED: u16 = 1 << 14;
    /// It is dead, no slot names it, and its `count` holds its lifetime instead.
    pub const DATED: u16 = 1 << 15;
    pub const STATE: u16 = DEAD | MOVING | ALLOCATED;
}

/// The bits of [`Object::traits`].
pub mod traits {
    /// The byte after it belongs to no other object, so a pointer to its end is found.
    pub const SPACED: u8 = 1;
    /// A garbage collector may reuse its memory unannounced.
    pub const COLLECTED: u8 = 2;
    /// Its allocator was told that it holds no pointers.
    pub const POINTER_FREE: u8 = 4;
    /// It was born before the process had a second thread or fiber.
    pub const BORN_ALONE: u8 = 8;
    /// It is on a frame's list of candidates.
    pub const LISTED: u8 = 16;
    /// A scan of running frames has just found it.
    pub const SEEN: u8 = 32;
    /// It has been returned, or stored in a caller's frame.
    pub const RETURNED: u8 = 64;
    /// Its counted death has [`stackable_format::note::WITH_RESULT`].
    pub const WITH_RESULT: u8 = 128;
    /// The same for [`stackable_format::note::WITH_SECOND_RESULT`]. Scans leave dead objects alone,
    /// and one that is revived is pinned.
    pub const WITH_SECOND_RESULT: u8 = SEEN;
}

/// The bits of [`Object::place`] above the address.
pub const TAG_BITS: u32 = 16;
/// The tag of an object whose stack has none of its own.
const NO_TAG: u16 = u16::MAX;
/// The tag of such a stack, which no object has. All lower tags are their stacks' ids.
pub const UNUSED_TAG: u16 = NO_TAG - 1;

/// A tag where [`Object::place`] has it.
#[inline(always)]
pub const fn tag_bits(tag: u16) -> usize {
    (tag as usize) << (usize::BITS - TAG_BITS)
}

/// Half a cache line. `stamp` and `traits` belong to the thread on the object's stack, and so does
/// `count` unless the object is pinned. Any other thread that touches the object pins it.
#[derive(Default)]
#[repr(C, align(32))]
pub struct Object {
    /// Its start, and above that the tag of its stack.
    pub place: Word,
    /// A [`Birth::time`].
    pub birth: Word,
    /// Its size, plus 1 if it is spaced, if that fits; 0 once it is gone.
    pub reach: Half,
    /// The slots that count for it, plus 1 until it is gone. A record is not used again while a
    /// slot names it.
    pub count: Half,
    /// Its home when it last lost a counted reference, or was returned. That frame's locals may
    /// hold it, so it cannot be dead before that frame ends or is scanned.
    pub stamp: Half,
    pub marks: Short,
    pub traits: Byte,
    /// The frames that its context leaves out, if that fits.
    left_out: Byte,
}

const _: () = assert!(size_of::<Object>() == 32);

/// What few objects need. The pages of those that do not are never touched, so each field is valid
/// only where the record says so.
#[derive(Default)]
#[repr(C, align(32))]
pub struct Annex {
    size: Word,
    largest_size: Word,
    depth: Half,
    stack: Half,
    native_call: Short,
}

/// The doubts that name a native call.
const NATIVE_DOUBTS: u16 = (doubt::HANDED | doubt::NATIVE_REACH) as u16;

impl Object {
    #[inline(always)]
    pub fn is(&self, bits: u8) -> bool {
        self.traits.get() & bits != 0
    }

    #[inline(always)]
    pub fn set(&self, bits: u8, on: bool) {
        self.traits.set(if on {
            self.traits.get() | bits
        } else {
            self.traits.get() & !bits
        });
    }

    /// Whether it has any of these marks.
    #[inline(always)]
    pub fn has(&self, bits: u16) -> bool {
        self.marks.get() & bits != 0
    }

    #[inline(always)]
    pub fn has_all(&self, bits: u16) -> bool {
        self.marks.get() & bits == bits
    }

    #[inline(always)]
    pub fn mark(&self, bits: u16) {
        self.marks.insert(bits, sharing::has_threads());
    }

    #[inline(always)]
    pub fn unmark(&self, bits: u16) {
        self.marks.remove(bits, sharing::has_threads());
    }

    /// Sets the marks in `mask` to `to`, provided that they are `from`.
    #[inline(always)]
    pub fn change_marks(&self, mask: u16, from: u16, to: u16) -> bool {
        let change = |now: u16| (now & mask == from).then_some(now & !mask | to);
        self.marks.0.fetch_update(Relaxed, Relaxed, change).is_ok()
    }

    pub fn pin(&self) {
        self.mark(marks::PINNED);
    }

    #[inline(always)]
    pub fn is_pinned(&self) -> bool {
        self.has(marks::PINNED)
    }

    #[inline(always)]
    pub fn is_live(&self) -> bool {
        self.marks.get() & marks::STATE == marks::ALLOCATED
    }

    #[inline(always)]
    pub fn is_dead(&self) -> bool {
        self.has(marks::DEAD)
    }

    #[inline(always)]
    pub fn doubts(&self) -> u16 {
        self.marks.get() & marks::DOUBTS
    }

    /// Whether it is one of glibc's blocks: the spaced ones that no collector manages.
    #[inline(always)]
    pub fn is_from_glibc(&self) -> bool {
        self.traits.get() & (traits::SPACED | traits::COLLECTED) == traits::SPACED
    }

    #[inline(always)]
    pub fn tag(&self) -> u16 {
        (self.place.get() >> (usize::BITS - TAG_BITS)) as u16
    }

    /// Whether code on this stack may change its count and stamp.
    #[inline(always)]
    pub fn belongs_to(&self, stack: &Stack) -> bool {
        (self.place.get() ^ stack.tag) >> (usize::BITS - TAG_BITS) == 0
    }

    /// Whether it was born on this stack during the innermost marked frame's call.
    #[inline(always)]
    pub fn is_young(&self, stack: &Stack) -> bool {
        self.birth.get() >= stack.top().serial.get() && self.belongs_to(stack)
    }

    /// The slots that count for it.
    #[inline(always)]
    pub fn references(&self) -> u32 {
        self.count.get().wrapping_sub(1)
    }

    /// Notes that a dead object has released its slots at time `now` of its stack.
    #[inline(always)]
    pub fn date(&self, now: usize) {
        let lifetime = u32::try_from(now.saturating_sub(self.birth.get()) / TICK + 1);
        if let (Ok(lifetime), 0) = (lifetime, self.references()) {
            self.count.set(lifetime);
            self.mark(marks::DATED);
        }
    }

    /// Undoes that. Returns a time that no object which it released was born after.
    #[inline(always)]
    pub fn undate(&self) -> usize {
        if !self.has(marks::DATED) {
            return usize::MAX;
        }
        let lifetime = self.count.get() as usize;
        self.unmark(marks::DATED);
        self.count.set(1);
        (self.birth.get() | (TICK - 1)).saturating_add(lifetime * TICK)
    }

    /// Whether only locals and registers can be holding it.
    #[inline(always)]
    pub fn is_candidate(&self) -> bool {
        self.references() == 0
            && self.marks.get() & (marks::STATE | marks::PINNED) == marks::ALLOCATED
    }

    #[inline(always)]
    pub fn escape(&self) -> Escape {
        // Indexed by the three bits, of which the highest decides.
        const FARTHEST: [Escape; 8] = {
            use Escape::*;
            [
                Unknown, Heap, Global, Global, Thread, Thread, Thread, Thread,
            ]
        };
        let held = FARTHEST[usize::from((self.marks.get() & marks::THREAD) / marks::HEAP)];
        held.max(if self.is(traits::RETURNED) {
            Escape::Returned
        } else {
            Escape::Unknown
        })
    }

    /// Only `rsp` refers to a stack that is in use.
    pub fn becomes_stack(&self) {
        self.mark(marks::STACK | marks::PINNED);
    }

    #[inline(always)]
    pub fn start(&self) -> usize {
        self.place.get() << TAG_BITS >> TAG_BITS
    }

    /// Whether a value, tags ignored, is certain to refer to it. [`Known::extent`] is a little more.
    #[inline(always)]
    pub fn contains(&self, value: usize) -> bool {
        value.wrapping_sub(self.place.get()) << TAG_BITS < (self.reach.get() as usize) << TAG_BITS
    }

    /// Whether it belongs to the stack, and contains an address without tags.
    #[inline(always)]
    pub fn contains_on(&self, stack: &Stack, address: usize) -> bool {
        (address ^ stack.tag).wrapping_sub(self.place.get()) < self.reach.get() as usize
    }

    #[inline(always)]
    pub fn context(&self) -> &'static Context {
        birth::context_at(self.birth.get())
    }

    #[inline(always)]
    pub fn grain(&self) -> Grain {
        Grain::of(self.is(traits::COLLECTED))
    }
}

impl Known {
    /// Fills a spare record.
    #[inline(always)]
    pub fn begin(
        self,
        birth: Birth,
        context: &Context,
        stack: &Stack,
        memory: Range<usize>,
        traits: u8,
    ) {
        let left_out = birth.depth.wrapping_sub(context.depth());
        self.birth.set(birth.time);
        self.count.set(1);
        // Frames below the innermost marked one are handing it up.
        let home = birth.depth.min(stack.depth());
        self.stamp.set(home);
        self.marks.set(marks::ALLOCATED);
        self.traits
            .set(traits | (traits::RETURNED * u8::from(home < birth.depth)));
        self.left_out.set(left_out as u8);
        if left_out >= u8::MAX.into() {
            self.left_out.set(u8::MAX);
            self.annex().depth.set(birth.depth);
        }
        let mut tag = stack.id as u16;
        if stack.tag == tag_bits(UNUSED_TAG) {
            self.annex().stack.set(stack.id);
            self.marks.set(marks::ALLOCATED | marks::PINNED);
            tag = NO_TAG;
        }
        self.lie_at(memory, tag, traits);
    }

    #[inline(always)]
    fn lie_at(self, memory: Range<usize>, tag: u16, traits: u8) {
        let size = memory.end - memory.start;
        let reach = size + usize::from(traits & traits::SPACED);
        self.place.set(memory.start | tag_bits(tag));
        self.reach.set(reach as u32);
        if reach >= u32::MAX as usize {
            self.reach.set(u32::MAX);
            self.annex().size.set(size);
        }
    }

    /// After a `realloc`.
    pub fn move_to(self, memory: Range<usize>) {
        let largest = self.largest_size();
        if memory.len() < largest || self.has(marks::SHRUNK) {
            self.annex().largest_size.set(largest.max(memory.len()));
            self.mark(marks::SHRUNK);
        }
        self.lie_at(memory, self.tag(), self.traits.get());
    }

    #[inline(always)]
    pub fn stack_id(self) -> u32 {
        match self.tag() {
            NO_TAG => self.annex().stack.get(),
            tag => tag.into(),
        }
    }

    #[inline(always)]
    pub fn born(self) -> Birth {
        Birth {
            time: self.birth.get(),
            stack: self.stack_id(),
            depth: match self.left_out.get() {
                u8::MAX => self.annex().depth.get(),
                left_out => self.context().depth().wrapping_add(left_out.into()),
            },
        }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        match self.reach.get() {
            u32::MAX => self.annex().size.get(),
            reach => reach.saturating_sub((self.traits.get() & traits::SPACED).into()) as usize,
        }
    }

    pub fn largest_size(self) -> usize {
        if self.has(marks::SHRUNK) {
            self.annex().largest_size.get()
        } else {
            self.size()
        }
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.start() + self.size()
    }

    #[inline(always)]
    pub fn extent(self) -> Range<usize> {
        let (start, size, traits) = (self.start(), self.size(), self.traits.get());
        Block {
            start,
            size,
            traits,
        }
        .extent()
    }

    /// The native call behind its doubts, or 0.
    #[inline(always)]
    pub fn native_call(self) -> u16 {
        if self.has(NATIVE_DOUBTS) {
            self.annex().native_call.get()
        } else {
            0
        }
    }

    /// Gives it doubts, and blames the call if it lacked one of them that names a call.
    #[inline(always)]
    pub fn doubt(self, doubts: u16, call: u16) {
        if doubts & NATIVE_DOUBTS & !self.marks.get() != 0 {
            self.annex().native_call.set(call);
        }
        self.mark(doubts);
    }

    /// Visits its counted slots, with their addresses.
    #[inline(always)]
    pub fn each_slot(self, visit: impl FnMut(usize, &'static Half)) {
        if self.has(marks::HOLDS_COUNTED_SLOTS) {
            shadow::each_counted(self.extent(), visit);
        }
    }
}
