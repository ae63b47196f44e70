//! What the command does around the program.

use crate::Case;
use std::fs;
use std::os::unix::process::ExitStatusExt;

fn scenes() -> Case {
    Case::new("scenes.c", "gcc -O2", "")
}

#[test]
fn the_program_runs_once_unless_it_is_compared() {
    let case = scenes();
    for (options, input, runs) in [
        ("", "cat in |", 1),
        ("--compare", "cat in |", 2),
        ("--compare", "<in", 2),
    ] {
        case.0.write("in", "one\n");
        case.0.write("log", "");
        let outcome = case.0.sh(&format!(
            "{input} \"$STACKABLE\" apply -o out.json {options} case.stackable -- \
             sh -c 'tee -a log; echo said >&2; ./case >/dev/null; exit 3'"
        ));
        let outcome = outcome.exited(3);
        assert_eq!([outcome.text(), outcome.stderr], ["one\n", "said\n"]);
        assert_eq!(
            fs::read_to_string(case.0.path("log")).unwrap(),
            "one\n".repeat(runs)
        );
        let applied = case.json();
        assert_eq!(
            applied.0["same_output"].as_bool(),
            (runs == 2).then_some(true)
        );
        assert_eq!(applied.fates("freed"), [100, 100, 0]);
    }
}

#[test]
fn another_build_is_left_alone() {
    let case = scenes();
    fs::copy(
        Case::new("scenes.c", "gcc -O1", "").0.path("case"),
        case.0.path("case"),
    )
    .unwrap();
    let outcome = case.run("", "./case").success();
    outcome.said("served 0 of").said("is not the build");
}

#[test]
fn another_program_is_told_from_a_copy() {
    let case = scenes();
    let outcome = case.run("", "ls").success();
    outcome.said("The profile is of case, which did not run");
    fs::copy(case.0.path("case"), case.0.path("copy")).unwrap();
    case.run("-o out.json", "./copy").success();
    let applied = case.json();
    assert_eq!(applied.0["warnings"], serde_json::json!([]));
    assert_eq!(applied.fates("freed"), [100, 100, 0]);
}

#[test]
fn a_crash_is_told_with_its_suspects() {
    let case = Case::new("crashing.c", "gcc -O2", "");
    let outcome = case.run("--poison", "./case disguise");
    assert_eq!(outcome.status.signal(), Some(11));
    let outcome = outcome.said("was killed by signal 11. --compare shows");
    let (_, suspects) = outcome.stderr.split_once("suspect them first").unwrap();
    assert!(suspects.contains("dropped") && !suspects.contains("freed"));

    for (argument, warnings) in [("disguise", 1), ("abort", 0)] {
        case.run(
            "--poison --compare -o out.json",
            &format!("./case {argument}"),
        );
        let applied = case.json();
        assert_eq!(applied.0["end"]["kind"], "signal");
        assert_eq!(applied.0["warnings"].as_array().unwrap().len(), warnings);
    }
}

#[test]
fn optimistic_verdicts_must_be_asked_for() {
    let case = scenes();
    case.0.profile("--strict-native");
    let conservative = case.apply("--strict-native", "");
    assert_eq!(
        [conservative.fates("forking"), conservative.fates("ring")],
        [[0; 3], [200, 200, 0]]
    );
    assert_eq!(
        case.apply("--strict-native --optimistic", "")
            .fates("forking"),
        [1, 1, 0]
    );

    case.0.profile("--quick");
    case.run("", "./case").exited(125).said("--optimistic");
    assert_eq!(case.apply("--optimistic", "").fates("freed"), [100, 100, 0]);
}

#[test]
fn a_report_that_cannot_be_written_stops_it_before_the_program_runs() {
    let case = scenes();
    for (file, words) in [
        ("no/such", "cannot write"),
        ("case.stackable", "would overwrite"),
    ] {
        let outcome = case.run(&format!("-o {file}"), "./case").exited(125);
        assert_eq!(outcome.said(words).text(), "");
    }
}
