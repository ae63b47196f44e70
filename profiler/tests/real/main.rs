//! Large real programs must behave as they do alone, in both modes, and leave a report that makes
//! sense. They take minutes and many packages, so only `./dev real` runs them.
//!
//! Each is a shell script in `programs/` that prints the same on every run. It puts `$RUN` before
//! the command to profile. A server listens on `$PORT` of the loopback address, and runs
//! `$REPORT_NOW` while it is up. Comments state what the report must hold: `# module:` how the name
//! of a module with sites starts, and `# warns:` the one kind of warning, where one is right.
//! `# options:` adds to those of `stackable run`.

#[path = "../support/mod.rs"]
pub mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use support::{Outcome, Report, Running, STACKABLE, Scratch, in_repository};

const DEADLINE: Duration = Duration::from_secs(300);

fn main() -> ExitCode {
    let folder = fs::read_dir(in_repository("profiler/tests/real/programs")).unwrap();
    let mut scripts: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    scripts.sort();
    let trial = |script: PathBuf| {
        let name = script.file_stem().unwrap().display().to_string();
        Trial::test(name.clone(), move || check(&name, &script)).with_ignored_flag(true)
    };
    let trials = scripts.into_iter().map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(name: &str, script: &Path) -> Result<(), Failed> {
    let text = fs::read_to_string(script)?;
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("real");
    fs::create_dir_all(&kept)?;
    let scratch = Scratch::default();
    let (alone, time) = run(&scratch, script, "", "");
    let alone = alone.success();
    assert!(!alone.stdout.is_empty(), "it prints nothing to compare");
    print!("alone {time:.1?}, ");

    let options = header(&text, "options").unwrap_or_default();
    for (mode, option) in [("quick", "--quick"), ("default", "")] {
        let (outcome, time) = run(
            &scratch,
            script,
            &format!("../stackable run --quiet {option} {options} -o ../{mode} --"),
            &format!("../stackable report --format json -o ../{mode}.json ../{mode}"),
        );
        if scratch.path(mode).exists() {
            let copy = kept.join(format!("{name}.{mode}.stackable"));
            fs::copy(scratch.path(mode), copy)?;
        }
        let outcome = outcome.success();
        assert_eq!(outcome.text(), alone.text(), "in the {mode} mode");

        let report = scratch.report([mode]);
        let objects = &report.0["summary"]["objects"];
        print!("{mode} {time:.1?} ({objects} objects), ");
        check_report(&text, &report);
        if text.contains("$REPORT_NOW") {
            let live = fs::read(scratch.path(format!("{mode}.json")))?;
            check_report(&text, &Report::parse(&live));
        }
    }
    Ok(())
}

/// Every run has a fresh folder with the same path, which compilers put in their output.
fn run(scratch: &Scratch, script: &Path, prefix: &str, report_now: &str) -> (Outcome, Duration) {
    let folder = scratch.path("work");
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    } else {
        // The script splits `$RUN` into words, so the path in it must hold no space.
        std::os::unix::fs::symlink(STACKABLE, scratch.path("stackable")).unwrap();
    }
    fs::create_dir(&folder).unwrap();
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr());
    let mut command = scratch.command("env");
    // A background job inherits an ignored SIGINT, which Python's tests do not expect.
    command
        .args(["--default-signal", "sh", "-e"])
        .arg(script)
        .current_dir(&folder);
    command.envs([("RUN", prefix), ("REPORT_NOW", report_now)]);
    command.env("PORT", free.unwrap().port().to_string());
    command.env("REPOSITORY", in_repository("."));
    let start = Instant::now();
    let outcome = Running::start(&mut command).finish_within(DEADLINE);
    (outcome, start.elapsed())
}

fn header<'a>(script: &'a str, name: &str) -> Option<&'a str> {
    let start = format!("# {name}: ");
    script.lines().find_map(|line| line.strip_prefix(&start))
}

fn check_report(script: &str, report: &Report) {
    let header = |name| header(script, name);
    let notes = &report.0["notes"];
    assert_eq!(report.warnings(), header("warns").as_slice(), "{notes:#}");
    if let Some(module) = header("module") {
        let sites = report.sites_in(module).count();
        assert!(sites >= 5, "only {sites} sites are in {module}");
    }
}
