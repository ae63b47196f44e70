//! Moves the homes of objects that were returned to a caller which ignored them.
//!
//! The shim counts an object dead when its frame returns and no caller reads `rax`. Only the
//! function's type tells a stale register from a result. A result outlives the call, used or not.

use crate::code::{Code, may_return_result_of};
use crate::profile::{Cohort, Home};
use crate::symbols::DebugInfo;
use stackable_format::Escape;

/// A fate whose objects died with the value that was in `rax` as their home returned.
pub struct WithResult {
    pub cohort: usize,
    pub fate: usize,
    /// The recorded home, then the machine frames farther out, each with its place.
    pub frames: Vec<(Home, u32)>,
}

/// What the machine function around a place returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Returns {
    /// No pointer, or there is no debug information to say.
    #[default]
    Nothing,
    /// Perhaps a pointer, but not the result of the call at this place.
    Other,
    /// Perhaps a pointer, and perhaps the result of that call.
    Same,
}

impl Returns {
    pub fn at(debug: &DebugInfo<'_>, code: &mut Code<'_>, place: u64) -> Option<Returns> {
        let address = place.checked_sub(1)?;
        let function = debug.calls(address).ok()?.first()?.entry?;
        if !debug.may_return_pointer(address, function) {
            return Some(Returns::Nothing);
        }
        let is_replaced = debug.ranges(address, function).is_some_and(|ranges| {
            let graph = code.graph(&ranges);
            (graph.call_before(place)).is_some_and(|call| !may_return_result_of(&graph, call))
        });
        Some(if is_replaced {
            Returns::Other
        } else {
            Returns::Same
        })
    }
}

impl WithResult {
    /// `returns` answers for a place.
    pub fn settle(&self, returns: impl Fn(u32) -> Returns, cohorts: &mut [Cohort]) {
        let mut frames = self.frames.iter();
        if (frames.next()).is_none_or(|&(_, place)| returns(place) == Returns::Nothing) {
            return;
        }
        let fate = &mut cohorts[self.cohort].fates[self.fate];
        fate.escape = fate.escape.max(Escape::Returned);
        fate.home = frames
            .find(|&&(_, place)| returns(place) != Returns::Same)
            .map(|&(home, _)| home);
    }
}
