//! Moves the homes of objects that were returned to a caller which ignored them.
//!
//! The shim counts an object dead when its frame returns and no caller reads `rax` or `rdx`. Only
//! the function's type tells a stale register from a result. A result outlives the call, used or not.

use crate::code::{Code, may_return_result_of};
use crate::profile::{Cohort, Home};
use crate::symbols::DebugInfo;
use stackable_format::Escape;

/// A fate whose objects died with the value that was in a register as their home returned.
pub struct WithResult {
    pub cohort: usize,
    pub fate: usize,
    /// 0 for `rax`, and 1 for `rdx`.
    pub word: usize,
    /// The recorded home, then the machine frames farther out, each with its place.
    pub frames: Vec<(Home, u32)>,
}

/// What the machine function around a place returns in one register.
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
    /// For each word of a result.
    pub fn at(debug: &DebugInfo<'_>, code: &mut Code<'_>, place: u64) -> Option<[Returns; 2]> {
        let address = place.checked_sub(1)?;
        let function = debug.calls(address).ok()?.first()?.entry?;
        let words = debug.pointer_results(address, function);
        let ranges = (words > 0).then(|| debug.ranges(address, function));
        let graph = ranges.flatten().map(|ranges| code.graph(&ranges));
        let call = graph.as_ref().and_then(|graph| graph.call_before(place));
        Some([0, 1].map(|word| match graph.as_ref().zip(call) {
            _ if word >= words => Returns::Nothing,
            Some((graph, call)) if !may_return_result_of(graph, call, word) => Returns::Other,
            _ => Returns::Same,
        }))
    }
}

impl WithResult {
    /// `returns` answers for a place.
    pub fn settle(&self, returns: impl Fn(u32) -> [Returns; 2], cohorts: &mut [Cohort]) {
        let returns = |place| returns(place)[self.word];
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
