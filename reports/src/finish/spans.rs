//! How long calls last, and how long they go on after a cohort has died.

use super::tree::Tree;
use crate::profile::Span;
use stackable_format::{self as format, Births};

pub fn spans(recorded: &[format::Span], tree: &Tree<'_>) -> Vec<Span> {
    let span = |it: &format::Span| {
        Some(Span {
            context: tree.context(it.context)?,
            longest: it.longest,
            calls: it.calls,
        })
    };
    let mut spans = recorded.iter().filter_map(span).collect();
    Span::tidy(&mut spans);
    spans
}

/// `home` holds the spans of the cohort's outermost home. They describe only its latest call, so a
/// cohort that took no part in that one gets 0.
pub fn idle(births: &[Births], home: &[format::Span]) -> u64 {
    let death = births.iter().map(|it| it.last_death).max().unwrap_or(0);
    let calls = home.iter().filter(|call| call.started <= death);
    let idle = calls.map(|call| call.seen.saturating_sub(death));
    idle.min().unwrap_or(0)
}
