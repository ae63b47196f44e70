//! Finds the object that an address lies in, while references are counted.

use super::record::marks;
use super::shadow::{self, Grain, Spot};
use super::store::{self, Known};
use crate::frames::stack::Stack;
use crate::thread::Pace;

/// The object that a value points into, tags ignored.
#[inline(always)]
pub fn at(value: usize) -> Option<Known> {
    shadow::may_be_address(value).then_some(())?;
    in_spot(shadow::spot(value)?)
}

#[inline(always)]
pub fn in_spot(spot: Spot) -> Option<Known> {
    let holding = |id| store::by_id(id).filter(|object| object.contains(spot.address));
    plainly(spot, holding).unwrap_or_else(|| at_edge(shadow::untagged(spot.address)))
}

/// The same, unless the pace gives up.
#[inline(always)]
pub fn look_up<P: Pace>(stack: &Stack, spot: Spot) -> Option<Option<Known>> {
    if P::THOROUGH {
        return Some(in_spot(spot));
    }
    plainly(spot, |id| {
        store::by_any_id(id).filter(|object| object.contains_on(stack, spot.address))
    })
}

/// The object that `holding` accepts, or that there is none; unless it takes [`at_edge`] to tell.
#[inline(always)]
fn plainly(spot: Spot, holding: impl Fn(u32) -> Option<Known>) -> Option<Option<Known>> {
    let [before, cell] = spot.cells(Grain::usual());
    let cell = cell.get();
    if let Some(object) = holding(cell) {
        return Some(Some(object));
    }
    let (page, before) = (spot.page().object.get(), before.get());
    if let Some(object) = holding(page).or_else(|| holding(before)) {
        return Some(Some(object));
    }
    let starts_region = spot.offset() < Grain::GLIBC.bytes();
    (cell | before | page == 0 && !starts_region && !Grain::is_mixed()).then_some(None)
}

/// Looks everywhere, and takes in the padding after an object.
#[inline(never)]
fn at_edge(address: usize) -> Option<Known> {
    let holding = |id| {
        store::by_id(id)
            .filter(|object| object.has(marks::ALLOCATED) && object.extent().contains(&address))
    };
    let in_cell = |address, grain| holding(shadow::spot(address)?.cell(grain).get());
    let usual = Grain::usual();
    in_cell(address, usual)
        .or_else(|| in_cell(address.wrapping_sub(usual.bytes()), usual))
        .or_else(|| holding(shadow::spot(address)?.page().object.get()))
        .or_else(|| Grain::is_mixed().then(|| in_cell(address, Grain::PACKED))?)
}

/// The object that starts at `address`.
#[inline(always)]
pub fn starting_at(address: usize) -> Option<Known> {
    in_spot(shadow::spot(address)?).filter(|object| object.start() == address)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::claims::claim;
    use crate::objects::record::traits;
    use crate::objects::store::{Chain, SpareIds};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Blocks laid out as glibc does, across the boundary between two regions, and over what
        /// earlier cases left there.
        #[test]
        fn an_object_owns_exactly_its_extent(first in 0..200usize, sizes in prop::collection::vec(prop_oneof![0..100usize, 0..4000usize], 1..8)) {
            static START: std::sync::Once = std::sync::Once::new();
            crate::status::choose_mode(true);
            START.call_once(|| shadow::start(Grain::GLIBC).and(store::start(1 << 26)).unwrap());
            let (lowest, mut spare) = ((7 << 32) - first * 16, SpareIds::default());
            let mut next = lowest;
            let objects: Vec<Known> = sizes.iter().map(|size| {
                let object = spare.take(&Chain::default()).unwrap();
                object.marks.set(marks::ALLOCATED);
                object.traits.set(traits::SPACED);
                object.move_to(next..next + size);
                claim(object.extent(), Grain::GLIBC, object.id(), false, drop);
                next += (size + 8).next_multiple_of(16).max(32);
                object
            }).collect();
            for address in (lowest - 40..next + 40).step_by(4) {
                let owner = objects.iter().find(|object| object.extent().contains(&address));
                prop_assert_eq!(at(address | 0xfffc << 48).map(Known::id), owner.map(|owner| owner.id()));
            }
            for object in objects {
                object.marks.set(0);
                object.reach.set(0);
            }
        }
    }
}
