//! Times each collector on the trace of a real program, on one core.

#[path = "overhead/workloads/mod.rs"]
pub mod workloads;

use clap::Parser;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use stackable_reports::simulate::{COLLECTORS, Experiment, Replay, Way};
use stackable_reports::{Options, Profile, Traces, place};
use std::error::Error;
use workloads::WORKLOADS;

/// The least that a collector must replay, in millions of events a second.
const LEAST_RATE: f64 = 20.0;

/// Prints millions of events a second of CPU time, reading and decoding included, and the most
/// memory that the replays took. Fails if a rate is below 20.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench replay --")]
struct Arguments {
    /// The workload to trace
    #[arg(default_value = "lua")]
    name: String,
    /// The size of its input, as a multiple of the usual
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Passed by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    if !arguments.bench {
        return Ok(());
    }
    let workload = WORKLOADS.iter().find(|it| it.name == arguments.name);
    let folder = tempfile::tempdir()?;
    let prepared = workload
        .ok_or("no such workload")?
        .prepare(folder.path(), arguments.scale);
    let path = prepared.trace(env!("CARGO_BIN_EXE_stackable"))?;
    let (_, placements) = place(&[Profile::open(&path)?], &Options::default())?;
    let traces = Traces::open(&path)?.ok_or("there is no trace")?;
    let experiment = Experiment::default();
    // This makes the high-water mark of memory start again.
    std::fs::write("/proc/self/clear_refs", "5")?;
    let before = peak_memory()?;
    let replay = Replay::new(traces.busiest(&[])?, &placements, &experiment)?;
    let summary = replay.summary();

    let mut slowest = f64::INFINITY;
    for kind in &COLLECTORS {
        print!("{:14}", kind.name);
        for way in Way::ALL {
            let start = cpu_seconds()?;
            replay.cost(kind, way)?.ok_or("the heap is too small")?;
            let rate = summary.events as f64 / 1e6 / (cpu_seconds()? - start);
            print!("  {} {rate:5.1}", way.name());
            slowest = slowest.min(rate);
        }
        println!();
    }
    let (live, taken) = (summary.peak_live >> 10, peak_memory()? - before);
    println!(
        "{} events, {live} KiB live, {taken} KiB to replay",
        summary.events
    );
    match slowest >= LEAST_RATE {
        true => Ok(()),
        false => Err("a collector is too slow".into()),
    }
}

fn cpu_seconds() -> nix::Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// In KiB.
fn peak_memory() -> Result<u64, Box<dyn Error>> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"));
    Ok(line
        .ok_or("no VmHWM")?
        .trim_end_matches("kB")
        .trim()
        .parse()?)
}
