//! The *trace*: what happened to each object, in order.
//!
//! Each thread writes a *lane* of [`Event`]s into its [`Tail`], and moves them to a compressed
//! [`Block`] when that is full. Either record has a chunk to itself. The events of a lane are one
//! stream: no event is split between blocks, and a [`Codec`] runs on from each block to the next.
//!
//! Lanes are merged by [`Event::Epoch`]. Events of one epoch in different lanes concern different
//! objects, so any order of them is one that could have happened.

use crate::Record;
use crate::records::record;
use core::hint::select_unpredictable as select;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The most bytes of events that a tail or a block holds.
pub const BLOCK_BYTES: usize = 124 << 10;
/// No event is longer.
pub const EVENT_BYTES: usize = 64;

record! {
    /// Events of a lane. Its text is one LZ4 block.
    Block = 30 {
        /// The lane, among those of its process.
        pub lane: u32,
        /// How many blocks of the lane come before it.
        pub number: u32,
    }
}

record! {
    /// The latest events of a lane. Its text is room for [`BLOCK_BYTES`].
    Tail = 31 {
        /// The lane, among those of its process.
        pub lane: u64,
        /// In the high half, the [`Block::number`] that they will have; if that block exists, they
        /// are in it. In the low half, their length. One store changes both.
        pub state: u64,
    }
}

/// Names an object from its birth to its death; then it may name another. Numbers start at 1, and
/// are about as many as the objects that have not been freed.
pub type Object = u32;

/// Names an object for ever: the stack that it was born on, and how many were born there before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial {
    /// The stack.
    pub stack: u32,
    /// The births.
    pub births: u64,
}

/// Something that a thread did. A *depth* counts machine frames; the outermost has depth 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Event {
    /// What follows comes after all that any lane has in an earlier epoch.
    Epoch(u64),
    /// What follows happens on this stack, whose next object has this serial.
    Switch(Serial),
    /// The frames deeper than this that ran at the stack's latest birth have ended.
    Exit { depth: u32 },
    /// The frame at `depth` has allocated, in the [`Context`](crate::Context) with this id.
    Birth {
        object: Object,
        context: u32,
        depth: u32,
        size: u64,
    },
    /// A `realloc`.
    Resize { object: Object, size: u64 },
    /// It is being freed, or has just been found dead.
    Death { object: Object },
    /// It has been found dead, and was so by the time that its home, at depth `home`, ended.
    LateDeath {
        object: Object,
        serial: Serial,
        home: u32,
    },
    /// The latest death of this object was none.
    Revival(Serial),
    /// A word of `holder` that referred to `old` now refers to `new`. A holder of 0 is memory
    /// outside all objects, and the others are 0 for no object. `old` may have been freed.
    Store {
        holder: Object,
        old: Object,
        new: Object,
    },
}

/// An object whose number is at most this far below that of the latest to be born.
const YOUNG: u32 = 8;

/// The first byte of each event.
mod tag {
    pub const EPOCH: u8 = 1;
    pub const SWITCH: u8 = 2;
    pub const EXIT: u8 = 3;
    pub const BIRTH: u8 = 4;
    pub const RESIZE: u8 = 5;
    pub const DEATH: u8 = 6;
    pub const LATE_DEATH: u8 = 7;
    pub const REVIVAL: u8 = 8;
    /// With two bits for the [`form`](super::form) of each of its objects.
    pub const STORE: u8 = 64;
}

/// How a store gives an object. Stores are most of a trace, and which form comes next is anyone's
/// guess, so they are written and read without a branch.
mod form {
    pub const NONE: u8 = 0;
    /// Its lowest byte: it is the latest to have been named with that.
    pub const RECENT: u8 = 1;
    /// Two bytes of distance from the latest to be born.
    pub const NEAR: u8 = 2;
    pub const WHOLE: u8 = 3;

    /// In bytes.
    #[inline(always)]
    pub fn length(form: u8) -> usize {
        usize::from(form) + usize::from(form == WHOLE)
    }
}

/// Writes or reads the events of one lane. An event is a tag and some LEB128 numbers. An object is
/// given by its relation to a recent one, so that the turns of a loop look alike and compress.
#[derive(Clone, Debug)]
pub struct Codec {
    epoch: u64,
    born: Object,
    dead: Object,
    /// By their lowest bytes.
    recent: [Object; 256],
}

impl Default for Codec {
    fn default() -> Codec {
        Codec {
            epoch: 0,
            born: 0,
            dead: 0,
            recent: [0; 256],
        }
    }
}

struct Output<'a> {
    bytes: &'a mut [u8; EVENT_BYTES],
    length: usize,
}

impl Output<'_> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) -> &mut Self {
        self.bytes[self.length % EVENT_BYTES] = byte;
        self.length += 1;
        self
    }

    #[inline(always)]
    fn number(&mut self, value: impl Into<u64>) -> &mut Self {
        let mut value = value.into();
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8)
    }

    #[inline(always)]
    fn object(&mut self, object: Object, recent: &mut Object) -> &mut Self {
        let distance = object.wrapping_sub(core::mem::replace(recent, object)) as i32;
        self.number((distance << 1 ^ distance >> 31) as u32)
    }

    #[inline(always)]
    fn serial(&mut self, serial: Serial) -> &mut Self {
        self.number(serial.stack).number(serial.births)
    }
}

struct Input<'a, 'b>(&'a mut &'b [u8]);

