//! What `stackable simulate` does with verdicts, and what it says.

use crate::{phases, replay, simulate, stackable};
use serde_json::{Value, json};

fn regions(layout: &Value, figure: &str) -> Value {
    json!(["heap", "stack", "clusters"].map(|region| &layout[region][figure]))
}

#[test]
fn objects_go_where_their_verdicts_say() {
    let simulation = replay(&phases("3"), "out");
    let [stack, both] = [1, 3].map(|way| &simulation["ways"][way]);
    assert_eq!(regions(stack, "objects"), json!([3004, 3000, 0]));
    assert_eq!(regions(stack, "peak"), json!([32_016, 104, 0]));
    // The nodes end with each call of `phase`, and each points to the next and to the note.
    assert_eq!(regions(both, "objects"), json!([4, 3000, 3000]));
    assert_eq!(regions(both, "peak"), json!([16, 104, 32_000]));
    let pointers = json!({ "heap": 3000, "stack": 0, "clusters": 2997 });
    assert_eq!(
        (&both["clusters"]["pointers"], &both["evacuated"]),
        (&pointers, &0.into())
    );
}

#[test]
fn verdicts_may_come_from_another_run_and_be_wrong_for_this_one() {
    let scratch = phases("3 escape");
    stackable(&scratch, "run -q -o other ./case 2").success();
    let own = replay(&scratch, "out");
    assert_eq!(own["ways"][1]["stack"]["objects"], 0);
    let stack = &replay(&scratch, "--verdicts other out")["ways"][1];
    // The last frame's exit comes after the last birth.
    assert_eq!(
        (&stack["stack"]["objects"], &stack["evacuated"]),
        (&3000.into(), &(2999 * 104).into())
    );
}

#[test]
fn every_collector_runs_four_ways_at_every_size() {
    let simulation = simulate(&phases("10"), "--heap 4x --sweep 1K,1M out");
    let runs = simulation["runs"].as_array().unwrap();
    assert_eq!(
        (runs.len(), &simulation["heap"]),
        (28, &(4 * 32_120).into())
    );
    for ways in runs.chunks(4) {
        let collections = |way: usize| ways[way]["cost"]["collections"].as_u64().unwrap();
        assert!(
            collections(0) > collections(1) && collections(3) == 0,
            "{}",
            ways[0]
        );
        let sweep = ways[0]["sweep"].as_array().unwrap();
        let works = Vec::from_iter(sweep.iter().map(|it| !it["cost"].is_null()));
        assert_eq!(works, [false, true, true]);
    }
}

#[test]
fn the_table_shows_a_heap_that_is_too_small() {
    let arguments = "simulate --collector mark-compact --heap 16K --header 0 out";
    let text = stackable(&phases("3"), arguments).success().text();
    let row = |way: &str| {
        let line = text.lines().find(|it| it.starts_with(&format!("  {way}")));
        Vec::from_iter(line.unwrap().split_whitespace()).join(" ")
    };
    assert!(
        row("as is").starts_with("as is too small - - - - - 31."),
        "{text}"
    );
    assert!(row("both").starts_with("both 0 0 B"), "{text}");
    assert!(text.contains("\nmark-compact\n"), "{text}");
    assert!(!text.contains(" \n"), "{text}");
}

#[test]
fn what_cannot_be_simulated_is_refused_with_a_cure() {
    let scratch = phases("1");
    let others = "\"$STACKABLE\" run -q -o plain ./case 1 && \"$STACKABLE\" run -q -o foreign ls \
                  && \"$STACKABLE\" run -q --quick -o quick ./case 1";
    scratch.sh(others).success();
    for (arguments, status, words) in [
        ("simulate plain", 1, "stackable run --trace"),
        ("simulate case", 1, "is not a stackable profile"),
        ("simulate .", 1, "Name one profile"),
        ("simulate -o out out", 1, "would overwrite"),
        ("simulate --process nobody out", 1, "no process matches"),
        (
            "simulate --verdicts foreign out",
            1,
            "not of the traced program",
        ),
        ("simulate --verdicts quick out", 1, "Add --optimistic"),
        ("simulate --heap lots out", 2, "such as 64M"),
        ("simulate --nursery 2 out", 2, "at most 1"),
        ("simulate --sweep 1M out", 2, "--format json|html"),
        ("run --trace --quick ./case 1", 2, "cannot be used with"),
    ] {
        stackable(&scratch, arguments).exited(status).said(words);
    }
}
