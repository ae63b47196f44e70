use super::*;
use proptest::prelude::*;
use std::collections::BTreeSet;

/// A program's view: which objects it has, and which of them are dead.
#[derive(Default)]
struct Model {
    valid: BTreeMap<usize, usize>,
    dead: BTreeSet<usize>,
}

impl Host for Model {
    fn room(&self, size: usize) -> usize {
        (size + 1).next_multiple_of(16)
    }

    fn is_dead(&self, tenant: &Tenant, _: bool) -> bool {
        self.dead.contains(&tenant.start)
    }

    fn changed(&mut self, tenant: &Tenant, _: State) {
        if tenant.state == State::Counted {
            assert!(
                self.dead.contains(&tenant.start),
                "a live object was released"
            );
        }
        if !tenant.is_valid() {
            self.dead.remove(&tenant.start);
            self.valid.remove(&tenant.start).unwrap();
        }
    }

    fn reuse(&mut self, tenant: &Tenant) {
        assert!(!tenant.is_valid());
    }
}

fn admit(
    books: &mut Books,
    model: &mut Model,
    depth: u32,
    size: usize,
    alignment: u32,
) -> Option<usize> {
    let (stack, purpose, state) = (1, Purpose::Frame, State::Held);
    let new = Tenant {
        start: 0,
        end: 0,
        size,
        alignment,
        target: 0,
        has_revivals: false,
        state,
    };
    let start = books.admit(
        model,
        Key {
            stack,
            depth,
            purpose,
        },
        0,
        new,
    )?;
    assert_eq!(start % alignment as usize, 0);
    assert!(model.valid.insert(start, size).is_none());
    Some(start)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn valid_objects_never_overlap_and_all_memory_comes_back(
        quarantine in prop_oneof![Just(0), Just(4096usize)],
        steps in prop::collection::vec((0..8u8, 1..5u32, prop_oneof![0..100usize, 0..40_000usize]), 0..300),
    ) {
        let (mut books, mut model) = (Books::new(1 << 20..1 << 30, quarantine), Model::default());
        for (step, depth, number) in steps {
            let some = model.valid.keys().copied().nth(number % model.valid.len().max(1));
            match (step, some) {
                (0, _) => books.end_frames(&mut model, 1, depth),
                (1, Some(start)) => books.leave(&mut model, start),
                (2, Some(start)) => _ = model.dead.insert(start),
                (3, Some(start)) if books.resize(&model, start, number).is_some() => _ = model.valid.insert(start, number),
                (3, Some(start)) => {
                    let new = books.readmit(&mut model, books.tenant(start).unwrap(), number, true);
                    prop_assert!(model.valid.insert(new.unwrap(), number).is_none());
                    books.leave(&mut model, start);
                }
                _ => _ = admit(&mut books, &mut model, depth, number, 4 << (2 * depth)).unwrap(),
            }
            let mut end = 0;
            for (&start, &size) in &model.valid {
                prop_assert!(start > end);
                end = start + size;
                let tenant = books.tenant(end).unwrap();
                prop_assert_eq!((tenant.start, tenant.size, tenant.is_valid()), (start, size, true));
            }
        }
        books.end_frames(&mut model, 1, 0);
        model.valid.clone().into_keys().for_each(|start| books.leave(&mut model, start));
        prop_assert_eq!(books.used, [0; 3]);
    }
}

#[test]
fn a_frame_that_never_ends_stays_small_if_its_objects_die() {
    let (mut books, mut model) = (Books::new(1 << 20..2 << 20, 0), Model::default());
    for _ in 0..100_000 {
        let start = admit(&mut books, &mut model, 1, 100, 16).unwrap();
        model.dead.insert(start);
    }
    assert!(books.largest < 2 * FIRST_SWEEP);
}

#[test]
fn a_full_region_declines() {
    let (mut books, mut model) = (Books::new(1 << 20..1 << 30, 0), Model::default());
    let admitted = (0..100).filter_map(|_| admit(&mut books, &mut model, 1, 1 << 20, 16));
    assert_eq!(admitted.count(), 63);
}
