//! Which object each granule and page of the shadow belongs to.

use super::shadow::{PAGE, REGION, granule_count, make_spot, pieces, spot};
use crate::system::cells::Half;
use crate::system::memory;
use std::ops::Range;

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
            count: granule_count(length),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::shadow::{Spot, start};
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
