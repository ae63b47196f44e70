//! Regions in place of `malloc`.

use crate::Case;

const HEAPS: [&str; 3] = [
    "-l:libjemalloc.so.2",
    "-lmimalloc",
    "-l:libtcmalloc_minimal.so.4",
];

fn scenes() -> Case {
    Case::new("scenes.c", "gcc -O2", "")
}

#[test]
fn stackable_sites_are_served_and_released() {
    for compiler in ["gcc -O2", "gcc -O0"] {
        let case = Case::new("scenes.c", compiler, "");
        for options in ["", "--poison"] {
            let applied = case.apply(options, "");
            for (owner, objects) in [
                ("freed", 100),
                ("dropped", 100),
                ("ring", 200),
                ("grown", 1),
                ("aligned", 2),
                ("recursive", 100),
                ("jumping", 1),
                ("endless", 100),
                ("push", 0),
            ] {
                assert_eq!(
                    applied.fates(owner),
                    [objects, objects, 0],
                    "{owner} by {compiler}"
                );
            }
            let calls = |owner| applied.of(owner, ["calls_avoided", "released_by_count"]);
            assert_eq!(
                ["freed", "dropped", "grown"].map(calls),
                [[200, 0], [100, 100], [18, 0]]
            );
            assert_eq!(
                applied.number("/without/allocator_calls")
                    - applied.number("/with/allocator_calls"),
                applied.number("/served/calls_avoided")
            );
            assert!((1 << 16..1 << 17).contains(&applied.number("/peaks/largest_region")));
        }
    }
}

#[test]
fn an_object_that_outlives_its_frame_stays_valid_and_is_reported() {
    let case = scenes();
    let applied = case.apply("--poison", "keep");
    assert_eq!(applied.fates("freed"), [100, 1, 100]);
    assert_eq!(applied.fates("dropped"), [100, 99, 1]);
    let outcome = case.run("", "./case keep").success();
    let (_, survivors) = outcome.stderr.split_once("not known to be dead").unwrap();
    assert!(
        survivors.contains(" freed\n") && !survivors.contains(" ring\n"),
        "{survivors}"
    );
}

#[test]
fn objects_may_go_to_other_threads_processes_and_stacks() {
    let case = scenes();
    assert_eq!(case.apply("--poison", "thread").fates("handed"), [1, 1, 0]);
    assert_eq!(case.apply("--poison", "fiber").fates("pausing"), [1, 1, 0]);
    let forked = case.apply("--poison", "fork");
    assert_eq!(
        [forked.fates("forking"), forked.fates("freed")],
        [[1, 1, 0], [101, 101, 0]]
    );
}

#[test]
fn regions_stay_small_on_larger_input() {
    let case = scenes();
    let endless = case.apply("", "endless");
    assert_eq!(endless.fates("endless"), [200_000, 200_000, 0]);
    assert!(endless.number("/peaks/frames") < 1 << 20);
    assert!(case.apply("", "huge").number("/peaks/frames") <= 64 << 20);
}

#[test]
fn poison_shows_a_disguised_pointer_and_its_use_is_reported() {
    let case = scenes();
    let outcome = case.run("--poison --compare", "./case hide").success();
    assert!(outcome.text().contains("hidden db\n"));
    let outcome = outcome.said("DIFFERENT");
    let (_, misused) = outcome.stderr.split_once("AFTER THEIR RELEASE").unwrap();
    assert!(misused.contains(" hiding\n"), "{misused}");
}

#[test]
fn counts_that_the_profile_disproved_release_nothing_early() {
    let case = scenes();
    case.0
        .sh("\"$STACKABLE\" run -o case.stackable -- ./case mask")
        .success();
    for options in ["--poison", "--poison --optimistic"] {
        let figures = case
            .apply(options, "mask")
            .of("masking", ["released", "released_by_count"]);
        assert_eq!(figures, [1000, 0]);
    }
}

#[test]
fn a_cluster_goes_to_the_mature_space() {
    let applied = scenes().apply("--clusters --poison", "");
    assert_eq!(applied.fates("push"), [20_000, 20_000, 0]);
    assert_eq!(applied.number("/peaks/mature"), 20_000 * 32);
}

#[test]
fn exceptions_pass_through_frames_with_regions() {
    for libraries in [""].into_iter().chain(HEAPS) {
        let applied = Case::new("throwing.cpp", "g++ -O2", libraries).apply("--poison", "");
        assert_eq!(applied.fates("work"), [100, 100, 0]);
    }
}

#[test]
fn another_heap_never_meets_an_object_of_a_region() {
    for heap in HEAPS {
        let applied = Case::new("scenes.c", "gcc -O2", heap).apply("--poison", "keep");
        assert_eq!(
            ["grown", "freed"].map(|owner| applied.fates(owner)),
            [[1, 1, 0], [100, 1, 100]],
            "{heap}"
        );
    }
}

#[test]
fn a_heap_s_own_entries_are_served_with_their_alignment() {
    for (compiler, heap) in [("gcc -O2", HEAPS[0]), ("gcc -O2 -DMIMALLOC", HEAPS[1])] {
        let applied = Case::new("aligned.c", compiler, heap).apply("--poison", "");
        assert_eq!(applied.fates("aligned"), [20, 20, 0], "{heap}");
    }
}
