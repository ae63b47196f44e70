//! Times real programs alone, under stackable and under its peers, turn about in one run.

#[path = "../measure/mod.rs"]
mod measure;
pub mod workloads;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use measure::{Cost, Fallible, METER};
use serde_json::{Map, Value};
use std::process::ExitCode;
use workloads::{WORKLOADS, Workload};

const STACKABLE: &str = env!("CARGO_BIN_EXE_stackable");
/// Each tool's name and words. The first is the measure of the rest, and the last is slow.
const TOOLS: [(&str, &[&str]); 6] = [
    ("alone", &[]),
    ("quick", &[STACKABLE, "run", "--quiet", "--quick", "--"]),
    ("default", &[STACKABLE, "run", "--quiet", "--"]),
    ("trace", &[STACKABLE, "run", "--quiet", "--trace", "--"]),
    ("heaptrack", &["heaptrack", "-o", "heaptrack"]),
    ("dhat", &["valgrind", "-q", "--tool=dhat"]),
];

/// Each figure is CPU time (user and system, child processes included) as a multiple of the
/// program alone, the least of several runs. Writing the profile counts. Then come the peaks of
/// memory, first of the program alone.
#[derive(Parser)]
#[command(bin_name = "./dev bench")]
struct Arguments {
    /// The workloads to time [default: all]
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name)))]
    names: Vec<String>,
    /// How often to run each tool
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The size of the inputs, as a multiple of the usual
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Also time Valgrind's DHAT, which is slow
    #[arg(long)]
    dhat: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Passed by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if arguments.bench
        && let Err(error) = measure(&arguments)
    {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn measure(arguments: &Arguments) -> Fallible<()> {
    let tools = &TOOLS[..TOOLS.len() - usize::from(!arguments.dhat)];
    let mut json = Map::new();
    let mut show = |name: &str, slowdowns: &[f64], costs: &[Cost]| {
        let cells = tools[1..]
            .iter()
            .map(|&(tool, _)| tool)
            .zip(slowdowns.iter().copied());
        if arguments.json {
            json.insert(name.into(), cells.collect());
        } else {
            let peaks = costs
                .iter()
                .map(|cost| format!("  {:4.0} MiB", cost.mebibytes));
            println!(
                "{name:12}{}{}",
                cells
                    .map(|(tool, ratio)| format!("  {tool} {ratio:5.2}x"))
                    .collect::<String>(),
                peaks.collect::<String>()
            );
        }
    };

    let is_chosen = |workload: &&Workload| {
        arguments.names.is_empty() || arguments.names.iter().any(|name| name == workload.name)
    };
    let mut heavy = Vec::new();
    for workload in WORKLOADS.iter().filter(is_chosen) {
        let costs = costs(workload, tools, arguments)?;
        let slowdown = |cost: &Cost| cost.cpu_seconds / costs[0].cpu_seconds;
        let row: Vec<f64> = costs[1..].iter().map(slowdown).collect();
        show(workload.name, &row, &costs);
        heavy.extend(workload.is_heavy.then_some(row));
    }
    if let Some(first) = heavy.first() {
        let geometric_mean = |tool: usize| {
            (heavy.iter().map(|row| row[tool].ln()).sum::<f64>() / heavy.len() as f64).exp()
        };
        show(
            "heavy mean",
            &(0..first.len()).map(geometric_mean).collect::<Vec<_>>(),
            &[],
        );
    }
    if arguments.json {
        println!("{}", Value::Object(json));
    }
    Ok(())
}

fn costs(
    workload: &Workload,
    tools: &[(&str, &[&str])],
    arguments: &Arguments,
) -> Fallible<Vec<Cost>> {
    let inputs = tempfile::tempdir()?;
    let prepared = workload.prepare(inputs.path(), arguments.scale);
    let mut least = vec![Cost::UNKNOWN; tools.len()];
    for _ in 0..arguments.runs {
        let mut alone = None;
        for (&(tool, words), least) in tools.iter().zip(&mut least) {
            let mut command = prepared.command(&[&METER[..], words].concat());
            let (cost, output) = measure::run(&mut command, tempfile::tempdir()?.path())?;
            *least = least.least(cost);
            // The peers print among the program's output.
            if *alone.get_or_insert_with(|| output.clone()) != output
                && words.first() == Some(&STACKABLE)
            {
                return Err(
                    format!("{}: its output changed in the {tool} mode", workload.name).into(),
                );
            }
        }
    }
    Ok(least)
}
