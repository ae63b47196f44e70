//! What stack allocation and clusters take off the heap.

use super::*;

fn exit(depth: u32) -> Event {
    Event::Exit { depth }
}

fn each<T>(simulation: &Simulation, figure: impl Fn(&Layout) -> T) -> Vec<T> {
    simulation.ways.iter().map(figure).collect()
}

#[test]
fn each_way_takes_its_own_objects_and_the_stack_goes_first() {
    let births = [(HEAP, 8), (STACK, 16), (CLUSTER, 32), (EITHER, 64)];
    let events = births.map(|(context, size)| born_in(context, 2, context + 1, size));
    let simulation = alone("semispace", 1000, bare(), &events);
    assert_eq!(
        each(&simulation, |it| [
            it.heap.bytes,
            it.stack.bytes,
            it.clusters.bytes
        ]),
        [[120, 0, 0], [40, 80, 0], [24, 0, 96], [8, 80, 32]]
    );
}

#[test]
fn a_cluster_strands_its_dead_until_its_frame_ends() {
    let call = [
        exit(0),
        born_in(CLUSTER, 3, 1, 80),
        dies(1),
        exit(1),
        born_in(CLUSTER, 2, 1, 40),
        born_in(STACK, 2, 2, 16),
        dies(2),
        born_in(STACK, 2, 2, 16),
        dies(2),
        dies(1),
    ];
    let both = alone("semispace", 1000, bare(), &call.repeat(3))
        .ways
        .swap_remove(3);
    assert_eq!(
        (both.clusters.peak, both.stranded, both.stack.peak),
        (120, 80, 16)
    );
    assert_eq!((both.evacuated, both.heap.peak), (0, 0));
}

#[test]
fn an_object_that_outlives_its_frame_moves_to_the_heap() {
    let events = [
        born_in(STACK, 2, 1, 80),
        exit(1),
        born(2, 80),
        dies(2),
        born(2, 80),
        dies(1),
    ];
    let simulation = alone("mark-compact", 160, bare(), &events);
    assert_eq!(each(&simulation, |it| it.evacuated), [0, 80, 0, 80]);
    assert_eq!(simulation.runs[1].cost.unwrap().copied, 80);
}

#[test]
fn pointers_out_of_a_cluster_are_roots_even_from_its_dead() {
    let overwrite = Event::Store {
        holder: 1,
        old: 2,
        new: 0,
    };
    let events = [
        &[born_in(CLUSTER, 2, 1, 80), born(2, 8), stores(2, 1)][..],
        &[stores(1, 2); 4],
        &[overwrite, dies(1), born(3, 80), dies(3)],
        // The first collection has three roots, and the second none.
        &[born(3, 80), dies(3), exit(0), born(3, 80)],
    ];
    let simulation = alone("semispace", 176, bare(), &events.concat());
    let (layout, cost) = (&simulation.ways[2], simulation.runs[2].cost.unwrap());
    let pointers = [layout.clusters.pointers.heap, layout.heap.pointers.clusters];
    assert_eq!((pointers, layout.crossings), ([4, 1], 5));
    assert_eq!(
        (cost.longest_pause, cost.total_pause),
        (16 + 24, 16 + 24 + 16)
    );
    assert_eq!(cost.peak_footprint, 176 + 80);
}

#[test]
fn an_object_that_grows_is_allocated_again_with_room_to_spare() {
    let resize = |size| Event::Resize { object: 1, size };
    let events = [
        born(1, 640),
        resize(8),
        resize(648),
        resize(720),
        resize(2000),
    ];
    let trace = alone("semispace", 9000, bare(), &events).trace;
    assert_eq!(
        (trace.objects, trace.bytes, trace.peak_live),
        (1, 640 + 720 + 2000, 2720)
    );
}

#[test]
fn a_heap_that_is_too_small_is_a_result() {
    let events = [born(1, 80), born_in(STACK, 1, 2, 80), dies(2), born(2, 40)];
    let runs = alone("mark-compact", 120, bare(), &events).runs;
    assert_eq!(
        (runs[0].cost, runs[0].failed_at_percent),
        (None, Some(40.0))
    );
    assert_eq!(
        (runs[1].cost.unwrap().collections, runs[1].failed_at_percent),
        (0, None)
    );
    assert_eq!(runs[1].reduction.unwrap().collections, None);
}

#[test]
fn a_reduction_is_against_the_same_collector_as_is() {
    let turn = [born(1, 80), dies(1), born_in(STACK, 1, 1, 80), dies(1)];
    let runs = alone("semispace", 160, bare(), &turn.repeat(3)).runs;
    assert_eq!(
        [0, 1].map(|way| runs[way].cost.unwrap().collections),
        [5, 2]
    );
    assert_eq!(runs[1].reduction.unwrap().collections, Some(60.0));
}
