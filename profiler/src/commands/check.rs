//! `stackable check`.

use crate::comparing::Presentation;
use crate::failure::{Failure, say};
use crate::output;
use crate::reading::{self, Selection};
use clap::{ArgGroup, Args};
use stackable_reports::compare::{self, Amount, Baseline, Budget, Strictness};
use stackable_reports::{Profile, Report};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, slice};

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable check --max 1000 app.stackable              At most 1,000 avoidable objects
  stackable check --max 5% --max-per-site 100 runs/     A share, and a limit on each site
  stackable check --write-baseline allocs.json runs/    Accepts what there is today
  stackable check --baseline allocs.json runs/          Fails if any site is worse";

/// What the help ends with.
pub const STATUSES: &str = "\
An object is avoidable if following its site's advice would keep it from the allocator.
Exit status: 0 if every limit is kept, 1 if one is passed, 2 for bad options, 3 if the profiles cannot show which.";

const OVER_BUDGET: u8 = 1;
const CANNOT_CHECK: u8 = 3;

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("limits").required(true).multiple(true))]
#[command(override_usage = "stackable check [OPTIONS] <LIMIT>... <PROFILE>...")]
pub struct Arguments {
    /// The most avoidable objects, as a number or a share of all objects
    #[arg(long, value_name = "N|N%", group = "limits", help_heading = "Limits")]
    max: Vec<Amount>,
    /// The same for each site
    #[arg(long, value_name = "N|N%", group = "limits", help_heading = "Limits")]
    max_per_site: Vec<Amount>,
    /// Allow no site more avoidable objects than it has in this baseline file, profile or folder
    #[arg(long, value_name = "FILE", group = "limits", help_heading = "Limits")]
    baseline: Option<PathBuf>,
    /// By how much each site, and all together, may pass the baseline; of two, the larger holds
    #[arg(
        long,
        value_name = "N|N%",
        requires = "baseline",
        help_heading = "Limits"
    )]
    tolerance: Vec<Amount>,
    /// Write a small baseline file to commit, and check nothing
    #[arg(long, value_name = "FILE", group = "limits", help_heading = "Limits",
          conflicts_with_all = ["max", "max_per_site", "baseline", "format", "output", "all"])]
    write_baseline: Option<PathBuf>,
    /// Count only advice that holds even if native code keeps what it is handed
    #[arg(long)]
    conservative: bool,
    /// Check even if a process failed or was killed
    #[arg(long)]
    allow_failure: bool,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    selection: Selection,
}

/// Holds the profiles to their limits, or writes a baseline.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let outcome = match &arguments.write_baseline {
        Some(path) => write_baseline(arguments, path),
        None => check(arguments),
    };
    outcome.map_err(|failure| failure.status(CANNOT_CHECK))
}

fn check(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let output = arguments.presentation.output.as_deref();
    reading::spare(arguments.baseline.as_slice(), output)?;
    let baseline = arguments
        .baseline
        .as_ref()
        .map(|path| read_baseline(arguments, path));
    let budget = Budget {
        total: arguments.max.clone(),
        per_site: arguments.max_per_site.clone(),
        baseline: baseline.transpose()?,
        tolerance: arguments.tolerance.clone(),
    };
    let report = arguments.selection.report(output, false)?;
    let check = compare::check(&report, &budget, arguments.strictness())
        .map_err(|obstacles| refusal("cannot check", &obstacles, arguments, &report))?;
    arguments.presentation.write(&check, compare::text::check)?;
    Ok(ExitCode::from(if check.passed { 0 } else { OVER_BUDGET }))
}

fn write_baseline(arguments: &Arguments, path: &Path) -> Result<ExitCode, Failure> {
    // The option's value is easily left out, and the first profile then taken for it.
    if path.is_file() && Profile::is_at(path).is_ok_and(|it| it) {
        return Err(Failure::new(format!(
            "the baseline would overwrite the profile {}",
            path.display()
        ))
        .cure("Name the baseline file after --write-baseline, then the profiles."));
    }
    let baseline = baseline_of(arguments, &arguments.selection.profiles)?;
    output::write(Some(path), compare::json(&baseline).as_bytes())?;
    say(format_args!(
        "wrote {}; avoidable objects: {}",
        path.display(),
        baseline.avoidable()
    ));
    Ok(ExitCode::SUCCESS)
}

fn read_baseline(arguments: &Arguments, path: &PathBuf) -> Result<Baseline, Failure> {
    if path.is_dir() || path.is_file() && Profile::is_at(path).is_ok_and(|it| it) {
        return baseline_of(arguments, slice::from_ref(path));
    }
    let bytes = fs::read(path).map_err(|error| {
        Failure::new(format!(
            "cannot read the baseline {}: {error}",
            path.display()
        ))
        .cure("Write one with --write-baseline.")
    })?;
    Baseline::parse(&bytes).map_err(|error| Failure::new(format!("{} {error}", path.display())))
}

fn baseline_of(arguments: &Arguments, profiles: &[PathBuf]) -> Result<Baseline, Failure> {
    let output = arguments.presentation.output.as_deref();
    let report = arguments.selection.scope.report(profiles, output, false)?;
    match &compare::obstacles(&report, arguments.strictness())[..] {
        [] => Ok(Baseline::of(&report, arguments.conservative)),
        obstacles => Err(refusal(
            "cannot make a baseline",
            obstacles,
            arguments,
            &report,
        )),
    }
}

fn refusal(what: &str, obstacles: &[String], arguments: &Arguments, report: &Report) -> Failure {
    let count = |allow_failure| {
        compare::obstacles(
            report,
            Strictness {
                allow_failure,
                ..arguments.strictness()
            },
        )
        .len()
    };
    let mut lines = obstacles.to_vec();
    if count(arguments.allow_failure) > count(true) {
        lines.push("If it is meant to end so, give --allow-failure.".into());
    }
    Failure::new(format!("{what}:")).cure(lines.join("\n  "))
}

impl Arguments {
    fn strictness(&self) -> Strictness {
        Strictness {
            conservative: self.conservative,
            allow_failure: self.allow_failure,
        }
    }
}
