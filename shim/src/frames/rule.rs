//! One step of unwinding.
//!
//! ```text
//!            | the caller's frame |
//!     CFA -> +--------------------+
//!    slot -> | return address     |
//!            | saved rbp, locals  |
//!     rsp -> +--------------------+
//! ```

use std::hint::select_unpredictable;

/// What the canonical frame address is reckoned from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    Rsp,
    Rbp,
    /// The word at `rbp + offset`, in a function that realigns its stack.
    LoadedFromRbp,
}

/// Where the caller's `rbp` is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SavedRbp {
    Unchanged,
    FromCfa,
    FromRbp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub base: Base,
    pub rbp: SavedRbp,
    pub offset: i32,
    pub rbp_offset: i32,
}

/// A frame that has made a call: where that call's return address is, and the frame's `rbp`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    pub slot: usize,
    pub rbp: usize,
}

/// A frame larger than this means that a register or a table is wrong.
const LARGEST_FRAME: usize = 1 << 30;

impl Rule {
    /// The rule at a function's first instruction.
    pub const ENTRY: Rule = Rule {
        base: Base::Rsp,
        rbp: SavedRbp::Unchanged,
        offset: 8,
        rbp_offset: 0,
    };

    /// The same rule for when the shim's code has lowered `rsp` by `bytes`.
    pub fn lowered(self, bytes: usize) -> Rule {
        let extra = if self.base == Base::Rsp {
            bytes as i32
        } else {
            0
        };
        Rule {
            offset: self.offset.saturating_add(extra),
            ..self
        }
    }

    /// A rule whose saved `rbp` is too far away ends a walk.
    pub fn pack(self) -> Packed {
        let bit = |set: bool, bit: usize| if set { bit } else { 0 };
        // An unchanged `rbp` is "loaded" from the return slot, which can always be read.
        let rbp_offset = if self.rbp == SavedRbp::Unchanged {
            -8
        } else {
            self.rbp_offset
        };
        let kinds = bit(self.base != Base::Rsp, Packed::FROM_RBP)
            | bit(self.rbp != SavedRbp::Unchanged, Packed::RBP_SAVED)
            | bit(self.base == Base::LoadedFromRbp, Packed::LOADED)
            | bit(self.rbp == SavedRbp::FromRbp, Packed::SAVED_FROM_RBP);
        match rbp_offset.checked_mul(1 << Packed::KIND_BITS) {
            Some(shifted) => Packed((self.offset as usize) << 32 | shifted as u32 as usize | kinds),
            None => Packed::END,
        }
    }
}

/// A rule in one word: its offset, then that of `rbp`, then four bits for its kind.
#[derive(Clone, Copy)]
pub struct Packed(pub usize);

impl Packed {
    /// It leads nowhere: the frame would have no size.
    pub const END: Packed = Packed(0);
    const FROM_RBP: usize = 1;
    const RBP_SAVED: usize = 2;
    const LOADED: usize = 4;
    const SAVED_FROM_RBP: usize = 8;
    const KIND_BITS: u32 = 4;

    /// Steps to the caller. `read` is asked only for words a little above the cursor. The kinds of
    /// frame alternate at random, so the common ones are told apart without a branch.
    #[inline(always)]
    pub fn step(self, from: Cursor, read: impl Fn(usize) -> usize) -> Option<Cursor> {
        let has = |bits: usize| self.0 & bits != 0;
        let above = |address: usize| {
            (address.wrapping_sub(from.slot + 1) < LARGEST_FRAME).then_some(address)
        };
        let (offset, rbp_offset) = (
            self.0 as isize >> 32,
            (self.0 as i32 >> Self::KIND_BITS) as isize,
        );
        let mut cfa = select_unpredictable(has(Self::FROM_RBP), from.rbp, from.slot + 8)
            .wrapping_add_signed(offset);
        let mut rbp_base = cfa;
        if has(Self::LOADED | Self::SAVED_FROM_RBP) {
            cfa = if has(Self::LOADED) {
                read(above(cfa)?)
            } else {
                cfa
            };
            rbp_base = if has(Self::SAVED_FROM_RBP) {
                from.rbp
            } else {
                cfa
            };
        }
        let slot = above(cfa.wrapping_sub(8))?;
        let saved = read(above(rbp_base.wrapping_add_signed(rbp_offset))?);
        Some(Cursor {
            slot,
            rbp: select_unpredictable(has(Self::RBP_SAVED), saved, from.rbp),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STACK: [usize; 8] = [0, 0, 56, 0, 777, 0, 888, 0];

    fn step(
        base: Base,
        offset: i32,
        rbp: SavedRbp,
        rbp_offset: i32,
        from: usize,
    ) -> Option<(usize, usize)> {
        let next = Rule {
            base,
            rbp,
            offset,
            rbp_offset,
        }
        .pack()
        .step(Cursor { slot: 0, rbp: from }, |at| STACK[at / 8]);
        next.map(|cursor| (cursor.slot, cursor.rbp))
    }

    #[test]
    fn each_kind_of_frame_is_left() {
        assert_eq!(
            step(Base::Rsp, 16, SavedRbp::Unchanged, 0, 5),
            Some((16, 5))
        );
        assert_eq!(
            step(Base::Rbp, 16, SavedRbp::FromCfa, -16, 48),
            Some((56, 888))
        );
        assert_eq!(
            step(Base::LoadedFromRbp, -16, SavedRbp::FromRbp, 0, 32),
            Some((48, 777))
        );
    }

    #[test]
    fn a_wild_frame_pointer_is_not_followed() {
        assert_eq!(step(Base::Rbp, 16, SavedRbp::FromCfa, -16, 1 << 40), None);
        assert_eq!(
            step(Base::LoadedFromRbp, -16, SavedRbp::FromRbp, 0, 8),
            None
        );
    }
}
