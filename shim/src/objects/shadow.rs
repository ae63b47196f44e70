//! Shadow memory: which object each address belongs to, and which object each slot counts for.
//!
//! The address space is cut into regions. A region that holds anything of interest has a leaf:
//!
//! ```text
//! | an id for each slot | an id for each cell, at each grain | an id and a flag for each page |
//! ```
//!
//! A cell names the last object to have covered the cell's last word, and a page one that covered
//! all of it. Either may be out of date: only the object's record says where it lies.
//!
//! In the quick mode a leaf has only cells, which are [`QuickCell`]s.

use crate::system::cells::{Flag, Half, Word};
use crate::system::memory::{self, ADDRESS_BITS};
use crate::{recording, status};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// No allocator hands out a lower address.
pub const LOWEST_OBJECT: usize = 1 << 21;
/// Regions are small enough for a program under `ulimit -v` to afford a few.
pub const REGION_BITS: u32 = 24;
pub const REGION: usize = 1 << REGION_BITS;
/// A zone is named by the 16 bits of a value above these, and below its tags.
pub const ZONE_BITS: u32 = 32;
const ZONES: usize = 1 << 16;
pub(super) const PAGE: usize = 1024;
const CELLS_AT: usize = REGION / 2;
const PAGES_AT: usize = CELLS_AT + REGION;
const LEAF: usize = PAGES_AT + REGION / PAGE * size_of::<Page>();

/// The address of three tables, which generated code reaches with 32-bit constants:
///
/// ```text
/// | blank slots | a flag for each zone that has a leaf | each region's leaf, less the blank slots |
///                                                      ^
/// ```
///
/// So a region without a leaf seems to have slots that count for nothing.
static TABLES: Word = Word::new(0);
static GRAIN: Half = Half::new(Grain::GLIBC.0);
static PADDING: Word = Word::new(15);
/// Some object has cells at [`Grain::PACKED`] though that is not the usual grain.
static MIXED: Flag = Flag::new(false);

/// The size of a cell, as a power of two. No two blocks of an allocator start within one.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Grain(u32);

impl Grain {
    pub const GLIBC: Grain = Grain(5);
    pub const COLLECTOR: Grain = Grain(4);
    /// For allocators without headers.
    pub const PACKED: Grain = Grain(3);

    /// The grain that is looked at first.
    #[inline(always)]
    pub fn usual() -> Grain {
        Grain(GRAIN.get())
    }

    /// The grain for a block, by whether a collector made it. A collector that is loaded late has
    /// its objects looked up more slowly.
    #[inline(always)]
    pub fn of(collected: bool) -> Grain {
        match Grain::usual() {
            Grain::GLIBC if collected => {
                MIXED.set(true);
                Grain::PACKED
            }
            usual => usual,
        }
    }

    /// Whether some object has another than the usual one.
    #[inline(always)]
    pub fn is_mixed() -> bool {
        MIXED.get()
    }

    #[inline(always)]
    pub fn bytes(self) -> usize {
        1 << self.0
    }

    /// The number of the cell that holds an address.
    #[inline(always)]
    pub fn cell_of(self, address: usize) -> usize {
        address >> self.0
    }
}

pub(super) struct Page {
    pub(super) object: Half,
    /// Some slot in it may be counted.
    has_counted: Flag,
}

pub(super) type QuickCell = [Word; 2];

/// Maps the tables.
pub fn start(grain: Grain) -> Option<()> {
    let below = memory::PAGE + CELLS_AT + ZONES;
    let size = below + (size_of::<Word>() << (ADDRESS_BITS - REGION_BITS));
    TABLES.set(memory::map(0, size, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_32BIT)? + below);
    refine(grain, false);
    Some(())
}

/// Changes the usual grain, before there is any object. `unaligned` allows for blocks that start at
/// any address.
pub fn refine(grain: Grain, unaligned: bool) {
    GRAIN.set(grain.0);
    PADDING.set(match grain {
        _ if unaligned => 0,
        Grain::PACKED => 7,
        _ => 15,
    });
}

