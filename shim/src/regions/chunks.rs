//! The pieces that regions are made of. This only keeps books: it touches no memory.

use std::collections::VecDeque;
use std::ops::Range;

/// Chunks are powers of two, from this size. A frame in a deep recursion must cost little.
pub const SMALLEST: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// Its frame is running.
    Held,
    /// It was not known to be dead when its frame ended.
    Survivor,
    /// It was freed, or has moved.
    Gone,
    /// It was released because of a counted death, which later evidence may yet contradict.
    Counted,
}

/// An object in a chunk.
#[derive(Clone, Copy, Debug)]
pub struct Tenant {
    pub start: usize,
    pub size: usize,
    /// The end of its padding.
    pub end: usize,
    pub alignment: u32,
    /// Its site or cluster.
    pub target: u32,
    /// Counts have been wrong about others of its target.
    pub has_revivals: bool,
    pub state: State,
}

impl Tenant {
    pub fn is_valid(&self) -> bool {
        matches!(self.state, State::Held | State::Survivor)
    }

    pub fn room(&self) -> Range<usize> {
        self.start..self.end
    }
}

pub struct Chunk<Owner> {
    pub memory: Range<usize>,
    /// In the order of their addresses. They stay until the chunk is used again.
    pub tenants: Vec<Tenant>,
    /// How many of them are valid.
    pub valid: usize,
    /// Its region, and its position there; none while it is spare.
    pub owner: Option<(Owner, usize)>,
}

impl<Owner> Chunk<Owner> {
    /// The bytes that have been handed out.
    pub fn used(&self) -> usize {
        self.tenants
            .last()
            .map_or(0, |it| it.end - self.memory.start)
    }
}

/// A range of addresses, cut into chunks as they are needed.
pub struct Chunks<Owner> {
    left: Range<usize>,
    /// In the order of their addresses.
    pub all: Vec<Chunk<Owner>>,
    /// The spare ones of each size, the latest last.
    spare: Vec<VecDeque<usize>>,
    /// Spare chunks of each size rest until they add up to more than this.
    quarantine: usize,
}

impl<Owner> Chunks<Owner> {
    pub fn new(memory: Range<usize>, quarantine: usize) -> Self {
        Chunks {
            left: memory,
            all: Vec::new(),
            spare: vec![VecDeque::new(); usize::BITS as usize],
            quarantine,
        }
    }

    /// A spare or new chunk of at least this size.
    pub fn take(&mut self, size: usize) -> Option<usize> {
        let size = size.max(SMALLEST).checked_next_power_of_two()?;
        let spare = &mut self.spare[size.ilog2() as usize];
        if self.quarantine == 0 && !spare.is_empty() {
            return spare.pop_back();
        }
        if spare.len().saturating_sub(1) * size > self.quarantine || size > self.left.len() {
            return spare.pop_front();
        }
        let start = self.left.start;
        self.left.start += size;
        self.all.push(Chunk {
            memory: start..start + size,
            tenants: Vec::new(),
            valid: 0,
            owner: None,
        });
        Some(self.all.len() - 1)
    }

    pub fn give_back(&mut self, chunk: usize) {
        self.spare[self.all[chunk].memory.len().ilog2() as usize].push_back(chunk);
    }

    /// The chunk and the position of the tenant whose room holds an address.
    pub fn find(&self, address: usize) -> Option<(usize, usize)> {
        let chunk = self.all.partition_point(|it| it.memory.end <= address);
        let tenants = &self.all.get(chunk)?.tenants;
        let position = tenants.partition_point(|it| it.end <= address);
        (tenants.get(position)?.start <= address).then_some((chunk, position))
    }
}
