//! Small traces, worked out step by step. A comment says what the next birth sets off.

use super::*;

fn cost(collector: &str, memory: u64, parameters: Parameters, events: &[&[Event]]) -> Option<Cost> {
    alone(collector, memory, parameters, &events.concat()).runs[0].cost
}

/// `collections` are all and major ones, and `pauses` the longest and the total.
fn expected(
    collections: [u64; 2],
    traced: u64,
    copied: u64,
    pauses: [u64; 2],
    footprint: u64,
) -> Cost {
    Cost {
        collections: collections[0],
        major_collections: collections[1],
        traced,
        copied,
        longest_pause: pauses[0],
        total_pause: pauses[1],
        peak_footprint: footprint,
        ..Cost::default()
    }
}

/// In 400 bytes, the births of 3 and of 4 each find one survivor of 160 bytes. 5 just fits.
fn two_collections() -> [Event; 7] {
    let [first, second, third, fourth] = [1, 2, 3, 4].map(|object| born(object, 160));
    [first, second, dies(1), third, dies(2), fourth, born(5, 80)]
}

#[test]
fn semispace() {
    let cost = |memory| cost("semispace", memory, bare(), &[&two_collections()]);
    assert_eq!(cost(800), Some(expected([2, 2], 320, 320, [320, 640], 800)));
    assert_eq!(cost(799), None);
}

#[test]
fn mark_compact() {
    let cost = |memory| cost("mark-compact", memory, bare(), &[&two_collections()]);
    assert_eq!(cost(400), Some(expected([2, 2], 640, 320, [480, 960], 400)));
    assert_eq!(cost(399), None);
}

#[test]
fn appel() {
    let events: &[&[Event]] = &[
        &[born(1, 400), born(2, 400), dies(2)],
        // A minor collection copies 400, which leaves a nursery of 600.
        &[
            born(3, 320),
            stores(1, 3),
            born(4, 280),
            stores(4, 1),
            stores(3, 4),
            dies(1),
        ],
        // Another scans one store and copies 600. Old space has 1,000, so a major one copies 600.
        &[born(5, 80)],
    ];
    let worked_out = Cost {
        remembered: 1,
        ..expected([3, 1], 1600, 1600, [2408, 3208], 1600)
    };
    assert_eq!(cost("appel", 1600, bare(), events), Some(worked_out));
}

#[test]
fn mlton() {
    let parameters = Parameters {
        initial_heap: 160,
        ..bare()
    };
    let events: &[&[Event]] = &[
        &[born(1, 80), born(2, 80), dies(2)],
        // The heap is below RAM (800), so 80 are copied. With r = 5 it grows to RAM. That is ten
        // times the live bytes, too much for a nursery.
        &[born(3, 80), born(4, 640), dies(4)],
        // At RAM it compacts 160, and so has a nursery next: half of the 640 that are free.
        &[born(5, 80), born(6, 240), dies(6)],
        // A minor collection copies 80.
        &[born(7, 80)],
    ];
    let worked_out = expected([3, 2], 480, 320, [480, 800], 800);
    assert_eq!(cost("mlton", 1600, parameters, events), Some(worked_out));
}

#[test]
fn threshold() {
    // The nursery's thresholds are 40 and 400, and those of old space 120 and 1,200.
    let parameters = Parameters {
        nursery: 0.25,
        thresholds: 2,
        threshold_constant: 100.0,
        initial_heap: 40,
        ..bare()
    };
    let events: &[&[Event]] = &[
        &[born(1, 40)],
        // The first arrival at 40 copies 40.
        &[born(2, 40)],
        // That reclaimed nothing, so the second grows the nursery.
        &[born(3, 40), born(4, 320), dies(4), dies(1)],
        // The arrival at 400 copies 80, and old space doubles up to 120.
        &[born(5, 40), born(6, 360), dies(6)],
        // 40 more would pass that: its first arrival compacts all 120 live bytes.
        &[born(7, 40)],
    ];
    let worked_out = expected([3, 1], 360, 240, [360, 600], 520);
    assert_eq!(
        cost("threshold", 1600, parameters, events),
        Some(worked_out)
    );
}

