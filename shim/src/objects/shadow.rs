//! Shadow memory: which object each address belongs to, and which object each slot counts for.
//!
//! The address space is cut into regions. A region that holds anything of interest has a leaf:
//!
//! ```text
//! | a word for each slot | an object id for each granule | an id and a flag for each page |
//! ```
//!
//! Pages that lie wholly inside an object name it, so that a huge block costs little.

use crate::system::cells::{Flag, Half, Word};
use crate::system::memory::{self, ADDRESS_BITS};
use crate::{recording, status};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// No allocator hands out a lower address.
pub const LOWEST_OBJECT: usize = 1 << 21;
/// Regions are small enough for a program under `ulimit -v` to afford a few.
pub const REGION_BITS: u32 = 24;
pub(super) const REGION: usize = 1 << REGION_BITS;
/// A zone is named by the 16 bits of a value above these, and below its tags.
pub const ZONE_BITS: u32 = 32;
const ZONES: usize = 1 << 16;
pub(super) const PAGE: usize = 1024;
const GRANULES_AT: usize = REGION;
const PAGES_AT: usize = REGION + REGION / 2;
const LEAF: usize = PAGES_AT + REGION / PAGE * size_of::<Page>();

/// The address of two tables, which generated code reaches with 32-bit constants. Below it, a flag
/// for each zone that has a leaf. From it on, for each region, what to add to an address in it to
/// get that address's slot; or 0.
static TABLES: Word = Word::new(0);
static GRANULE_BITS: Half = Half::new(4);

pub(super) struct Page {
    pub(super) object: Half,
    /// Some slot in it may be counted.
    has_counted: Flag,
}

/// Maps the tables. `packed` says that objects may start at any multiple of 8.
pub fn start(packed: bool) -> Option<()> {
    let size = ZONES + (size_of::<Word>() << (ADDRESS_BITS - REGION_BITS));
    TABLES.set(memory::map(0, size, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_32BIT)? + ZONES);
    GRANULE_BITS.set(if packed { 3 } else { 4 });
    Some(())
}

#[inline(always)]
pub fn regions() -> usize {
    TABLES.get()
}

#[inline(always)]
pub fn zones() -> usize {
    TABLES.get() - ZONES
}

#[inline(always)]
pub fn granule() -> usize {
    1 << GRANULE_BITS.get()
}

/// The granules in `length` bytes, which are a whole number of them.
#[inline(always)]
pub(super) fn granule_count(length: usize) -> usize {
    length >> GRANULE_BITS.get()
}

/// Whether `malloc` packs blocks without headers, as allocators other than glibc's do.
#[inline(always)]
pub fn is_packed() -> bool {
    GRANULE_BITS.get() == 3
}

/// An address without the tags that a program may keep in the top 16 bits.
#[inline(always)]
pub fn untagged(value: usize) -> usize {
    value << (usize::BITS - ADDRESS_BITS) >> (usize::BITS - ADDRESS_BITS)
}

#[inline(always)]
fn zone(value: usize) -> &'static Flag {
    // SAFETY: hooks run only after `start`, and the table covers every zone.
    unsafe { &*(zones() as *const Flag).add((value >> ZONE_BITS) % ZONES) }
}

/// Vets a value that may be any number. Looking numbers up in the larger tables would touch a new
/// page of them every time.
#[inline(always)]
pub fn may_be_address(value: usize) -> bool {
    zone(value).get() && value >= LOWEST_OBJECT
}

#[inline(always)]
fn region_entry(address: usize) -> &'static Word {
    // SAFETY: hooks run only after `start`, and the table covers every untagged address.
    unsafe { &*(regions() as *const Word).add(untagged(address) >> REGION_BITS) }
}

/// The shadow of one address.
#[derive(Clone, Copy)]
pub struct Spot {
    leaf: usize,
    pub(super) offset: usize,
}

#[inline(always)]
pub fn spot(address: usize) -> Option<Spot> {
    let (address, offset) = (untagged(address), address % REGION);
    match region_entry(address).get() {
        0 => None,
        entry => Some(Spot {
            leaf: entry.wrapping_add(address - offset),
            offset,
        }),
    }
}

/// Like [`spot`], but maps the leaf if need be. If that fails, the recording says so.
#[inline(always)]
pub fn make_spot(address: usize) -> Option<Spot> {
    spot(address).or_else(|| crate::system::cold::aside(|| add_leaf(address)))
}

