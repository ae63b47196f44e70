//! Turns placements into the file that the shim reads.

use super::outcome::Target;
use crate::{Placement, Placements, Report, Rules};
use rustc_hash::FxHashMap;
use serde::Serialize;
use stackable_format::Place;
use stackable_format::plan::{self as format, Header, NONE, Node};
use zerocopy::IntoBytes;

/// What the user asked for.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Choice {
    /// Whether clusters go to a mature space.
    pub clusters: bool,
    /// Whether memory is overwritten as it is released.
    pub poison: bool,
    /// Whether native code is taken to keep nothing.
    pub optimistic: bool,
}

/// Which chains are served from which regions.
#[derive(Debug, Default)]
pub struct Plan {
    pub(super) choice: Choice,
    /// Each module's key and path.
    pub(super) modules: Vec<(u64, String)>,
    nodes: Vec<Node>,
    pub(super) targets: Vec<Target>,
    /// The sites that only the optimistic assumption would add.
    pub(super) only_optimistic: usize,
}

impl Plan {
    /// For the results of [`place`](crate::place).
    pub fn new(report: &Report, placements: &Placements, choice: Choice) -> Plan {
        let modules = placements.modules.iter();
        let is_left_out = |site: &&crate::Site| site.optimistic && site.conservative != Some(true);
        let mut plan = Plan {
            choice,
            modules: (modules
                .map(|it| (format::module_key(&it.path, &it.build_id), it.path.clone())))
            .collect(),
            only_optimistic: (report.sites.iter().filter(is_left_out).count())
                * usize::from(!choice.optimistic),
            ..Plan::default()
        };
        let site = |index: usize| {
            let site = &report.sites[index];
            Target {
                function: site.function.clone(),
                file: site.file.clone(),
                line: site.line,
                location: site.location.clone(),
                has_revivals: site.revived > 0,
                ..Target::default()
            }
        };
        plan.add(format::STACKABLE, &placements.stackable, site);
        if let Some(clustering) = report.clustering.as_ref().filter(|_| choice.clusters) {
            plan.add(format::CLUSTERED, &placements.clustered, |index| {
                let cluster = &clustering.clusters[index];
                Target {
                    is_cluster: true,
                    has_revivals: cluster
                        .members
                        .iter()
                        .any(|it| report.sites[it.site].revived > 0),
                    released_by: cluster.function.clone(),
                    ..site(cluster.members[0].site)
                }
            });
        }
        plan
    }

    fn add(&mut self, root: u32, rules: &Rules, target: impl Fn(usize) -> Target) {
        let (mut children, mut numbers) = (FxHashMap::default(), FxHashMap::default());
        for rule in &rules.0 {
            let Placement {
                index,
                frame,
                conservative,
            } = rule.placement;
            if !(conservative || self.choice.optimistic) {
                continue;
            }
            let last = rule.chain.iter().fold(root, |parent, address| {
                let place = Place::new(address.module.map_or(0, |it| it + 1), address.offset);
                *children.entry((parent, place)).or_insert_with(|| {
                    self.nodes.push(Node {
                        place,
                        parent,
                        target: NONE,
                        frame: NONE,
                        has_revivals: 0,
                    });
                    format::FIRST_NODE + self.nodes.len() as u32 - 1
                })
            });
            let node = &mut self.nodes[(last - format::FIRST_NODE) as usize];
            node.frame = frame.unwrap_or(NONE);
            node.target = *numbers.entry(index).or_insert_with(|| {
                self.targets.push(target(index));
                self.targets.len() as u32 - 1
            });
            node.has_revivals = self.targets[node.target as usize].has_revivals.into();
        }
    }

    /// The file's contents. Those of the default plan serve nothing.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = Header {
            modules: self.modules.len() as u32,
            poison: self.choice.poison.into(),
            optimistic: self.choice.optimistic.into(),
        };
        let keys: Vec<u64> = self.modules.iter().map(|it| it.0).collect();
        [header.as_bytes(), keys.as_bytes(), self.nodes.as_bytes()].concat()
    }
}
