//! Which of a workspace's targets the user means.

use crate::failure::Failure;
use clap::Args;

#[derive(Debug, Default, Args)]
#[group(multiple = false)]
pub struct Wanted {
    /// A binary
    #[arg(long, value_name = "NAME")]
    bin: Option<Option<String>>,
    /// An example
    #[arg(long, value_name = "NAME")]
    example: Option<Option<String>>,
    /// An integration test
    #[arg(long, value_name = "NAME")]
    test: Option<Option<String>>,
    /// The unit tests of a library or binary; by default, of the library
    #[arg(long, value_name = "NAME", visible_alias = "lib")]
    unit_test: Option<Option<String>>,
    /// A bench
    #[arg(long, value_name = "NAME")]
    bench: Option<Option<String>>,
    /// Every unit and integration test
    #[arg(long)]
    tests: bool,
}

/// One of the packages that the options select.
pub struct Package {
    pub name: String,
    pub default_run: Option<String>,
    pub targets: Vec<(Kind, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Library,
    Binary,
    Example,
    Test,
    Bench,
}

/// The Cargo command that runs a target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Run,
    Test,
    Bench,
}

#[derive(Debug)]
pub struct Choice {
    pub name: String,
    pub verb: Verb,
    /// What tells Cargo the packages and the targets.
    pub flags: Vec<String>,
}

struct Candidate<'a> {
    package: &'a Package,
    kind: Kind,
    name: &'a str,
}

impl Wanted {
    pub fn choose(&self, packages: &[Package]) -> Result<Choice, Failure> {
        if self.tests {
            let flags = packages.iter().map(|it| format!("--package={}", it.name));
            let name = match packages {
                [only] => &only.name,
                _ => "tests",
            };
            return Ok(Choice {
                name: name.into(),
                verb: Verb::Test,
                flags: flags.chain(["--tests".into()]).collect(),
            });
        }
        let unit = &[Kind::Library, Kind::Binary];
        let (name, kinds, verb, noun): (_, &[Kind], _, _) = match self {
            Wanted {
                example: Some(name),
                ..
            } => (name, &[Kind::Example], Verb::Run, "example"),
            Wanted {
                test: Some(name), ..
            } => (name, &[Kind::Test], Verb::Test, "integration test"),
            Wanted {
                unit_test: Some(name),
                ..
            } => (name, unit, Verb::Test, "library or binary"),
            Wanted {
                bench: Some(name), ..
            } => (name, &[Kind::Bench], Verb::Bench, "bench"),
            Wanted { bin, .. } => (
                bin.as_ref().unwrap_or(&None),
                &[Kind::Binary],
                Verb::Run,
                "binary",
            ),
        };
        let all = candidates(packages);
        let of_kind: Vec<_> = all.iter().filter(|it| kinds.contains(&it.kind)).collect();
        let mut found = of_kind.clone();
        if let Some(name) = name {
            // A library's name has `_` where its package's has `-`.
            found.retain(|it| {
                it.name == name || it.kind == Kind::Library && it.package.name == *name
            });
        }
        let is_default = |it: &&Candidate| match verb {
            Verb::Run => {
                name.is_none()
                    && it.kind == Kind::Binary
                    && it.package.default_run.as_deref() == Some(it.name)
            }
            _ => it.kind == Kind::Library,
        };
        if found.iter().any(is_default) {
            found.retain(is_default);
        }

        let (cause, offered) = match (&found[..], name) {
            ([only], _) => return Ok(only.choice(verb)),
            ([], Some(name)) if !of_kind.is_empty() => {
                (format!("there is no {noun} named {name}"), of_kind)
            }
            ([], _) => (format!("there is no {noun} to run"), all.iter().collect()),
            _ => (format!("there is more than one {noun}"), found),
        };
        let offers: String = (offered.iter())
            .map(|it| format!("\n    {}", it.options(verb, packages.len() > 1)))
            .collect();
        Err(Failure::new(cause).cure(format!("Choose one of these:{offers}")))
    }
}

fn candidates(packages: &[Package]) -> Vec<Candidate<'_>> {
    let mut all = Vec::new();
    for package in packages {
        all.extend(package.targets.iter().map(|(kind, name)| Candidate {
            package,
            kind: *kind,
            name,
        }));
    }
    all
}

impl Kind {
    fn flag(self) -> &'static str {
        match self {
            Kind::Library => "--lib",
            Kind::Binary => "--bin",
            Kind::Example => "--example",
            Kind::Test => "--test",
            Kind::Bench => "--bench",
        }
    }
}

impl Candidate<'_> {
    fn choice(&self, verb: Verb) -> Choice {
        let target = match self.kind {
            Kind::Library => self.kind.flag().to_owned(),
            kind => format!("{}={}", kind.flag(), self.name),
        };
        Choice {
            name: self.name.into(),
            verb,
            flags: vec![format!("--package={}", self.package.name), target],
        }
    }

    /// What the user would type to get it.
    fn options(&self, verb: Verb, needs_package: bool) -> String {
        let flag = match (self.kind, verb) {
            (Kind::Library, _) | (Kind::Binary, Verb::Test) => "--unit-test",
            (kind, _) => kind.flag(),
        };
        if needs_package {
            format!("-p {} {flag} {}", self.package.name, self.name)
        } else {
            format!("{flag} {}", self.name)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Kind::{Binary, Example, Library};

    fn package(name: &str, default_run: Option<&str>, targets: &[(Kind, &str)]) -> Package {
        Package {
            name: name.into(),
            default_run: default_run.map(Into::into),
            targets: targets
                .iter()
                .map(|&(kind, name)| (kind, name.into()))
                .collect(),
        }
    }

    fn outcome(wanted: Wanted, packages: &[Package]) -> String {
        wanted
            .choose(packages)
            .map_or_else(|failure| failure.to_string(), |it| it.flags.join(" "))
    }

    #[test]
    fn the_default_is_the_only_binary_or_default_run() {
        let plain = |default_run| {
            outcome(
                Wanted::default(),
                &[package("p", default_run, &[(Binary, "a"), (Binary, "b")])],
            )
        };
        assert_eq!(plain(Some("b")), "--package=p --bin=b");
        assert_eq!(
            plain(None),
            "there is more than one binary\n  Choose one of these:\n    --bin a\n    --bin b"
        );
    }

    #[test]
    fn a_library_offers_what_it_has() {
        let library = [package("p", None, &[(Library, "p"), (Example, "e")])];
        assert!(outcome(Wanted::default(), &library).ends_with("--unit-test p\n    --example e"));
    }

    #[test]
    fn a_name_in_two_packages_needs_the_package() {
        let packages = ["p", "q"].map(|name| package(name, None, &[(Example, "e")]));
        let wanted = Wanted {
            example: Some(Some("e".into())),
            ..Wanted::default()
        };
        assert!(outcome(wanted, &packages).ends_with("-p p --example e\n    -p q --example e"));
    }

    #[test]
    fn unit_tests_are_the_librarys_unless_a_binary_is_named() {
        let packages = [package(
            "my-app",
            None,
            &[(Library, "my_app"), (Binary, "tool")],
        )];
        let unit = |name: Option<&str>| {
            outcome(
                Wanted {
                    unit_test: Some(name.map(Into::into)),
                    ..Wanted::default()
                },
                &packages,
            )
        };
        assert_eq!(unit(None), "--package=my-app --lib");
        assert_eq!(unit(Some("my-app")), "--package=my-app --lib");
        assert_eq!(unit(Some("tool")), "--package=my-app --bin=tool");
    }
}
