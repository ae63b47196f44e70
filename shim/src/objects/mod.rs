//! Objects: their records, the shadow that finds them, and their births and frees.

mod claims;
pub mod life;
pub mod record;
pub mod shadow;
pub mod store;
pub mod tally;

use store::Known;

/// The object that a value points into, tags ignored.
#[inline(always)]
pub fn at(value: usize) -> Option<Known> {
    shadow::may_be_address(value).then_some(())?;
    in_spot(shadow::spot(value)?)
}

#[inline(always)]
pub fn in_spot(spot: shadow::Spot) -> Option<Known> {
    store::by_id(spot.object())
}

/// The object that starts at `address`.
#[inline(always)]
pub fn starting_at(address: usize) -> Option<Known> {
    at(address).filter(|object| object.start.get() == address)
}
