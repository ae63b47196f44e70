//! The HTML page and the exports, each opened by a real reader.

mod csv;
mod folded;
mod options;
mod page;
mod pprof;
mod sarif;
mod subjects;
#[path = "../support/mod.rs"]
pub mod support;

use std::time::Duration;
use support::{Outcome, Running, Scratch, in_repository};

/// Runs `stackable report` on the profile `out`.
fn report(scratch: &Scratch, options: &str) -> Outcome {
    scratch.sh(&format!("\"$STACKABLE\" report {options} out"))
}

/// Runs a script of this folder in the scratch folder. It must succeed.
fn node(scratch: &Scratch, script: &str) {
    let script = in_repository("profiler/tests/views").join(script);
    let outcome =
        Running::start(scratch.command("node").arg(script)).finish_within(Duration::from_secs(180));
    assert!(
        outcome.status.success(),
        "{}{}",
        outcome.text(),
        outcome.stderr
    );
}
