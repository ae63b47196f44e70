//! Parts the groups that each function releases into clusters, and finds their keys.

use super::Group;
use crate::intern::Interner;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::unionfind::UnionFind;
use petgraph::visit::Dfs;
use petgraph::{Incoming, visit::VisitMap};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A cluster has at least this many objects alive at once.
pub const FEWEST_OBJECTS: u64 = 16;

/// A cluster, by the indexes of its groups.
#[derive(Default)]
pub struct Component {
    pub members: Vec<usize>,
    pub left_out: Vec<usize>,
    /// Sites.
    pub keys: Vec<usize>,
    pub bytes: u64,
    /// The sum of the members' peaks.
    peak_live: u64,
}

/// The groups of one site that one machine function releases.
#[derive(Default)]
struct Part {
    members: Vec<usize>,
    left_out: Vec<usize>,
    is_long_lived: bool,
}

type Parts = DiGraph<Part, ()>;

/// The most bytes first.
pub fn find(groups: &[Group<'_>]) -> Vec<Component> {
    let mut parts = parts(groups);
    // What is left out still links the members around it, but is no way into a cluster.
    keep_edges_below(&mut parts, |part| !part.members.is_empty());
    let mut sets = UnionFind::new(parts.node_count());
    for edge in parts.raw_edges() {
        sets.union(edge.source(), edge.target());
    }
    let mut components = BTreeMap::<NodeIndex, Component>::new();
    for node in parts.node_indices() {
        let component = components.entry(sets.find_mut(node)).or_default();
        for cohort in parts[node].members.iter().map(|&it| groups[it].cohort) {
            component.bytes += cohort.bytes;
            component.peak_live += u64::from(cohort.peak_live);
        }
        component.members.extend(&parts[node].members);
        component.left_out.extend(&parts[node].left_out);
    }

    // Nor does a short-lived holder, such as an iterator, keep another object from being a key.
    keep_edges_below(&mut parts, |part| part.is_long_lived);
    for cycle in kosaraju_scc(&parts) {
        let within: FxHashSet<_> = cycle.iter().copied().collect();
        let mut holders = (cycle.iter()).flat_map(|&it| parts.neighbors_directed(it, Incoming));
        let candidates = cycle.iter().filter(|&&it| parts[it].is_long_lived);
        // Contexts are numbered as they appear, so this is the site that came first.
        let first = (candidates.flat_map(|&it| &parts[it].members))
            .min_by_key(|&&it| groups[it].cohort.context);
        if let Some(&first) = first.filter(|_| holders.all(|it| within.contains(&it))) {
            let component = components.entry(sets.find_mut(cycle[0])).or_default();
            component.keys.push(groups[first].site);
        }
    }

    let mut found: Vec<_> = components.into_values().collect();
    found.retain(|it| !it.keys.is_empty() && it.peak_live >= FEWEST_OBJECTS);
    found.sort_by_key(|it| Reverse(it.bytes));
    found
}

/// Edges lead from holders, and join only parts of one function.
fn parts(groups: &[Group<'_>]) -> Parts {
    let mut ids = Interner::default();
    let mut id = |group: &Group<'_>| {
        let function = group.function()?;
        Some((function, NodeIndex::from(ids.id((function, group.site)))))
    };
    let nodes: Vec<_> = groups.iter().map(&mut id).collect();
    let mut parts = Parts::new();
    for _ in ids.values() {
        parts.add_node(Part::default());
    }
    let mut edges = FxHashSet::default();
    for (index, group) in groups.iter().enumerate() {
        let Some(((function, node), release)) = nodes[index].zip(group.release) else {
            continue;
        };
        let part = &mut parts[node];
        if group.is_worthwhile() {
            part.members.push(index);
            part.is_long_lived |= release.is_long_lived;
        } else {
            part.left_out.push(index);
        }
        let holders = group.holders.iter().filter_map(|&it| nodes[it]);
        edges.extend(holders.filter(|it| it.0 == function).map(|it| (it.1, node)));
    }
    parts.extend_with_edges(edges);
    parts
}

/// Keeps the edges that can be reached from the parts that are starts.
fn keep_edges_below(parts: &mut Parts, is_start: fn(&Part) -> bool) {
    let mut search = Dfs::empty(&*parts);
    (search.stack).extend(parts.node_indices().filter(|&it| is_start(&parts[it])));
    while search.next(&*parts).is_some() {}
    let ends = parts
        .raw_edges()
        .iter()
        .map(|it| (it.source(), it.target()));
    let kept = Vec::from_iter(ends.filter(|it| search.discovered.is_visited(&it.0)));
    parts.clear_edges();
    parts.extend_with_edges(kept);
}
