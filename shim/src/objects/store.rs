//! The array of object records, and the ids that name them.

use super::record::{Annex, Object, marks, tag_bits};
use super::shadow;
use crate::status;
use crate::system::cells::{Half, Word};
use crate::system::lock::{Latch, Lock};
use crate::system::memory;
use stackable_format::Stop;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Ids pass between threads this many at a time.
const BATCH: u32 = 256;
/// Set in the slots of a dead object, which no longer count, but show what its death released.
pub const RELEASED: u32 = 1 << 31;

static LAST_ID: Half = Half::new(0);
/// Lower ids mean no object: 0 always, and in a forked child those of the parent's objects.
static FIRST_ID: Half = Half::new(1);
static NEXT_ID: Half = Half::new(1);
/// What to add to a record's address to get its annex.
static ANNEXES: Word = Word::new(0);
static SPARE: Lock<Vec<Chain>> = Lock::new(Vec::new());

pub fn latch() -> &'static Latch {
    &SPARE.latch
}

/// Reserves up to `length` bytes for records and annexes. An id is a record's address over its size,
/// and is below [`RELEASED`]; and records lie above where a heap or a virtual machine would like to.
pub fn start(length: usize) -> Option<()> {
    const GIB: usize = 1 << 30;
    let length = (length / 2).min(16 * GIB);
    let records = [48 * GIB, 32 * GIB, 16 * GIB]
        .into_iter()
        .find_map(|start| memory::map_table_at(start, length))?;
    let annexes = memory::map_table(length)?;
    for start in [records, annexes] {
        // SAFETY: leaving them out of core dumps discards nothing.
        unsafe { memory::advise(&(start..start + length), libc::MADV_DONTDUMP) };
    }
    ANNEXES.set(annexes.wrapping_sub(records));
    NEXT_ID.set((records / size_of::<Object>()) as u32);
    forget_all();
    LAST_ID.set(((records + length) / size_of::<Object>() - 1) as u32);
    Some(())
}

/// In a forked child: every object so far is the parent's.
pub fn forget_all() {
    FIRST_ID.set(NEXT_ID.get());
    shadow::first_id().set(NEXT_ID.get());
    SPARE.with(Vec::clear);
}

/// An object's record.
#[derive(Clone, Copy)]
pub struct Known(pub &'static Object);

/// A record outside the array, of an object that is gone.
// SAFETY: zeros are valid for it.
pub static NO_OBJECT: Object = unsafe { std::mem::zeroed() };

impl Known {
    #[inline(always)]
    fn address(self) -> usize {
        std::ptr::from_ref(self.0) as usize
    }

    #[inline(always)]
    pub fn id(self) -> u32 {
        (self.address() / size_of::<Object>()) as u32
    }

    /// Its position among this process's records, below [`count`].
    #[inline(always)]
    pub fn index(self) -> usize {
        self.id().wrapping_sub(FIRST_ID.get()) as usize
    }

    #[inline(always)]
    pub(super) fn annex(self) -> &'static Annex {
        const _: () = assert!(size_of::<Annex>() == size_of::<Object>());
        // SAFETY: each record has one, and zeros are valid for it.
        unsafe { &*(self.address().wrapping_add(ANNEXES.get()) as *const Annex) }
    }
}

impl std::ops::Deref for Known {
    type Target = Object;

    #[inline(always)]
    fn deref(&self) -> &Object {
        self.0
    }
}

#[inline(always)]
fn record(id: u32) -> Known {
    // SAFETY: every id was handed out by `refill`, below the capacity; zeros are a valid record.
    let record = unsafe {
        NonNull::new_unchecked((id as usize * size_of::<Object>()) as *mut Object).as_ref()
    };
    Known(record)
}

/// The record that the shadow or a list names: none for 0, a parent's object or a released slot.
/// Its object may be gone.
#[inline(always)]
pub fn by_id(id: u32) -> Option<Known> {
    (id as i32 >= FIRST_ID.get() as i32).then(|| record(id))
}

/// The same for a caller that will check the object's stack, which no parent's object passes.
#[inline(always)]
pub fn by_any_id(id: u32) -> Option<Known> {
    (id as i32 > 0).then(|| record(id))
}

/// The object that a slot counts for, unless it is gone.
#[inline(always)]
pub fn in_slot(slot: &Half) -> Option<Known> {
    by_id(slot.get()).filter(|object| object.has(marks::ALLOCATED))
}

