//! Finds the functions that have several calls on a stack at once.

use super::catalogue::Catalogue;
use super::chains::{Chains, Position};
use crate::profile::Cohort;

/// The turns of a recursion that are searched for the call which started it.
const MOST_TURNS: usize = 64;

/// For each function of the catalogue, whether a cohort's chain holds it twice.
/// Leaving out the turns of a
/// recursion always keeps two.
pub fn recursive_functions(all: &[Chains<'_>], catalogue: &Catalogue<'_>) -> Vec<bool> {
    let functions = catalogue.functions.values().len();
    let mut recursive = vec![false; functions];
    let mut running = vec![0_u32; functions];
    for chains in all {
        let contexts = &chains.process.contexts;
        let function = |context: u32| chains.frames(context)[0].function as usize;
        let mut first_child = vec![None; contexts.len()];
        let mut next_sibling = vec![None; contexts.len()];
        // A context is pending twice: to enter it, and then to leave it.
        let mut pending = Vec::new();
        // The other contexts are those of witnesses, on which no verdict may rest.
        let mut leads_to_birth = vec![false; contexts.len()];
        (chains.process.cohorts.iter()).for_each(|it| leads_to_birth[it.context as usize] = true);
        for (id, context) in (0..contexts.len() as u32).zip(contexts).rev() {
            if !leads_to_birth[id as usize] {
                continue;
            }
            match context.parent {
                Some(parent) => {
                    leads_to_birth[parent as usize] = true;
                    next_sibling[id as usize] = first_child[parent as usize].replace(id);
                }
                None => pending.push((id, true)),
            }
        }
        while let Some((context, enters)) = pending.pop() {
            let function = function(context);
            if enters {
                recursive[function] |= running[function] > 0;
                running[function] += 1;
                pending.push((context, false));
                pending.extend(first_child[context as usize].map(|child| (child, true)));
            } else {
                running[function] -= 1;
                pending.extend(next_sibling[context as usize].map(|sibling| (sibling, true)));
            }
        }
    }
    recursive
}

/// An upper bound on the frames from the outermost call of the function at `context` to that
/// context, at any birth of a cohort. `None` if frames are left out, and the run did not count them.
pub fn depth(chains: &Chains<'_>, cohort: &Cohort, context: u32) -> Option<u64> {
    let function = |context: u32| chains.frames(context)[0].function;
    let outward = std::iter::successors(Some(context), |&it| chains.context(it).parent);
    let calls = (1..)
        .zip(outward)
        .filter(|&(_, it)| function(it) == function(context));
    let is_whole = !chains.has_gap(cohort.context, None);
    Some(u64::from(cohort.left_out.or(is_whole.then_some(0))?) + calls.last()?.0)
}

/// The innermost caller of the owner that is its peer but not itself.
pub fn caller(chains: &Chains<'_>, owner: Position) -> Option<Position> {
    let peers = std::iter::successors(Some(owner), |&at| chains.next_peer(at));
    (peers.take(MOST_TURNS)).find(|&at| chains.frame(at).function != chains.frame(owner).function)
}
