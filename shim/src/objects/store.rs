//! The array of object records, and the references that name them.

use super::record::{Object, state};
use crate::status;
use crate::system::cells::Half;
use crate::system::lock::{Latch, Lock};
use crate::system::memory;
use stackable_format::Stop;
use std::ops::Range;
use std::ptr::NonNull;

/// Ids pass between threads this many at a time.
const BATCH: u32 = 256;

static LAST_ID: Half = Half::new(0);
/// Lower ids mean no object: 0 always, and in a forked child those of the parent's objects.
static FIRST_ID: Half = Half::new(1);
static NEXT_ID: Half = Half::new(1);
static SPARE: Lock<Vec<u32>> = Lock::new(Vec::new());

pub fn latch() -> &'static Latch {
    &SPARE.latch
}

/// Reserves `length` bytes for records. An id is a record's address over its size, so they must lie
/// in the lowest 256 GiB; and above where a heap or a virtual machine would like to be.
pub fn start(length: usize) -> Option<()> {
    const GIB: usize = 1 << 30;
    let records = [192 * GIB, 128 * GIB, 64 * GIB]
        .into_iter()
        .find_map(|start| memory::map_table_at(start, length))?;
    // SAFETY: leaving the records out of core dumps discards nothing.
    unsafe { memory::advise(&(records..records + length), libc::MADV_DONTDUMP) };
    FIRST_ID.set((records / size_of::<Object>()) as u32);
    NEXT_ID.set(FIRST_ID.get());
    LAST_ID.set(((records + length) / size_of::<Object>() - 1) as u32);
    Some(())
}

/// In a forked child: every object so far is the parent's.
pub fn forget_all() {
    FIRST_ID.set(NEXT_ID.get());
    SPARE.with(Vec::clear);
}

/// An object's record.
#[derive(Clone, Copy)]
pub struct Known(&'static Object);

impl Known {
    #[inline(always)]
    pub fn id(self) -> u32 {
        (std::ptr::from_ref(self.0) as usize / size_of::<Object>()) as u32
    }

    /// Its position among this process's records, below [`count`].
    #[inline(always)]
    pub fn index(self) -> usize {
        self.id().wrapping_sub(FIRST_ID.get()) as usize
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

/// The object with an id that was read from the shadow.
#[inline(always)]
pub(super) fn by_id(id: u32) -> Option<Known> {
    (id >= FIRST_ID.get()).then(|| record(id))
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
        .filter(|object| object.state.get() != state::UNUSED)
}

/// What a counted slot holds: an id in the low half and its generation in the high half. Most
/// objects are freed while slots still name them, and the generation makes those stale.
pub mod reference {
    use super::{Known, by_id};

    /// Set in the slots of a dead object, which no longer count, but show what its death released.
    pub const RELEASED: usize = 1 << 63;

    #[inline(always)]
    pub fn to(object: Known) -> usize {
        (object.generation.get() as usize) << 32 | object.id() as usize
    }

    /// The object that a reference counts for: none if it is 0, stale or released.
    #[inline(always)]
    pub fn target(reference: usize) -> Option<Known> {
        by_id(reference as u32).filter(|&object| to(object) == reference)
    }
}

/// One thread's spare records. The one given up last is used first, while it is still cached.
#[derive(Default)]
pub struct SpareIds(Vec<u32>);

impl SpareIds {
    #[inline(always)]
    pub fn take(&mut self) -> Option<Known> {
        self.0.pop().or_else(|| self.refill()).map(record)
    }

    #[cold]
    fn refill(&mut self) -> Option<u32> {
        SPARE.with(|spare| {
            self.0
                .extend(spare.drain(spare.len().saturating_sub(BATCH as usize)..));
            let next = NEXT_ID.get();
            if self.0.is_empty() && LAST_ID.get() - next >= BATCH {
                NEXT_ID.set(next + BATCH);
                self.0.extend((next..next + BATCH).rev());
            }
        });
        if self.0.is_empty() {
            status::stop(Stop::Memory);
        }
        self.0.pop()
    }

    #[inline(always)]
    pub fn give(&mut self, object: Known) {
        object.state.set(state::UNUSED);
        object
            .generation
            .set((object.generation.get() + 1) % (reference::RELEASED >> 32) as u32);
        self.0.push(object.id());
        if self.0.len() >= 4 * BATCH as usize {
            self.share();
        }
    }

    #[cold]
    fn share(&mut self) {
        SPARE.with(|spare| spare.extend(self.0.drain(..2 * BATCH as usize)));
    }
}
