//! Checks the reference counts against the frees of real programs, both ways.
//!
//! A program that frees an object still had a reference to it, so a revival is a reference that the
//! counts missed. With `free` made to do nothing, the counts alone should find what `free` showed
//! to be stackable, and nothing that it showed not to be. `SCALE=1` gives the inputs their full size.

#[path = "../support/mod.rs"]
pub mod support;
#[path = "../../benches/overhead/workloads/mod.rs"]
pub mod workloads;

use libtest_mimic::{Arguments, Failed, Trial};
use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};
use support::{Report, Running, STACKABLE, Scratch, Site, in_repository};
use workloads::{WORKLOADS, Workload};

const DEADLINE: Duration = Duration::from_secs(300);
const MOST_REVIVED_PERCENT: f64 = 0.1;
/// Counts must move no home, but two runs differ: Python evicts from its caches by address.
const MOST_MOVED_PERCENT: f64 = 0.1;
/// The percentage that the counts must find, for each workload that frees its memory.
/// `docs/testing.md` says why three are low.
const FLOORS: [(&str, f64); 8] = [
    ("jq", 99.0),
    ("lua", 90.0),
    ("sqlite", 60.0),
    ("gawk", 80.0),
    ("python", 95.0),
    ("cmake", 99.0),
    ("ripgrep", 90.0),
    ("xz", 0.0),
];

fn main() -> ExitCode {
    let scale = env::var("SCALE").map_or(0.05, |scale| scale.parse().unwrap());
    let trial = |(name, floor)| {
        let workload = WORKLOADS.iter().find(|each| each.name == name).unwrap();
        Trial::test(name, move || check(workload, scale, floor))
    };
    libtest_mimic::run(&Arguments::from_args(), FLOORS.map(trial).into()).exit_code()
}

fn check(workload: &Workload, scale: f64, floor: f64) -> Result<(), Failed> {
    let scratch = Scratch::default();
    let source = in_repository("profiler/tests/counts/no_free.c");
    scratch.compile("gcc -O2 -shared -fPIC -o no_free.so", [source]);
    let prepared = workload.prepare(&scratch.path("inputs"), scale);
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("counts");
    fs::create_dir_all(&kept)?;
    let profile = |name: &str, words: &[&str]| {
        let tool = [&[STACKABLE, "run", "-o", name], words].concat();
        let mut command = prepared.command(&tool);
        let mut running = Running::start(command.current_dir(scratch.path("")));
        let output = running.finish_within(DEADLINE).success().stdout;
        let copy = kept.join(format!("{}.{name}.stackable", workload.name));
        fs::copy(scratch.path(name), copy).unwrap();
        (output, scratch.report([name]))
    };
    let (output, freed) = profile("freed", &["--"]);
    let preload = r#"LD_PRELOAD=./no_free.so:$LD_PRELOAD exec "$@""#;
    let (leaky_output, counted) = profile("counted", &["--", "sh", "-c", preload, "sh"]);
    assert!(output == leaky_output, "its output changed");

    let summary = Site(&freed.0["summary"]);
    let revived = percent(summary.number("revived"), summary.number("objects"));
    let comparison = Comparison::of(&freed, &counted);
    let found = percent(comparison.found, comparison.stackable);
    println!(
        "{}: {} objects, {revived:.4}% revived, {} stackable by free, {found:.1}% found by counts",
        workload.name,
        summary.number("objects"),
        comparison.stackable,
    );
    for (missed, site) in comparison.misses.iter().take(3) {
        let escapes = site.tally("escapes", "reason");
        println!(
            "    {missed} missed at {}, held by {escapes:?}",
            site.text("location")
        );
    }
    let (moved, compared) = moved_homes(&freed, &profile("quick", &["--quick", "--"]).1);
    println!("    {moved} of {compared} freed objects have another home with --quick");
    assert!(percent(moved, compared) < MOST_MOVED_PERCENT);
    assert!(revived < MOST_REVIVED_PERCENT);
    assert!(found >= floor, "the counts found less than {floor}%");
    assert_eq!(
        comparison.false_sites, [""; 0],
        "only counts call these stackable"
    );
    Ok(())
}

/// Of the objects at sites that free all, how many have another home with `--quick`, and how many
/// were compared.
fn moved_homes(counted: &Report, quick: &Report) -> (u64, u64) {
    let twins = by_address(quick);
    let (mut moved, mut compared) = (0, 0);
    for site in counted.sites().filter(|site| site.is_all_freed()) {
        // Threads and hash seeds make some sites allocate more in one run than in another.
        let twin = twins.get(&address(site));
        if let Some(twin) = twin.filter(|twin| twin.0["objects"] == site.0["objects"]) {
            let quick_homes = twin.tally("homes", "function");
            for (home, objects) in site.tally("homes", "function") {
                moved += objects.saturating_sub(*quick_homes.get(&home).unwrap_or(&0));
                compared += objects;
            }
        }
    }
    (moved, compared)
}

fn address(site: Site<'_>) -> (&str, u64) {
    (site.text("module"), site.number("offset"))
}

fn by_address(report: &Report) -> HashMap<(&str, u64), Site<'_>> {
    report.sites().map(|site| (address(site), site)).collect()
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}

/// A run that frees against one that does not, site by site.
#[derive(Default)]
struct Comparison<'a> {
    /// Objects that were freed before their owner's call ended.
    stackable: u64,
    found: u64,
    /// How many each site of the second run lacks, the most first.
    misses: Vec<(u64, Site<'a>)>,
    /// Conservative by counts, though `free` came too late for some of their objects.
    false_sites: Vec<&'a str>,
}

impl<'a> Comparison<'a> {
    fn of(freed: &'a Report, counted: &'a Report) -> Self {
        let twins = by_address(counted);
        let mut result = Comparison::default();
        for site in freed.sites() {
            // Any counted death may have been a stackable one, and must not vouch for itself.
            let counted_deaths = Site(&site.0["deaths"]).number("counted");
            let stackable = site
                .number("stackable_objects")
                .saturating_sub(counted_deaths);
            result.stackable += stackable;
            // A site that has no twin, since other wrappers were inferred, counts as missed.
            let Some(&twin) = twins.get(&address(site)) else {
                continue;
            };
            let found = twin.number("stackable_objects").min(stackable);
            result.found += found;
            result
                .misses
                .extend((found < stackable).then_some((stackable - found, twin)));
            let escaped = !site.tally("escapes", "reason").is_empty();
            if site.is_all_freed() && escaped && twin.0["conservative"] == true {
                result.false_sites.push(site.text("location"));
            }
        }
        result
            .misses
            .sort_by_key(|&(missed, _)| std::cmp::Reverse(missed));
        result
    }
}
