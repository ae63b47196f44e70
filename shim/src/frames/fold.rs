//! Decides which frames a chain leaves out.
//!
//! When a function appears for the third time, the turn between its first two appearances goes. So
//! the innermost full turn of a recursion, where the owner is, stays exact, and so do the frames
//! outside the recursion.

use std::ops::Range;

/// A frame, by the function that it runs.
pub type Step = usize;

/// What a crowded tree keeps of a chain's outer and inner end.
const OUTER_KEPT: usize = 4;
const INNER_KEPT: usize = 8;

/// The frames to leave out of a chain, outermost first, whose last frame is new. An empty answer
/// lies at that last frame.
pub fn frames_to_drop(steps: &[Step], crowded: bool) -> Range<usize> {
    let new = steps.len() - 1;
    if crowded && steps.len() > OUTER_KEPT + INNER_KEPT {
        return OUTER_KEPT..steps.len() - INNER_KEPT;
    }
    let mut earlier = (0..new).rev().filter(|&index| steps[index] == steps[new]);
    match (earlier.next(), earlier.next()) {
        (Some(second), Some(first)) => first..second,
        _ => new..new,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn folded(calls: &[Step]) -> Vec<Step> {
        calls.iter().fold(Vec::new(), |mut chain, &call| {
            chain.push(call);
            chain.drain(frames_to_drop(&chain, false));
            chain
        })
    }

    #[test]
    fn the_latest_turn_of_a_recursion_stays() {
        assert_eq!(folded(&[1, 2, 7, 2, 8]), [1, 2, 7, 2, 8]);
        assert_eq!(folded(&[1, 2, 7, 2, 8, 2, 9]), [1, 2, 8, 2, 9]);
    }

    #[test]
    fn a_crowded_tree_keeps_both_ends() {
        assert_eq!(frames_to_drop(&Vec::from_iter(0..20), true), 4..12);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_chain_is_a_short_subsequence(calls in prop::collection::vec(0..6usize, 1..300)) {
            let chain = folded(&calls);
            let mut rest = calls.iter();
            prop_assert!(chain.len() <= 12 && chain.last() == calls.last());
            prop_assert!(chain.iter().all(|step| rest.any(|call| call == step)));
        }
    }
}
