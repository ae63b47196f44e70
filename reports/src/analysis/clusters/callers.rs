//! Finds the calls that decide which cluster a site's objects join.

use super::Group;
use rustc_hash::FxHashMap;

/// How far out from the owner to look.
const MOST_CALLERS: usize = 12;

/// For each group in a cluster, the line of the nearest caller through which its site made objects
/// for that cluster alone.
pub fn deciding(groups: &[Group<'_>]) -> Vec<Option<u32>> {
    let callers = |group: &Group<'_>| -> Vec<u32> {
        let chains = group.chains;
        let peers = std::iter::successors(Some(group.owner), |&at| chains.next_peer(at));
        let lines = peers.map(|at| chains.frame(at).line);
        lines.skip(1).take(MOST_CALLERS).collect()
    };
    let mut clusters = FxHashMap::<_, Option<usize>>::default();
    for group in groups {
        for line in callers(group) {
            let cluster = clusters.entry((group.site, line)).or_insert(group.cluster);
            cluster.take_if(|it| Some(*it) != group.cluster);
        }
    }
    let nearest = |group: &Group<'_>| {
        group.cluster?;
        (callers(group).into_iter()).find(|&line| clusters[&(group.site, line)].is_some())
    };
    groups.iter().map(nearest).collect()
}
