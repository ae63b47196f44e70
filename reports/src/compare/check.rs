//! Holds a report's avoidable allocations to a budget.

use super::entry::{Entry, entries};
use super::matching::pair;
use super::{Baseline, FORMAT};
use crate::profile::file_name;
use crate::{End, Report};
use serde::Serialize;
use std::cmp::Reverse;
use std::str::FromStr;

/// A number of objects, or a share of some number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    /// Written `1000`, `1,000` or `1_000`.
    Objects(u64),
    /// Written `2.5%`.
    Percent(f64),
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Amount, Self::Err> {
        let amount = match text.strip_suffix('%') {
            Some(share) => (share.parse().ok())
                .filter(|it: &f64| it.is_finite() && *it >= 0.0)
                .map(Amount::Percent),
            // `2,5` may be meant as a fraction.
            None if text.split([',', '_']).skip(1).any(|group| group.len() != 3) => None,
            None => text
                .replace([',', '_'], "")
                .parse()
                .ok()
                .map(Amount::Objects),
        };
        amount.ok_or("give a whole number of objects, as 1000, or a share, as 2.5%")
    }
}

impl Amount {
    fn of(self, whole: u64) -> u64 {
        match self {
            Amount::Objects(objects) => objects,
            // The small term keeps 0.7% of 1,000 from rounding down to 6.
            Amount::Percent(share) => (whole as f64 * share / 100.0 + 1e-6) as u64,
        }
    }
}

/// What counts, and what may be trusted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Strictness {
    /// Only advice that holds whatever native code keeps makes an object avoidable.
    pub conservative: bool,
    /// A process may have failed or been killed.
    pub allow_failure: bool,
}

/// Limits on avoidable objects. Each must be kept.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    /// On all sites together. A share is of all objects.
    pub total: Vec<Amount>,
    /// On each site. A share is of all objects.
    pub per_site: Vec<Amount>,
    /// What each site, and all together, had.
    pub baseline: Option<Baseline>,
    /// By how much they may pass that; the most generous holds. A share is of what they had.
    pub tolerance: Vec<Amount>,
}

/// The outcome of a check that could be made.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    /// The version of the JSON.
    pub format: u32,
    /// Whether there is no breach.
    pub passed: bool,
    /// How many objects were born.
    pub objects: u64,
    /// How many of them advice would keep from the allocator.
    pub avoidable: u64,
    /// The same of the baseline, if there is one.
    pub baseline: Option<u64>,
    /// The limits that were passed: those on all sites, then the greatest excess first.
    pub breaches: Vec<Breach>,
    /// The sites with avoidable objects, the most first.
    pub sites: Vec<Entry>,
}

/// A limit that was passed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Breach {
    /// Where the limit comes from.
    pub limit: Limit,
    /// The avoidable objects that it allows.
    pub allowed: u64,
    /// Those that there are.
    pub avoidable: u64,
    /// The site, or `None` for all together.
    pub site: Option<Entry>,
}

/// Where a limit comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    /// A number or share that the user gave.
    Budget,
    /// The baseline and the tolerance.
    Baseline,
    /// The tolerance alone, since the baseline lacks the site.
    NewSite,
}

/// Why a report may show fewer avoidable objects than its program has, in whole sentences.
pub fn obstacles(report: &Report, strictness: Strictness) -> Vec<String> {
    let grave = report.notes.iter().filter(|note| note.kind.is_grave());
    let mut obstacles: Vec<_> = grave.map(|note| note.text.clone()).collect();
    if report.summary.objects == 0 && obstacles.is_empty() {
        obstacles.push("No allocation was seen.".into());
    }
    let mut failed = (report.processes.iter())
        .filter(|it| !matches!(it.end, End::Status(0) | End::Exited | End::Exec));
    if let Some(process) = failed.next().filter(|_| !strictness.allow_failure) {
        let name = file_name(&process.executable);
        let end = match process.end {
            End::Unseen => {
                "was killed, is still running or became a program that was not recorded".into()
            }
            end => end.to_string(),
        };
        obstacles.push(format!("{name} {end}, so some objects may be missing."));
    }
    if strictness.conservative && report.summary.conservative.is_none() {
        obstacles.push("With --quick no advice is conservative. Run without it.".into());
    }
    obstacles
}

/// Fails, with the [`obstacles`] and any like them, if passing would prove nothing.
pub fn check(
    report: &Report,
    budget: &Budget,
    strictness: Strictness,
) -> Result<Check, Vec<String>> {
    let mut obstacles = obstacles(report, strictness);
    if let Some(baseline) = &budget.baseline {
        let modes = [
            (
                "--quick",
                baseline.quick,
                report.summary.conservative.is_none(),
            ),
            (
                "--conservative",
                baseline.conservative,
                strictness.conservative,
            ),
        ];
        for (option, then, _) in modes.into_iter().filter(|(_, then, now)| then != now) {
            let with = if then { "with" } else { "without" };
            obstacles.push(format!(
                "The baseline was made {with} {option}. Do the same, or make it again."
            ));
        }
    }
    if !obstacles.is_empty() {
        return Err(obstacles);
    }
    Ok(judge(entries(report, strictness.conservative), budget))
}

pub(super) fn judge(mut sites: Vec<Entry>, budget: &Budget) -> Check {
    let objects = sites.iter().map(|it| it.objects).sum();
    let avoidable = sites.iter().map(|it| it.avoidable).sum();
    let least = |amounts: &[Amount]| {
        Some((
            Limit::Budget,
            amounts.iter().map(|it| it.of(objects)).min()?,
        ))
    };
    let tolerated = |had: u64| {
        had.saturating_add(
            budget
                .tolerance
                .iter()
                .map(|it| it.of(had))
                .max()
                .unwrap_or(0),
        )
    };
    let mut breaches = Vec::new();
    let mut hold = |site: Option<&Entry>, limits: [Option<(Limit, u64)>; 2]| {
        let avoidable = site.map_or(avoidable, |it| it.avoidable);
        let strictest = limits
            .into_iter()
            .flatten()
            .min_by_key(|&(_, allowed)| allowed);
        if let Some((limit, allowed)) = strictest.filter(|&(_, allowed)| avoidable > allowed) {
            breaches.push(Breach {
                limit,
                allowed,
                avoidable,
                site: site.cloned(),
            });
        }
    };

    let baseline = budget.baseline.as_ref().map(Baseline::avoidable);
    hold(
        None,
        [
            least(&budget.total),
            baseline.map(|had| (Limit::Baseline, tolerated(had))),
        ],
    );
    let earlier = budget
        .baseline
        .as_ref()
        .map(|it| (&it.sites, pair(&it.sites, &sites)));
    for (at, site) in sites.iter().enumerate() {
        let accepted = earlier.as_ref().map(|(earlier, pairs)| match pairs[at] {
            Some((old, _)) => (Limit::Baseline, tolerated(earlier[old].avoidable)),
            None => (Limit::NewSite, tolerated(0)),
        });
        hold(Some(site), [least(&budget.per_site), accepted]);
    }
    breaches.sort_by_key(|it| (it.site.is_some(), Reverse(it.avoidable - it.allowed)));
    sites.retain(|it| it.avoidable > 0);
    sites.sort_by_key(|it| Reverse(it.avoidable));
    Check {
        format: FORMAT,
        passed: breaches.is_empty(),
        objects,
        avoidable,
        baseline,
        breaches,
        sites,
    }
}
