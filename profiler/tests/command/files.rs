//! The profile survives.

use crate::support::{Scratch, wait_until};
use crate::{assert_profiled, start, subject};
use nix::sys::signal::Signal::SIGKILL;
use std::fs;

#[test]
fn a_run_leaves_one_file_that_outlasts_the_binary() {
    let scratch = subject();
    let outcome = scratch
        .sh("\"$STACKABLE\" run --quiet ./subject && rm subject")
        .success();
    assert_eq!(outcome.stderr, "");
    let [name] = &scratch.names()[..] else {
        panic!("{:?}", scratch.names())
    };
    assert!(
        name.starts_with("subject.") && name.ends_with(".stackable"),
        "{name}"
    );
    assert_profiled(&scratch, name);
}

#[test]
fn a_running_program_can_be_reported_on() {
    let scratch = subject();
    let mut running = start(&scratch, "wait");
    assert_eq!(
        assert_profiled(&scratch, "out").list("processes")[0]["end"]["kind"],
        "unseen"
    );
    fs::write(scratch.path("go"), "").unwrap();
    running.finish().success();
    assert_eq!(
        assert_profiled(&scratch, "out").list("processes")[0]["end"]["kind"],
        "status"
    );
}

#[test]
fn killing_the_launcher_too_leaves_this_runs_profile() {
    let scratch = subject();
    scratch.sh("\"$STACKABLE\" run -o out true").success();
    let mut running = start(&scratch, "wait");
    wait_until("the earlier profile to move", || {
        scratch.path("out.old").exists() && scratch.path("out").exists()
    });
    running.signal_group(SIGKILL);
    running.finish();
    assert!(assert_profiled(&scratch, "out").has_note("no-exit-scan"));
}

#[test]
fn a_recording_that_cannot_grow_stops_and_the_program_goes_on() {
    let scratch = subject();
    scratch.sh("\"$STACKABLE\" shim").success();
    scratch
        .sh("ulimit -f 1024; \"$STACKABLE\" run -o out ./subject branch")
        .success();
    let report = scratch.report(["out"]);
    assert!(report.has_note("stopped"));
    assert_eq!(report.site_of("scratch").number("objects"), 100);
}

#[test]
fn no_room_at_all_keeps_the_status_and_the_earlier_profile() {
    let scratch = subject();
    scratch.sh("\"$STACKABLE\" run -o out ./subject").success();
    let script =
        "(ulimit -f 0; \"$STACKABLE\" run -o out ./subject exit 7; echo status $?) 2>&1 | cat";
    let printed = scratch.sh(script).text();
    assert!(
        printed.contains("nothing was recorded") && printed.ends_with("status 7\n"),
        "{printed}"
    );
    assert_eq!(scratch.names(), ["out", "subject"]);
    assert_profiled(&scratch, "out");
}

#[test]
fn a_failed_run_keeps_the_earlier_profile() {
    let scratch = subject();
    scratch.sh("\"$STACKABLE\" run -o out ./subject").success();
    scratch
        .sh("\"$STACKABLE\" run -o out ./missing")
        .exited(127);
    assert_profiled(&scratch, "out");
    scratch.sh("\"$STACKABLE\" run -o out false").exited(1);
    assert_profiled(&scratch, "out.old");
}

#[test]
fn parallel_runs_do_not_mix() {
    let scratch = subject();
    scratch.sh("for n in 1 2 3 4; do \"$STACKABLE\" run ./subject & \"$STACKABLE\" run -o same ./subject & done; wait").success();
    let mut profiles = scratch.names();
    profiles.retain(|name| name != "subject" && name != "same.old");
    assert_eq!(profiles.len(), 5, "{profiles:?}");
    profiles
        .iter()
        .for_each(|name| drop(assert_profiled(&scratch, name)));
}

#[test]
fn paths_may_hold_spaces_colons_and_any_bytes() {
    let scratch = subject();
    let script = r#"odd="a b:c$(printf '\377')"; mkdir "$odd" && mv subject "$odd/$odd" && cd "$odd" &&
        "$STACKABLE" run -o "$odd.out" "./$odd" && mv "$odd.out" ../out"#;
    scratch.sh(script).success();
    assert_profiled(&scratch, "out");
}

#[test]
fn an_output_that_cannot_be_written_stops_the_run_before_it_starts() {
    let scratch = Scratch::default();
    scratch
        .sh("\"$STACKABLE\" run -o nowhere/out touch ran")
        .exited(125)
        .said("-o");
    scratch
        .sh("mkfifo pipe; \"$STACKABLE\" run -o pipe touch ran")
        .exited(125)
        .said("not a regular file");
    assert_eq!(scratch.names(), ["pipe"]);
}

#[test]
fn children_are_followed_unless_told_and_can_be_reported_apart() {
    let scratch = subject();
    scratch.sh("\"$STACKABLE\" run -o all ./subject fork && \"$STACKABLE\" run -o one --no-children ./subject fork").success();
    let all = assert_profiled(&scratch, "all");
    assert_eq!(all.site_of("in_child").number("objects"), 1);
    assert_eq!(assert_profiled(&scratch, "one").list("processes").len(), 1);

    let child = all.list("processes")[1]["pid"].to_string();
    let listed = scratch
        .sh("\"$STACKABLE\" report --list-processes all")
        .success()
        .text();
    assert!(
        listed
            .lines()
            .last()
            .unwrap()
            .trim_start()
            .starts_with(&child),
        "{listed}"
    );
    let apart = scratch.report(["--process", &child, "all"]);
    assert_eq!(
        apart
            .sites()
            .map(|site| site.text("function"))
            .collect::<Vec<_>>(),
        ["in_child"]
    );
    scratch
        .sh("\"$STACKABLE\" report --process nobody all")
        .exited(1)
        .said("no process matches");
}

#[test]
fn copies_of_a_program_without_debug_information_share_their_sites() {
    let scratch = crate::subject_built_with("-g0 -Wl,--build-id");
    scratch
        .sh("mkdir copy; cp subject copy; \"$STACKABLE\" run -o out sh -c './subject; copy/subject'")
        .success();
    let report = scratch.report(["out"]);
    assert_eq!(report.site_of("scratch").number("objects"), 200);
}

#[test]
fn a_daemon_goes_on_recording() {
    let scratch = subject();
    let script = "\"$STACKABLE\" run -o out ./subject daemon && touch go &&
        until [ -e child-done ]; do sleep 0.01; done; mv out.recording-* later";
    scratch.sh(script).success().said("still running");
    assert_profiled(&scratch, "out");
    assert_eq!(
        assert_profiled(&scratch, "later")
            .site_of("in_child")
            .number("objects"),
        1
    );
}
