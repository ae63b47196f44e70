//! The distinct call stacks of each site.

use super::chains::{Chains, Position};
use super::wrappers::Owner;
use crate::Stack;
use crate::intern::Interner;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// By the line of each site. Stacks that differ only in lines, threads or processes are one.
pub fn by_site(all: &[Chains<'_>], owners: &[Vec<Owner>]) -> FxHashMap<u32, Vec<Stack>> {
    // A stack is its caller's stack and a name.
    let mut stacks = Interner::<(Option<u32>, u32)>::default();
    let mut weights = BTreeMap::<_, (u64, u64)>::new();
    for (chains, owners) in all.iter().zip(owners) {
        let mut of_context = Vec::with_capacity(chains.process.contexts.len());
        let mut stack_at = |at: Position, of_context: &[Option<u32>]| {
            let outer = chains
                .context(at.context)
                .parent
                .and_then(|it| of_context[it as usize]);
            let frames = &chains.frames(at.context)[..=at.level.into()];
            frames
                .iter()
                .fold(outer, |outer, frame| Some(stacks.id((outer, frame.name))))
        };
        for context in 0..chains.process.contexts.len() as u32 {
            of_context.push(stack_at(chains.tip(context), &of_context));
        }
        for (cohort, owner) in chains.process.cohorts.iter().zip(owners) {
            let key = (chains.frame(owner.at).line, stack_at(owner.at, &of_context));
            let (objects, bytes) = weights.entry(key).or_default();
            *objects += cohort.objects;
            *bytes += cohort.bytes;
        }
    }

    let mut sites = FxHashMap::<_, Vec<_>>::default();
    for ((line, stack), (objects, bytes)) in weights {
        let outward = std::iter::successors(stack, |&stack| stacks[stack].0);
        let mut frames: Vec<_> = outward.map(|stack| stacks[stack].1).collect();
        frames.reverse();
        sites.entry(line).or_default().push(Stack {
            frames,
            objects,
            bytes,
        });
    }
    sites
}
