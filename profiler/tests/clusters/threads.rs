//! Each thread has a clock of its own.

use crate::Found;
use crate::support::Scratch;
use serde_json::json;

fn found(flags: &str) -> Found {
    let scratch = Scratch::default();
    scratch.write("case.cpp", include_str!("threads.cpp"));
    scratch.compile(
        &format!("g++ -g -pthread {flags}"),
        ["case.cpp", "-o", "case"],
    );
    scratch.profile("");
    Found::new(&scratch, "")
}

#[test]
fn a_call_that_is_inlined_into_a_threads_loop_is_named() {
    let found = found("-O2 -DHANDLE=gnu::always_inline");
    assert_eq!(found.0["turnovers"][0]["probable_function"], "count");
}

#[test]
fn workers_share_a_cluster_and_a_static_lasts_to_the_end() {
    let found = found("-O0 -DHANDLE=gnu::noinline");
    let figures = found.clusters().iter().map(|it| {
        let innermost = [&it["probable_function"], &it["function"]];
        json!([
            innermost.into_iter().find(|it| !it.is_null()),
            it["objects"],
            it["left_out"]
        ])
    });
    // A tree has a map entry for each node but its root.
    let objects = 3
        * 7
        * [85, 341, 1365]
            .iter()
            .map(|nodes| 2 * nodes - 1)
            .sum::<u64>();
    let expected = [json!(["count", objects, []]), json!([null, 500, []])];
    assert_eq!(Vec::from_iter(figures), expected);
}
