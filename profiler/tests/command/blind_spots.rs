//! A run that misses objects says so with the cure, even when quiet. One that misses none does not.

use crate::support::{Scratch, in_repository};
use crate::{subject, subject_built_with};

#[track_caller]
fn assert_warned(scratch: &Scratch, program: &str, kind: &str, cure: &str) {
    let script = format!("\"$STACKABLE\" run --quiet -o out -- {program}");
    scratch.sh(&script).success().said(cure);
    assert_eq!(scratch.report(["out"]).warnings(), [kind]);
}

#[track_caller]
fn assert_not_warned(scratch: &Scratch, program: &str) {
    let script = format!("\"$STACKABLE\" run --quiet -o out -- {program}");
    assert_eq!(scratch.sh(&script).success().stderr, "");
}

fn built(compiler: &str, source: &str) -> Scratch {
    let scratch = Scratch::default();
    let source = in_repository("profiler/tests/command").join(source);
    scratch.compile(&format!("{compiler} -o app"), [source]);
    scratch
}

#[test]
fn an_allocator_that_is_linked_in_and_unknown_or_stripped() {
    for flags in ["-DENTRY=rpmalloc", "-DENTRY=je_malloc -s"] {
        let scratch = built(&format!("gcc -fno-builtin {flags}"), "pool.c");
        assert_warned(&scratch, "./app", "own-malloc", "the system's allocator");
    }
}

#[test]
fn an_inlined_global_allocator_in_rust_unless_it_calls_malloc() {
    for (flags, warning) in [
        ("-O", "missed-allocator"),
        ("-O -Clto", "own-malloc"),
        ("-O -Cstrip=symbols", "own-malloc"),
    ] {
        let build = |kind| {
            built(
                &format!("rustc --edition=2021 {flags} --cfg={kind}"),
                "pool.rs",
            )
        };
        assert_warned(&build("pool"), "./app", warning, "#[global_allocator]");
        assert_not_warned(&build("forwarding"), "./app");
    }
}

#[test]
fn threads_do_not_hide_a_global_allocator() {
    let scratch = built("rustc --edition=2021 -O --cfg=pool", "pool.rs");
    assert_warned(
        &scratch,
        "./app thread",
        "missed-allocator",
        "#[global_allocator]",
    );
}

#[test]
fn an_exec_of_a_program_that_is_not_recorded() {
    let cure = "Run stackable on that program directly";
    let scratch = subject_built_with("-static");
    assert_warned(&scratch, "sh -c 'exec ./subject'", "unrecorded-exec", cure);
    let scratch = subject();
    assert_warned(&scratch, "env -i ./subject", "unrecorded-exec", cure);
    assert_not_warned(&scratch, "sh -c 'exec ./subject'");
}

#[test]
fn a_limit_on_address_space_that_leaves_no_room_for_the_shadow() {
    let scratch = built("gcc -g -fno-builtin", "crowded.c");
    let limited = "sh -c 'ulimit -v 1048576; exec ./app'";
    assert_warned(&scratch, limited, "address-limit", "ulimit -v");
    let report = scratch.report(["out"]);
    assert_eq!(report.site_of("keeps").0["optimistic"], false);
}

#[test]
fn a_child_that_is_not_recorded() {
    let cure = "subject was started";
    let scratch = subject_built_with("-static");
    assert_warned(&scratch, "sh -c './subject; true'", "unrecorded-exec", cure);
    assert_not_warned(&scratch, "sh -c './absent 2>/dev/null; true'");
    let scratch = subject();
    let cleared = "sh -c 'env -i ./subject; true'";
    assert_warned(&scratch, cleared, "unrecorded-exec", cure);
    assert_not_warned(&scratch, "sh -c 'env ./subject; true'");
}

#[test]
fn a_call_of_daemon_that_fails_hides_nothing() {
    let scratch = built("gcc -g", "detached.c");
    let run = |argument| {
        let script = format!(
            "rm -f result; \"$STACKABLE\" run -q -o out ./app {argument} &&
             until [ -s result ]; do sleep 0.01; done; cat result"
        );
        scratch.sh(&script).success().text()
    };
    assert_eq!(run(""), "detached\n");
    assert_eq!(run("fail"), "printed\nfailed\n");
    let report = scratch.report(["out"]);
    assert_eq!(report.site_of("afterwards").number("objects"), 1);
}
