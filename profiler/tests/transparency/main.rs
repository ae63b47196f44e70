//! Each program in `cases/` must end and print as it does alone, in both modes, and leave the
//! right profile.
//!
//! A case has a `// build:` shell command and, optionally, a `// run:` one. They see `$SRC`, `$OUT`
//! (the binary) and `$RUN` (the profiler's words; empty when alone). Alone, a case ends its output
//! with a line that starts with "ok". Its `// profile:` line is described in [`expectation`].

mod expectation;
#[path = "../support/mod.rs"]
pub mod support;

use expectation::Expectation;
use libtest_mimic::{Arguments, Failed, Trial};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitCode;
use support::{Outcome, Scratch, header, in_repository, programs_in};

/// The shim replaces return addresses on the stack, which the manual states as a limit.
const READS_RETURN_ADDRESSES: &str = "return_address";
/// How a case exits when one of its own checks fails.
const CHECK_FAILED: i32 = 99;

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for source in programs_in(&in_repository("profiler/tests/transparency/cases")) {
        let name = source.file_stem().unwrap().display().to_string();
        for (mode, quick) in [("default", false), ("quick", true)] {
            let (name, source) = (name.clone(), source.clone());
            trials.push(Trial::test(format!("{name} [{mode}]"), move || {
                Case::build(name, source).check(quick)
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

struct Case {
    name: String,
    text: String,
    folder: Scratch,
}

impl Case {
    fn build(name: String, source: PathBuf) -> Self {
        let text = fs::read_to_string(&source).unwrap();
        let folder = Scratch::default();
        let mut build = folder.shell(header(&text, "build").expect("a case has a build line"));
        Outcome::of(build.env("SRC", source).env("OUT", folder.path(&name))).success();
        Case { name, text, folder }
    }

    fn run(&self, profiler: &str, profiles: &Scratch) -> Outcome {
        let script = header(&self.text, "run")
            .unwrap_or("exec $RUN \"$OUT\"")
            .replace("$RUN", profiler);
        let scratch = Scratch::default();
        let mut command = scratch.shell(&script);
        Outcome::of(
            command
                .env("OUT", self.folder.path(&self.name))
                .env("PROFILES", profiles.path("")),
        )
    }

    fn check(&self, quick: bool) -> Result<(), Failed> {
        let profiles = Scratch::default();
        let alone = self.run("", &profiles);
        let text = alone.text();
        let is_ok = text.ends_with('\n')
            && text
                .lines()
                .last()
                .is_some_and(|line| line.starts_with("ok"));
        assert!(is_ok, "it fails alone: {}\n{text}", alone.status);

        let mode = if quick { "--quick" } else { "" };
        let profiled = self.run(
            &format!("\"$STACKABLE\" run {mode} -o \"$PROFILES\" --"),
            &profiles,
        );
        if self.name == READS_RETURN_ADDRESSES {
            let text = profiled.exited(CHECK_FAILED).text();
            assert!(
                text.contains("lies_in"),
                "it failed in another way than the manual says: {text}"
            );
            return Ok(());
        }
        // The launcher dumps no core of its own, and only that bit of the status may differ.
        let ending = |outcome: &Outcome| {
            (
                outcome.status.code(),
                outcome.status.signal(),
                outcome.text(),
            )
        };
        assert_eq!(ending(&profiled), ending(&alone), "{}", profiled.stderr);

        // With `node_new` folded away, each of its callers in heapwork.h is a site with a known answer.
        let arguments = ["--wrapper".into(), "node_new".into()]
            .into_iter()
            .chain(profiles.names());
        let expectation =
            Expectation::parse(header(&self.text, "profile").expect("a case has a profile line"));
        let mistakes = expectation.mistakes(&profiles.report(arguments), quick);
        if mistakes.is_empty() {
            Ok(())
        } else {
            Err(mistakes.join("\n").into())
        }
    }
}
