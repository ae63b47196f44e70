//! Tries verdicts for real: makes a [`Plan`] for the shim, and says what came of a run under it.

mod notes;
mod outcome;
mod plan;
mod text;
mod usage;

pub use outcome::{Amounts, Baseline, Outcome, Peaks, Run, Target};
pub use plan::{Choice, Plan};
pub use text::text;
pub use usage::Usage;
