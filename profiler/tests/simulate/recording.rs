//! Traces of threads, forks and sudden ends, and the file that holds them.

use crate::{built, phases, replay, stackable};
use std::fs;
use std::os::unix::process::ExitStatusExt;

/// What `phases` allocates in so many calls.
fn objects(calls: u64) -> u64 {
    1 + calls * 2001
}

#[test]
fn threads_keep_the_order_in_which_they_shared_objects() {
    let scratch = built("handed_over");
    stackable(&scratch, "run -q --trace -o out ./case").success();
    let trace = &replay(&scratch, "out")["trace"];
    // The rest is glibc's, for the thread.
    let whole_objects = |figure: &str| trace[figure].as_u64().unwrap() / 100_000;
    assert_eq!(["bytes", "peak_live"].map(whole_objects), [10_000, 1]);
}

#[test]
fn a_forked_child_has_a_trace_of_its_own_objects() {
    let scratch = phases("3 fork");
    stackable(&scratch, "simulate --one-size out")
        .success()
        .said("of 2 traced processes");
    let child = &replay(&scratch, "out")["trace"];
    assert_eq!(child["objects"], objects(6) - 1);
    let report = stackable(&scratch, "report --format json out")
        .success()
        .stdout;
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
    let parent = replay(
        &scratch,
        &format!("--process {} out", report["processes"][0]["pid"]),
    );
    assert_eq!(parent["trace"]["objects"], objects(3));
}

#[test]
fn a_killed_program_loses_no_event() {
    let scratch = built("phases");
    let killed = stackable(&scratch, "run -q --trace -o out ./case 40 kill");
    assert_eq!(killed.status.signal(), Some(9));
    let trace = &replay(&scratch, "out")["trace"];
    assert_eq!(
        (&trace["objects"], &trace["whole"]),
        (&objects(40).into(), &false.into())
    );
    let text = stackable(&scratch, "simulate --one-size out")
        .success()
        .text();
    assert!(text.contains("The trace ends early"), "{text}");
}

#[test]
fn growing_allocates_again_and_shrinking_does_not() {
    let trace = &replay(&phases("0 grow"), "out")["trace"];
    assert_eq!(
        (&trace["objects"], &trace["bytes"]),
        (&1.into(), &(16 + (1 << 20)).into())
    );
}

#[test]
fn a_named_pool_is_traced_by_its_objects_and_not_its_chunk() {
    let scratch = built("pooled");
    let pool = "alloc=arena_alloc(pool,size) realloc=arena_grow(pool,block,size) reset=arena_reset";
    let command = format!("run -q --trace --allocator '{pool}' -o out ./case");
    stackable(&scratch, &command).success();
    let simulation = replay(&scratch, "out");
    let figures = ["objects", "bytes", "peak_live"].map(|it| &simulation["trace"][it]);
    // The buffer's old memory dies only once the new is there.
    let turn = 100 * 16 + 40 + 400;
    assert_eq!(figures, [10 * 101, 10 * turn, turn]);
    assert_eq!(simulation["ways"][1]["stack"]["objects"], 10);
}

#[test]
fn a_shim_that_is_preloaded_by_hand_traces_the_same() {
    let scratch = phases("40");
    let by_hand =
        "STACKABLE_TRACE=1 STACKABLE_OUTPUT=raw LD_PRELOAD=$(\"$STACKABLE\" shim) ./case 40";
    scratch.sh(by_hand).success();
    let [raw, finished] = ["raw", "out"].map(|file| replay(&scratch, file));
    assert_eq!(
        (&raw["ways"], &raw["runs"]),
        (&finished["ways"], &finished["runs"])
    );
}

#[test]
fn a_trace_changes_no_report_even_through_a_pipe() {
    let scratch = phases("40");
    stackable(&scratch, "run -q -o plain ./case 40").success();
    let sites = |script: &str| scratch.sh(script).success().text();
    let plain = sites("\"$STACKABLE\" report --format csv plain");
    assert_eq!(sites("\"$STACKABLE\" report --format csv out"), plain);
    assert_eq!(
        sites("cat out | \"$STACKABLE\" report --format csv /dev/stdin"),
        plain
    );
}

#[test]
fn a_long_trace_is_small_and_only_simulate_reads_it() {
    let scratch = phases("200");
    let mut profile = fs::read(scratch.path("out")).unwrap();
    let events = replay(&scratch, "out")["trace"]["events"].as_u64().unwrap();
    assert!(
        events > 1_000_000 && (profile.len() as u64) < events / 2,
        "{}",
        profile.len()
    );
    let late = profile.len() * 2 / 3;
    profile[late] ^= 1;
    scratch.write("out", &profile);
    stackable(&scratch, "report out").success();
    stackable(&scratch, "simulate out")
        .exited(1)
        .said("its trace does not decode");
    scratch.write("out", &profile[..late]);
    stackable(&scratch, "simulate out")
        .exited(1)
        .said("copy it again");
}

#[test]
fn a_full_disk_ends_the_trace_and_not_the_program() {
    let scratch = built("phases");
    let limited = "ulimit -f 1200; exec ./case 3000";
    stackable(
        &scratch,
        &format!("run -q --trace -o out sh -c '{limited}'"),
    )
    .success();
    let trace = &replay(&scratch, "out")["trace"];
    assert_eq!(trace["whole"], false);
    assert!((2001..objects(3000)).contains(&trace["objects"].as_u64().unwrap()));
}
