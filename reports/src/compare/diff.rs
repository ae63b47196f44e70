//! What has changed between two reports.

use super::FORMAT;
use super::entry::{Entry, entries};
use super::matching::{Evidence, pair};
use crate::words::counted;
use crate::{Report, Verdict};
use serde::Serialize;
use std::cmp::Reverse;

/// Two reports, site by site.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    /// The version of the JSON.
    pub format: u32,
    /// The totals before.
    pub old: Totals,
    /// The totals after.
    pub new: Totals,
    /// Every site of either, the greatest change in objects first.
    pub sites: Vec<Change>,
    /// What limits the comparison, in whole sentences.
    pub notes: Vec<String>,
}

/// The totals of one report.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Totals {
    /// What was profiled.
    pub command: String,
    /// How many objects were born.
    pub objects: u64,
    /// The sum of their sizes.
    pub bytes: u64,
    /// Calls of the allocator.
    pub calls: u64,
    /// The objects that advice would keep from the allocator.
    pub avoidable: u64,
    /// How many sites there are.
    pub sites: u64,
}

/// What became of one site.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// What became of its number of objects.
    pub change: ChangeKind,
    /// Whether it is in both, with different verdicts.
    pub verdict_changed: bool,
    /// Why `old` and `new` are taken for one site, if there are both.
    pub matched_by: Option<Evidence>,
    /// The site before, unless it is new.
    pub old: Option<Entry>,
    /// The site after, unless it is fixed.
    pub new: Option<Entry>,
}

/// What became of a site's number of objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    /// It allocates no more: it was changed, or was not reached.
    Fixed,
    /// It allocated nothing before.
    New,
    /// It has more objects.
    Grown,
    /// It has fewer.
    Shrunk,
    /// It has as many.
    Same,
}

impl Change {
    /// Its objects before and after.
    pub fn objects(&self) -> [u64; 2] {
        [&self.old, &self.new].map(|side| side.as_ref().map_or(0, |it| it.objects))
    }
}

/// Matches the sites of two reports, which may be of different builds and checkouts.
pub fn diff(old: &Report, new: &Report) -> Diff {
    let (olds, news) = (entries(old, false), entries(new, false));
    let (old_totals, new_totals) = (totals(old, &olds), totals(new, &news));
    let same_mode = old.summary.conservative.is_some() == new.summary.conservative.is_some();
    let sites = changes(olds, news, same_mode);

    let mut notes = Vec::new();
    for (side, report) in [("old", old), ("new", new)] {
        let obstacles = super::obstacles(report, super::Strictness::default());
        notes.extend(
            obstacles
                .iter()
                .map(|it| format!("In the {side} profile: {it}")),
        );
    }
    if !same_mode {
        notes.push("Only one side ran with --quick, which finds fewer stackable sites.".into());
    }
    if let guesses @ 1.. = sites.iter().filter(|it| is_blind_guess(it)).count() as u64 {
        notes.push(format!(
            "{} matched only by order, sizes and counts, for lack of source lines. Profile builds \
             with debug information to be sure.",
            counted(guesses, "site was", "sites were")
        ));
    }
    Diff {
        format: FORMAT,
        old: old_totals,
        new: new_totals,
        sites,
        notes,
    }
}

fn totals(report: &Report, entries: &[Entry]) -> Totals {
    Totals {
        command: report.command.clone(),
        objects: report.summary.objects,
        bytes: report.summary.bytes,
        calls: report.summary.calls,
        avoidable: entries.iter().map(|it| it.avoidable).sum(),
        sites: report.summary.sites,
    }
}

/// Without `same_mode`, one side can have no conservative verdict, and that is no change.
pub(super) fn changes(old: Vec<Entry>, new: Vec<Entry>, same_mode: bool) -> Vec<Change> {
    let pairs = pair(&old, &new);
    let mut old: Vec<_> = old.into_iter().map(Some).collect();
    let verdict = |it: &Entry| {
        if same_mode {
            it.verdict
        } else {
            it.verdict.max(Verdict::Optimistic)
        }
    };
    let mut changes = Vec::new();
    for (new, pair) in new.into_iter().zip(pairs) {
        let old = pair.and_then(|(at, _)| old[at].take());
        changes.push(Change {
            change: match &old {
                None => ChangeKind::New,
                Some(old) if old.objects < new.objects => ChangeKind::Grown,
                Some(old) if old.objects > new.objects => ChangeKind::Shrunk,
                Some(_) => ChangeKind::Same,
            },
            verdict_changed: old
                .as_ref()
                .is_some_and(|old| verdict(old) != verdict(&new)),
            matched_by: pair.map(|(_, evidence)| evidence),
            old,
            new: Some(new),
        });
    }
    changes.extend(old.into_iter().flatten().map(|old| Change {
        change: ChangeKind::Fixed,
        verdict_changed: false,
        matched_by: None,
        old: Some(old),
        new: None,
    }));
    changes.sort_by_key(|change| {
        let [old, new] = change.objects();
        Reverse((old.abs_diff(new), new))
    });
    changes
}

/// Whether two sites were paired without source text, and something rests on that. The runtime's
/// start has no source in any build.
pub(super) fn is_blind_guess(change: &Change) -> bool {
    let sides = change.old.as_ref().zip(change.new.as_ref());
    change.matched_by == Some(Evidence::Likeness)
        && sides.is_some_and(|(old, new)| {
            (old.source.is_none() || new.source.is_none())
                && (old.objects != new.objects || old.avoidable > 0 || new.avoidable > 0)
        })
}
