//! What reports advise for real programs, how they explain it, and whether following it pays.

#[path = "../support/mod.rs"]
pub mod support;

mod explain;
mod sites;
mod tutorial;

use support::{Report, Scratch, Site};

/// A program of this folder that has been built in a scratch folder and profiled there.
struct Case {
    scratch: Scratch,
    report: Report,
    file: &'static str,
}

impl Case {
    fn new(file: &'static str, compiler: &str) -> Case {
        let scratch = Scratch::default();
        let source = support::in_repository("profiler/tests/advice").join(file);
        std::fs::copy(source, scratch.path(file)).unwrap();
        scratch.compile(compiler, [file, "-o", "case"]);
        let (_, report) = scratch.profile("");
        Case {
            scratch,
            report,
            file,
        }
    }

    /// `FILE:LINE` of the line that ends in the comment `// @NAME`.
    fn location(&self, name: &str) -> String {
        let text = std::fs::read_to_string(self.scratch.path(self.file)).unwrap();
        let index = text
            .lines()
            .position(|line| line.ends_with(&format!("// @{name}")));
        format!("{}:{}", self.file, index.unwrap() + 1)
    }

    #[track_caller]
    fn site(&self, name: &str) -> Site<'_> {
        let location = self.location(name);
        let found = self
            .report
            .sites()
            .find(|it| it.text("location") == location);
        found.unwrap_or_else(|| panic!("no site is at {location}"))
    }

    /// Checks the kind of a site's advice and some phrases of it. Returns the advice.
    #[track_caller]
    fn advises(&self, name: &str, kind: &str, phrases: &[&str]) -> Site<'_> {
        let advice = Site(&self.site(name).0["advice"]);
        let has_all = phrases.iter().all(|it| advice.text("text").contains(it));
        assert!(
            advice.text("kind") == kind && has_all,
            "{name}: {}",
            advice.0
        );
        advice
    }
}
