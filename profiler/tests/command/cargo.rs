//! `cargo stackable`, on a workspace with every kind of target.

use crate::support::{Outcome, Report, STACKABLE, Scratch};
use std::fs;
use std::path::Path;

const MANIFEST: &str = r#"
[workspace]
members = ["app", "registry"]
resolver = "2"
[profile.release]
strip = true
[profile.checked]
inherits = "release"
debug-assertions = true
"#;

const APP: &str = r#"
[package]
name = "app"
edition = "2021"
default-run = "app"
[dependencies]
registry = { path = "../registry" }
[features]
more = []
[[bench]]
name = "speed"
harness = false
"#;

const MAIN: &str = r#"
fn main() {
    in_app();
    registry::nested::more::deep::in_member();
    println!("{:?} {} {}", std::env::args().skip(1).collect::<Vec<_>>(), cfg!(feature = "more"), cfg!(debug_assertions));
    std::process::exit(std::env::args().count() as i32 - 1);
}
#[test]
fn unit() { in_app() }
"#;

const TEST: &str = r#"
#[test]
fn as_cargo_runs_it() {
    in_test();
    assert_eq!(std::env::current_dir().unwrap().to_str(), Some(env!("CARGO_MANIFEST_DIR")));
    assert_eq!(std::env::var("CARGO_PKG_NAME").unwrap(), "app");
}
#[test]
#[ignore]
fn fails() { panic!() }
"#;

const LIBRARY: &str = "pub mod nested { pub mod more { pub mod deep; } }\n#[test]\nfn unit() { nested::more::deep::in_member() }";

/// Each file gains a function `in_NAME` with one stackable site.
const SOURCES: [(&str, &str, &str); 6] = [
    ("app/src/main.rs", "app", MAIN),
    ("app/src/bin/other.rs", "other", "fn main() { in_other() }"),
    ("app/examples/demo.rs", "demo", "fn main() { in_demo() }"),
    ("app/benches/speed.rs", "bench", "fn main() { in_bench() }"),
    ("app/tests/whole.rs", "test", TEST),
    ("registry/src/nested/more/deep.rs", "member", ""),
];

struct Workspace(Scratch);

impl Workspace {
    fn new() -> Workspace {
        let workspace = Workspace(Scratch::default());
        workspace.write("Cargo.toml", MANIFEST);
        workspace.write("app/Cargo.toml", APP);
        workspace.write(
            "registry/Cargo.toml",
            "[package]\nname = 'registry'\nedition = '2021'",
        );
        workspace.write("registry/src/lib.rs", LIBRARY);
        for (path, name, rest) in SOURCES {
            let site = format!(
                "#[inline(never)] pub fn in_{name}() {{ std::hint::black_box(&vec![1_u8; 48]); }}"
            );
            workspace.write(path, &format!("{site}\n{rest}"));
        }
        workspace
    }

    fn write(&self, path: &str, text: &str) {
        self.0.write(Path::new("my work").join(path), text);
    }

    fn cargo(&self, line: &str) -> Outcome {
        let tools = Path::new(STACKABLE).parent().unwrap();
        let script =
            format!("cd 'my work' && PATH=\"$TOOLS:$PATH\" cargo stackable -o ../out {line}");
        let mut shell = self.0.shell(&script);
        // Cargo prefers a subcommand that is installed in its home.
        shell
            .env("TOOLS", tools)
            .env("CARGO_HOME", self.0.path("home"));
        Outcome::of(shell.env_remove("CARGO_TARGET_DIR"))
    }

    /// The names after `in_` of the stackable sites that have source lines.
    fn sites(&self) -> Vec<String> {
        let report: Report = self.0.report(["out"]);
        let mut names: Vec<_> = (report.sites())
            .filter(|site| site.0["line"] == 1 && site.0["optimistic"] == true)
            .filter_map(|site| Some(site.text("function").split_once("::in_")?.1.to_owned()))
            .collect();
        names.sort();
        names
    }
}

#[test]
fn each_kind_of_target_is_profiled_with_its_lines() {
    let workspace = Workspace::new();
    for (line, sites) in [
        ("", &["app", "member"][..]),
        ("--bin other", &["other"]),
        ("--example demo --quick", &["demo"]),
        ("--test whole --no-children", &["test"]),
        ("--unit-test app", &["app"]),
        ("-p registry --unit-test", &["member"]),
        ("--bench speed", &["bench"]),
        ("--tests", &["app", "member", "test"]),
    ] {
        workspace
            .cargo(line)
            .success()
            .said("stackable report ../out");
        assert_eq!(workspace.sites(), sites, "{line}");
    }
    assert!(!workspace.0.path("my work/target/release").exists());
    workspace
        .cargo("--test whole -- --include-ignored")
        .exited(101);
    assert_eq!(workspace.sites(), ["test"]);
}

#[test]
fn options_reach_the_build_and_arguments_the_program() {
    let workspace = Workspace::new();
    // The user's own runner is set aside.
    workspace.write(
        ".cargo/config.toml",
        "[target.x86_64-unknown-linux-gnu]\nrunner = 'false'",
    );
    for (line, status, printed) in [
        ("-- -o -- 'a b'", 3, r#"["-o", "--", "a b"] false false"#),
        ("--dev --features more", 0, "[] true true"),
        (
            "--manifest-path app/Cargo.toml --profile checked",
            0,
            "[] false true",
        ),
    ] {
        assert_eq!(workspace.cargo(line).exited(status).text().trim(), printed);
        assert_eq!(workspace.sites(), ["app", "member"]);
    }
}

#[test]
fn a_target_that_is_unclear_or_broken_leaves_the_last_profile() {
    let workspace = Workspace::new();
    workspace.0.write("out", "earlier");
    workspace.write("app/Cargo.toml", &APP.replace("default-run", "description"));
    workspace.write("app/examples/demo.rs", "fn main() { missing() }");
    for (line, words) in [
        (
            "",
            "more than one binary\n  Choose one of these:\n    -p app --bin app\n    -p app --bin other",
        ),
        (
            "-p app --test hole",
            "no integration test named hole\n  Choose one of these:\n    --test whole",
        ),
        ("-p nothing", "app, registry"),
        ("--example demo", "cannot find function `missing`"),
        (
            "--manifest-path none/Cargo.toml",
            "could not read the package",
        ),
    ] {
        workspace.cargo(line).exited(125).said(words);
    }
    assert_eq!(fs::read(workspace.0.path("out")).unwrap(), b"earlier");
}
