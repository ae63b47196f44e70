//! Finds each cohort's owner, by folding wrappers away from the allocator outward.
//!
//! Each round looks at the cohorts whose owner has just moved. Those that came the same way to the
//! same line differ only in their callers, so any difference in size between them is the callers'.

mod behaviour;

use super::catalogue::Catalogue;
use super::chains::{Chains, Position};
use super::ownership::Class;
use crate::profile::Cohort;
pub use behaviour::is_allocator_name;
use behaviour::{Behaviour, CALLERS, Sample};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// Bounds the work on a chain that is all wrappers, or all library.
const MOST_ROUNDS: usize = 32;
pub const MOST_CALLS_BELOW: usize = 256;

#[derive(Clone, Copy)]
pub struct Owner {
    pub at: Position,
    /// The call just inside it, unless it calls the allocator itself.
    pub via: Option<Position>,
    /// A hash of the lines from the allocator to it.
    way: u64,
}

impl Owner {
    fn first(chains: &Chains<'_>, cohort: &Cohort) -> Owner {
        let at = chains.tip(cohort.context);
        let birth = Owner {
            at,
            via: None,
            way: chains.frame(at).line.into(),
        };
        birth.moved_to(chains, chains.first_owner(cohort))
    }

    fn moved_to(mut self, chains: &Chains<'_>, at: Position) -> Owner {
        for next in chains
            .walk(self.at)
            .skip(1)
            .take_while(|&it| it >= at)
            .take(MOST_CALLS_BELOW)
        {
            let way = FxBuildHasher.hash_one((self.way, chains.frame(next).line));
            self = Owner {
                at: next,
                via: Some(self.at),
                way,
            };
        }
        Owner {
            at,
            via: self.via.filter(|_| self.at == at),
            ..self
        }
    }
}

/// For each process, the owner of each of its cohorts.
pub fn find_owners(all: &[Chains<'_>], catalogue: &Catalogue<'_>) -> Vec<Vec<Owner>> {
    let mut owners: Vec<Vec<_>> = (all.iter())
        .map(|chains| {
            chains
                .process
                .cohorts
                .iter()
                .map(|it| Owner::first(chains, it))
                .collect()
        })
        .collect();
    let allocates: Vec<_> = catalogue
        .names
        .values()
        .iter()
        .map(|it| is_allocator_name(it))
        .collect();
    // What a container allocates belongs to the line that used the container.
    let may_wrap = |chains: &Chains<'_>, owner: &Owner| {
        let class = chains.frame(owner.at).class;
        let via = owner.via.map(|via| chains.frame(via));
        class != Class::Runtime
            && via.is_none_or(|via| via.class == class || allocates[via.name as usize])
    };

    let mut behaviour = Behaviour::new(all, catalogue);
    let mut moved: Vec<Vec<_>> = owners
        .iter()
        .map(|each| (0..each.len()).collect())
        .collect();
    for _ in 0..MOST_ROUNDS {
        let mut samples = FxHashMap::default();
        for ((chains, owners), moved) in all.iter().zip(&owners).zip(&moved) {
            for &cohort in moved
                .iter()
                .filter(|&&cohort| may_wrap(chains, &owners[cohort]))
            {
                let Owner { at, way, .. } = owners[cohort];
                let mut peers = std::iter::successors(Some(at), |&at| chains.next_peer(at)).skip(1);
                let callers = [(); CALLERS].map(|()| peers.next().map(|at| chains.frame(at).line));
                let frame = chains.frame(at);
                let sample = Sample::of(&chains.process.cohorts[cohort], frame.size);
                let known = samples.entry((frame.line, way, callers));
                known
                    .and_modify(|known: &mut Sample| known.merge(sample))
                    .or_insert(sample);
            }
        }
        behaviour.learn(samples.into_iter().collect());

        for ((chains, owners), moved) in all.iter().zip(&mut owners).zip(&mut moved) {
            moved.clear();
            for (cohort, owner) in owners.iter_mut().enumerate() {
                if behaviour.is_wrapper(chains.frame(owner.at).line)
                    && may_wrap(chains, owner)
                    && let Some(caller) = chains.next_peer(owner.at)
                {
                    *owner = owner.moved_to(chains, caller);
                    moved.push(cohort);
                }
            }
        }
        if moved.iter().all(Vec::is_empty) {
            break;
        }
    }
    owners
}
