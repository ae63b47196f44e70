//! Finds the shortest inner parts of chains that settle where an object could live.

use super::{Clusters, Group};
use crate::analysis::chains::Position;
use crate::{PlacedModule, Placement, Placements, ReturnAddress, Rule, Rules};
use rustc_hash::FxHashMap;

/// A group's chain, as far as it has been read.
#[derive(Clone, Copy)]
struct Reader<'a> {
    group: &'a Group<'a>,
    /// The next context out.
    next: Option<u32>,
    placement: Option<Placement>,
    /// How many frames a rule for it must have.
    least: usize,
}

pub fn placements(all: &Clusters<'_>) -> Placements {
    let mut placements = Placements::default();
    let mut ids = FxHashMap::default();
    let mut address = |group: &Group<'_>, context: u32| {
        let place = group.chains.place(group.run, context);
        let module = place.module.map(|id| {
            *ids.entry((std::ptr::from_ref(group.run).addr(), id))
                .or_insert_with(|| {
                    let known = &group.run.modules[id as usize];
                    (placements.module(&known.path, &known.build_id)).unwrap_or_else(|| {
                        placements.modules.push(PlacedModule {
                            path: known.path.clone(),
                            build_id: known.build_id.clone(),
                        });
                        placements.modules.len() as u32 - 1
                    })
                })
        });
        let offset = place.offset;
        ReturnAddress { module, offset }
    };
    let stackable = all.groups.iter().map(|group| {
        let site = &all.sites[group.site];
        let verdict = (
            group.site,
            Some(group.owner),
            site.conservative == Some(true),
        );
        Reader::new(group, site.optimistic.then_some(verdict))
    });
    let clustered = all.groups.iter().map(|group| {
        let release = group.cluster.zip(group.release);
        Reader::new(
            group,
            release.map(|(index, it)| (index, it.at, it.conservative)),
        )
    });
    let stackable = rules(stackable.collect(), &mut address);
    let clustered = rules(clustered.collect(), &mut address);
    Placements {
        stackable,
        clustered,
        ..placements
    }
}

/// The contexts from one outward that a real stack has frames for.
fn frames(group: &Group<'_>, from: Option<u32>) -> impl Iterator<Item = u32> {
    std::iter::successors(from, |&it| group.chains.context(it).parent)
        .filter(|&it| !group.chains.place(group.run, it).is_jump)
}

impl<'a> Reader<'a> {
    /// `verdict` is a [`Placement`] with a position for its frame.
    fn new(group: &'a Group<'a>, verdict: Option<(usize, Option<Position>, bool)>) -> Self {
        let next = Some(group.cohort.context);
        // A function that jumped shares the frame of the one that it jumped to.
        let reaching = |at: Position| {
            frames(group, next)
                .take_while(|&it| it >= at.context)
                .count()
        };
        let placement = verdict.map(|(index, at, conservative)| Placement {
            index,
            frame: at.map(|at| reaching(at).saturating_sub(1) as u32),
            conservative,
        });
        let least = verdict.map_or(0, |(_, at, _)| reaching(at.unwrap_or(group.owner)).max(1));
        Reader {
            group,
            next,
            placement,
            least,
        }
    }
}

/// What holds for all of them.
fn agreed(readers: &[Reader<'_>]) -> Option<Placement> {
    (readers.iter()).try_fold(readers.first()?.placement?, |so_far, reader| {
        let next = reader.placement?;
        ((next.index, next.frame) == (so_far.index, so_far.frame)).then_some(Placement {
            conservative: so_far.conservative && next.conservative,
            ..next
        })
    })
}

fn rules(
    readers: Vec<Reader<'_>>,
    address: &mut impl FnMut(&Group<'_>, u32) -> ReturnAddress,
) -> Rules {
    let mut rules = Vec::new();
    let mut alike = vec![(Vec::new(), readers)];
    while let Some((chain, readers)) = alike.pop() {
        let is_long_enough = readers.iter().all(|it| it.least <= chain.len());
        if let Some(placement) = agreed(&readers).filter(|_| is_long_enough) {
            rules.push(Rule { chain, placement });
            continue;
        }
        let mut branches = FxHashMap::<_, Vec<_>>::default();
        for reader in readers {
            if let Some(context) = frames(reader.group, reader.next).next() {
                let next = reader.group.chains.context(context).parent;
                let branch = branches.entry(address(reader.group, context)).or_default();
                branch.push(Reader { next, ..reader });
            }
        }
        branches.retain(|_, readers| readers.iter().any(|it| it.placement.is_some()));
        let longer = |(frame, readers)| ([&chain[..], &[frame]].concat(), readers);
        alike.extend(branches.into_iter().map(longer));
    }
    rules.sort_unstable_by(|left: &Rule, right| left.chain.cmp(&right.chain));
    Rules(rules)
}
