//! The command's own behaviour, as a user at a shell sees it.

mod blind_spots;
mod cargo;
mod comparing;
mod debug_files;
mod files;
mod help;
mod merging;
mod progress;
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

/// `copy` lets its object escape if the program is given an argument. `twice` has two lines that
/// read alike, of which the second does the same.
const EDITABLE: &str = "#include <stdlib.h>
void *kept;
int keeps;
void copy(void) {
    char *text = malloc(24);
    if (keeps) kept = text; else free(text);
}
void twice(void) {
    char *block;
    block = malloc(64);
    free(block);
    block = malloc(64);
    if (keeps) kept = block; else free(block);
}
void scratch(void) { free(malloc(100)); }
int main(int argc, char **argv) {
    keeps = argc > 1;
    for (int i = 0; i < 100; i++) copy(), twice();
    for (int i = 0; i < 10; i++) scratch();
}
";

/// Builds `CHECKOUT/app` from `CHECKOUT/src/app.c`, and profiles it into `CHECKOUT.stackable`.
/// `run` is what follows that name on the command line, with `APP` for the program.
fn profile_checkout(scratch: &Scratch, checkout: &str, source: &str, flags: &str, run: &str) {
    scratch.write(format!("{checkout}/src/app.c"), source);
    let run = run.replace("APP", &format!("{checkout}/app"));
    let script = format!(
        "gcc -O0 -fno-builtin {flags} -o {checkout}/app {checkout}/src/app.c \
         && \"$STACKABLE\" run -o {checkout}.stackable {run}"
    );
    scratch.sh(&script).success();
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
