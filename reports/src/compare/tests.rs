//! Drives matching and budgets with sites written as text.

use super::check::judge;
use super::diff::{changes, is_blind_guess};
use super::matching::pair;
use super::*;
use crate::Verdict;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// `place` is `FUNCTION FILE LINE`. An empty `source` is none.
fn site(place: &str, source: &str, size: u64, objects: u64) -> Entry {
    let words: Vec<_> = place.split(' ').collect();
    Entry {
        function: words[0].into(),
        file: Some(words[1].into()),
        line: words[2].parse().ok(),
        source: (!source.is_empty()).then(|| source.into()),
        module: None,
        offset: None,
        call: None,
        verdict: Verdict::Conservative,
        min_size: size,
        max_size: size,
        objects,
        avoidable: objects,
    }
}

fn stripped(start: u64, offset: u64, size: u64, objects: u64) -> Entry {
    Entry {
        function: format!("app+{start:#x}"),
        file: None,
        module: Some("app".into()),
        offset: Some(start + offset),
        ..site("- - -", "", size, objects)
    }
}

/// For each new site, the index of the old one, or -1.
fn pairs(old: &[Entry], new: &[Entry]) -> Vec<isize> {
    pair(old, new)
        .iter()
        .map(|it| it.map_or(-1, |(at, _)| at as isize))
        .collect()
}

#[test]
fn a_new_line_does_not_inherit_the_number_that_it_took() {
    let old = [site("f /a/x.c 5", "a = malloc(n);", 8, 1)];
    let new = [
        site("f /b/x.c 5", "b = malloc(n);", 8, 1),
        site("f /b/x.c 6", "a = malloc(n);", 9, 2),
    ];
    assert_eq!(pairs(&old, &new), [-1, 0]);
}

#[test]
fn a_guess_without_source_is_noted_only_if_something_rests_on_it() {
    let is_noted = |objects, avoidable| {
        let [old, new] = [(0x100, 8), (0x200, objects)].map(|(start, objects)| {
            vec![Entry {
                avoidable,
                ..stripped(start, 4, 16, objects)
            }]
        });
        is_blind_guess(&changes(old, new, true)[0])
    };
    assert_eq!(
        [is_noted(8, 0), is_noted(9, 0), is_noted(8, 8)],
        [false, true, true]
    );
}

#[test]
fn of_lines_that_read_alike_the_one_that_behaves_alike_is_left() {
    let old = [
        site("f x.c 5", "p = malloc(n);", 8, 1),
        site("f x.c 9", "p = malloc(n);", 64, 1),
    ];
    assert_eq!(
        pairs(&old, &[site("f x.c 5", "p = malloc(n);", 64, 1)]),
        [1]
    );
}

#[test]
fn lines_may_be_edited_reordered_and_moved() {
    let old = [
        site("f x.c 1", "a = malloc(n);", 1, 1),
        site("f x.c 2", "b = calloc(k, 2);", 2, 1),
        site("g x.c 8", "row = malloc(width);", 3, 1),
        site("h x.c 12", "c = strdup(s);", 4, 1),
        site("i x.c 20", "d = strdup(t);", 5, 1),
        site("j x.c 30", "old = malloc(8);", 8, 1),
    ];
    let new = [
        site("f x.c 1", "b = calloc(k, 2);", 2, 1),
        site("f x.c 2", "a = malloc(n);", 1, 1),
        site("g x.c 9", "row = malloc(width + 1);", 4, 1),
        site("renamed x.c 12", "c = strdup(s);", 4, 1),
        site("i y.c 2", "d = strdup(t);", 5, 1),
        site("j x.c 30", "other = make_list(items);", 8, 1),
    ];
    assert_eq!(pairs(&old, &new), [1, 0, 2, 3, 4, -1]);
}

#[test]
fn files_of_one_name_are_told_apart_by_their_folders() {
    let old = ["main /old/a/main.c 1", "main /old/b/main.c 1"].map(|it| site(it, "x()", 8, 1));
    assert_eq!(
        pairs(&old, &[site("main /new/b/main.c 2", "x()", 8, 1)]),
        [1]
    );
}

