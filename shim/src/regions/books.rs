//! Decides where objects go, and when their memory may be used again.
//!
//! A region hands out its newest chunk from the bottom up. A chunk is spare again once none of its
//! tenants is valid, so a frame that runs for ever needs no more than its valid objects pin down.

use super::chunks::{Chunk, Chunks, State, Tenant};
use stackable_format::plan::{NONE, Peaks};
use std::collections::BTreeMap;
use std::ops::Range;

/// A region's chunks double up to this size.
const LARGEST_SHARED: usize = 16 << 10;
/// A larger object has a chunk to itself, in which it can grow.
const LARGEST_SHARER: usize = LARGEST_SHARED / 4;
/// A region is first searched for dead objects when it is this large, and then whenever it doubles.
const FIRST_SWEEP: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Frame,
    Mature,
    /// It has the chunks of ended frames that survivors lie in.
    Kept,
}

impl Purpose {
    /// The size at which a region leaves further objects to the allocator.
    fn limit(self) -> usize {
        match self {
            Purpose::Frame | Purpose::Kept => 64 << 20,
            Purpose::Mature => 1 << 30,
        }
    }
}

/// Names a region. Stack 0 is that of the regions which never end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub stack: u32,
    pub depth: u32,
    pub purpose: Purpose,
}

impl Key {
    pub const fn lasting(purpose: Purpose) -> Key {
        Key {
            stack: 0,
            depth: 0,
            purpose,
        }
    }
}

const KEPT: Key = Key::lasting(Purpose::Kept);

/// What the books need to know of objects, and what they have done to memory.
pub trait Host {
    /// The bytes from an object's start to the nearest start of another; a multiple of 16.
    fn room(&self, size: usize) -> usize;
    /// `ends` says that its frame is ending.
    fn is_dead(&self, tenant: &Tenant, ends: bool) -> bool;
    /// The tenant has just changed from that state, or from none if it has moved here.
    fn changed(&mut self, tenant: &Tenant, from: State);
    /// A former tenant's room is about to be handed out again.
    fn reuse(&mut self, tenant: &Tenant);
}

#[derive(Default)]
struct Region {
    /// Tells its frame from others at that depth.
    serial: usize,
    chunks: Vec<usize>,
    /// The one that small objects go to.
    newest: Option<usize>,
    used: usize,
    /// What was left after the latest sweep.
    swept: usize,
}

/// The regions in one range of addresses.
pub struct Books {
    chunks: Chunks<Key>,
    regions: BTreeMap<Key, Region>,
    /// The bytes in use, by [`Purpose`].
    pub used: [usize; 3],
    /// The most that a frame's region has had.
    largest: usize,
}

/// Raises the peaks to what some books have now.
pub fn raise(peaks: &mut Peaks, books: &[Books]) {
    let sum = |purpose| {
        books
            .iter()
            .map(|it| it.used[purpose as usize] as u64)
            .sum()
    };
    peaks.frames = peaks.frames.max(sum(Purpose::Frame));
    peaks.mature = peaks.mature.max(sum(Purpose::Mature));
    peaks.kept = peaks.kept.max(sum(Purpose::Kept));
    peaks.largest = (books.iter()).fold(peaks.largest, |most, it| most.max(it.largest as u64));
}

impl Books {
    pub fn new(memory: Range<usize>, quarantine: usize) -> Books {
        Books {
            chunks: Chunks::new(memory, quarantine),
            regions: BTreeMap::new(),
            used: [0; 3],
            largest: 0,
        }
    }

    /// The tenant, valid or not, whose room holds an address.
    pub fn tenant(&self, address: usize) -> Option<Tenant> {
        let (chunk, position) = self.chunks.find(address)?;
        Some(self.chunks.all[chunk].tenants[position])
    }

    /// Finds room for a tenant, whose `start` and `end` are ignored, in the region of the frame
    /// with that serial. Returns its start.
    pub fn admit(
        &mut self,
        host: &mut impl Host,
        key: Key,
        serial: usize,
        new: Tenant,
    ) -> Option<usize> {
        // A stack can be given up without its frames being seen to end.
        if self.regions.get(&key).is_some_and(|it| it.serial != serial) {
            self.close(host, key);
        }
        self.regions.entry(key).or_default().serial = serial;
        self.sweep_if_due(host, key);
        let is_welcome = self.region(key).used.saturating_add(new.size) <= key.purpose.limit();
        is_welcome.then(|| self.place(host, key, new))?
    }

