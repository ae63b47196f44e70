//! One step of unwinding.
//!
//! ```text
//!            | the caller's frame |
//!     CFA -> +--------------------+
//!    slot -> | return address     |
//!            | saved rbp, locals  |
//!     rsp -> +--------------------+
//! ```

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

    /// Steps to the caller. `read` is asked only for words a little above the cursor.
    #[inline(always)]
    pub fn step(self, from: Cursor, read: impl Fn(usize) -> usize) -> Option<Cursor> {
        let above = |address: usize| {
            (address.wrapping_sub(from.slot + 1) < LARGEST_FRAME).then_some(address)
        };
        let cfa = match self.base {
            Base::Rsp => (from.slot + 8).wrapping_add_signed(self.offset as isize),
            Base::Rbp => from.rbp.wrapping_add_signed(self.offset as isize),
            Base::LoadedFromRbp => read(above(from.rbp.wrapping_add_signed(self.offset as isize))?),
        };
        let slot = above(cfa.wrapping_sub(8))?;
        let rbp = match self.rbp {
            SavedRbp::Unchanged => from.rbp,
            SavedRbp::FromCfa => read(above(cfa.wrapping_add_signed(self.rbp_offset as isize))?),
            SavedRbp::FromRbp => read(above(
                from.rbp.wrapping_add_signed(self.rbp_offset as isize),
            )?),
        };
        Some(Cursor { slot, rbp })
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
