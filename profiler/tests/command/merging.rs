//! Many profiles give one verdict, whatever checkout and build each is from.

use crate::support::{Report, Scratch, in_repository};
use crate::{EDITABLE, profile_checkout, subject};
use std::fs;

/// Each site's line, objects and whether it is stackable, by line.
fn verdicts(report: &Report) -> Vec<(u64, u64, bool)> {
    let mut sites: Vec<_> = (report.sites())
        .map(|it| {
            (
                it.number("line"),
                it.number("objects"),
                it.0["optimistic"] == true,
            )
        })
        .collect();
    sites.sort();
    sites
}

const BOTH: [(u64, u64, bool); 4] = [
    (5, 200, false),
    (10, 200, true),
    (12, 200, false),
    (15, 20, true),
];

#[test]
fn a_site_that_escapes_in_another_checkout_or_build_is_not_stackable() {
    let scratch = Scratch::default();
    profile_checkout(&scratch, "first", EDITABLE, "-g", "APP");
    let edited = EDITABLE
        .replace("(24);", "(24); // the text\r")
        .replace("char *block;", "char *block;\n\n");
    for (source, flags, options) in [
        (EDITABLE, "-g", ""),
        (&format!("// Two more\n// lines.\n{EDITABLE}"), "-g", ""),
        (
            &format!("{}{EDITABLE}", "\n".repeat(500)),
            "-g -Wl,--build-id=none",
            "",
        ),
        (&format!("\n{edited}"), "-g", ""),
        (&format!("\n\n{EDITABLE}"), "-g", "--no-source"),
    ] {
        profile_checkout(
            &scratch,
            "second",
            source,
            flags,
            &format!("{options} APP keep"),
        );
        let report = scratch.report(["first.stackable", "second.stackable"]);
        assert_eq!(verdicts(&report), BOTH, "{source}");
        assert!(
            report
                .sites()
                .all(|it| it.text("file").ends_with("/first/src/app.c"))
        );
    }
}

#[test]
fn different_programs_with_one_file_name_stay_apart() {
    let scratch = Scratch::default();
    for (name, body) in [("one", "free(malloc(8));"), ("two", "kept = malloc(8);")] {
        scratch.write(
            format!("{name}/main.c"),
            format!("#include <stdlib.h>\nvoid *kept;\nint main(void) {{\n{body}\n}}"),
        );
        let script = format!(
            "gcc -g -fno-builtin -o {name}/{name} {name}/main.c && \"$STACKABLE\" run -o {name} {name}/{name}"
        );
        scratch.sh(&script).success();
    }
    assert_eq!(
        verdicts(&scratch.report(["one", "two"])),
        [(4, 1, false), (4, 1, true)]
    );
}

#[test]
fn builds_that_cannot_be_matched_are_said_to_be_apart() {
    let scratch = Scratch::default();
    profile_checkout(&scratch, "first", EDITABLE, "-s", "APP");
    profile_checkout(&scratch, "copy", EDITABLE, "-s", "APP keep");
    profile_checkout(&scratch, "other", EDITABLE, "-s -O1", "APP keep");
    let same = scratch.report(["first.stackable", "copy.stackable"]);
    assert_eq!(
        (same.sites().count(), same.has_note("mixed-builds")),
        (4, false)
    );
    assert!(
        scratch
            .report(["first.stackable", "other.stackable"])
            .has_note("mixed-builds")
    );
}

