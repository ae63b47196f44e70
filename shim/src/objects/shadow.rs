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
const REGION: usize = 1 << REGION_BITS;
/// A zone is named by the 16 bits of a value above these, and below its tags.
pub const ZONE_BITS: u32 = 32;
const ZONES: usize = 1 << 16;
const PAGE: usize = 1024;
const GRANULES_AT: usize = REGION;
const PAGES_AT: usize = REGION + REGION / 2;
const LEAF: usize = PAGES_AT + REGION / PAGE * size_of::<Page>();

/// The address of two tables, which generated code reaches with 32-bit constants. Below it, a flag
/// for each zone that has a leaf. From it on, for each region, what to add to an address in it to
/// get that address's slot; or 0.
static TABLES: Word = Word::new(0);
static GRANULE_BITS: Half = Half::new(4);

struct Page {
    object: Half,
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
    offset: usize,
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
    fn granule(self) -> &'static Half {
        // SAFETY: as above.
        unsafe {
            &*((self.leaf + GRANULES_AT) as *const Half).add(self.offset >> GRANULE_BITS.get())
        }
    }

    #[inline(always)]
    fn page(self) -> &'static Page {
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

/// The granules of a range of whole granules that is too short to hold a page.
#[derive(Clone, Copy)]
struct Few {
    first: usize,
    count: usize,
}

impl Few {
    #[inline(always)]
    fn of(range: &Range<usize>) -> Option<Few> {
        let length = range.end - range.start;
        let spot =
            spot(range.start).filter(|spot| length < PAGE && spot.offset + length <= REGION)?;
        Some(Few {
            first: std::ptr::from_ref(spot.granule()) as usize,
            count: length >> GRANULE_BITS.get(),
        })
    }

    /// Sizes vary at random, so a loop over single granules would be mispredicted half the time.
    /// This visits them in overlapping fours, or else as first, middle and last.
    #[inline(always)]
    fn each(self, mut four: impl FnMut(usize), mut one: impl FnMut(usize)) {
        let at = |index: usize| self.first + index * size_of::<Half>();
        if self.count < 4 {
            return [0, self.count / 2, self.count - 1]
                .into_iter()
                .for_each(|index| one(at(index)));
        }
        four(at(0));
        four(at(self.count - 4));
        let mut index = 4;
        while index + 4 < self.count {
            four(at(index));
            index += 4;
        }
    }

    #[inline(always)]
    fn are_vacant(self) -> bool {
        let (mut wide, mut narrow) = (0u128, 0u32);
        // SAFETY: all lie in one leaf's granules.
        unsafe {
            self.each(
                |at| wide |= memory::read::<u128>(at),
                |at| narrow |= memory::read::<u32>(at),
            )
        };
        wide | u128::from(narrow) == 0
    }

    #[inline(always)]
    fn set(self, id: u32) {
        // SAFETY: all lie in one leaf's granules, and stand for the one object's memory.
        unsafe { self.each(|at| memory::write(at, [id; 4]), |at| memory::write(at, id)) }
    }
}

/// Gives a range of whole granules to an object. `displaced` first gets each id found in
/// the way; beneath whole pages only if `thorough`, since that reads as much as the block is long.
#[inline(always)]
pub fn claim(
    range: Range<usize>,
    id: u32,
    thorough: bool,
    displaced: impl FnMut(u32),
) -> Option<()> {
    let in_page = |address| spot(address).is_some_and(|spot| spot.page().object.get() != 0);
    if let Some(few) = Few::of(&range).filter(|few| few.count > 0 && few.are_vacant())
        && !(thorough && (in_page(range.start) || in_page(range.end - 1)))
    {
        few.set(id);
        return Some(());
    }
    claim_piecewise(range, id, thorough, displaced)
}

#[inline(never)]
fn claim_piecewise(
    range: Range<usize>,
    id: u32,
    thorough: bool,
    mut displaced: impl FnMut(u32),
) -> Option<()> {
    for (address, length) in pieces(range) {
        let spot = make_spot(address)?;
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
            for cell in spot.granules(length) {
                vacate(cell);
                cell.set(id);
            }
        }
    }
    Some(())
}

/// Undoes [`claim`] for an object whose memory no other can have yet.
#[inline(always)]
pub fn disclaim_whole(range: Range<usize>, id: u32) {
    match Few::of(&range) {
        Some(few) => few.set(0),
        None => disclaim(range, id),
    }
}

/// Undoes [`claim`], except where another object has moved in.
#[inline(never)]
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_object_owns_exactly_its_granules(first in 0..200usize, length in 1..5000usize) {
            static START: std::sync::Once = std::sync::Once::new();
            START.call_once(|| start(false).unwrap());
            // Across the boundary between two regions.
            let range = (7 << 32) - first * 16..(7 << 32) - first * 16 + length.next_multiple_of(16);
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
