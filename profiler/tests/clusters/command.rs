//! What the command says.

use crate::support::{Scratch, in_repository};
use crate::{Case, clusters};

fn unwrapped(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn it_gives_advice_and_its_grounds() {
    let case = Case::new("sometimes.c", "gcc -g -O2");
    let text = unwrapped(&clusters(&case.scratch, "").success().text());
    for phrase in [
        "these 2 sites, 80.0% of all bytes, die together when `take_stock` returns: give them one arena",
        "key 1,000 23.4 KiB 0 B stock (sometimes.c:",
        "1,000 of 2,001 7.8 KiB 0 B make_label",
        "join for some callers only: make_label (sometimes.c:17) when called through stock",
        "pointers in: the global `selected` -> stock",
    ] {
        assert!(text.contains(phrase), "no `{phrase}` in {text}");
    }
    let text = unwrapped(&clusters(&case.scratch, "--function show").success().text());
    assert!(
        text.contains("Born during `show`: make_label") && !text.contains("arena"),
        "{text}"
    );
    let outcome = clusters(&case.scratch, "--function take_stok").exited(1);
    outcome.said("`take_stok`").said("take_stock");
}

#[test]
fn a_profile_without_edges_is_refused_with_the_cure() {
    let case = Case::new("dictionary.c", "gcc -g -O2");
    case.scratch.profile("--quick");
    clusters(&case.scratch, "")
        .exited(1)
        .said("without --quick");

    let scratch = Scratch::default();
    let fixture = in_repository("reports/tests/fixtures/format-1.stackable");
    std::fs::copy(fixture, scratch.path("case.stackable")).unwrap();
    clusters(&scratch, "").exited(1).said("format 1");
}

#[test]
fn a_picture_or_a_page_is_refused_with_the_cure() {
    let case = Case::new("sometimes.c", "gcc -g -O2");
    for (file, cure) in [("out.svg", "dot -Tsvg"), ("out.html", "stackable report")] {
        let outcome = clusters(&case.scratch, &format!("-o {file}"));
        outcome.exited(2).said(cure);
        assert!(!case.scratch.path(file).exists());
    }
}
