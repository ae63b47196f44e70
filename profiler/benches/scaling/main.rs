//! Measures start-up, threads, and how time and memory grow with the shape of a heap.

#[path = "../measure/mod.rs"]
mod measure;

use measure::{Cost, Fallible, METER};
use std::path::Path;
use std::process::Command;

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

fn main() -> Fallible<()> {
    // `cargo test --all-targets` does not pass this.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    run(folder, &["gcc", "-O2", "-pthread", "-o", "shapes", SHAPES])?;

    println!("| start-up | alone | `--quick` | default |\n|---|--:|--:|--:|");
    for program in [&["true"][..], &["clang", "--version"]] {
        let [alone, quick, default] =
            costs(folder, program)?.map(|cost| cost.elapsed_seconds * 1e3);
        let (name, quick, default) = (program.join(" "), quick - alone, default - alone);
        println!("| `{name}` | {alone:.0} ms | +{quick:.0} ms | +{default:.0} ms |");
    }

    println!(
        "\n| heap | objects | alone | `--quick` | default | profile |\n|---|--:|--:|--:|--:|--:|"
    );
    for (shape, usual) in HEAPS {
        for count in [usual, usual * 10] {
            let cells = costs(folder, &["./shapes", shape, &count.to_string()])?
                .map(|cost| format!("{:.2} s, {:.0} MiB", cost.cpu_seconds, cost.mebibytes));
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
        [0, 1, 2].map(|mode| 100.0 * one[mode].elapsed_seconds / two[mode].elapsed_seconds);
    println!(
        "\nEach of two threads keeps {alone:.0}% of one's speed alone, {quick:.0}% with `--quick`, and {default:.0}% by default."
    );
    Ok(())
}

/// In each of [`MODES`], turn about: the least of several runs.
fn costs(folder: &Path, program: &[&str]) -> Fallible<[Cost; 3]> {
    let mut least = [Cost::UNKNOWN; 3];
    for _ in 0..RUNS {
        for (words, least) in MODES.iter().zip(&mut least) {
            *least = least.least(run(folder, &[words, program].concat())?);
        }
    }
    Ok(least)
}

fn run(folder: &Path, words: &[&str]) -> Fallible<Cost> {
    Ok(measure::run(Command::new(METER[0]).args(&METER[1..]).args(words), folder)?.0)
}
