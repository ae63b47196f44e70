//! Finds clusters: first the call that releases each cohort, then which of those hold each other.

mod callers;
mod calls;
mod components;
mod describe;
mod graph;
mod naming;
mod release;
mod rules;
mod turnover;

use super::catalogue::Catalogue;
use super::chains::{Chains, Position};
use super::summary::percent;
use super::wrappers::Owner;
use crate::intern::Interner;
use crate::profile::{Cohort, Run};
use crate::{CLUSTERS_FORMAT, Clustering, Error, Placements, Site, SiteName};
use release::Release;
use rustc_hash::FxHashMap;

/// How many of the functions that release clusters get a graph unasked.
const FUNCTION_GRAPHS: usize = 8;

/// A cohort, with all that is known of it.
struct Group<'a> {
    run: &'a Run,
    chains: &'a Chains<'a>,
    cohort: &'a Cohort,
    owner: Position,
    /// An index into the report's sites.
    site: usize,
    /// The groups that its objects were stored in.
    holders: Vec<usize>,
    /// `None` unless a long-lived call releases it.
    release: Option<Release>,
    cluster: Option<usize>,
}

impl Group<'_> {
    /// The machine function that releases it, or `Some(None)` for the end of the process.
    fn function(&self) -> Option<Option<u32>> {
        let at = self.release?.at;
        Some(at.map(|at| self.chains.frames(at.context)[0].function))
    }

    /// Whether an arena there would hold mostly live objects.
    fn is_worthwhile(&self) -> bool {
        (self.release).is_some_and(|it| it.amount.stranded_bytes * 2 <= it.amount.bytes)
    }
}

/// The cohorts of all processes, each in its cluster if it has one.
pub struct Clusters<'a> {
    catalogue: &'a Catalogue<'a>,
    sites: &'a [Site],
    groups: Vec<Group<'a>>,
    /// The most bytes first.
    found: Vec<components::Component>,
}

impl<'a> Clusters<'a> {
    /// `lines` holds the line of each site.
    pub fn find(
        catalogue: &'a Catalogue<'a>,
        processes: impl Iterator<Item = (&'a Run, &'a Chains<'a>, &'a [Owner])>,
        sites: &'a [Site],
        lines: &[u32],
    ) -> Self {
        let site_at: FxHashMap<u32, usize> = lines.iter().copied().zip(0..).collect();
        let mut groups = Vec::new();
        for (index, (run, chains, owners)) in processes.enumerate() {
            let cohorts = &chains.process.cohorts;
            let contexts = cohorts.iter().map(|it| it.context);
            let group_at: FxHashMap<u32, usize> = contexts.zip(groups.len()..).collect();
            let calls = calls::Calls::new(index, run, chains);
            for (cohort, owner) in cohorts.iter().zip(owners) {
                let site = site_at[&chains.frame(owner.at).line];
                let holders = cohort.holders.iter().filter_map(|it| group_at.get(it));
                groups.push(Group {
                    run,
                    chains,
                    cohort,
                    owner: owner.at,
                    site,
                    holders: holders.copied().collect(),
                    release: release::of(chains, &calls, cohort, owner.at, &sites[site]),
                    cluster: None,
                });
            }
        }
        let found = components::find(&groups);
        for (index, cluster) in found.iter().enumerate() {
            for &member in &cluster.members {
                groups[member].cluster = Some(index);
            }
        }
        Clusters {
            catalogue,
            sites,
            groups,
            found,
        }
    }

    /// With the graph of a function, or of the whole run.
    pub fn clustering(&self, function: Option<&str>) -> Result<Clustering, Error> {
        let clusters = describe::all(self);
        let mut functions = Interner::default();
        for name in clusters.iter().filter_map(|it| it.function.as_deref()) {
            functions.id(name);
        }
        let functions = functions.values().iter().take(FUNCTION_GRAPHS);
        let function_graphs = functions.map(|name| graph::graph(self, Some(name)));
        let function_graphs = function_graphs.collect::<Result<_, _>>()?;
        let bytes = clusters.iter().map(|it| it.amount.bytes).sum();
        let name = |site: &Site| SiteName {
            function: site.function.clone(),
            file: site.file.clone(),
            line: site.line,
            location: site.location.clone(),
        };
        let has_edges = |it: &Group<'_>| release::has_edges(it.chains, it.cohort);
        Ok(Clustering {
            format: CLUSTERS_FORMAT,
            has_edges: self.groups.is_empty() || self.groups.iter().any(has_edges),
            bytes,
            bytes_percent: percent(bytes, self.sites.iter().map(|it| it.bytes).sum()),
            clusters,
            graph: graph::graph(self, function)?,
            function_graphs,
            turnovers: turnover::turnovers(self),
            sites: self.sites.iter().map(name).collect(),
        })
    }

    pub fn placements(&self) -> Placements {
        rules::placements(self)
    }
}
