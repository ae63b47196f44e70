//! What holds for any program, collector and heap.

use super::super::batch::{Digest, Step};
use super::super::machine::Machine;
use super::super::program::Program;
use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;

/// Any events at all: they may name objects that are dead, or give a live one's number away.
fn events() -> impl Strategy<Value = Vec<Event>> {
    let object = || prop_oneof![4 => 1..5u32, 1 => 1..40u32];
    let size = || prop_oneof![30 => 0..100u64, 1 => 0..1500u64];
    let context = prop_oneof![3 => Just(HEAP), 1 => STACK..=EITHER];
    let event = prop_oneof![
        8 => (context, 0..4u32, object(), size()).prop_map(|it| born_in(it.0, it.1, it.2, it.3)),
        5 => object().prop_map(dies),
        4 => [0..40u32, 0..40, 0..6].prop_map(|[holder, old, new]| Event::Store { holder, old, new }),
        1 => (object(), size()).prop_map(|(object, size)| Event::Resize { object, size }),
        1 => (0..4u32).prop_map(|depth| Event::Exit { depth }),
    ];
    prop::collection::vec(event, 0..1200)
}

fn parameters() -> impl Strategy<Value = Parameters> {
    let steps = prop::collection::vec(1..4u8, 2..4);
    let share = || prop_oneof![5 => 0.02..0.6, 1 => 0.0..=1.0f64];
    let shares = [share(), share(), share(), share()];
    (shares, steps, 1..300u64, 0.1..8.0).prop_map(|(shares, steps, block, replication_rate)| {
        Parameters {
            nursery: shares[0],
            appel_major: shares[1],
            replicate_nursery: shares[2],
            replicate_old: shares[3],
            full_scavenge: shares[1],
            mlton: Ratios {
                ram_slop: shares[2],
                ..bare().mlton
            },
            initial_heap: block,
            large_object: 400,
            steps,
            block,
            replication_rate,
            ..bare()
        }
    })
}

/// Checks the machine's sums against the live objects themselves, which are by birth.
fn audit(
    machine: &mut Machine,
    live: &BTreeMap<u64, u64>,
    memory: u64,
) -> Result<(), TestCaseError> {
    let Some(cost) = machine.cost() else {
        return Ok(());
    };
    let heap = &machine.heap;
    let mut sums = vec![0; heap.spaces.len()];
    (live.iter()).for_each(|(&born, size)| sums[heap.index_of(born)] += size);
    for (space, sum) in heap.spaces.iter().zip(sums) {
        prop_assert_eq!(space.live(), sum);
        prop_assert!(space.small.used >= space.small.live && space.large.used >= space.large.live);
    }
    let used = space::used(&heap.spaces);
    prop_assert_eq!(heap.clock - 1, used + heap.reclaimed);
    prop_assert!(
        used == 0 || (used..=memory).contains(&cost.peak_footprint),
        "{cost:?}"
    );
    let work = cost.total_pause + cost.concurrent_work;
    prop_assert!(cost.copied <= cost.traced && cost.traced + cost.copied <= work);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1998), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_live_object_is_lost_and_bytes_balance(
        events in events(),
        parameters in parameters(),
        memory in 1..20_000u64,
        way in prop::sample::select(&Way::ALL[..]),
    ) {
        let placing = placing();
        let mut program = Program::new(way, &placing, &parameters, u64::MAX);
        let mut machines = COLLECTORS.each_ref().map(|kind| Machine::new(kind, memory, &parameters));
        let (mut live, mut clock) = (BTreeMap::new(), 1);
        for event in events {
            program.run(&[event]);
            for &step in &program.batch.steps {
                match step {
                    Step::Birth(request) => {
                        live.insert(clock, request.size);
                        clock += request.size;
                    }
                    // Objects that moved to the heap together share a birth.
                    Step::Death(born, request) => *live.get_mut(&born).unwrap() -= request.size,
                    _ => {}
                }
            }
            live.retain(|_, size| *size > 0);
            for (machine, kind) in machines.iter_mut().zip(&COLLECTORS) {
                machine.run(&program.batch, None);
                audit(machine, &live, memory).map_err(|it| TestCaseError::fail(format!("{}: {it}", kind.name)))?;
            }
        }
        let (end, layout) = (program.clock, program.into_layout());
        prop_assert_eq!(layout.heap.bytes + layout.stack.bytes + layout.clusters.bytes, end);
        prop_assert_eq!(layout.heap.bytes + layout.evacuated, clock - 1);
    }

    #[test]
    fn a_digest_does_what_its_batch_does(events in events(), parameters in parameters(), memory in 5_000..40_000u64) {
        let placing = placing();
        let mut program = Program::new(Way::Both, &placing, &parameters, u64::MAX);
        let mut pairs = COLLECTORS.each_ref().map(|kind| [0; 2].map(|_| Machine::new(kind, memory, &parameters)));
        let mut digest = Digest::default();
        for some in events.chunks(9) {
            let clock = program.next_birth;
            program.run(some);
            digest.fill(&program.batch, clock);
            for [slow, fast] in &mut pairs {
                slow.run(&program.batch, None);
                fast.run(&program.batch, Some(&digest));
                prop_assert_eq!((slow.cost(), &slow.heap.spaces), (fast.cost(), &fast.heap.spaces));
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(1998), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_smallest_heap_works_and_for_the_baselines_is_known(events in events()) {
        let all = simulated(&events, &Experiment { parameters: bare(), ..Experiment::default() });
        for run in &all.runs {
            let (way, smallest) = (run.way as usize, run.smallest_heap.unwrap());
            prop_assert!(alone(run.collector, smallest, bare(), &events).runs[way].cost.is_some());
            let peak = all.ways[way].heap.peak;
            let known = match run.collector {
                "semispace" => 2 * peak..=2 * peak * 101 / 100,
                "mark-compact" => peak..=peak * 101 / 100,
                _ => peak..=u64::MAX,
            };
            prop_assert!(known.contains(&smallest), "{} needs {smallest} for {peak}", run.collector);
        }
    }
}
