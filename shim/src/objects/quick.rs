//! The quick mode's objects. Only their starts are ever looked up, so each is kept in the shadow of
//! its start: the time of its birth, and a word for the rest.

use super::birth::{Birth, TICK};
use super::shadow;
use crate::frames::context;

/// The bits that the second word has for each part, from the top; then [`BOXED`] and [`ODD`].
const SIZE_BITS: u32 = 21;
const STACK_BITS: u32 = 19;
const DEPTH_BITS: u32 = 22;
/// The parts did not fit, and the word is the address of an [`Object`].
const BOXED: usize = 2;
/// It starts in the second half of glibc's cell, which a collector that is loaded late may fill too.
const ODD: usize = 1;

#[inline(always)]
fn half(start: usize) -> usize {
    (start / 16) & ODD
}

#[derive(Clone, Copy)]
pub struct Object {
    pub birth: Birth,
    /// The largest that it has had.
    pub size: usize,
}

#[inline(always)]
fn pack(Object { birth, size }: Object) -> Option<usize> {
    let (stack, depth) = (birth.stack as usize, birth.depth as usize);
    (size >> SIZE_BITS | stack >> STACK_BITS | depth >> DEPTH_BITS == 0)
        .then_some(((size << STACK_BITS | stack) << DEPTH_BITS | depth) << 2)
}

#[inline(always)]
fn unpack(time: usize, rest: usize) -> Object {
    let field = |above: u32, bits: u32| (rest >> (above + 2)) % (1 << bits);
    Object {
        birth: Birth {
            time,
            depth: field(0, DEPTH_BITS) as u32,
            stack: field(DEPTH_BITS, STACK_BITS) as u32,
        },
        size: field(DEPTH_BITS + STACK_BITS, SIZE_BITS),
    }
}

/// Notes that an object starts at an address, in place of any that did before.
#[inline(always)]
pub fn put(start: usize, object: Object) {
    if let Some([time, rest]) = shadow::make_spot(start).map(shadow::Spot::quick_cell) {
        time.set(object.birth.time);
        rest.set(pack(object).unwrap_or_else(|| boxed(object)) | half(start));
    }
}

#[cold]
fn boxed(object: Object) -> usize {
    Box::into_raw(Box::new(object)) as usize | BOXED
}

/// Takes out the object that starts at an address, if one of this process's does.
#[inline(always)]
pub fn take(start: usize) -> Option<Object> {
    let [cell, rest] = shadow::spot(start)?.quick_cell();
    let time = Some(cell.get()).filter(|time| context::is_own((time % TICK) as u32))?;
    let rest = Some(rest.get() ^ half(start)).filter(|rest| rest & ODD == 0)?;
    cell.set(0);
    Some(match rest {
        // SAFETY: `boxed` made it, and clearing the time has made it this call's.
        rest if rest & BOXED != 0 => *unsafe { Box::from_raw((rest - BOXED) as *mut Object) },
        rest => unpack(time, rest),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn parts_come_back_or_are_refused(size in 0..1usize << 23, stack in 0..1u32 << 20, depth in 0..1u32 << 23) {
            let packed = pack(Object { birth: Birth { time: 9, depth, stack }, size });
            proptest::prop_assert_eq!(packed.is_some(), size < 1 << 21 && stack < 1 << 19 && depth < 1 << 22);
            if let Some(rest) = packed {
                let back = unpack(9, rest);
                proptest::prop_assert_eq!((back.size, back.birth.stack, back.birth.depth, rest & (BOXED | ODD)), (size, stack, depth, 0));
            }
        }
    }
}
