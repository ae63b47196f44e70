//! References that are stored in pieces: by an unaligned copy, or byte by byte.

use super::{barrier, counts};
use crate::frames::stack::Stack;
use crate::objects::{shadow, store};
use crate::system::memory;
use crate::thread::Pace;

/// What a slot holds once its word's high bytes look like an address's: a reference to no object.
const HALF_WRITTEN: u32 = store::RELEASED;
/// An address's zone lies in its bytes 4 and 5, and tags lie above.
const ZONE_BYTES: std::ops::Range<usize> = 4..6;

/// The two aligned words after `value` is stored `skew` bytes into the first.
#[inline(always)]
fn spliced([first, second]: [usize; 2], skew: usize, value: usize) -> [usize; 2] {
    let low_bytes = (1 << (skew * 8)) - 1;
    [
        first & low_bytes | value << (skew * 8),
        second & !low_bytes | value >> (64 - skew * 8),
    ]
}

/// A word is being stored at an address that is not a multiple of 8.
#[inline(never)]
pub fn unaligned(
    pace: &mut impl Pace,
    stack: &Stack,
    rsp: usize,
    address: usize,
    value: usize,
) -> Option<()> {
    // In a packed structure, copies would carry a reference on unseen.
    barrier::uncounted(pace, value)?;
    let (first, skew) = (address & !7, address % 8);
    if address < memory::PAGE || stack.is_young(address, rsp) {
        return Some(());
    }
    // SAFETY: the store touches both words.
    let words = unsafe { [memory::read(first), memory::read(first + 8)] };
    let [high_part, low_part] = spliced(words, skew, value);
    if skew < ZONE_BYTES.end && shadow::may_be_address(high_part) {
        pace.rare(|thread| {
            barrier::store_slowly(thread, stack, rsp, first, high_part);
            let slot = shadow::spot(first).map(shadow::Spot::slot);
            slot.filter(|slot| slot.get() == 0)
                .inspect(|slot| slot.set(HALF_WRITTEN));
        })?;
    }
    // Old high bytes under new text would look like a reference, so those must be new as well.
    let is_begun = || shadow::spot(first + 8).is_some_and(|spot| spot.slot().get() != 0);
    if shadow::may_be_address(low_part)
        && (skew > ZONE_BYTES.start || is_begun())
        && counts::target(low_part).is_some()
    {
        pace.rare(|thread| barrier::store_slowly(thread, stack, rsp, first + 8, low_part))?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn splicing_gives_what_memory_will_hold(before: [usize; 2], skew in 1..8usize, value: usize) {
            let mut bytes = before.map(usize::to_le_bytes);
            bytes.as_flattened_mut()[skew..skew + 8].copy_from_slice(&value.to_le_bytes());
            prop_assert_eq!(super::spliced(before, skew, value), bytes.map(usize::from_le_bytes));
        }
    }
}
