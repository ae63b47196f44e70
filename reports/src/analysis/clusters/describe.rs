//! Adds up each cluster, and words its advice.

use super::naming::{Releaser, releaser};
use super::{Clusters, callers};
use crate::analysis::site::ranked;
use crate::analysis::summary::percent;
use crate::words::{self, number};
use crate::{Amount, Cluster, ClusterSite, GlobalPointer, Pointer, SiteName};
use rustc_hash::FxHashMap;
use stackable_format::Event;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The pointers that cross the edge of a cluster.
#[derive(Clone, Default)]
struct Crossings {
    inward: BTreeSet<Pointer>,
    outward: BTreeSet<Pointer>,
    globals: BTreeSet<GlobalPointer>,
}

pub fn all(all: &Clusters<'_>) -> Vec<Cluster> {
    let all_objects = all.sites.iter().map(|it| it.objects).sum();
    let all_bytes = all.sites.iter().map(|it| it.bytes).sum();
    let deciding = callers::deciding(&all.groups);
    let found = all.found.iter().zip(crossings(all));
    let clusters = found.map(|(found, crossings)| {
        let groups = || found.members.iter().map(|&it| &all.groups[it]);
        let releases = || groups().filter_map(|it| it.release);
        let Releaser {
            function,
            probable_function,
            extents,
        } = releaser(all, &found.members);
        let mut amount = Amount::default();
        releases().for_each(|it| amount += it.amount);
        let births = extents.iter().map(|it| it.births).sum::<u64>();
        let mut cluster = Cluster {
            function,
            probable_function,
            longest_call: extents.iter().map(|it| it.longest).max().unwrap_or(0),
            // The calls of a recursion overlap.
            clock_percent: percent(births.min(all_objects), all_objects),
            amount,
            bytes_percent: percent(amount.bytes, all_bytes),
            stranded_percent: percent(amount.stranded_bytes, amount.bytes),
            conservative: releases().all(|it| it.conservative),
            advice: String::new(),
            members: by_site(all, &found.members, &found.keys, &deciding),
            left_out: by_site(all, &found.left_out, &[], &deciding),
            pointers_in: Vec::from_iter(crossings.inward),
            pointers_out: Vec::from_iter(crossings.outward),
            globals: Vec::from_iter(crossings.globals),
        };
        cluster.advice = advice(&cluster);
        cluster
    });
    clusters.collect()
}

fn by_site(
    all: &Clusters<'_>,
    groups: &[usize],
    keys: &[usize],
    deciding: &[Option<u32>],
) -> Vec<ClusterSite> {
    let mut sites = BTreeMap::<usize, (Amount, FxHashMap<u32, u64>)>::new();
    for &index in groups {
        let group = &all.groups[index];
        let (amount, callers) = sites.entry(group.site).or_default();
        *amount += group.release.map(|it| it.amount).unwrap_or_default();
        if let Some(line) = deciding[index] {
            *callers.entry(line).or_default() += group.cohort.objects;
        }
    }
    let caller = |(line, _): (u32, u64)| {
        let known = &all.catalogue.lines[line as usize];
        SiteName {
            function: all.catalogue.names[known.name].into(),
            file: known.source.map(|it| it.0.into()),
            line: known.source.map(|it| it.1),
            location: all.catalogue.location(line),
        }
    };
    let sites = sites.into_iter().map(|(site, (amount, callers))| {
        let site_objects = all.sites[site].objects;
        let callers = ranked(&callers).filter(|_| amount.objects < site_objects);
        ClusterSite {
            site,
            key: keys.contains(&site),
            amount,
            site_objects,
            callers: callers.map(caller).collect(),
        }
    });
    let mut sites: Vec<_> = sites.collect();
    sites.sort_by_key(|it| Reverse((it.key, it.amount.bytes)));
    sites
}

/// By cluster.
fn crossings(all: &Clusters<'_>) -> Vec<Crossings> {
    let mut crossings = vec![Crossings::default(); all.found.len()];
    for group in &all.groups {
        let holders = group.holders.iter().map(|&it| &all.groups[it]);
        for holder in holders.filter(|it| it.cluster != group.cluster) {
            let pointer = Pointer {
                holder: holder.site,
                site: group.site,
            };
            if let Some(cluster) = group.cluster {
                crossings[cluster].inward.insert(pointer);
            }
            if let Some(cluster) = holder.cluster {
                crossings[cluster].outward.insert(pointer);
            }
        }
        if let Some(cluster) = group.cluster {
            let stores =
                (group.cohort.witnesses.iter()).filter(|it| it.event == Event::StoredInGlobal);
            (crossings[cluster].globals).extend(stores.map(|store| GlobalPointer {
                name: store.name.map(|it| group.run.names[it as usize].clone()),
                site: group.site,
            }));
        }
    }
    crossings
}

fn advice(cluster: &Cluster) -> String {
    let share = words::percent(cluster.bytes_percent);
    let subject = match cluster.members.len() {
        1 => format!("the objects of this site, {share} of all bytes,"),
        sites => format!(
            "these {} sites, {share} of all bytes,",
            number(sites as u64)
        ),
    };
    let fate = match &cluster.function {
        Some(function) => {
            let probable = cluster.probable_function.as_ref();
            let sooner = probable.map(|it| format!(", and probably when the inlined `{it}` does"));
            let sooner = sooner.unwrap_or_default();
            format!("die together when `{function}` returns{sooner}: give them one arena")
        }
        None => "last until the process ends: give them one arena, and never release it".into(),
    };
    let doubt = match cluster.conservative {
        true => "",
        false => ", if native code and other threads keep none of them",
    };
    format!("{subject} {fate}{doubt}")
}