#[test]
fn a_folder_is_read_as_its_profiles_and_merges_into_one_small_file() {
    let scratch = Scratch::default();
    profile_checkout(&scratch, "first", EDITABLE, "-g", "APP");
    profile_checkout(&scratch, "second", EDITABLE, "-g", "APP keep");
    let plain = fs::read(scratch.path("first.stackable")).unwrap();
    for run in 0..999 {
        scratch.write(format!("runs/{}/{run}.stackable", run % 7), &plain);
    }
    scratch.write("runs/notes.txt", "no profile");
    scratch.write("runs/0.stackable.old", &plain);
    scratch
        .sh("cp second.stackable runs/without-extension")
        .success();
    let whole = scratch.report(["runs"]);
    let expected = BOTH.map(|(line, objects, verdict)| (line, objects * 500, verdict));
    assert_eq!(verdicts(&whole), expected);
    assert_eq!(whole.list("processes").len(), 1000);

    for _again in 0..2 {
        let merge = scratch.sh("\"$STACKABLE\" merge -o runs/all.stackable runs");
        merge.success().said("merged 1000 profiles");
        assert_eq!(scratch.report(["runs/all.stackable"]).0, whole.0);
    }
    let size = fs::metadata(scratch.path("runs/all.stackable"))
        .unwrap()
        .len();
    assert!(size < 3 * plain.len() as u64, "{size}");
    scratch
        .sh("mv runs/all.stackable all && \"$STACKABLE\" merge -o all all second.stackable")
        .success();
    assert_eq!(scratch.report(["all"]).list("processes").len(), 1001);
    assert_eq!(scratch.report(["all.old"]).0, whole.0);
}

#[test]
fn merging_a_run_with_itself_doubles_its_counts_and_changes_no_verdict() {
    let scratch = Scratch::default();
    for example in [
        "recursion.c",
        "libc_borrows.c",
        "threads.c",
        "more_fork.c",
        "wrappers.c",
    ] {
        scratch.compile(
            "gcc -g -O2 -pthread -o case",
            [in_repository("examples").join(example)],
        );
        let (_, once) = scratch.profile("");
        let twice = scratch.report(["case.stackable"; 2]);
        assert_eq!(once.sites().count(), twice.sites().count());
        for (once, twice) in once.sites().zip(twice.sites()) {
            for key in ["objects", "bytes", "stackable_objects", "alive_at_exit"] {
                assert_eq!(2 * once.number(key), twice.number(key), "{example}: {key}");
            }
            for key in ["line", "verdict", "max_size", "max_live_per_frame"] {
                assert_eq!(once.0[key], twice.0[key], "{example}: {key}");
            }
        }
    }
}

#[test]
fn processes_keep_their_ends_and_can_be_chosen_by_pid() {
    let scratch = subject();
    let runs = "mkdir runs; for order in '' '' 'raise 9'; do \"$STACKABLE\" run -o runs ./subject $order; done";
    scratch.sh(runs);
    let all = scratch.report(["runs"]);
    let killed = all
        .list("processes")
        .iter()
        .filter(|it| it["end"]["kind"] == "signal");
    assert_eq!((killed.count(), all.has_note("no-exit-scan")), (1, true));
    for process in all.list("processes") {
        let one = scratch.report(["--process", &process["pid"].to_string(), "runs"]);
        assert_eq!(one.0["summary"]["objects"], 101);
    }
}

#[test]
fn a_folder_with_no_profile_or_a_broken_one_is_an_error() {
    let scratch = subject();
    let merge = || scratch.sh("\"$STACKABLE\" merge -o out runs").exited(1);
    scratch.write("runs/notes.txt", "");
    merge().said("there is no profile in runs");
    scratch.sh("\"$STACKABLE\" run -o runs ./subject").success();
    scratch.write("runs/cut.stackable", "");
    merge().said("cut.stackable is empty");
    assert!(!scratch.path("out").exists());
}

#[test]
fn source_is_left_out_on_request() {
    let scratch = Scratch::default();
    profile_checkout(&scratch, "with", EDITABLE, "-g", "APP");
    profile_checkout(&scratch, "without", EDITABLE, "-g", "--no-source APP");
    scratch
        .sh("\"$STACKABLE\" merge --no-source -o dropped with.stackable")
        .success();
    let source = |profile| {
        scratch
            .report([profile])
            .site_of("copy")
            .text("source")
            .to_owned()
    };
    let sources = ["with.stackable", "without.stackable", "dropped"].map(source);
    assert_eq!(sources, ["char *text = malloc(24);", "", ""]);
}
