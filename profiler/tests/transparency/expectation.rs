//! A case's `// profile:` line, which says how much of `heapwork.h` it runs. The right counts and
//! verdicts of that header's three sites follow from it.
//!
//! | word | meaning |
//! |---|---|
//! | `churned=N` | objects made by `churn` |
//! | `nested=N` | calls of `nest` that returned |
//! | `abandoned=N` | calls of `nest` left by an exception, a jump or a cancellation |
//! | `unfinished=N` | calls of `nest` that never ended |
//! | `objects=N` | objects in the whole profile, for cases without debug information |
//! | `doubted` | a block that `nest` holds changes thread, or is in a register when generated code is called |
//! | `warns=KIND` | the one kind of warning that the case may earn |
//!
//! A missing count of calls is 0. `N+` is a least number, where timing or the system decides.

use crate::support::{Report, Site};

const HEAPWORK: &str = include_str!("cases/lib/heapwork.h");

#[derive(Clone, Copy, Default)]
struct Count {
    least: u64,
    or_more: bool,
}

impl Count {
    fn plus(self, other: Count) -> Count {
        Count {
            least: self.least + other.least,
            or_more: self.or_more || other.or_more,
        }
    }

    fn mistake(self, what: &str, got: u64) -> Option<String> {
        let holds = got == self.least || self.or_more && got > self.least;
        let more = if self.or_more { " or more" } else { "" };
        (!holds).then(|| format!("{what}: wanted {}{more}, got {got}", self.least))
    }
}

#[derive(Default)]
pub struct Expectation {
    churned: Count,
    nested: Count,
    abandoned: Count,
    unfinished: Count,
    objects: Option<Count>,
    doubted: bool,
    warns: Option<String>,
}

impl Expectation {
    pub fn parse(line: &str) -> Self {
        let mut expectation = Expectation::default();
        for word in line.split_whitespace() {
            let (key, value) = word.split_once('=').unwrap_or((word, "0"));
            let count = || Count {
                least: value.trim_end_matches('+').parse().unwrap(),
                or_more: value.ends_with('+'),
            };
            match key {
                "churned" => expectation.churned = count(),
                "nested" => expectation.nested = count(),
                "abandoned" => expectation.abandoned = count(),
                "unfinished" => expectation.unfinished = count(),
                "objects" => expectation.objects = Some(count()),
                "doubted" => expectation.doubted = true,
                "warns" => expectation.warns = Some(value.into()),
                _ => panic!("{word} means nothing in a profile line"),
            }
        }
        expectation
    }

    pub fn mistakes(&self, report: &Report, quick: bool) -> Vec<String> {
        let mut mistakes = Vec::new();
        if let Some(objects) = self.objects {
            mistakes.extend(
                objects.mistake("all objects", Site(&report.0["summary"]).number("objects")),
            );
        }
        mistakes.extend(
            (report.warnings().into_iter())
                .filter(|&kind| Some(kind) != self.warns.as_deref())
                .map(|kind| format!("there is a note: {kind}")),
        );

        // Nobody frees the block that an abandoned call holds, so only counts can see it die.
        let held = self.nested.plus(self.abandoned).plus(self.unfinished);
        let held_stackable = if quick {
            self.nested
        } else {
            self.nested.plus(self.abandoned)
        };
        let sites = [
            ("churned", self.churned, self.churned),
            ("held", held, held_stackable),
            ("late", self.nested, self.nested),
        ];
        for (name, objects, stackable) in sites {
            let line = HEAPWORK
                .lines()
                .position(|line| line.ends_with(&format!("// site: {name}")));
            // Each module that includes the header may have a site of its own.
            let sites = report.sites_at("heapwork.h", line.unwrap() + 1);
            let total = |key| sites.iter().map(|site| site.number(key)).sum();
            mistakes.extend(objects.mistake(&format!("{name}: objects"), total("objects")));
            mistakes.extend(stackable.mistake(
                &format!("{name}: stackable objects"),
                total("stackable_objects"),
            ));

            let is_stackable = objects.least == stackable.least;
            // A thread that is cut off may be anywhere, so only the negative verdict is certain.
            if sites.is_empty() || is_stackable && self.unfinished.or_more {
                continue;
            }
            let verdict = |assumption| sites.iter().all(|site| site.0[assumption] == true);
            if verdict("optimistic") != is_stackable {
                mistakes.push(format!("{name}: wanted optimistic={is_stackable}"));
            }
            let may_be_doubted =
                name == "held" && is_stackable && (self.doubted || self.abandoned.least > 0);
            if !quick && !may_be_doubted && verdict("conservative") != is_stackable {
                mistakes.push(format!("{name}: wanted conservative={is_stackable}"));
            }
        }
        mistakes
    }
}
