//! Rules from one run place the objects of another, whose chains glibc's `backtrace` gives.

use crate::support::Scratch;
use stackable_reports::{Options, Profile, ReturnAddress, place};

#[test]
fn rules_match_the_chains_of_a_run_with_other_callers() {
    let scratch = Scratch::default();
    scratch.write("case.c", include_str!("placed.c"));
    scratch.compile("gcc -g -O2 -no-pie", ["case.c", "-o", "case"]);
    scratch.profile("");
    let profile = Profile::open(scratch.path("case.stackable")).unwrap();
    let (report, placements) = place(&[profile], &Options::default()).unwrap();
    let module = placements
        .modules
        .iter()
        .position(|it| it.path.ends_with("/case"));
    let module = module.map(|it| it as u32);

    let shown = scratch.sh("./case show").success().text();
    let answers = shown.lines().map(|line| {
        let offsets = line
            .split_whitespace()
            .map(|it| u64::from_str_radix(it, 16).unwrap());
        let chain = Vec::from_iter(offsets.map(|offset| ReturnAddress { module, offset }));
        let stackable = placements.stackable.find(&chain);
        let clustered = placements.clustered.find(&chain);
        let clusters = &report.clustering.as_ref().unwrap().clusters;
        (
            stackable.map(|it| {
                (
                    report.sites[it.index].function.as_str(),
                    it.frame,
                    it.conservative,
                )
            }),
            clustered.map(|it| (clusters[it.index].function.as_deref(), it.frame)),
        )
    });
    let expected = [
        (Some(("scratch", Some(1), true)), None),
        // `jumping` has left the stack, and `grow` has its frame.
        (None, Some((Some("build"), Some(2)))),
        (None, None),
    ];
    assert_eq!(Vec::from_iter(answers), expected);
}
