//! A heap of spaces, and the operations that collectors are composed of. Each counts its own cost.

use super::Cost;
use super::batch::{OUTSIDE, Request};
use super::space::{Bytes, Space};
use std::ops::Range;

pub const WORD: u64 = 8;

#[derive(Clone, Debug, Default)]
pub struct Heap {
    /// Oldest first. Objects are born in the last.
    pub spaces: Vec<Space>,
    /// The birth of the next object.
    pub clock: u64,
    /// What may be allocated before the collector is asked again.
    pub room: u64,
    /// The same for large objects, if they have a space of their own.
    pub large_room: Option<u64>,
    /// The pointers into the heap from globals, frames and clusters.
    pub roots: u64,
    pub cost: Cost,
    /// The dead bytes that collections have freed.
    pub reclaimed: u64,
    /// The work of the pause that is going on.
    pause: Option<u64>,
}

impl Heap {
    /// Empty spaces of these generations, oldest first.
    pub fn new(generations: impl IntoIterator<Item = usize>, room: u64) -> Heap {
        let mut heap = Heap {
            clock: OUTSIDE + 1,
            room,
            ..Heap::default()
        };
        generations.into_iter().for_each(|each| heap.open(each));
        heap
    }

    #[inline(always)]
    pub fn index_of(&self, born: u64) -> usize {
        match self.spaces.last() {
            Some(youngest) if youngest.first <= born => self.spaces.len() - 1,
            _ => self.spaces.partition_point(|it| it.first <= born) - 1,
        }
    }

    #[inline(always)]
    fn bytes(&mut self, index: usize, is_large: bool) -> &mut Bytes {
        match is_large && self.large_room.is_some() {
            true => &mut self.spaces[index].large,
            false => &mut self.spaces[index].small,
        }
    }

    /// Allocates, if there is room.
    #[inline(always)]
    pub fn allocate(&mut self, Request { size, is_large }: Request) -> Option<()> {
        let room = (self.large_room.as_mut().filter(|_| is_large)).unwrap_or(&mut self.room);
        *room = room.checked_sub(size)?;
        self.clock += size;
        let bytes = self.bytes(self.spaces.len() - 1, is_large);
        bytes.used += size;
        bytes.live += size;
        Some(())
    }

    #[inline(always)]
    pub fn kill(&mut self, born: u64, Request { size, is_large }: Request) {
        self.bytes(self.index_of(born), is_large).live -= size;
    }

    /// The write barrier. Each of the first two is a birth, or [`OUTSIDE`].
    #[inline(always)]
    pub fn store(&mut self, holder: u64, target: u64, count: u64) {
        let mut generation = usize::MAX;
        if holder != OUTSIDE {
            let index = self.index_of(holder);
            let space = &mut self.spaces[index];
            space.logged += count * u64::from(space.replica.is_some());
            generation = space.generation;
        }
        if target > holder {
            let index = self.index_of(target);
            let space = &mut self.spaces[index];
            space.remembered += count * u64::from(space.generation < generation);
        }
    }

    /// Starts a new youngest space.
    pub fn open(&mut self, generation: usize) {
        self.spaces.push(Space {
            first: self.clock,
            generation,
            ..Space::default()
        });
    }

    /// Makes one space of several, in the generation of the oldest.
    pub fn merge(&mut self, range: Range<usize>) {
        let mut merged = self.spaces[range.start];
        (self.spaces.drain(range.start + 1..range.end)).for_each(|it| merged.absorb(it));
        self.spaces[range.start] = merged;
    }

    /// Appends the youngest space to the one before it, and starts another.
    pub fn promote(&mut self) {
        self.merge(self.spaces.len() - 2..self.spaces.len());
        self.open(0);
    }

    /// Copies the live objects of the space at `oldest` and all younger ones. Large objects are
    /// only traced.
    pub fn copy(&mut self, oldest: usize) {
        self.scan_roots(oldest..self.spaces.len());
        for index in oldest..self.spaces.len() {
            let space = self.spaces[index];
            self.charge(space.live(), space.small.live, true);
            self.shrink(index, space.small.live);
        }
    }

    /// Slides all live objects together. They are traced twice: to mark, and to mend pointers.
    pub fn compact(&mut self) {
        self.copy(0);
        self.charge(super::space::live(&self.spaces), 0, true);
    }

    /// Makes replicas of a space's live objects, in a pause if the program is `stopped`.
    pub fn replicate(&mut self, index: usize, stopped: bool) {
        let live = self.spaces[index].live();
        self.spaces[index].replica = Some(live);
        self.charge(live, live, stopped);
    }

    /// Brings the replicas of some spaces up to date. Returns the work.
    pub fn replay_log(&mut self, range: Range<usize>, stopped: bool) -> u64 {
        let spaces = self.spaces[range].iter_mut();
        let stores: u64 = spaces.map(|it| std::mem::take(&mut it.logged)).sum();
        self.cost.remembered += stores;
        self.work(stores * WORD, stopped);
        stores * WORD
    }

    /// Stops the program, makes the replicas that are missing, and puts them all in the originals'
    /// place.
    pub fn flip(&mut self, range: Range<usize>) {
        self.scan_roots(range.clone());
        self.replay_log(range.clone(), true);
        for index in range {
            if self.spaces[index].replica.is_none() {
                self.replicate(index, true);
            }
            let replica = self.spaces[index].replica.take();
            self.shrink(index, replica.unwrap_or_default());
        }
    }

    /// Starts a collection of some spaces. It is a major one if they include the oldest.
    fn scan_roots(&mut self, range: Range<usize>) {
        let is_major = range.start == 0;
        let spaces = self.spaces[range].iter_mut();
        let remembered: u64 = spaces.map(|it| std::mem::take(&mut it.remembered)).sum();
        let pointers = if is_major { self.roots } else { remembered };
        self.cost.collections += 1;
        self.cost.major_collections += u64::from(is_major);
        self.cost.remembered += if is_major { 0 } else { remembered };
        self.work(pointers * WORD, true);
    }

    fn shrink(&mut self, index: usize, small: u64) {
        let space = &mut self.spaces[index];
        self.reclaimed += space.used() - small - space.large.live;
        (space.small.used, space.large.used) = (small, space.large.live);
    }

    fn charge(&mut self, traced: u64, copied: u64, stopped: bool) {
        self.cost.traced = self.cost.traced.saturating_add(traced);
        self.cost.copied = self.cost.copied.saturating_add(copied);
        self.work(traced + copied, stopped);
    }

    fn work(&mut self, work: u64, stopped: bool) {
        let sum = match stopped {
            true => self.pause.get_or_insert(0),
            false => &mut self.cost.concurrent_work,
        };
        *sum = sum.saturating_add(work);
    }

    /// Lets the program go on, if it was stopped.
    pub fn end_pause(&mut self, root_work: u64) {
        if let Some(work) = self.pause.take().map(|it| it.saturating_add(root_work)) {
            self.cost.longest_pause = self.cost.longest_pause.max(work);
            self.cost.total_pause = self.cost.total_pause.saturating_add(work);
        }
    }

    /// The collector holds this much memory for a moment.
    pub fn occupy(&mut self, bytes: u64) {
        self.cost.peak_footprint = self.cost.peak_footprint.max(bytes);
    }
}
