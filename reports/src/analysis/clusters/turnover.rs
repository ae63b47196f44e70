//! Structures that would be clusters, but for dying long before their function returns.

use super::components::FEWEST_OBJECTS;
use super::naming::releaser;
use super::{Clusters, Group};
use crate::Turnover;
use crate::analysis::site::ranked;
use crate::analysis::summary::percent;
use crate::words::{self, counted};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Those with less than this percentage of all bytes are not worth a mention.
const LEAST_PERCENT: f64 = 5.0;

/// One for a function at most, the most bytes first.
pub fn turnovers(all: &Clusters<'_>) -> Vec<Turnover> {
    let function = |group: &Group<'_>| group.function()?.filter(|_| !group.is_worthwhile());
    let mut by_function = BTreeMap::<u32, Vec<usize>>::new();
    for (index, group) in all.groups.iter().enumerate() {
        let is_linked =
            |own: &u32| (group.holders.iter()).any(|&it| function(&all.groups[it]) == Some(*own));
        if let Some(function) = function(group).filter(is_linked) {
            by_function.entry(function).or_default().push(index);
        }
    }
    let all_bytes = all.sites.iter().map(|it| it.bytes).sum();
    let found = by_function.values().filter_map(|indexes| {
        let (mut sites, mut peak_live) = (FxHashMap::<usize, u64>::default(), 0);
        for group in indexes.iter().map(|&it| &all.groups[it]) {
            *sites.entry(group.site).or_default() += group.cohort.bytes;
            peak_live += u64::from(group.cohort.peak_live);
        }
        let bytes = sites.values().sum();
        let bytes_percent = percent(bytes, all_bytes);
        if bytes_percent < LEAST_PERCENT || peak_live < FEWEST_OBJECTS {
            return None;
        }
        let releaser = releaser(all, indexes);
        let function = releaser.function?;
        let when = match &releaser.probable_function {
            Some(name) => format!("when the inlined `{name}` returns"),
            None => "at each turn of a loop, or after a phase".into(),
        };
        let advice = format!(
            "the linked objects of {}, {} of all bytes, die in `{function}` long before it \
             returns: if they die together {when}, reset one arena there",
            counted(sites.len() as u64, "site", "sites"),
            words::percent(bytes_percent),
        );
        Some(Turnover {
            function,
            probable_function: releaser.probable_function,
            bytes,
            bytes_percent,
            sites: ranked(&sites).map(|it| it.0).collect(),
            advice,
        })
    });
    let mut found: Vec<_> = found.collect();
    found.sort_by_key(|it| Reverse(it.bytes));
    found
}
