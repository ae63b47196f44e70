//! One thread's stream of events. It takes no lock, and its latest events lie in the recording, so
//! they survive any kind of death.

use crate::frames::stack::Stack;
use crate::objects::birth::TICK;
use crate::recording;
use crate::system::cells::{Half, Word};
use crate::system::cold::aside;
use crate::system::memory;
use stackable_format::trace::{BLOCK_BYTES, Block, Codec, EVENT_BYTES, Event, Serial, Tail};
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

/// Even, except in the event that moves it on. It has a cache line to itself.
#[repr(align(64))]
struct Epoch(Word);

static EPOCH: Epoch = Epoch(Word::new(0));
static LANES: Half = Half::new(0);

/// An epoch, a switch, an exit and a birth.
const EVENTS_PER_HOOK: u32 = 4;

pub struct Lane {
    /// The address of its [`Tail`], or 0 before the first event.
    tail: usize,
    /// The [`Tail::state`].
    state: u64,
    /// No event may start this far into the tail.
    limit: u32,
    codec: Codec,
    /// What the lane has said of the stack that it is on: its id, its clock, and a depth that its
    /// latest birth did not pass.
    stack: u32,
    clock: usize,
    depth: u32,
}

impl Default for Lane {
    fn default() -> Lane {
        Lane {
            tail: 0,
            state: 0,
            limit: 0,
            codec: Codec::default(),
            stack: 0,
            clock: usize::MAX,
            depth: 0,
        }
    }
}

impl Lane {
    /// Whether the tail has room for the events of one hook.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.state as u32 + (EVENTS_PER_HOOK * EVENT_BYTES as u32) < self.limit
    }

    /// Makes that room. If the recording cannot grow, that stops the shim and events are dropped.
    #[inline(always)]
    pub fn reserve(&mut self) {
        if !self.has_room() {
            aside(|| self.make_room());
        }
    }

    /// Goes before the events of one hook. Those that `are_shared` concern another lane too, and get
    /// an epoch to themselves: after all that has happened, and before all that will.
    #[inline(always)]
    pub fn begin(&mut self, stack: &Stack, are_shared: bool) {
        let has_switched = (stack.id, stack.clock.get()) != (self.stack, self.clock);
        let epoch = match are_shared || has_switched {
            true => EPOCH.0.0.fetch_add(2, Relaxed) + 1,
            false => EPOCH.0.get(),
        };
        if epoch as u64 != self.codec.epoch() {
            self.enter_epoch(epoch as u64);
        }
        if has_switched {
            self.switch(stack);
        }
    }

    #[inline(never)]
    fn enter_epoch(&mut self, epoch: u64) {
        self.put(Event::Epoch(epoch));
    }

    #[inline(never)]
    fn switch(&mut self, stack: &Stack) {
        (self.stack, self.clock, self.depth) = (stack.id, stack.clock.get(), u32::MAX);
        self.put(Event::Switch(Serial {
            stack: self.stack,
            births: (self.clock / TICK) as u64,
        }));
    }

    /// The frames deeper than `depth` have ended.
    #[inline(always)]
    pub fn exit(&mut self, depth: u32) {
        if depth < self.depth {
            self.put(Event::Exit { depth });
        }
    }

    #[inline(always)]
    pub fn count_birth(&mut self, depth: u32) {
        (self.clock, self.depth) = (self.clock + TICK, depth);
    }

    /// The frames of the lane's latest birth have all ended, unless its stack has gone on elsewhere.
    pub fn end_thread(&mut self) {
        let stack = crate::frames::stacks::by_id(self.stack);
        if let Some(stack) = stack.filter(|stack| stack.clock.get() == self.clock) {
            self.reserve();
            self.begin(stack, true);
            self.exit(0);
        }
    }

    #[inline(always)]
    pub fn put(&mut self, event: Event) {
        if self.state as u32 >= self.limit {
            return;
        }
        let end = self.events() + self.state as u32 as usize;
        // SAFETY: the tail is this lane's and stays mapped, and below the limit an event fits.
        let room = unsafe { &mut *(end as *mut [u8; EVENT_BYTES]) };
        let length = self.codec.encode(event, room);
        self.publish(self.state + length as u64);
    }

    #[inline(always)]
    fn events(&self) -> usize {
        self.tail + size_of::<Tail>()
    }

    #[inline(always)]
    fn publish(&mut self, state: u64) {
        self.state = state;
        // SAFETY: as in `put`; records are aligned.
        unsafe { AtomicU64::from_ptr((self.tail + offset_of!(Tail, state)) as _) }
            .store(state, Release);
    }

    /// Makes the tail, or empties it.
    #[cold]
    fn make_room(&mut self) -> Option<()> {
        if self.tail == 0 {
            let lane = LANES.0.fetch_add(1, Relaxed).into();
            self.tail = recording::add_alone(Tail { lane, state: 0 }, &[], BLOCK_BYTES)?.0;
            self.limit = (BLOCK_BYTES - EVENT_BYTES) as u32;
            return Some(());
        }
        let written = self.events()..self.events() + self.state as u32 as usize;
        // SAFETY: as in `put`.
        let (tail, events) = unsafe { (memory::read::<Tail>(self.tail), memory::bytes(written)) };
        let block = Block {
            lane: tail.lane as u32,
            number: (self.state >> u32::BITS) as u32,
        };
        let compressed = lz4_flex::block::compress(events);
        let (_, chunk) = recording::add_alone(block, &compressed, compressed.len())?;
        // SAFETY: nothing refers to the block. Unmapping it keeps the shim's memory bounded.
        unsafe { memory::unmap(chunk) };
        self.publish((u64::from(block.number) + 1) << u32::BITS);
        Some(())
    }
}