    /// Changes the size of a valid tenant where it lies, if there is room.
    pub fn resize(&mut self, host: &impl Host, start: usize, size: usize) -> Option<()> {
        let (number, position) = self.chunks.find(start)?;
        let chunk = &mut self.chunks.all[number];
        let (key, _) = chunk.owner?;
        let is_last = position + 1 == chunk.tenants.len();
        let (tenant, end) = (
            &mut chunk.tenants[position],
            start.checked_add(host.room(size))?,
        );
        (end <= tenant.end || is_last && end <= chunk.memory.end).then_some(())?;
        let more = end.saturating_sub(tenant.end);
        (tenant.size, tenant.end) = (size, tenant.end + more);
        self.grow(key, more);
        Some(())
    }

    /// Finds other room, in its own region, for a valid tenant that is to have this size. Unless it
    /// `must`, that is only while its frame runs and the region has room.
    pub fn readmit(
        &mut self,
        host: &mut impl Host,
        old: Tenant,
        size: usize,
        must: bool,
    ) -> Option<usize> {
        let (key, _) = self.chunks.all[self.chunks.find(old.start)?.0].owner?;
        let has_room = self.region(key).used.saturating_add(size) <= key.purpose.limit();
        (must || has_room && key != KEPT).then_some(())?;
        let start = self.place(host, key, Tenant { size, ..old })?;
        host.changed(&self.tenant(start)?, State::Gone);
        Some(start)
    }

    /// A valid tenant has been freed, or has moved.
    pub fn leave(&mut self, host: &mut impl Host, start: usize) {
        if let Some((chunk, position)) = self.chunks.find(start) {
            self.change(host, chunk, position, State::Gone);
            self.drop_if_empty(chunk);
        }
    }

    /// The regions of a stack's frames from that depth inward.
    fn within(&self, stack: u32, depth: u32) -> impl Iterator<Item = (&Key, &Region)> {
        let purpose = Purpose::Frame;
        let inward = self.regions.range(
            Key {
                stack,
                depth,
                purpose,
            }..,
        );
        inward.take_while(move |(key, _)| key.stack == stack)
    }

    /// Their valid tenants.
    pub fn held_within(&self, stack: u32, depth: u32) -> impl Iterator<Item = &Tenant> {
        let chunks = self.within(stack, depth).flat_map(|it| &it.1.chunks);
        let tenants = chunks.flat_map(|&chunk| &self.chunks.all[chunk].tenants);
        tenants.filter(|tenant| tenant.is_valid())
    }

    /// Those frames have ended.
    pub fn end_frames(&mut self, host: &mut impl Host, stack: u32, depth: u32) {
        while let Some(key) = { self.within(stack, depth).next().map(|it| *it.0) } {
            self.close(host, key);
        }
    }

    /// In a forked child, every tenant is the parent's: it has no target, and can only be freed.
    pub fn disown_all(&mut self) {
        let mut inherited = Region::default();
        for (number, chunk) in self.chunks.all.iter_mut().enumerate() {
            chunk.tenants.iter_mut().for_each(|it| it.target = NONE);
            if chunk.owner.is_some() {
                chunk.owner = Some((KEPT, inherited.chunks.len()));
                inherited.chunks.push(number);
                inherited.used += chunk.used();
            }
        }
        (self.used, self.largest) = ([0, 0, inherited.used], 0);
        self.regions = BTreeMap::from([(KEPT, inherited)]);
    }

    fn region(&mut self, key: Key) -> &mut Region {
        self.regions.entry(key).or_default()
    }

    fn grow(&mut self, key: Key, by: usize) {
        self.used[key.purpose as usize] += by;
        let region = self.region(key);
        region.used += by;
        let used = region.used;
        if key.purpose == Purpose::Frame {
            self.largest = self.largest.max(used);
        }
    }

