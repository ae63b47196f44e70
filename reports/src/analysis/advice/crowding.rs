//! Checks the advice for all sites together, since the frames of one stack grow at once.

use crate::analysis::chains::Chains;

/// The stack taken to be left where that was not recorded.
const UNKNOWN_ROOM: u64 = 64 << 10;

/// `added` is the stack that advice adds to each function, by name. Returns, by name too, whether
/// it is on a stack where the advice would take more than half of what was left.
pub fn crowded(all: &[Chains<'_>], added: &[u64]) -> Vec<bool> {
    let mut crowded = vec![false; added.len()];
    for chains in all {
        let contexts = &chains.process.contexts;
        let names = |id: usize| chains.frames(id as u32).iter().map(|it| it.name as usize);
        let mut sums = Vec::<u64>::with_capacity(contexts.len());
        for (id, context) in contexts.iter().enumerate() {
            let outer = context.parent.map_or(0, |parent| sums[parent as usize]);
            sums.push(outer + names(id).map(|name| added[name]).sum::<u64>());
        }
        let mut is_over = vec![false; contexts.len()];
        for cohort in &chains.process.cohorts {
            let room = Some(cohort.stack_room).filter(|&room| room > 0);
            let id = cohort.context as usize;
            is_over[id] |= sums[id] > room.unwrap_or(UNKNOWN_ROOM) / 2;
        }
        for (id, context) in contexts.iter().enumerate().rev() {
            if is_over[id] {
                names(id).for_each(|name| crowded[name] = true);
                is_over[context.parent.map_or(id, |parent| parent as usize)] = true;
            }
        }
    }
    crowded
}
