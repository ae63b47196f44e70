//! pprof profiles, read by the pprof that comes with Go.

use crate::support::Scratch;
use crate::{report, subjects};

/// What pprof prints, with single spaces. It must have no complaint.
fn pprof(scratch: &Scratch, options: &str) -> String {
    report(scratch, "-o out.pb.gz").success();
    let outcome = scratch
        .sh(&format!("go tool pprof {options} out.pb.gz"))
        .success();
    assert_eq!(outcome.stderr, "");
    Vec::from_iter(outcome.text().split_whitespace()).join(" ")
}

#[test]
fn pprof_shows_weights_stacks_labels_and_source() {
    let scratch = subjects::shop("");
    let objects = &scratch.report(["out"]).0["summary"]["objects"];
    for (options, expected) in [
        ("-top", &*format!("of {objects} total")),
        ("-top", "File: shop Type: alloc_objects"),
        (
            "-traces",
            "verdict: not stackable 300 receipt checkout main",
        ),
        (
            "-top -sample_index=alloc_space -unit=B -focus=total",
            "accounting for 32000B,",
        ),
        (
            "-top -sample_index=conservative_objects -focus='total|label|receipt'",
            "accounting for 1600,",
        ),
        ("-top -tagfocus=advice=hoist", "accounting for 300,"),
        ("-list total", "1000 1000 9: long *sum = malloc(32);"),
    ] {
        let shown = pprof(&scratch, options);
        assert!(shown.contains(expected), "{options}: {shown}");
    }
}

#[test]
fn a_quick_profile_has_no_conservative_weight() {
    let raw = pprof(&subjects::shop("--quick"), "-raw");
    assert!(
        raw.contains("optimistic_objects") && !raw.contains("conservative_objects"),
        "{raw}"
    );
}

#[test]
fn pprof_opens_odd_profiles() {
    assert!(pprof(&subjects::stripped(), "-traces").contains("1000 shop+0x"));
    assert!(pprof(&subjects::hostile(), "-tags").contains(r"\n<!--<script>\u{202e}#%日本.c:9"));
    assert!(pprof(&subjects::idle(), "-raw").contains("alloc_objects/count"));
}
