//! Compares reports: with each other, and with a budget.

mod baseline;
mod check;
mod diff;
mod entry;
mod matching;
#[cfg(test)]
mod tests;
pub mod text;

pub use baseline::{BadBaseline, Baseline};
pub use check::{Amount, Breach, Budget, Check, Limit, Strictness, check, obstacles};
pub use diff::{Change, ChangeKind, Diff, Totals, diff};
pub use entry::Entry;
pub use matching::Evidence;

/// The version of the JSON that is written here. Fields may be added within a version.
const FORMAT: u32 = 1;

/// A [`Diff`], [`Check`] or [`Baseline`] as JSON.
pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("it has no maps, so no keys that are not text")
        + "\n"
}
