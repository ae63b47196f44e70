//! Programs behave as they do alone while regions serve their objects, and the figures are exact.

mod collector;
mod command;
mod heaps;
#[path = "../support/mod.rs"]
pub mod support;

use serde_json::Value;
use support::{Outcome, Scratch, in_repository};

/// One of the programs here, built as `case` and profiled without arguments.
struct Case(Scratch);

impl Case {
    fn new(file: &str, compiler: &str, libraries: &str) -> Case {
        let (scratch, path) = (
            Scratch::default(),
            in_repository("profiler/tests/apply").join(file),
        );
        let arguments = [
            "-g",
            "-fno-builtin",
            "-pthread",
            path.to_str().unwrap(),
            "-o",
            "case",
        ];
        scratch.compile(
            compiler,
            arguments.into_iter().chain(libraries.split_whitespace()),
        );
        scratch.profile("");
        Case(scratch)
    }

    fn run(&self, options: &str, command: &str) -> Outcome {
        self.0.sh(&format!(
            "exec \"$STACKABLE\" apply {options} case.stackable -- {command}"
        ))
    }

    /// It must succeed, and print what it prints alone.
    #[track_caller]
    fn apply(&self, options: &str, arguments: &str) -> Applied {
        let command = format!("./case {arguments}");
        let printed = self
            .run(&format!("-o out.json {options}"), &command)
            .success();
        assert_eq!(printed.text(), self.0.sh(&command).success().text());
        self.json()
    }

    fn json(&self) -> Applied {
        Applied(serde_json::from_slice(&std::fs::read(self.0.path("out.json")).unwrap()).unwrap())
    }
}

/// The JSON of a run.
struct Applied(Value);

impl Applied {
    #[track_caller]
    fn number(&self, pointer: &str) -> u64 {
        let found = self.0.pointer(pointer).and_then(Value::as_u64);
        found.unwrap_or_else(|| panic!("no {pointer} in {}", self.0))
    }

    /// Some figures, summed over the targets with this owner.
    fn of<const N: usize>(&self, function: &str, figures: [&str; N]) -> [u64; N] {
        let targets = self.0["targets"].as_array().unwrap().iter();
        let own = targets.filter(|it| it["function"] == function);
        figures.map(|figure| own.clone().map(|it| it[figure].as_u64().unwrap()).sum())
    }

    /// How many of an owner's objects were served, were released, and survived their frame.
    fn fates(&self, function: &str) -> [u64; 3] {
        self.of(function, ["objects", "released", "survivors"])
    }
}
