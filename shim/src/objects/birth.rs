//! What both modes keep of an object: when, where and on which stack it was born.

use crate::frames::context::{self, Context};

/// What each birth adds to its stack's clock. The bits below are left for a context's id.
pub const TICK: usize = 1 << context::ID_BITS;

#[derive(Clone, Copy)]
pub struct Birth {
    /// The time on its stack's clock, plus its context's id.
    pub time: usize,
    pub depth: u32,
    /// The id of the stack.
    pub stack: u32,
}

impl Birth {
    #[inline(always)]
    pub fn context(self) -> &'static Context {
        context_at(self.time)
    }

    /// Its place among the births of its stack.
    #[inline(always)]
    pub fn number(self) -> usize {
        self.time / TICK
    }
}

/// The context in a [`Birth::time`].
#[inline(always)]
pub fn context_at(time: usize) -> &'static Context {
    context::by_id((time % TICK) as u32)
}
