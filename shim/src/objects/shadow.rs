//! Shadow memory: which object each address belongs to, and which object each slot counts for.
//!
//! The address space is cut into regions. A region that holds anything of interest has a leaf:
//!
//! ```text
//! | a word for each slot | an object id for each granule | an id and a flag for each page |
//! ```
//!
//! Pages that lie wholly inside an object name it, so that a huge block costs little. The table of
//! regions also vets values: a number that is no pointer seldom finds a leaf to index.

use crate::status;
use crate::system::cells::{Flag, Half, Word};
use crate::system::memory::{self, ADDRESS_BITS};
use stackable_format::Stop;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// No allocator hands out a lower address.
pub const LOWEST_OBJECT: usize = 1 << 21;
const PAGE: usize = 1024;

/// For each region, what to add to an address in it to get that address's slot; or 0.
static REGIONS: Word = Word::new(0);
static REGION_BITS: Half = Half::new(0);
static REGION_SIZE: Word = Word::new(0);
static GRANULE_BITS: Half = Half::new(0);

struct Page {
    object: Half,
    /// Some slot in it may be counted.
    has_counted: Flag,
}

/// Maps the table of regions. `packed` says that objects may start at any multiple of 8.
pub fn start(scarce: bool, packed: bool) -> Option<()> {
    let bits = if scarce { 25 } else { 32 };
    // Generated code addresses the table with a 32-bit constant.
    let size = size_of::<Word>() << (ADDRESS_BITS - bits);
    REGIONS.set(memory::map(
        0,
        size,
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_32BIT,
    )?);
    REGION_BITS.set(bits);
    REGION_SIZE.set(1 << bits);
    GRANULE_BITS.set(if packed { 3 } else { 4 });
    Some(())
}

pub fn regions() -> usize {
    REGIONS.get()
}

pub fn region_bits() -> u32 {
    REGION_BITS.get()
}

#[inline(always)]
pub fn granule() -> usize {
    1 << GRANULE_BITS.get()
}

/// Whether `malloc` packs blocks without headers, as allocators other than glibc's do.
#[inline(always)]
pub fn is_packed() -> bool {
    GRANULE_BITS.get() == 3
}

/// An address without the tags that a program may keep in the top 16 bits.
#[inline(always)]
pub fn untagged(value: usize) -> usize {
    value & ((1 << ADDRESS_BITS) - 1)
}

#[inline(always)]
fn region_entry(address: usize) -> &'static Word {
    // SAFETY: hooks run only after `start`, and the table covers every untagged address.
    unsafe { &*(REGIONS.get() as *const Word).add(untagged(address) >> REGION_BITS.get()) }
}

/// The shadow of one address.
#[derive(Clone, Copy)]
pub struct Spot {
    leaf: usize,
    offset: usize,
}

#[inline(always)]
pub fn spot(address: usize) -> Option<Spot> {
    let address = untagged(address);
    let offset = address & (REGION_SIZE.get() - 1);
    match region_entry(address).get() {
        0 => None,
        entry => Some(Spot {
            leaf: entry.wrapping_add(address - offset),
            offset,
        }),
    }
}

/// Like [`spot`], but maps the leaf if need be. If that fails, recording stops.
#[inline(always)]
pub fn make_spot(address: usize) -> Option<Spot> {
    spot(address).or_else(|| crate::system::cold::aside(|| add_leaf(untagged(address))))
}

#[cold]
fn add_leaf(address: usize) -> Option<Spot> {
    let size = REGION_SIZE.get();
    let unused = if status::counting() { 0 } else { size };
    let length = size + size / 2 + size / PAGE * size_of::<Page>() - unused;
    let Some(mapped) = memory::map_table(length) else {
        status::stop(Stop::Memory);
        return None;
    };
    // SAFETY: leaving the shadow out of core dumps discards nothing.
    unsafe { memory::advise(&(mapped..mapped + length), libc::MADV_DONTDUMP) };
    let entry = (mapped - unused).wrapping_sub(address & !(size - 1));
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
    fn granule(self) -> &'static Half {
        // SAFETY: as above.
        unsafe {
            &*((self.leaf + REGION_SIZE.get()) as *const Half)
                .add(self.offset >> GRANULE_BITS.get())
        }
    }

    #[inline(always)]
    fn page(self) -> &'static Page {
        // SAFETY: as above.
        unsafe {
            &*((self.leaf + REGION_SIZE.get() / 2 * 3) as *const Page).add(self.offset / PAGE)
        }
    }

    /// The id of the object here, or 0.
    #[inline(always)]
    pub fn object(self) -> u32 {
        match self.page().object.get() {
            0 => self.granule().get(),
            id => id,
        }
    }

    #[inline(always)]
    pub fn count_as(self, reference: usize) {
        self.slot().set(reference);
        self.page().has_counted.set(true);
    }

    /// The granules of `length` bytes from here, which must not leave the page.
    #[inline(always)]
    fn granules(self, length: usize) -> &'static [Half] {
        let count = (length + granule() - 1) >> GRANULE_BITS.get();
        // SAFETY: a page's granules are contiguous in the leaf.
        unsafe { std::slice::from_raw_parts(self.granule(), count) }
    }
}

