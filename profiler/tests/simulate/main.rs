//! `stackable run --trace` and `stackable simulate`, from end to end.

mod command;
mod deaths;
mod recording;
#[path = "../support/mod.rs"]
pub mod support;

use serde_json::Value;
use support::{Outcome, Scratch, in_repository};

/// A folder with one of `programs/` built as `case`.
fn built(name: &str) -> Scratch {
    let scratch = Scratch::default();
    let source = in_repository(&format!("profiler/tests/simulate/programs/{name}.c"));
    let libraries = (name == "collected").then(|| "-lgc".into());
    let arguments = [source].into_iter().chain(libraries);
    scratch.compile("gcc -g -O0 -fno-builtin -pthread -o case", arguments);
    scratch
}

fn stackable(scratch: &Scratch, arguments: &str) -> Outcome {
    scratch.sh(&format!("exec \"$STACKABLE\" {arguments}"))
}

/// A folder with the trace of `phases`, as `out`.
fn phases(arguments: &str) -> Scratch {
    let scratch = built("phases");
    stackable(
        &scratch,
        &format!("run -q --trace -o out ./case {arguments}"),
    )
    .success();
    scratch
}

/// Objects have no headers, so sizes are the program's own.
fn simulate(scratch: &Scratch, arguments: &str) -> Value {
    let command = format!("simulate --format json --header 0 {arguments}");
    serde_json::from_slice(&stackable(scratch, &command).success().stdout).unwrap()
}

/// The same with as little work as can be.
fn replay(scratch: &Scratch, arguments: &str) -> Value {
    simulate(
        scratch,
        &format!("--one-size --collector semispace {arguments}"),
    )
}