/// One less than the alignment that every block has.
#[inline(always)]
pub fn padding() -> usize {
    PADDING.get()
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
pub fn blank_slots() -> usize {
    zones() - CELLS_AT
}

/// Where generated code finds the lowest id of this process's objects.
pub fn first_id() -> &'static Half {
    // SAFETY: `start` has mapped a page below the tables.
    unsafe { &*((blank_slots() - memory::PAGE) as *const Half) }
}

/// Whether `malloc` packs blocks without headers, as allocators other than glibc's do.
#[inline(always)]
pub fn is_packed() -> bool {
    Grain::usual() == Grain::PACKED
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
    value >= LOWEST_OBJECT && zone(value).get()
}

#[inline(always)]
fn region_entry(regions: usize, address: usize) -> &'static Word {
    // SAFETY: hooks run only after `start`, and the table covers every untagged address.
    unsafe { &*(regions as *const Word).add(untagged(address) >> REGION_BITS) }
}

/// The shadow of one address.
#[derive(Clone, Copy)]
pub struct Spot {
    leaf: usize,
    pub address: usize,
}

#[inline(always)]
pub fn spot(address: usize) -> Option<Spot> {
    let tables = regions();
    let entry = region_entry(tables, address).get();
    let leaf = entry.wrapping_add(tables - ZONES - CELLS_AT);
    (entry != 0).then_some(Spot { leaf, address })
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
    let length = if status::counting() {
        LEAF
    } else {
        Grain::usual().cell_of(REGION) * size_of::<QuickCell>()
    };
    let Some(leaf) = memory::map_table(length) else {
        recording::update_process(|process| process.out_of_shadow = 1);
        return None;
    };
    // SAFETY: leaving the shadow out of core dumps discards nothing.
    unsafe { memory::advise(&(leaf..leaf + length), libc::MADV_DONTDUMP) };
    zone(address).set(true);
    let (entry, distance) = (
        region_entry(regions(), address),
        leaf.wrapping_sub(blank_slots()),
    );
    if entry
        .0
        .compare_exchange(0, distance, AcqRel, Acquire)
        .is_err()
    {
        // SAFETY: another thread's leaf won, and nothing has seen this one.
        unsafe { memory::unmap(leaf..leaf + length) };
    }
    spot(address)
}

impl Spot {
    #[inline(always)]
    pub(super) fn offset(self) -> usize {
        self.address % REGION
    }

    /// The id of the object that the slot counts for, or 0.
    #[inline(always)]
    pub fn slot(self) -> &'static Half {
        // SAFETY: within the leaf, which is never unmapped. Nothing asks in the quick mode.
        unsafe { &*(self.leaf as *const Half).add(self.offset() / 8) }
    }

    /// The cell before this one, and this one. The first cell of a region has a blank before it.
    #[inline(always)]
    pub(super) fn cells(self, grain: Grain) -> &'static [Half; 2] {
        // The cells of a grain start at their own number, so that all grains fit side by side.
        let index = grain.cell_of(self.offset() + REGION);
        // SAFETY: as above.
        unsafe {
            &*((self.leaf + CELLS_AT) as *const Half)
                .add(index - 1)
                .cast()
        }
    }

    #[inline(always)]
    pub(super) fn cell(self, grain: Grain) -> &'static Half {
        &self.cells(grain)[1]
    }

    #[inline(always)]
    pub(super) fn page(self) -> &'static Page {
        // SAFETY: as above.
        unsafe { &*((self.leaf + PAGES_AT) as *const Page).add(self.offset() / PAGE) }
    }

    #[inline(always)]
    pub(super) fn quick_cell(self) -> &'static QuickCell {
        // SAFETY: within the leaf. Nothing asks unless the mode is quick.
        unsafe { &*(self.leaf as *const QuickCell).add(Grain::usual().cell_of(self.offset())) }
    }

    #[inline(always)]
    pub fn will_count(self) {
        self.page().has_counted.set(true);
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
pub fn each_counted(range: Range<usize>, mut visit: impl FnMut(usize, &'static Half)) {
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
    mut visit: impl FnMut(usize, &'static Half) -> Option<()>,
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