#[cold]
fn add_leaf(address: usize) -> Option<Spot> {
    // The program is about to fault on a wild address.
    (untagged(address) == address).then_some(())?;
    let unused = if status::counting() { 0 } else { GRANULES_AT };
    let length = LEAF - unused;
    let Some(mapped) = memory::map_table(length) else {
        recording::update_process(|process| process.out_of_shadow = 1);
        return None;
    };
    // SAFETY: leaving the shadow out of core dumps discards nothing.
    unsafe { memory::advise(&(mapped..mapped + length), libc::MADV_DONTDUMP) };
    let entry = (mapped - unused).wrapping_sub(address & !(REGION - 1));
    zone(address).set(true);
    if region_entry(address)
        .0
        .compare_exchange(0, entry, AcqRel, Acquire)
        .is_err()
    {
        // SAFETY: another thread's leaf won, and nothing has seen this one.
        unsafe { memory::unmap(mapped..mapped + length) };
    }
    spot(address)
}

impl Spot {
    /// The reference that the slot counts as, or 0. There are no slots in the quick mode.
    #[inline(always)]
    pub fn slot(self) -> &'static Word {
        // SAFETY: within the leaf, which is never unmapped.
        unsafe { &*((self.leaf + (self.offset & !7)) as *const Word) }
    }

    #[inline(always)]
    pub(super) fn granule(self) -> &'static Half {
        // SAFETY: as above.
        unsafe {
            &*((self.leaf + GRANULES_AT) as *const Half).add(self.offset >> GRANULE_BITS.get())
        }
    }

    #[inline(always)]
    pub(super) fn page(self) -> &'static Page {
        // SAFETY: as above.
        unsafe { &*((self.leaf + PAGES_AT) as *const Page).add(self.offset / PAGE) }
    }

    /// The id of the object here, or 0.
    #[inline(always)]
    pub fn object(self) -> u32 {
        match self.granule().get() {
            0 => self.page().object.get(),
            id => id,
        }
    }

    #[inline(always)]
    pub fn will_count(self) {
        self.page().has_counted.set(true);
    }

    /// The granules of `length` bytes from here, which must not leave the page.
    #[inline(always)]
    pub(super) fn granules(self, length: usize) -> &'static [Half] {
        let count = granule_count(length);
        // SAFETY: a page's granules are contiguous in the leaf.
        unsafe { std::slice::from_raw_parts(self.granule(), count) }
    }
}

/// Cuts a range at page boundaries, into addresses and lengths.
#[inline(always)]
pub(super) fn pieces(mut range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let length = range.len().min(PAGE - range.start % PAGE);
        range.start += length;
        (length > 0).then_some((range.start - length, length))
    })
}

/// The parts of a range, of any size, whose regions have a leaf.
pub fn shadowed_parts(range: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let regions = (range.start & !(REGION - 1)..range.end).step_by(REGION);
    let shadowed = regions.filter(|&start| zone(start).get() && spot(start).is_some());
    shadowed.map(|start| start.max(range.start)..(start + REGION).min(range.end))
}

/// Visits each counted slot that starts in a range, with its address.
#[inline(always)]
pub fn each_counted(range: Range<usize>, mut visit: impl FnMut(usize, &'static Word)) {
    try_each_counted(
        range,
        #[inline(always)]
        |address, slot| {
            visit(address, slot);
            Some(())
        },
    );
}

/// The same, until `visit` gives none.
#[inline(always)]
pub fn try_each_counted(
    range: Range<usize>,
    mut visit: impl FnMut(usize, &'static Word) -> Option<()>,
) -> Option<()> {
    for (address, length) in pieces(range.start & !7..range.end) {
        let Some(spot) = spot(address).filter(|spot| spot.page().has_counted.get()) else {
            continue;
        };
        // SAFETY: a page's slots are contiguous in the leaf.
        let slots = unsafe { std::slice::from_raw_parts(spot.slot(), length.div_ceil(8)) };
        let mut remain = length < PAGE;
        for (index, slot) in slots.iter().enumerate() {
            if slot.get() != 0 {
                visit(address + index * 8, slot)?;
                remain |= slot.get() != 0;
            }
        }
        if !remain && !crate::references::sharing::has_threads() {
            spot.page().has_counted.set(false);
        }
    }
    Some(())
}
