//! `diff` and `check`, across real rebuilds.

use crate::support::{Outcome, Scratch};
use crate::{EDITABLE, profile_checkout, subject};
use serde_json::Value;
use std::fs;

fn stackable(scratch: &Scratch, line: &str) -> Outcome {
    scratch.sh(&format!("\"$STACKABLE\" {line}"))
}

fn json(outcome: Outcome) -> Value {
    serde_json::from_slice(&outcome.stdout).unwrap()
}

/// Each line moves, the first site of `twice` is fixed, `scratch` runs more, and `fresh` is new.
fn edited() -> String {
    let source = EDITABLE
        .replacen("    block = malloc(64);\n    free(block);\n", "", 1)
        .replace(
            "i < 10; i++) scratch();",
            "i < 30; i++) scratch();\n    fresh();",
        );
    source.replace(
        "void *kept;",
        "void fresh(void) { free(malloc(7)); }\n\nvoid *kept;",
    )
}

fn profiles(flags: &str, run: &str) -> Scratch {
    let scratch = Scratch::default();
    profile_checkout(&scratch, "old", EDITABLE, flags, "APP");
    profile_checkout(&scratch, "new", &edited(), flags, run);
    scratch
}

/// Each site's size, change and whether its verdict changed.
fn changes(scratch: &Scratch) -> Vec<String> {
    let diff = json(stackable(scratch, "diff --format json old.stackable new.stackable").success());
    let describe = |it: &Value| {
        let size = it["new"]["max_size"]
            .as_u64()
            .or(it["old"]["max_size"].as_u64());
        format!(
            "{} {} {}",
            size.unwrap(),
            it["change"].as_str().unwrap(),
            it["verdict_changed"]
        )
    };
    let mut changes: Vec<_> = diff["sites"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    changes.sort();
    changes
}

#[test]
fn a_diff_follows_sites_to_another_checkout_with_or_without_symbols() {
    let expected = [
        "100 grown false",
        "24 same true",
        "64 fixed false",
        "64 same true",
        "7 new false",
    ];
    for (flags, options) in [("-g", ""), ("-g", "--no-source"), ("", ""), ("-s", "")] {
        let scratch = profiles(flags, &format!("{options} APP keep"));
        assert_eq!(changes(&scratch), expected, "{flags} {options}");
        let text = stackable(&scratch, "diff old.stackable new.stackable")
            .success()
            .text();
        assert_eq!(
            text.contains("only by order"),
            (flags, options) != ("-g", ""),
            "{text}"
        );
    }
}

#[test]
fn the_text_of_a_diff_names_each_change_and_fits_the_screen() {
    let scratch = profiles("-g", "APP keep");
    let diff = |setting: &str, new: &str| {
        scratch
            .sh(&format!(
                "{setting} \"$STACKABLE\" diff old.stackable {new}.stackable"
            ))
            .success()
            .text()
    };
    let words = diff("", "new")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    for part in [
        "objects 310 231 -79 (25.5%)",
        "Fixed, or not reached: 1 site old new verdict site 100 0 conservative app.c:10 in twice",
        "New: 1 site old new verdict site 0 1 conservative app.c:2 in fresh",
        "Grown: 1 site old new verdict site 10 30 conservative app.c:15 in scratch",
        "100 conservative not stackable app.c:7 in copy",
    ] {
        assert!(words.contains(part), "{part} is not in {words}");
    }
    assert!(diff("", "old").ends_with("No site has changed.\n"));
    assert!(
        diff("COLUMNS=36", "new")
            .lines()
            .all(|line| line.chars().count() <= 36)
    );
    assert!(diff("CLICOLOR_FORCE=1", "new").contains('\x1b'));
    assert!(!diff("CLICOLOR_FORCE=1 NO_COLOR=1", "new").contains('\x1b'));
}

#[test]
fn a_budget_is_a_count_a_share_or_for_each_site() {
    let scratch = subject();
    stackable(&scratch, "run -o out ./subject").success();
    for (limits, status) in [
        ("--max 100", 0),
        ("--max 99", 1),
        ("--max 99.1%", 0),
        ("--max 100 --max 99%", 1),
        ("--max-per-site 100 --conservative", 0),
        ("--max-per-site 99", 1),
    ] {
        let text = stackable(&scratch, &format!("check {limits} out"))
            .exited(status)
            .text();
        assert_eq!(
            text.contains("subject.c:13 in scratch"),
            status == 1,
            "{text}"
        );
    }
    for unclear in [
        "",
        "--max 0.5",
        "--max 1 --tolerance 5%",
        "--max 1 --write-baseline b",
    ] {
        stackable(&scratch, &format!("check {unclear} out")).exited(2);
    }
    // Descriptor 4 is the writing end of a pipe whose only reader has gone.
    scratch
        .sh("mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; \"$STACKABLE\" check --max 1 out >&4")
        .exited(1);
}

#[test]
fn a_baseline_survives_a_rebuild_and_catches_new_and_grown_sites() {
    let scratch = profiles("-g", "APP");
    profile_checkout(&scratch, "moved", &format!("\n\n{EDITABLE}"), "-g", "APP");
    stackable(
        &scratch,
        "check --write-baseline accepted.json old.stackable",
    )
    .success();
    let written = fs::read_to_string(scratch.path("accepted.json")).unwrap();
    assert!(!written.contains('/'), "{written}");
    scratch.write(
        "edited.json",
        format!("\u{feff}{}", written.replace('\n', "\r\n")),
    );

    for baseline in ["accepted.json", "edited.json", "old.stackable"] {
        let check =
            |rest: &str| stackable(&scratch, &format!("check --baseline {baseline} {rest}"));
        check("moved.stackable").success();
        let failed = json(check("--format json new.stackable").exited(1));
        let breach = |it: &Value| {
            format!(
                "{} {} {}",
                it["site"]["function"], it["limit"], it["allowed"]
            )
        };
        let breaches: Vec<_> = failed["breaches"]
            .as_array()
            .unwrap()
            .iter()
            .map(breach)
            .collect();
        assert_eq!(
            breaches,
            [r#""scratch" "baseline" 10"#, r#""fresh" "new-site" 0"#]
        );
        check("--tolerance 200% new.stackable").exited(1);
        check("--tolerance 200% --tolerance 1 new.stackable").success();
    }
}

#[test]
fn a_profile_that_proves_nothing_never_passes() {
    let scratch = subject();
    stackable(&scratch, "run -o good ./subject").success();
    for (run, words) in [
        ("./subject raise 9", "killed by signal 9"),
        ("./subject exit 4", "exited with status 4"),
        ("true", "No allocation was seen"),
        ("env -i ./subject", "Run stackable on that program directly"),
        (
            "sh -c 'ulimit -f 1024; exec ./subject branch'",
            "stopped early",
        ),
    ] {
        stackable(&scratch, &format!("run -o bad {run}"));
        for line in [
            "--max 100% bad",
            "--baseline bad good",
            "--write-baseline accepted bad",
        ] {
            stackable(&scratch, &format!("check {line}"))
                .exited(3)
                .said(words);
        }
        // A program that allocates nothing may be one of a suite.
        stackable(&scratch, "check --max 100% good bad").exited(if run == "true" { 0 } else { 3 });
        let excused = if run.starts_with("./subject") { 0 } else { 3 };
        stackable(&scratch, "check --allow-failure --max 100% bad").exited(excused);
    }
    assert!(!scratch.path("accepted").exists());
}

#[test]
fn what_cannot_be_read_or_compared_is_no_breach() {
    let scratch = subject();
    scratch
        .sh("\"$STACKABLE\" run -o out ./subject && \"$STACKABLE\" run --quick -o quick ./subject")
        .success();
    scratch.write("conflict.json", "{\n<<<<<<< HEAD\n");
    scratch.write("later.json", r#"{"stackable_baseline": 2}"#);
    for (line, words) in [
        ("--max 1 missing", "cannot read missing"),
        ("--baseline missing out", "--write-baseline"),
        ("--baseline conflict.json out", "line 2"),
        ("--baseline later.json out", "update stackable"),
        ("--baseline out quick", "made without --quick"),
        ("--conservative --max 1 quick", "no advice is conservative"),
        ("--write-baseline out quick", "would overwrite"),
        ("--baseline later.json -o later.json out", "would overwrite"),
    ] {
        stackable(&scratch, &format!("check {line}"))
            .exited(3)
            .said(words);
    }
}

#[test]
fn a_file_named_for_json_gets_json() {
    let scratch = subject();
    stackable(&scratch, "run -o out ./subject").success();
    for (command, key, value) in [
        ("diff out out", "format", Value::from(1)),
        ("check --max 100% out", "passed", Value::from(true)),
    ] {
        stackable(&scratch, &format!("{command} -o result.json")).success();
        assert_eq!(json(scratch.sh("cat result.json"))[key], value);
    }
    stackable(&scratch, "diff out out -o result.html")
        .exited(2)
        .said("--format text|json");
}