/// The ids that objects of this process may have.
fn ids() -> Range<u32> {
    FIRST_ID.get()..NEXT_ID.get()
}

/// How many records this process has used.
pub fn count() -> usize {
    ids().len()
}

/// Every object that has not been freed.
pub fn all() -> impl Iterator<Item = Known> {
    ids()
        .map(record)
        .filter(|object| object.has(marks::ALLOCATED))
}

/// Spare records, linked through their stamps. The one given up last is used first, while it is
/// still cached.
#[derive(Default)]
pub struct Chain {
    first: Half,
    length: Half,
}

impl Chain {
    #[inline(always)]
    pub fn push(&self, object: Known) {
        object.stamp.set(self.first.get());
        self.first.set(object.id());
        self.length.set(self.length.get() + 1);
    }

    #[inline(always)]
    fn pop(&self) -> Option<Known> {
        let object = record(Some(self.first.get()).filter(|&id| id != 0)?);
        self.first.set(object.stamp.get());
        self.length.set(self.length.get() - 1);
        Some(object)
    }

    fn take(&self) -> Chain {
        let taken = Chain {
            first: Half::new(self.first.get()),
            length: Half::new(self.length.get()),
        };
        self.first.set(0);
        self.length.set(0);
        taken
    }
}

/// The records of a stack's objects that other stacks are done with, each with a count of 1 for
/// being here. Only an object's own stack gives up its record: a barrier there may have found the
/// object just before another thread freed it, and be about to change its count and stamp.
#[derive(Default)]
#[repr(align(64))]
pub struct Inbox {
    /// They are linked through their starts.
    first: Half,
}

impl Inbox {
    #[inline(always)]
    pub fn send(&self, object: Known) {
        let tag = tag_bits(object.tag());
        _ = self.first.0.fetch_update(Release, Relaxed, |next| {
            object.place.set(tag | next as usize);
            Some(object.id())
        });
    }

    pub fn take_all(&self) -> impl Iterator<Item = Known> {
        let linked = |id: u32| (id != 0).then(|| record(id));
        let first = linked(self.first.get()).and_then(|_| linked(self.first.0.swap(0, Acquire)));
        // Each link is read before its record is handed out.
        std::iter::successors(first, move |object| linked(object.start() as u32))
    }
}

/// One thread's spare records. The reserve keeps a thread at the edge of a batch off the lock.
#[derive(Default)]
pub struct SpareIds {
    current: Chain,
    reserve: Option<Chain>,
}

impl SpareIds {
    /// `spent` has the records that barriers have given up, which cannot reach the thread's state.
    #[inline(always)]
    pub fn take(&mut self, spent: &Chain) -> Option<Known> {
        self.current.pop().or_else(|| self.refill(spent))
    }

    #[inline(never)]
    fn refill(&mut self, spent: &Chain) -> Option<Known> {
        let spent = (spent.first.get() != 0).then(|| spent.take());
        self.current = spent.or_else(|| self.reserve.take()).unwrap_or_else(fetch);
        self.current.pop()
    }

    #[inline(always)]
    pub fn give(&mut self, object: Known) {
        if self.current.length.get() >= BATCH {
            self.share();
        }
        self.current.push(object);
    }

    /// Takes over a long chain from a stack, whose births may never be the ones to need a refill.
    pub fn relieve(spent: &Chain) {
        if spent.length.get() >= BATCH {
            SPARE.with(|spare| spare.push(spent.take()));
        }
    }

    #[cold]
    fn share(&mut self) {
        if let Some(surplus) = self.reserve.replace(self.current.take()) {
            SPARE.with(|spare| spare.push(surplus));
        }
    }
}

#[cold]
fn fetch() -> Chain {
    let fresh = || {
        let (chain, next) = (Chain::default(), NEXT_ID.get());
        (LAST_ID.get() - next >= BATCH).then_some(())?;
        NEXT_ID.set(next + BATCH);
        (next..next + BATCH)
            .rev()
            .for_each(|id| chain.push(record(id)));
        Some(chain)
    };
    let chain = SPARE.with(|spare| spare.pop().or_else(fresh));
    chain.unwrap_or_else(|| {
        status::stop(Stop::Memory);
        Chain::default()
    })
}
