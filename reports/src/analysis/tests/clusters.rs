//! Clusters and placements of sketched profiles.

use super::*;
use crate::ReturnAddress;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const CHAINS: [&str; 6] = [
    "start:1 main:1 load:1 node:1",
    "start:1 main:1 load:2 node:1",
    "start:1 main:1 load:3 leaf:1",
    "start:1 main:2 load:1 node:1",
    "start:1 main:2 load:3 leaf:1",
    "start:1 main:3 leaf:1",
];
const HOMES: [&str; 5] = ["node", "leaf", "load", "main", "none"];

/// For each chain: its home, how many of its 1,000 objects live at once, and a holder's chain.
type Plan = [(usize, u32, usize); CHAINS.len()];

fn sketched(plan: Plan) -> Profile {
    let mut sketch = Sketch::default();
    for (chain, (home, peak_live, _)) in CHAINS.into_iter().zip(plan) {
        let born = sketch.born(chain, 1000, 8).with(|cohort| {
            (cohort.peak_live, cohort.left_out) = (peak_live, Some(0));
            cohort.lifetimes[6] = 1000;
        });
        born.freed_in(HOMES[home]);
    }
    for (index, (_, _, holder)) in plan.into_iter().enumerate() {
        sketch.cohorts[index].holders = vec![sketch.cohorts[holder].context];
    }
    for (context, &(_, frame)) in (0..).zip(sketch.contexts.values()) {
        if !frame.starts_with("load") {
            sketch.spans.push(Span {
                context,
                longest: 6000,
                calls: 1,
            });
        }
    }
    sketch.profile()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn rules_place_exactly_the_members_and_release_none_early(
        plan in prop::array::uniform6((0..HOMES.len(), prop::sample::select(&[1, 1000][..]), 0..CHAINS.len()))
    ) {
        let profiles = [sketched(plan)];
        let (report, placements) = place(&profiles, &Options::default()).unwrap();
        let (run, clusters) = (&profiles[0].0, report.clustering.unwrap().clusters);
        let process = &run.processes[0];
        let (mut members, mut stackable) = (vec![0; clusters.len()], 0);
        for cohort in &process.cohorts {
            let outward = |&it: &u32| process.contexts[it as usize].parent;
            let contexts = Vec::from_iter(std::iter::successors(Some(cohort.context), outward));
            let chain = Vec::from_iter(contexts.iter().map(|&it| ReturnAddress {
                module: Some(0),
                offset: run.places[process.contexts[it as usize].place as usize].offset,
            }));
            let found = [&placements.stackable, &placements.clustered].map(|it| it.find(&chain));
            let home = cohort.fates[0].home.map(|it| it.context);
            for frame in found.iter().flatten().filter_map(|it| it.frame) {
                prop_assert!(Some(contexts[frame as usize]) <= home);
            }
            stackable += found[0].map_or(0, |_| cohort.objects);
            if let Some(placement) = found[1] {
                prop_assert_eq!(cohort.peak_live, 1000);
                members[placement.index] += cohort.objects;
            }
        }
        prop_assert_eq!(members, Vec::from_iter(clusters.iter().map(|it| it.amount.objects)));
        prop_assert_eq!(stackable, report.summary.optimistic.objects);
    }
}

#[test]
fn a_doubt_about_one_member_makes_its_cluster_optimistic() {
    let Profile(mut run) = sketched([(2, 1000, 0); 6]);
    let verdicts = |run: &Run| {
        let (report, _) = place(&[Profile(run.clone())], &Options::default()).unwrap();
        let clusters = report.clustering.unwrap().clusters.into_iter();
        Vec::from_iter(clusters.map(|it| (it.function, it.conservative)))
    };
    assert_eq!(verdicts(&run), [(Some("load".into()), true), (None, true)]);
    run.processes[0].cohorts[2].fates[0].doubts = stackable_format::doubt::HANDED;
    assert_eq!(verdicts(&run), [(Some("load".into()), false), (None, true)]);
}