    fn place(&mut self, host: &mut impl Host, key: Key, new: Tenant) -> Option<usize> {
        let (room, alignment) = (host.room(new.size), new.alignment as usize);
        let next =
            |chunk: &Chunk<Key>| (chunk.memory.start + chunk.used()).next_multiple_of(alignment);
        let needed = room.checked_add(alignment.saturating_sub(16))?;
        let is_small = needed <= LARGEST_SHARER;
        let &mut Region { newest, used, .. } = self.region(key);
        let fits = |chunk: &Chunk<Key>| is_small && next(chunk) + room <= chunk.memory.end;
        let number = match newest.filter(|&it| fits(&self.chunks.all[it])) {
            Some(number) => number,
            None => {
                let number = self.chunks.take(needed.max(used.min(LARGEST_SHARED)))?;
                let former = self.chunks.all[number].tenants.drain(..);
                former.for_each(|tenant| host.reuse(&tenant));
                self.attach(key, number);
                if is_small {
                    self.region(key).newest = Some(number);
                }
                number
            }
        };
        let chunk = &mut self.chunks.all[number];
        let (start, before) = (next(chunk), chunk.used());
        let end = start + room;
        chunk.tenants.push(Tenant { start, end, ..new });
        chunk.valid += 1;
        let more = chunk.used() - before;
        self.grow(key, more);
        Some(start)
    }

    fn attach(&mut self, key: Key, number: usize) {
        let chunks = &mut self.region(key).chunks;
        chunks.push(number);
        self.chunks.all[number].owner = Some((key, chunks.len() - 1));
        self.grow(key, self.chunks.all[number].used());
    }

    fn detach(&mut self, number: usize) {
        let chunk = &mut self.chunks.all[number];
        let (Some((key, position)), used) = (chunk.owner.take(), chunk.used()) else {
            return;
        };
        self.used[key.purpose as usize] -= used;
        let region = self.region(key);
        region.used -= used;
        region.newest.take_if(|newest| *newest == number);
        region.chunks.swap_remove(position);
        if let Some(&moved) = region.chunks.get(position) {
            self.chunks.all[moved].owner = Some((key, position));
        }
    }

    fn drop_if_empty(&mut self, number: usize) {
        let chunk = &self.chunks.all[number];
        if chunk.valid == 0 && chunk.owner.is_some() {
            self.detach(number);
            self.chunks.give_back(number);
        }
    }

    fn change(&mut self, host: &mut impl Host, chunk: usize, position: usize, to: State) {
        let chunk = &mut self.chunks.all[chunk];
        let tenant = &mut chunk.tenants[position];
        if tenant.is_valid() && tenant.state != to {
            let from = std::mem::replace(&mut tenant.state, to);
            chunk.valid -= usize::from(!tenant.is_valid());
            host.changed(tenant, from);
        }
    }

    /// Releases the dead tenants of a region. The others become survivors if it `ends`.
    fn sweep(&mut self, host: &mut impl Host, key: Key, ends: bool) {
        // From the last, since a chunk that leaves gives its position to the last.
        for index in (0..self.region(key).chunks.len()).rev() {
            let number = self.region(key).chunks[index];
            for position in 0..self.chunks.all[number].tenants.len() {
                let tenant = &self.chunks.all[number].tenants[position];
                if tenant.is_valid() && host.is_dead(tenant, ends) {
                    self.change(host, number, position, State::Counted);
                } else if ends {
                    self.change(host, number, position, State::Survivor);
                }
            }
            self.drop_if_empty(number);
        }
    }

    fn sweep_if_due(&mut self, host: &mut impl Host, key: Key) {
        let region = self.region(key);
        if region.used >= FIRST_SWEEP.max(region.swept * 2) {
            self.sweep(host, key, false);
            let region = self.region(key);
            region.swept = region.used;
        }
    }

    fn close(&mut self, host: &mut impl Host, key: Key) {
        self.sweep(host, key, true);
        while let Some(&number) = self.region(key).chunks.last() {
            self.detach(number);
            self.attach(KEPT, number);
        }
        self.regions.remove(&key);
        self.sweep_if_due(host, KEPT);
    }
}

#[cfg(test)]
mod tests;