impl Input<'_, '_> {
    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let first = self.byte()?;
        if first < 0x80 {
            return Some(first.into());
        }
        let (mut value, mut shift) = (u64::from(first & 0x7f), 7);
        loop {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f).checked_shl(shift)?;
            if byte < 0x80 {
                return Some(value);
            }
            shift += 7;
        }
    }

    #[inline(always)]
    fn half(&mut self) -> Option<u32> {
        self.number()?.try_into().ok()
    }

    #[inline(always)]
    fn object(&mut self, recent: &mut Object) -> Option<Object> {
        let coded = self.half()?;
        *recent = recent.wrapping_add(coded >> 1 ^ (coded & 1).wrapping_neg());
        Some(*recent)
    }

    #[inline(always)]
    fn serial(&mut self) -> Option<Serial> {
        Some(Serial {
            stack: self.half()?,
            births: self.number()?,
        })
    }
}

impl Codec {
    /// The latest [`Event::Epoch`], or 0.
    #[inline(always)]
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Writes an event, and returns its length.
    #[inline(always)]
    pub fn encode(&mut self, event: Event, bytes: &mut [u8; EVENT_BYTES]) -> usize {
        let mut out = Output { bytes, length: 0 };
        let out = match event {
            Event::Epoch(epoch) => {
                let earlier = core::mem::replace(&mut self.epoch, epoch);
                out.byte(tag::EPOCH).number(epoch.wrapping_sub(earlier))
            }
            Event::Switch(serial) => out.byte(tag::SWITCH).serial(serial),
            Event::Exit { depth } => out.byte(tag::EXIT).number(depth),
            Event::Birth {
                object,
                context,
                depth,
                size,
            } => {
                out.byte(tag::BIRTH).number(context).number(depth);
                self.dead = object;
                out.number(size).object(object, &mut self.born)
            }
            Event::Resize { object, size } => {
                out.byte(tag::RESIZE).number(size);
                out.object(object, &mut self.dead)
            }
            Event::Death { object } => out.byte(tag::DEATH).object(object, &mut self.dead),
            Event::LateDeath {
                object,
                serial,
                home,
            } => {
                out.byte(tag::LATE_DEATH).number(home).serial(serial);
                out.object(object, &mut self.dead)
            }
            Event::Revival(serial) => out.byte(tag::REVIVAL).serial(serial),
            Event::Store { holder, old, new } => {
                out.byte(0);
                let holder = self.put_stored(holder, &mut out);
                let old = self.put_stored(old, &mut out);
                let new = self.put_stored(new, &mut out);
                out.bytes[0] = tag::STORE | holder << 4 | old << 2 | new;
                &mut out
            }
        };
        out.length
    }

    /// Returns the object's form.
    #[inline(always)]
    fn put_stored(&mut self, object: Object, out: &mut Output<'_>) -> u8 {
        let distance = object.wrapping_sub(self.born);
        let is_near = distance as i16 as u32 == distance;
        let is_recent =
            core::mem::replace(&mut self.recent[object as u8 as usize], object) == object;
        // A young object is new at each turn of a loop, but as young as the last one was.
        let is_recent = is_recent & (distance.wrapping_add(YOUNG) > YOUNG);
        let form = select(is_near, form::NEAR, form::WHOLE);
        let form = select(
            object == 0,
            form::NONE,
            select(is_recent, form::RECENT, form),
        );
        let coded = select(form == form::NEAR, distance, object);
        out.bytes[out.length % (EVENT_BYTES / 2)..][..4].copy_from_slice(&coded.to_le_bytes());
        out.length += form::length(form);
        form
    }

    #[inline(always)]
    fn take_stored(&mut self, form: u8, input: &mut Input<'_, '_>) -> Option<Object> {
        let coded = match input.0.first_chunk() {
            Some(&bytes) => u32::from_le_bytes(bytes),
            None => (input.0.iter().rev()).fold(0, |sum, &byte| sum << 8 | u32::from(byte)),
        };
        *input.0 = input.0.get(form::length(form)..)?;
        let near = self.born.wrapping_add(coded as i16 as u32);
        let object = [0, self.recent[coded as u8 as usize], near, coded][usize::from(form & 3)];
        self.recent[object as u8 as usize] = object;
        Some(object)
    }

    /// Takes an event off the front of `bytes`, unless they do not start with one.
    #[inline(always)]
    pub fn decode(&mut self, bytes: &mut &[u8]) -> Option<Event> {
        let mut input = Input(bytes);
        Some(match input.byte()? {
            tag::EPOCH => {
                self.epoch = self.epoch.wrapping_add(input.number()?);
                Event::Epoch(self.epoch)
            }
            tag::SWITCH => Event::Switch(input.serial()?),
            tag::EXIT => Event::Exit {
                depth: input.half()?,
            },
            tag::BIRTH => {
                let (context, depth, size) = (input.half()?, input.half()?, input.number()?);
                let object = input.object(&mut self.born)?;
                self.dead = object;
                Event::Birth {
                    object,
                    context,
                    depth,
                    size,
                }
            }
            tag::RESIZE => Event::Resize {
                size: input.number()?,
                object: input.object(&mut self.dead)?,
            },
            tag::DEATH => Event::Death {
                object: input.object(&mut self.dead)?,
            },
            tag::LATE_DEATH => Event::LateDeath {
                home: input.half()?,
                serial: input.serial()?,
                object: input.object(&mut self.dead)?,
            },
            tag::REVIVAL => Event::Revival(input.serial()?),
            first if first >> 6 == tag::STORE >> 6 => Event::Store {
                holder: self.take_stored(first >> 4 & 3, &mut input)?,
                old: self.take_stored(first >> 2 & 3, &mut input)?,
                new: self.take_stored(first & 3, &mut input)?,
            },
            _ => return None,
        })
    }
}