#[test]
fn toolkit() {
    let parameters = Parameters {
        nursery: 0.25,
        block: 80,
        steps: vec![2, 1],
        large_object: 240,
        ..bare()
    };
    let garbage = [born(8, 200), born(9, 120), dies(8), dies(9)];
    let events: &[&[Event]] = &[
        &[born(1, 240), born(2, 200), born(3, 200), dies(3)],
        // The large 1 is traced and 2 is copied, to the second step.
        &[born(4, 80)],
        &garbage,
        // They go on to the old generation, and 4 to the second step: 520 traced, 280 copied.
        &[born(5, 80), stores(2, 5), dies(2)],
        &garbage,
        // 4 and 5 each move a step, with one remembered store.
        &[born(6, 80)],
        &garbage,
        // Steps hold 400 of a pool of 960, so all are scavenged: 480 traced, 240 copied. That takes
        // 400 for the nursery, 400 and 240 for steps before and after, and 240 for the large object.
        &[born(7, 80)],
    ];
    let worked_out = Cost {
        remembered: 1,
        ..expected([4, 1], 1600, 880, [800, 2488], 1280)
    };
    assert_eq!(cost("toolkit", 1600, parameters, events), Some(worked_out));
}

#[test]
fn at_a_tenth_surviving_blocks_need_1_1_n_where_a_semispace_needs_2_n() {
    const N: u64 = 100 * 80;
    let births = Vec::from_iter((1..=100).map(|object| born(object, 80)));
    let deaths = Vec::from_iter((11..=100).map(dies));
    let events: &[&[Event]] = &[&births, &deaths, &[born(101, 80)]];
    let parameters = Parameters {
        nursery: 0.918,
        block: 80,
        ..bare()
    };
    let footprint = |collector, memory| {
        let cost = cost(collector, memory, parameters.clone(), events)?;
        Some((cost.copied, cost.peak_footprint))
    };
    assert_eq!(
        footprint("toolkit", N * 11 / 10),
        Some((N / 10, N * 11 / 10))
    );
    assert_eq!(footprint("toolkit", N * 11 / 10 - 1), None);
    assert_eq!(footprint("semispace", 2 * N), Some((N / 10, 2 * N)));
    assert_eq!(footprint("semispace", 2 * N - 1), None);
}

/// The nursery has 16 slices of 80, and is replicated from the 12th on. A half space has 1,920.
fn replicated(rate: f64, replicate_old: f64, events: &[&[Event]]) -> Run {
    let parameters = Parameters {
        nursery: 0.25,
        replication_rate: rate,
        replicate_old,
        ..bare()
    };
    (alone("replication", 5120, parameters, &events.concat()).runs).swap_remove(0)
}

fn short_lived(count: usize) -> Vec<Event> {
    [born(9, 80), dies(9)].repeat(count)
}

#[test]
fn replication() {
    let events: &[&[Event]] = &[
        &[born(1, 80), born(2, 80)],
        &short_lived(11),
        // The 13th slice has paid for a replica of 1. That is then stored in, and dies.
        &[born(3, 80), stores(1, 2), stores(2, 1), dies(1), dies(3)],
        // The 14th pays for 2. The flip has only the logged store to do.
        &[born(4, 80)],
    ];
    let run = replicated(1.0, 0.2, events);
    let worked_out = Cost {
        remembered: 1,
        concurrent_work: 320,
        ..expected([1, 0], 160, 160, [8, 8], 1120)
    };
    assert_eq!(run.cost, Some(worked_out));
    // The replica of 1 has survived, beside those of 2 and 4.
    assert_eq!(run.used.last(), Some(&[240, 240]));
}

#[test]
fn replication_that_is_too_slow_finishes_in_the_pause() {
    let events: &[&[Event]] = &[&[born(1, 80), born(2, 80)], &short_lived(15)];
    let worked_out = expected([1, 0], 160, 160, [320, 320], 1280);
    assert_eq!(replicated(0.01, 0.2, events).cost, Some(worked_out));
}

#[test]
fn old_space_is_replicated_while_the_nursery_fills() {
    let events: &[&[Event]] = &[
        &[born(1, 80), born(2, 80)],
        &short_lived(11),
        // The first flip promotes 160, and old space is replicated from 96 on.
        &[born(3, 80), dies(3), dies(1)],
        // Only 2 is. The next flip of the nursery, 13 slices on, is that of old space too.
        &short_lived(13),
    ];
    let run = replicated(4.0, 0.95, events);
    let worked_out = Cost {
        concurrent_work: 480,
        ..expected([3, 1], 240, 240, [0, 0], 1040 + 2 * 160)
    };
    assert_eq!(run.cost, Some(worked_out));
    assert_eq!(run.used.last(), Some(&[160, 160]));
}
