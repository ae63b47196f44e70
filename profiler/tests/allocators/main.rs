//! Objects are seen, once, whichever allocator they come from and in either mode.

mod collector;
mod heaps;
mod named;
#[path = "../support/mod.rs"]
pub mod support;
#[path = "../../benches/overhead/workloads/mod.rs"]
pub mod workloads;

use std::path::PathBuf;
use support::{Report, Scratch, false_claims, in_repository};

fn source(name: &str) -> PathBuf {
    in_repository("profiler/tests/allocators").join(name)
}

/// Runs a shell script that makes `./case` from the programs here, which are in `$HERE`.
fn built(script: &str) -> Scratch {
    let scratch = Scratch::default();
    let mut shell = scratch.shell(script);
    support::Outcome::of(shell.env("HERE", source(""))).success();
    scratch
}

/// `./case` must print what it prints alone, get no warning, and bear out the claims in a file.
#[track_caller]
fn check(scratch: &Scratch, claims: &str, options: &str) -> Report {
    let alone = scratch.sh("./case").success().text();
    let [report, quick] = ["", "--quick"].map(|mode| {
        let (printed, report) = scratch.profile(&format!("{mode} {options}"));
        assert_eq!(printed, alone);
        assert!(report.warnings().is_empty(), "{}", report.0["notes"]);
        report
    });
    let mistakes = false_claims(&source(claims), &report, &quick);
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
    // How often a collector runs finalizers, which allocate, depends on what lies on the stack.
    let objects = |report: &Report| {
        let sites = report
            .sites()
            .filter(|it| it.text("function") != "finalize");
        sites.map(|site| site.number("objects")).sum::<u64>()
    };
    assert_eq!(objects(&report), objects(&quick));
    report
}

/// Builds `scenes.c` with these as its GET, GROW and PUT, after `before` and with `after`.
fn scenes(before: &str, [get, grow, put]: [&str; 3], after: &str) -> Scratch {
    built(&format!(
        "{before} -g -O2 -fno-builtin -o case '-DGET(n)={get}' '-DGROW(p,n)={grow}' \
         '-DPUT(p,n)={put}' \"$HERE/scenes.c\" {after}"
    ))
}

/// The same, and no allocator's own block may be taken for an object of the scenes.
#[track_caller]
fn check_scenes(scratch: &Scratch, options: &str) {
    let report = check(scratch, "scenes.c", options);
    let own = |file: &str| ["scenes.c", "lists.c"].iter().any(|it| file.ends_with(it));
    let sites = report
        .sites()
        .filter(|site| own(site.text("file")) && site.text("function") != "main");
    assert_eq!(sites.map(|site| site.number("objects")).sum::<u64>(), 180);
}
