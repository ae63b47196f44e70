//! The benchmark's real, stripped programs, on small inputs: each prints what it prints alone, under
//! poison too, and its objects are found in its own code.

pub mod support;
#[path = "../benches/overhead/workloads/mod.rs"]
pub mod workloads;

use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::Value;
use std::fs;
use std::process::ExitCode;
use support::{Outcome, STACKABLE, Scratch};
use workloads::{WORKLOADS, Workload};

/// The share of the usual input, unless `WORKLOAD_SCALE` gives another.
const SCALE: f64 = 0.02;

fn main() -> ExitCode {
    let trial = |workload: &'static Workload| Trial::test(workload.name, || check(workload));
    libtest_mimic::run(
        &Arguments::from_args(),
        WORKLOADS.iter().map(trial).collect(),
    )
    .exit_code()
}

fn check(workload: &Workload) -> Result<(), Failed> {
    let scratch = Scratch::default();
    let scale = std::env::var("WORKLOAD_SCALE").map_or(Ok(SCALE), |it| it.parse())?;
    let prepared = workload.prepare(&scratch.path("inputs"), scale);
    let output = |tool: &[&str]| {
        Outcome::of(prepared.command(tool).current_dir(scratch.path("")))
            .success()
            .stdout
    };
    let alone = output(&[]);
    assert!(!alone.is_empty());

    for mode in [&["--quick"][..], &[]] {
        let tool = [&[STACKABLE, "run", "-o", "out"], mode, &["--"]].concat();
        assert!(output(&tool) == alone, "its output changed with {mode:?}");
        let report = scratch.report(["out"]);
        assert!(!report.has_note("stopped"), "{}", report.0["notes"]);

        // A wrapper taken for an owner would leave all the program's objects at a site or two.
        let own_sites = report.sites_in(workload.module).count();
        assert!(
            own_sites >= 5,
            "only {own_sites} sites are in {} with {mode:?}",
            workload.module
        );
    }

    for mode in [&[][..], &["--clusters", "--optimistic"]] {
        let tool = [STACKABLE, "apply", "--poison", "-o", "applied.json", "out"];
        assert!(
            output(&[&tool, mode, &["--"]].concat()) == alone,
            "poison changed its output with {mode:?}"
        );
        let applied: Value = serde_json::from_slice(&fs::read(scratch.path("applied.json"))?)?;
        let served = &applied["served"];
        println!(
            "{mode:?}, of {} objects: {served}",
            applied["with"]["objects"]
        );
        // xz has no stackable site.
        let is_idle = workload.name == "xz" && mode.is_empty();
        assert_eq!(served["released"] == 0, is_idle, "{served}");
        assert_eq!(served["used_after_release"], 0);
    }
    Ok(())
}
