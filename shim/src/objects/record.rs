//! What is kept for each object.

use super::shadow;
use crate::frames::context::Context;
use crate::frames::stack::Stack;
use crate::status;
use crate::system::cells::{Byte, Flag, Half, Link, Short, Word};
use stackable_format::Escape;
use std::ops::Range;

/// The values of [`Object::state`].
pub mod state {
    /// The record is spare.
    pub const UNUSED: u8 = 0;
    pub const LIVE: u8 = 1;
    /// Its count said that it is dead, and that is in the recording; evidence may yet revive it.
    pub const DEAD: u8 = 2;
    /// It is live, and inside `realloc`.
    pub const MOVING: u8 = 3;
}

/// The bits of [`Object::traits`].
pub mod traits {
    /// A garbage collector may reuse its memory unannounced.
    pub const COLLECTED: u8 = 1;
    /// Its allocator was told that it holds no pointers.
    pub const POINTER_FREE: u8 = 2;
    /// The byte after it belongs to no other object, so a pointer to its end is found.
    pub const SPACED: u8 = 4;
    /// It was born before the process had a second thread or fiber.
    pub const BORN_ALONE: u8 = 8;
    /// It is on a frame's list of candidates.
    pub const LISTED: u8 = 16;
    /// A scan of running frames has just found it.
    pub const SEEN: u8 = 32;
    /// A shadow stack lies in it.
    pub const STACK: u8 = 64;
    /// Its counted death has [`stackable_format::note::WITH_RESULT`].
    pub const WITH_RESULT: u8 = 128;
}

/// The bits of [`Object::holds`].
pub mod holds {
    pub const COUNTED_SLOTS: u8 = 1;
    pub const STACK_ADDRESS: u8 = 2;
}

/// One cache line. `count`, `stamp` and `traits` belong to the thread on the object's stack; any
/// other thread that touches the object pins it instead.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Object {
    pub start: Word,
    pub size: Word,
    /// The time of its birth on its stack's clock.
    pub birth: Word,
    pub context: Link<Context>,
    /// The largest size that it had before, if that fits.
    pub former_size: Half,
    /// The id of the stack that it was born on.
    pub stack: Half,
    /// How often the record has been given up. A reference to an earlier object is stale.
    pub generation: Half,
    /// Its counted references.
    pub count: Half,
    pub birth_depth: Half,
    /// Its home when it last gained or lost a counted reference, or was returned. That frame's
    /// locals may hold it, so it cannot be dead before that frame ends or is scanned.
    pub stamp: Half,
    pub native_call: Short,
    pub state: Byte,
    pub traits: Byte,
    pub holds: Byte,
    /// An [`Escape`].
    pub escape: Byte,
    /// Bits of [`stackable_format::doubt`].
    pub doubts: Byte,
    /// It has references that are not counted, so its count says nothing.
    pub pinned: Flag,
}

const _: () = assert!(size_of::<Object>() == 64);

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

    #[inline(always)]
    pub fn is_dead(&self) -> bool {
        self.state.get() == state::DEAD
    }

    /// Whether it is one of glibc's blocks: the spaced ones that no collector manages.
    #[inline(always)]
    pub fn is_from_glibc(&self) -> bool {
        self.traits.get() & (traits::SPACED | traits::COLLECTED) == traits::SPACED
    }

    /// Whether it was born on this stack during the innermost marked frame's call.
    #[inline(always)]
    pub fn is_young(&self, stack: &Stack) -> bool {
        self.birth.get() >= stack.top().serial.get() && self.stack.get() == stack.id
    }

    /// Whether only locals and registers can be holding it.
    #[inline(always)]
    pub fn is_candidate(&self) -> bool {
        self.count.get() == 0 && self.state.get() == state::LIVE && !self.pinned.get()
    }

    #[inline(always)]
    pub fn escapes_to(&self, place: Escape) {
        if self.escape.get() < place as u8 {
            self.escape.set(place as u8);
        }
    }

    /// Only `rsp` refers to a stack that is in use.
    pub fn becomes_stack(&self) {
        self.set(traits::STACK, true);
        self.pinned.set(true);
    }

    #[inline(always)]
    pub fn end(&self) -> usize {
        self.start.get() + self.size.get()
    }

    pub fn largest_size(&self) -> usize {
        self.size.get().max(self.former_size.get() as usize)
    }

    /// The addresses that name it. Without counts, only its start is ever looked up.
    #[inline(always)]
    pub fn extent(&self) -> Range<usize> {
        let length = if status::counting() {
            self.size.get() + usize::from(self.is(traits::SPACED))
        } else {
            0
        };
        self.start.get()
            ..self.start.get()
                + ((length.max(1) + shadow::granule() - 1) & !(shadow::granule() - 1))
    }

    /// Visits its counted slots, with their addresses.
    #[inline(always)]
    pub fn each_slot(&self, visit: impl FnMut(usize, &'static Word)) {
        if self.holds.get() & holds::COUNTED_SLOTS != 0 {
            shadow::each_counted(self.extent(), visit);
        }
    }
}
