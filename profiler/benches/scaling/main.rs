//! Measures start-up, threads, and how time and memory grow with the shape of a heap.

use std::error::Error;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const STACKABLE: &str = env!("CARGO_BIN_EXE_stackable");
const SHAPES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/scaling/shapes.c");
const PROFILE: &str = "out.stackable";
/// Each mode's words: alone, quick and default.
const MODES: [&[&str]; 3] = [
    &["env"],
    &[STACKABLE, "run", "--quiet", "-o", PROFILE, "--quick", "--"],
    &[STACKABLE, "run", "--quiet", "-o", PROFILE, "--"],
];
/// Each shape of `shapes.c` with its usual size. It also runs at ten times that.
const HEAPS: [(&str, u64); 4] = [
    ("churn", 10_000_000),
    ("list", 1_000_000),
    ("tree", 1_000_000),
    ("recursion", 100_000),
];
const RUNS: usize = 3;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// The least of several runs.
#[derive(Clone, Copy)]
struct Cost {
    /// Elapsed, and writing the profile counts.
    seconds: f64,
    /// The peak of the largest process.
    mebibytes: f64,
}

fn main() -> Fallible<()> {
    // `cargo test --all-targets` does not pass this.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    run(folder, ["gcc", "-O2", "-pthread", "-o", "shapes", SHAPES])?;

    println!("| start-up | alone | `--quick` | default |\n|---|--:|--:|--:|");
    for program in [&["true"][..], &["clang", "--version"]] {
        let [alone, quick, default] = costs(folder, program)?.map(|cost| cost.seconds * 1e3);
        let (name, quick, default) = (program.join(" "), quick - alone, default - alone);
        println!("| `{name}` | {alone:.0} ms | +{quick:.0} ms | +{default:.0} ms |");
    }

    println!(
        "\n| heap | objects | alone | `--quick` | default | profile |\n|---|--:|--:|--:|--:|--:|"
    );
    for (shape, usual) in HEAPS {
        for count in [usual, usual * 10] {
            let cells = costs(folder, &["./shapes", shape, &count.to_string()])?
                .map(|cost| format!("{:.2} s, {:.0} MiB", cost.seconds, cost.mebibytes));
            let kibibytes = folder.join(PROFILE).metadata()?.len().div_ceil(1024);
            println!(
                "| {shape} | {count} | {} | {kibibytes} KiB |",
                cells.join(" | ")
            );
        }
    }

    let one = costs(folder, &["./shapes", "one-thread", "30000000"])?;
    let two = costs(folder, &["./shapes", "two-threads", "30000000"])?;
    let [alone, quick, default] =
        [0, 1, 2].map(|mode| 100.0 * one[mode].seconds / two[mode].seconds);
    println!(
        "\nEach of two threads keeps {alone:.0}% of one's speed alone, {quick:.0}% with `--quick`, and {default:.0}% by default."
    );
    Ok(())
}

/// In each of [`MODES`], turn about.
fn costs(folder: &Path, program: &[&str]) -> Fallible<[Cost; 3]> {
    let mut least = [Cost {
        seconds: f64::INFINITY,
        mebibytes: f64::INFINITY,
    }; 3];
    for _ in 0..RUNS {
        for (words, least) in MODES.iter().zip(&mut least) {
            let start = Instant::now();
            run(
                folder,
                ["time", "-f%M", "-opeak"]
                    .iter()
                    .chain(*words)
                    .chain(program),
            )?;
            least.seconds = least.seconds.min(start.elapsed().as_secs_f64());
            let kibibytes: f64 = std::fs::read_to_string(folder.join("peak"))?
                .trim()
                .parse()?;
            least.mebibytes = least.mebibytes.min(kibibytes / 1024.0);
        }
    }
    Ok(least)
}

fn run(folder: &Path, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Fallible<()> {
    let mut words = words.into_iter();
    let mut command = Command::new(words.next().ok_or("no command")?);
    command
        .args(words)
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?}: {status}").into()),
        Err(error) => Err(format!("{command:?}: {error}").into()),
    }
}
