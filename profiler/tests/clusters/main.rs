//! The clusters of real programs, and their graphs.

#[path = "../support/mod.rs"]
pub mod support;

mod command;
mod examples;
mod graphs;
mod placements;
mod threads;
mod xmllint;

use serde_json::Value;
use support::{Outcome, Scratch, header, in_repository};

/// An example that has been built as `case`, and profiled.
struct Case {
    scratch: Scratch,
    source: String,
}

impl Case {
    fn new(file: &str, compiler: &str) -> Case {
        let path = in_repository("examples/clusters").join(file);
        let source = std::fs::read_to_string(&path).unwrap();
        let scratch = Scratch::default();
        let link = header(&source, "link");
        let arguments = [path.to_str().unwrap(), "-o", "case"];
        scratch.compile(compiler, arguments.into_iter().chain(link));
        scratch.profile("");
        Case { scratch, source }
    }
}

/// Runs `stackable clusters` on `case.stackable`.
fn clusters(scratch: &Scratch, options: &str) -> Outcome {
    scratch.sh(&format!("\"$STACKABLE\" clusters {options} case.stackable"))
}

/// The JSON of a run.
struct Found(Value);

impl Found {
    fn new(scratch: &Scratch, options: &str) -> Found {
        let outcome = clusters(scratch, &format!("--format json {options}")).success();
        Found(serde_json::from_slice(&outcome.stdout).unwrap())
    }

    fn clusters(&self) -> &[Value] {
        list(&self.0["clusters"])
    }

    fn site(&self, index: &Value) -> &Value {
        &self.0["sites"][index.as_u64().unwrap() as usize]
    }

    fn owner(&self, index: &Value) -> &str {
        self.site(index)["function"].as_str().unwrap()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}