#[test]
fn a_stripped_site_needs_two_signs_and_is_called_a_guess() {
    let old = [
        stripped(0x100, 9, 8, 5),
        stripped(0x200, 20, 16, 7),
        stripped(0x300, 30, 32, 1),
    ];
    let new = [
        stripped(0x100, 9, 8, 6),
        stripped(0x240, 20, 16, 9),
        stripped(0x340, 4, 32, 2),
        stripped(0x400, 4, 1, 1),
    ];
    let found = [
        Some((0, Evidence::Position)),
        Some((1, Evidence::Likeness)),
        None,
        None,
    ];
    assert_eq!(pair(&old, &new), found);
}

#[test]
fn quick_mode_alone_changes_no_verdict() {
    let old = site("f x.c 1", "x()", 8, 1);
    let changed = |verdict, same_mode| {
        changes(
            vec![old.clone()],
            vec![Entry {
                verdict,
                ..old.clone()
            }],
            same_mode,
        )[0]
        .verdict_changed
    };
    assert!(changed(Verdict::Optimistic, true) && changed(Verdict::NotStackable, false));
    assert!(!changed(Verdict::Optimistic, false));
}

#[test]
fn amounts_are_counts_or_shares() {
    assert_eq!("1,000".parse(), Ok(Amount::Objects(1000)));
    assert_eq!("2.5%".parse(), Ok(Amount::Percent(2.5)));
    for bad in ["", "2,5", "0.5", "-1", "-1%", "NaN%", "inf%", "1k"] {
        assert!(bad.parse::<Amount>().is_err(), "{bad}");
    }
}

#[test]
fn a_limit_may_be_reached_but_not_passed() {
    let sites = [Entry {
        avoidable: 7,
        ..site("f x.c 1", "x()", 8, 1000)
    }];
    for (amount, passed) in [("7", true), ("6", false), ("0.7%", true), ("0.69%", false)] {
        let amounts = vec![amount.parse().unwrap()];
        let total = Budget {
            total: amounts.clone(),
            ..Budget::default()
        };
        let per_site = Budget {
            per_site: amounts,
            ..Budget::default()
        };
        assert_eq!(
            [total, per_site].map(|it| judge(sites.to_vec(), &it).passed),
            [passed; 2],
            "{amount}"
        );
    }
}

#[test]
fn a_gain_at_one_site_excuses_no_other_and_small_losses_add_up() {
    let [a, b, c] =
        ["a", "b", "c"].map(|name| move |objects| site(&format!("{name} x.c 1"), name, 8, objects));
    let breaches = |sites: &[Entry], tolerance: &[&str]| {
        let file = format!(
            r#"{{"stackable_baseline": 1, "quick": false, "conservative": false, "sites": {}}}"#,
            json(&[a(100), b(100)])
        );
        let budget = Budget {
            baseline: Some(Baseline::parse(file.as_bytes()).unwrap()),
            tolerance: tolerance.iter().map(|it| it.parse().unwrap()).collect(),
            ..Budget::default()
        };
        let breaches = judge(sites.to_vec(), &budget).breaches.into_iter();
        breaches
            .map(|it| (it.limit, it.allowed, it.site.is_some()))
            .collect::<Vec<_>>()
    };
    assert_eq!(breaches(&[a(110), b(100)], &["10%"]), []);
    assert_eq!(
        breaches(&[a(111)], &["10%", "5"]),
        [(Limit::Baseline, 110, true)]
    );
    assert_eq!(
        breaches(&[a(100), c(1)], &["10%"]),
        [(Limit::NewSite, 0, true)]
    );
    assert_eq!(
        breaches(&[a(104), b(104), c(4)], &["5"]),
        [(Limit::Baseline, 205, false)]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn moving_lines_and_the_checkout_changes_no_site(
        sites in prop::collection::vec((0..3, 0..3_usize, 1..3_u64, 1..3_u64, 0..4_u32), 0..12),
    ) {
        let build = |folder: &str, spread: u32| {
            let mut line = 0;
            let entry = |&(function, text, size, objects, gap): &(i32, usize, u64, u64, u32)| {
                line += 1 + gap * spread;
                site(&format!("f{function} /{folder}/x.c {line}"), ["a()", "b()", "c()"][text], size, objects)
            };
            sites.iter().map(entry).collect::<Vec<_>>()
        };
        let in_turn: Vec<_> = (0..sites.len() as isize).collect();
        prop_assert_eq!(pairs(&build("old", 0), &build("new", 1)), in_turn);
    }
}
