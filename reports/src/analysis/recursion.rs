//! Finds the functions that have several calls on a stack at once.

use super::catalogue::Catalogue;
use super::chains::Chains;

/// For each function of the catalogue, whether a chain holds it twice. Leaving out the turns of a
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
        for (id, context) in (0..).zip(contexts) {
            match context.parent {
                Some(parent) => {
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
