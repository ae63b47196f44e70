//! The command's own behaviour, as a user at a shell sees it.

mod blind_spots;
mod cargo;
mod debug_files;
mod files;
mod help;
mod refusals;
mod reports;
mod shim;
mod signals;
#[path = "../support/mod.rs"]
pub mod support;

use support::{Running, Scratch, in_repository, wait_until};

/// A folder that holds `subject.c` built as `./subject`.
fn subject() -> Scratch {
    subject_built_with("")
}

fn subject_built_with(flags: &str) -> Scratch {
    let scratch = Scratch::default();
    let source = in_repository("profiler/tests/command/subject.c");
    scratch.compile(
        format!("gcc -g -O0 -fno-builtin -o subject {flags}").trim_end(),
        [source],
    );
    scratch
}

/// Profiles the subject into `out`, and returns once it is ready for a signal.
fn start(scratch: &Scratch, order: &str) -> Running {
    let running = Running::start(&mut scratch.shell(&format!(
        "exec \"$STACKABLE\" run -o out -- ./subject {order}"
    )));
    wait_until("the subject to be ready", || {
        scratch.path("ready").exists() && scratch.path("out").exists()
    });
    running
}

/// Checks a profile of one run of the subject, however it ended.
#[track_caller]
fn assert_profiled(scratch: &Scratch, profile: &str) -> support::Report {
    let report = scratch.report([profile]);
    let [freed, kept] = ["scratch", "keeps"].map(|function| report.site_of(function));
    assert_eq!(
        (freed.number("objects"), &freed.0["optimistic"]),
        (100, &true.into())
    );
    assert_eq!(
        (kept.number("alive_at_exit"), &kept.0["optimistic"]),
        (1, &false.into())
    );
    report
}
