//! The tutorial's programs, before and after the changes that the report asks for.

use crate::support::{Outcome, Report, Scratch, Site, in_repository};

/// Profiles `./before` and `./after`. `advised` is what `after` was written from.
fn check(scratch: &Scratch, advised: &[&str], least_share: f64) {
    let script = in_repository("examples/tutorial/make_log.sh");
    let log = Outcome::of(&mut scratch.command(script)).success().stdout;
    std::fs::write(scratch.path("access.log"), log).unwrap();
    let profile = |name: &str| -> (String, Report) {
        let run = scratch.sh(&format!(
            "\"$STACKABLE\" run -q -o {name}.out -- ./{name} access.log"
        ));
        (
            run.success().text(),
            scratch.report([format!("{name}.out")]),
        )
    };
    let ((output, before), (fixed_output, after)) = (profile("before"), profile("after"));
    assert!(output.contains("GET /api/v2/users/:id: ") && output == fixed_output);

    let text = scratch
        .sh("\"$STACKABLE\" report --top 6 before.out")
        .success()
        .text();
    let manual = std::fs::read_to_string(in_repository("docs/tutorial.md")).unwrap();
    for code in advised {
        assert!(
            text.contains(code) && manual.contains(code),
            "{code} in {text}"
        );
    }
    let total = |report: &Report, key| Site(&report.0["summary"]).number(key) as f64;
    for key in ["objects", "calls"] {
        let removed = total(&before, key) - total(&after, key);
        let predicted = Site(&before.0["summary"]["optimistic"]).number(&format!("{key}_saved"));
        assert!(
            removed >= total(&before, key) * least_share,
            "{removed} {key}"
        );
        assert!(
            (removed / predicted as f64 - 1.0).abs() <= 0.1,
            "{removed} {key} went, and {predicted} were predicted"
        );
    }
}

#[test]
fn the_advice_removes_half_of_the_rust_programs_allocations_as_predicted() {
    let scratch = Scratch::default();
    let target = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
    let mut cargo = scratch.command(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--manifest-path"]);
    cargo.arg(in_repository("examples/tutorial/rust/Cargo.toml"));
    Outcome::of(cargo.arg("--target-dir").arg(&target)).success();
    for name in ["before", "after"] {
        std::fs::copy(target.join("release").join(name), scratch.path(name)).unwrap();
    }
    let advised = [
        "`SmallVec<[&str; 16]>`",
        "`SmallVec<[(&str, &str); 8]>`",
        "`SmallVec<[u32; 4]>`",
        "`SmallString<[u8; 64]>`",
        "`read_line` or `read_until`, that is kept and\n  reused.",
    ];
    check(&scratch, &advised, 0.5);
}

#[test]
fn the_advice_removes_a_quarter_of_the_cpp_programs_allocations_as_predicted() {
    let scratch = Scratch::default();
    for name in ["before", "after"] {
        let source = in_repository(&format!("examples/tutorial/cpp/{name}.cpp"));
        scratch.compile(&format!("g++ -std=c++17 -g -O2 -o {name}"), [source]);
    }
    let advised = [
        "`std::pmr::vector`",
        "`std::pmr::string`",
        "`std::byte[320]`",
    ];
    check(&scratch, &advised, 0.25);
}
