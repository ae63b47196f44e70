//! Regions in place of Boehm's collector.

use crate::Case;

#[test]
fn regions_are_roots_and_spare_collections() {
    for libraries in ["-lgc", "-l:libgc.a"] {
        let case = Case::new("collected.c", "gcc -O2", libraries);
        for options in ["", "--poison --compare"] {
            let applied = case.apply(options, "");
            assert_eq!(applied.fates("buffer"), [20_000, 20_000, 0]);
            assert_eq!(applied.fates("rooted"), [1, 1, 0]);
            let [with, without] = ["with", "without"].map(|run| {
                applied.number(&format!("/{run}/collection_milliseconds"));
                applied.number(&format!("/{run}/collections"))
            });
            assert!(with > 0 && with * 5 < without, "{with} against {without}");
        }
    }
}

#[test]
fn an_object_may_get_a_finalizer_and_a_weak_link_on_new_input() {
    let applied = Case::new("collected.c", "gcc -O2", "-lgc").apply("--poison", "odd");
    assert_eq!(applied.fates("buffer"), [20_000, 19_999, 1]);
}

#[test]
fn one_thread_may_collect_while_others_fill_their_regions() {
    let applied = Case::new("collected.c", "gcc -O2", "-lgc").apply("--poison", "threads");
    assert_eq!(applied.fates("rooted"), [61, 61, 0]);
}

#[test]
fn a_program_may_clear_the_roots_and_set_mark_bits() {
    for libraries in ["-lgc", "-l:libgc.a"] {
        let case = Case::new("collected.c", "gcc -O2", libraries);
        assert_eq!(case.apply("--poison", "roots").fates("rooted"), [1, 1, 0]);
        assert_eq!(case.apply("--poison", "marks").fates("marked"), [2, 2, 0]);
    }
}
