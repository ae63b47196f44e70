//! The points-to-escape graph between sites, for the whole run or as one function sees it.

use super::{Clusters, Group};
use crate::analysis::chains::{Chains, Position};
use crate::analysis::processes::list;
use crate::analysis::site::ranked;
use crate::analysis::tally::{escape_reason, is_within};
use crate::report::names_function;
use crate::{Edge, Error, Escape, EscapeReason, Graph, Node};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A node's site, whether it is inside, and its cluster.
type Key = (usize, bool, Option<usize>);

#[derive(Default)]
struct Sums {
    objects: u64,
    bytes: u64,
    escapes: FxHashMap<EscapeReason, u64>,
}

pub fn graph(all: &Clusters<'_>, function: Option<&str>) -> Result<Graph, Error> {
    let views = match function {
        Some(function) => calls_of(all, function)?,
        None => all.groups.iter().map(|it| Some(it.owner)).collect(),
    };
    let key = |index: usize| -> Key {
        let group = &all.groups[index];
        (group.site, views[index].is_some(), group.cluster)
    };
    let mut is_shown: Vec<_> = views.iter().map(Option::is_some).collect();
    let mut edges = BTreeSet::new();
    for (index, group) in all.groups.iter().enumerate() {
        for &holder in &group.holders {
            if views[index].or(views[holder]).is_some() {
                edges.insert((key(holder), key(index)));
                (is_shown[index], is_shown[holder]) = (true, true);
            }
        }
    }
    let mut sums = BTreeMap::<Key, Sums>::new();
    for (index, group) in all.groups.iter().enumerate().filter(|it| is_shown[it.0]) {
        sums.entry(key(index)).or_default().add(group, views[index]);
    }

    let mut sums = Vec::from_iter(sums);
    let mut keys = FxHashMap::default();
    for (cluster, found) in all.found.iter().enumerate() {
        let share = found.bytes / found.keys.len() as u64;
        keys.extend(
            found
                .keys
                .iter()
                .map(|&site| ((site, Some(cluster)), share)),
        );
    }
    sums.sort_by_key(|((site, _, cluster), sums)| {
        Reverse(
            sums.bytes
                .max(keys.get(&(*site, *cluster)).copied().unwrap_or(0)),
        )
    });
    let ids: FxHashMap<Key, usize> = sums.iter().map(|it| it.0).zip(0..).collect();
    let edges = edges.into_iter().map(|(holder, node)| Edge {
        holder: ids[&holder],
        node: ids[&node],
        inside: holder.1 && node.1,
    });
    let mut edges: Vec<_> = edges.collect();
    edges.sort_unstable();
    let escape = |(reason, objects)| Escape { reason, objects };
    let nodes = sums
        .iter()
        .map(|&((site, inside, cluster), ref sums)| Node {
            site,
            inside,
            cluster,
            key: keys.contains_key(&(site, cluster)),
            objects: sums.objects,
            bytes: sums.bytes,
            escapes: ranked(&sums.escapes).map(escape).collect(),
        });
    Ok(Graph {
        function: function.map(String::from),
        nodes: nodes.collect(),
        edges,
    })
}

impl Sums {
    /// `view` is the call that the group is seen from, if it was born in one.
    fn add(&mut self, group: &Group<'_>, view: Option<Position>) {
        self.objects += group.cohort.objects;
        self.bytes += group.cohort.bytes;
        let Some(view) = view else { return };
        for fate in group.cohort.fates.iter().filter(|it| !is_within(it, view)) {
            let reason = escape_reason(group.chains, view, fate);
            *self.escapes.entry(reason).or_default() += fate.objects;
        }
    }
}

/// For each group, the outermost call of the function in its chain.
fn calls_of(all: &Clusters<'_>, function: &str) -> Result<Vec<Option<Position>>, Error> {
    let names = all.catalogue.names.values().iter();
    let is_wanted: Vec<_> = names.map(|it| names_function(function, it)).collect();
    let mut views = Vec::new();
    for groups in (all.groups).chunk_by(|left, right| std::ptr::eq(left.chains, right.chains)) {
        let outermost = outermost_calls(groups[0].chains, &is_wanted);
        views.extend(
            groups
                .iter()
                .map(|it| outermost[it.cohort.context as usize]),
        );
    }
    if views.iter().all(Option::is_none) {
        let releasing = all.groups.iter().filter(|it| it.cluster.is_some());
        let releasing = releasing.filter_map(|it| Some(it.chains.frame(it.release?.at?).name));
        let owners = all.sites.iter().map(|it| it.function.as_str());
        return Err(Error::NoSuchFunction {
            wanted: function.into(),
            known: list(releasing.map(|it| all.catalogue.names[it]).chain(owners)),
        });
    }
    Ok(views)
}

/// By context. `is_wanted` is by name.
fn outermost_calls(chains: &Chains<'_>, is_wanted: &[bool]) -> Vec<Option<Position>> {
    let mut outermost = Vec::<Option<Position>>::new();
    for (context, recorded) in (0..).zip(&chains.process.contexts) {
        let mut frames = chains.frames(context).iter();
        let level = frames.position(|it| is_wanted[it.name as usize]);
        let own = level.map(|level| Position {
            context,
            level: level as u16,
        });
        let outer = recorded.parent.and_then(|it| outermost[it as usize]);
        outermost.push(outer.or(own));
    }
    outermost
}
