use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stackable_format::trace::{Event, Serial};

fn birth(object: u32, depth: u32) -> Event {
    Event::Birth {
        object,
        context: 1,
        depth,
        size: 8,
    }
}

fn death(object: u32) -> Event {
    Event::Death { object }
}

fn serial(stack: u32, births: u64) -> Serial {
    Serial { stack, births }
}

fn late(object: u32, births: u64, home: u32) -> Event {
    let serial = serial(0, births);
    Event::LateDeath {
        object,
        serial,
        home,
    }
}

fn replayed(traces: &Traces) -> Result<Vec<Event>, Error> {
    let mut events = Vec::new();
    Settled::new(traces.busiest(&[])?)?.replay(|some| events.extend(some))?;
    events.retain(|event| !matches!(event, Event::Switch(_)));
    Ok(events)
}

fn settled(lanes: &[Vec<Event>]) -> Vec<Event> {
    replayed(&Traces::of_lanes(lanes)).unwrap()
}

#[test]
fn lanes_are_merged_by_epoch() {
    let epoch = Event::Epoch;
    let first = vec![
        epoch(1),
        birth(1, 1),
        epoch(5),
        death(2),
        epoch(9),
        death(3),
    ];
    let second = vec![epoch(3), death(1), birth(2, 1), epoch(7), birth(3, 1)];
    let merged = [
        birth(1, 1),
        death(1),
        birth(2, 1),
        death(2),
        birth(3, 1),
        death(3),
    ];
    assert_eq!(settled(&[first.clone(), second.clone()]), merged);
    assert_eq!(settled(&[second, first]), merged);
}

#[test]
fn a_revival_takes_back_the_death_before_it() {
    let revival = Event::Revival(serial(0, 1));
    let recorded = vec![
        birth(1, 1),
        death(1),
        birth(1, 1),
        late(1, 1, 1),
        Event::Exit { depth: 0 },
        revival,
        death(1),
        revival,
        birth(2, 1),
        late(1, 1, 1),
    ];
    let exit = Event::Exit { depth: 0 };
    assert_eq!(
        settled(&[recorded]),
        [
            birth(1, 1),
            death(1),
            birth(1, 1),
            exit,
            birth(2, 1),
            death(1)
        ]
    );
}

#[test]
fn a_late_death_moves_back_to_the_end_of_its_home() {
    let exit = |depth| Event::Exit { depth };
    let recorded = vec![
        birth(1, 3),
        exit(2),
        birth(2, 2),
        exit(1),
        birth(3, 2),
        late(1, 0, 2),
        late(3, 2, 2),
        exit(1),
        birth(3, 1),
    ];
    let (before, after) = (&recorded[..3], &recorded[7..]);
    let moved = [death(1), exit(1), birth(3, 2), death(3)];
    assert_eq!(
        settled(std::slice::from_ref(&recorded)),
        [before, &moved, after].concat()
    );
}

#[test]
fn the_exit_of_another_stack_ends_no_home() {
    let (switch, exit) = (
        |stack, births| Event::Switch(serial(stack, births)),
        Event::Exit { depth: 0 },
    );
    let recorded = vec![
        birth(1, 1),
        switch(7, 0),
        exit,
        birth(2, 1),
        switch(0, 1),
        exit,
        late(1, 0, 1),
    ];
    assert_eq!(
        settled(&[recorded]),
        [birth(1, 1), exit, birth(2, 1), death(1), exit]
    );
}

fn plain_event() -> impl Strategy<Value = Event> {
    let object = || prop_oneof![0..4u32, any::<u32>()];
    prop_oneof![
        (object(), any::<(u32, u32, u64)>()).prop_map(|(object, (context, depth, size))| {
            Event::Birth {
                object,
                context,
                depth,
                size,
            }
        }),
        (object(), any::<u64>()).prop_map(|(object, size)| Event::Resize { object, size }),
        object().prop_map(death),
        any::<u32>().prop_map(|depth| Event::Exit { depth }),
        [object(), object(), object()].prop_map(|[holder, old, new]| Event::Store {
            holder,
            old,
            new
        }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn events_come_back_from_a_file_and_damage_is_noticed(
        events in prop::collection::vec(plain_event(), 1..200),
        damaged in any::<prop::sample::Index>(),
    ) {
        let mut bytes = b"a profile".to_vec();
        Traces::of_lanes(std::slice::from_ref(&events)).save(9, &mut bytes).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            replayed(&Traces::open(&file).ok()??).ok()
        };
        prop_assert_eq!(read(&bytes), Some(events.clone()));
        let profile = without_traces(Vec::new(), &mut File::open(&file).unwrap()).unwrap();
        prop_assert_eq!(profile, b"a profile");

        *damaged.get_mut(&mut bytes) ^= 0x10;
        prop_assert!(read(&bytes).is_none_or(|read| read == events));
    }
}
