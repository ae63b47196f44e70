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

    /// Whether it leads on, from a frame that does not realign its stack.
    pub fn is_common(self) -> bool {
        self.0 != Self::END.0
            && !self.has(Self::LOADED | Self::SAVED_FROM_RBP)
            && self.rbp_offset() < 0
    }

    #[inline(always)]
    fn has(self, bits: usize) -> bool {
        self.0 & bits != 0
    }

    #[inline(always)]
    fn rbp_offset(self) -> isize {
        (self.0 as i32 >> Self::KIND_BITS) as isize
    }

    /// The kinds of frame alternate at random, so they are told apart without a branch.
    #[inline(always)]
    fn base_plus_offset(self, from: Cursor) -> usize {
        select_unpredictable(self.has(Self::FROM_RBP), from.rbp, from.slot + 8)
            .wrapping_add_signed(self.0 as isize >> 32)
    }

    #[inline(always)]
    fn caller(self, from: Cursor, slot: usize, saved_rbp: usize) -> Cursor {
        Cursor {
            slot,
            rbp: select_unpredictable(self.has(Self::RBP_SAVED), saved_rbp, from.rbp),
        }
    }

    /// Steps to the caller. `read` is asked only for words a little above the cursor.
    pub fn step(self, from: Cursor, read: impl Fn(usize) -> usize) -> Option<Cursor> {
        let above = |address: usize| {
            (address.wrapping_sub(from.slot + 1) < LARGEST_FRAME).then_some(address)
        };
        let mut cfa = self.base_plus_offset(from);
        if self.has(Self::LOADED) {
            cfa = read(above(cfa)?);
        }
        let slot = above(cfa.wrapping_sub(8))?;
        let rbp_base = if self.has(Self::SAVED_FROM_RBP) {
            from.rbp
        } else {
            cfa
        };
        Some(self.caller(
            from,
            slot,
            read(above(rbp_base.wrapping_add_signed(self.rbp_offset()))?),
        ))
    }

    /// How far above a frame's slot its caller's is, if `rbp` does not come into it.
    #[inline(always)]
    pub fn distance(self) -> Option<usize> {
        (!self.has(Self::FROM_RBP)).then_some(self.0 >> 32)
    }

    /// The same for a common rule, unless that leads above `last`.
    #[inline(always)]
    pub fn step_up_to(
        self,
        from: Cursor,
        last: usize,
        read: impl Fn(usize) -> usize,
    ) -> Option<Cursor> {
        let cfa = self.base_plus_offset(from);
        let slot = Some(cfa.wrapping_sub(8)).filter(|&slot| from.slot < slot && slot <= last)?;
        Some(self.caller(from, slot, read(cfa.wrapping_add_signed(self.rbp_offset()))))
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
