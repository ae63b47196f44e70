//! How exact the death times are, in programs that know the true ones.

use crate::{built, replay, stackable};
use serde_json::Value;

/// As in `programs/known.h`. With 200 births, each ends one of the parts of the clock.
const SIZE: u64 = 4096;

/// After each birth, how many more objects the trace has live than there were. Also the summary.
fn lateness(program: &str) -> (Vec<i64>, Value) {
    let scratch = built(program);
    let truth = stackable(&scratch, "run -q --trace -o out ./case")
        .success()
        .stdout;
    let mut simulation = replay(&scratch, "out");
    assert_eq!(simulation["trace"]["bytes"].as_u64().unwrap() / SIZE, 200);
    let traced = simulation["ways"][0]["live"].as_array().unwrap().iter();
    let excess = |(traced, &truth): (&Value, &u8)| {
        (traced.as_u64().unwrap() / SIZE) as i64 - i64::from(truth)
    };
    (
        traced.zip(&truth).map(excess).collect(),
        simulation["trace"].take(),
    )
}

#[test]
fn a_free_is_exact() {
    assert_eq!(lateness("freed").0, [0; 200]);
}

#[test]
fn a_death_as_the_home_returns_is_exact() {
    assert_eq!(lateness("dropped").0, [0; 200]);
}

#[test]
fn cycles_that_are_found_at_exit_die_with_their_homes() {
    let (lateness, trace) = lateness("late_cycles");
    assert_eq!(
        (lateness, &trace["late_deaths"]),
        (vec![0; 200], &160.into())
    );
}

#[test]
fn so_do_those_whose_memory_a_collector_reuses() {
    assert_eq!(lateness("collected").0, [0; 200]);
}

#[test]
fn a_revived_object_never_died() {
    let (lateness, trace) = lateness("revived");
    assert_eq!((lateness, &trace["revivals"]), (vec![0; 200], &200.into()));
}

#[test]
fn a_death_in_a_running_frame_is_never_early_and_waits_for_at_most_32_others() {
    let (lateness, _) = lateness("long_frame");
    assert!(
        lateness.iter().all(|it| (0..=32).contains(it)),
        "{lateness:?}"
    );
}
