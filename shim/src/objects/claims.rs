//! Writes an object's id into the cells and pages of the shadow.
//!
//! An object claims each cell whose last word it covers. So an address belongs to the object of its
//! page, of its cell or, if a block ends within that cell, of the cell before. Claims are never
//! taken back, but for the first cell's: that spares the next birth there a look at the record.

use super::shadow::{Grain, PAGE, REGION, make_spot, pieces, spot};
use super::store;
use crate::system::cells::Half;
use crate::system::memory;
use std::ops::Range;

/// The cells of a range that is too short to hold a page.
#[derive(Clone, Copy)]
struct Few {
    first: &'static Half,
    count: usize,
}

impl Few {
    #[inline(always)]
    fn of(range: &Range<usize>, grain: Grain) -> Option<Few> {
        let length = range.end - range.start;
        let spot = spot(range.start)
            .filter(|spot| length < PAGE && spot.offset() + length + grain.bytes() <= REGION)?;
        Some(Few {
            first: spot.cell(grain),
            count: (grain.cell_of(range.end) - grain.cell_of(range.start)).max(1),
        })
    }

    /// Sizes vary at random, so a loop over single cells would be mispredicted half the time. This
    /// visits them in overlapping fours, or else as first, middle and last.
    #[inline(always)]
    fn each(self, mut four: impl FnMut(usize), mut one: impl FnMut(usize)) {
        let at = |index: usize| std::ptr::from_ref(self.first) as usize + index * size_of::<Half>();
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

    /// Whether all are blank or have this id.
    #[inline(always)]
    fn have_only(self, id: u32) -> bool {
        let other = |cell: u32| cell != 0 && cell != id;
        let (mut wide, mut narrow) = (false, false);
        // SAFETY: all lie in one leaf's cells.
        unsafe {
            self.each(
                |at| wide |= memory::read::<[u32; 4]>(at).map(other) != [false; 4],
                |at| narrow |= other(memory::read(at)),
            )
        };
        !(wide | narrow)
    }

    #[inline(always)]
    fn set(self, id: u32) {
        // SAFETY: all lie in one leaf's cells, and stand for the one object's memory.
        unsafe { self.each(|at| memory::write(at, [id; 4]), |at| memory::write(at, id)) }
    }
}

/// Gives a range to an object. `earlier` first gets the ids that were there, which may be those of
/// objects that still seem to lie in the range: all of them if `thorough`, else that at its start.
#[inline(always)]
pub fn claim(
    range: Range<usize>,
    grain: Grain,
    id: u32,
    thorough: bool,
    mut earlier: impl FnMut(u32),
) -> Option<()> {
    let Some(few) = Few::of(&range, grain) else {
        return claim_piecewise(range, grain, id, thorough, earlier);
    };
    let first = few.first.get();
    if thorough && first != 0 {
        look_ahead(&range, grain);
    }
    if first != 0 && first != id {
        earlier(first);
    }
    let page = |address| spot(address).map_or(0, |spot| spot.page().object.get());
    if thorough && !(few.have_only(first) && page(range.start) | page(range.end - 1) == 0) {
        return claim_piecewise(range, grain, id, thorough, earlier);
    }
    few.set(id);
    Some(())
}

/// A collector hands out a page's blocks in order, up or down. The objects that they will displace
/// died long ago, and nothing of theirs is cached.
#[inline(always)]
fn look_ahead(range: &Range<usize>, grain: Grain) {
    const BLOCKS: usize = 3;
    let distance = range.len() * BLOCKS;
    for address in [range.start.wrapping_sub(distance), range.start + distance] {
        if let Some(spot) = spot(address) {
            memory::prefetch(spot.slot());
            store::by_id(spot.cell(grain).get()).inspect(|object| memory::prefetch(object.0));
        }
    }
}

#[inline(never)]
fn claim_piecewise(
    range: Range<usize>,
    grain: Grain,
    id: u32,
    thorough: bool,
    mut earlier: impl FnMut(u32),
) -> Option<()> {
    let start = range.start;
    let end = range.end.max(start + grain.bytes());
    let mut last = 0;
    for (address, length) in pieces(start..end) {
        let spot = make_spot(address)?;
        let mut vacate = |cell: &Half| {
            if ![0, id, last].contains(&cell.get()) {
                last = cell.get();
                earlier(last);
            }
        };
        let count = grain.cell_of(address + length) - grain.cell_of(address);
        // SAFETY: a page's cells are contiguous in the leaf.
        let cells = unsafe { std::slice::from_raw_parts(spot.cell(grain), count) };
        if thorough || address == start {
            vacate(&spot.page().object);
            let looked_at = if thorough { count } else { count.min(1) };
            cells[..looked_at].iter().for_each(vacate);
        }
        spot.page().object.set(if length == PAGE { id } else { 0 });
        // Beneath whole pages, only the cell before the block's end is ever looked at.
        let skipped = match length {
            PAGE if address + PAGE + grain.bytes() > end => count - 1,
            PAGE => count,
            _ => 0,
        };
        cells[skipped..].iter().for_each(|cell| cell.set(id));
    }
    Some(())
}

/// Blanks the first cell of an object that is being freed.
#[inline(always)]
pub fn disclaim_start(start: usize, grain: Grain) {
    if let Some(spot) = spot(start) {
        spot.cell(grain).set(0);
    }
}

/// How many bytes at the start of two ranges with one start are claimed alike in both.
pub fn common_pages(one: &Range<usize>, other: &Range<usize>) -> usize {
    ((one.end.min(other.end) & !(PAGE - 1)).saturating_sub(PAGE)).saturating_sub(one.start)
}