/// Cuts a range at page boundaries, into addresses and lengths.
#[inline(always)]
fn pieces(mut range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let length = range.len().min(PAGE - range.start % PAGE);
        range.start += length;
        (length > 0).then_some((range.start - length, length))
    })
}

/// Gives a range, which starts at a granule, to an object. `displaced` first gets each id found in
/// the way; beneath whole pages only if `thorough`, since that reads as much as the block is long.
#[inline(always)]
pub fn claim(range: Range<usize>, id: u32, thorough: bool, mut displaced: impl FnMut(u32)) {
    for (address, length) in pieces(range) {
        let Some(spot) = make_spot(address) else {
            return;
        };
        let mut vacate = |cell: &Half| match cell.get() {
            0 => {}
            other => displaced(other),
        };
        vacate(&spot.page().object);
        if length == PAGE {
            if thorough {
                spot.granules(length).iter().for_each(vacate);
            }
            spot.page().object.set(id);
        } else {
            // A block that another thread's `realloc` has just left still has the page.
            if spot.page().object.get() != 0 {
                spot.page().object.set(0);
            }
            for cell in spot.granules(length) {
                vacate(cell);
                cell.set(id);
            }
        }
    }
}

/// Undoes [`claim`], except where another object has moved in.
#[inline(always)]
pub fn disclaim(range: Range<usize>, id: u32) {
    for (address, length) in pieces(range) {
        let Some(spot) = spot(address) else { continue };
        let cells = if length == PAGE {
            std::slice::from_ref(&spot.page().object)
        } else {
            spot.granules(length)
        };
        cells
            .iter()
            .filter(|cell| cell.get() == id)
            .for_each(|cell| cell.set(0));
    }
}

/// How many bytes at the start of two ranges with one start are claimed alike in both.
pub fn common_pages(one: &Range<usize>, other: &Range<usize>) -> usize {
    (one.end.min(other.end) & !(PAGE - 1)).saturating_sub(one.start)
}

/// Visits each counted slot that starts in a range, with its address.
#[inline(always)]
pub fn each_counted(range: Range<usize>, mut visit: impl FnMut(usize, &'static Word)) {
    for (address, length) in pieces(range.start & !7..range.end) {
        let Some(spot) = spot(address).filter(|spot| spot.page().has_counted.get()) else {
            continue;
        };
        // SAFETY: a page's slots are contiguous in the leaf.
        let slots = unsafe { std::slice::from_raw_parts(spot.slot(), length.div_ceil(8)) };
        let mut remain = length < PAGE;
        for (index, slot) in slots.iter().enumerate() {
            if slot.get() != 0 {
                visit(address + index * 8, slot);
                remain |= slot.get() != 0;
            }
        }
        if !remain && !crate::references::sharing::has_threads() {
            spot.page().has_counted.set(false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_object_owns_exactly_its_granules(first in 0..200usize, length in 1..5000usize) {
            static START: std::sync::Once = std::sync::Once::new();
            START.call_once(|| start(false, false).unwrap());
            // Across the boundary between two regions.
            let range = (7 << 32) - first * 16..(7 << 32) - first * 16 + length;
            let owner = |address| spot(address).map_or(0, Spot::object);
            claim(range.clone(), 5, true, |_| panic!("the range is free"));
            for address in range.start - 40..range.end + 40 {
                let inside = (range.start..range.end.next_multiple_of(16)).contains(&address);
                prop_assert_eq!(owner(address | 0xfffc << 48), if inside { 5 } else { 0 });
            }
            let mut displaced = Vec::new();
            claim(range.clone(), 6, true, |id| displaced.push(id));
            prop_assert!(!displaced.is_empty() && displaced.iter().all(|&id| id == 5));
            disclaim(range.clone(), 6);
            prop_assert!(range.into_iter().all(|address| owner(address) == 0));
        }
    }
}
