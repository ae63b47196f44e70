//! Clusters, and one function's graph.

use super::Screen;
use super::page::{BOLD, DIM, PLAIN, Page};
use super::table::{Column, plain, table};
use crate::words::{bytes, counted, number, percent, short_name};
use crate::{Cluster, ClusterSite, Clustering, Pointer, SiteName};

/// How many clusters, sites of one, and items of a list are shown unasked.
const CLUSTERS: usize = 3;
const SITES: usize = 10;
const ITEMS: usize = 3;
/// Sets the objects of a site that are outside a cluster apart from those inside.
const OTHERS: &str = "other objects of ";

/// What to lay out, and how much of it.
struct Layout<'a> {
    page: Page,
    clustering: &'a Clustering,
    all: bool,
}

/// The largest clusters, or `all`. With a function's graph, that and the clusters born in it.
pub fn clusters(clustering: &Clustering, command: &str, screen: Screen, all: bool) -> String {
    let page = Page::new(screen);
    let mut layout = Layout {
        page,
        clustering,
        all,
    };
    let found = counted(clustering.clusters.len() as u64, "cluster", "clusters");
    let (size, share) = (bytes(clustering.bytes), percent(clustering.bytes_percent));
    let title = match clustering.clusters.len() {
        0 => format!(
            "{command}: no clusters. No long-lived function outlasts a structure of many objects \
             that is still alive near its end."
        ),
        _ => format!("{command}: {found} with {size}, {share} of all bytes"),
    };
    layout.page.paragraph(BOLD, &title);
    if let Some(function) = &clustering.graph.function {
        layout.graph(function);
    }
    let inside = clustering.graph.nodes.iter().filter(|it| it.inside);
    let listed = std::collections::BTreeSet::from_iter(inside.filter_map(|it| it.cluster));
    for &index in listed.iter().take(layout.most(CLUSTERS)) {
        layout.cluster(index + 1, &clustering.clusters[index]);
    }
    layout.page.gap();
    layout.rest(listed.len(), CLUSTERS, ["cluster", "clusters"]);
    if clustering.graph.function.is_none() {
        for turnover in &clustering.turnovers {
            layout.page.gap();
            (layout.page).paragraph(BOLD, &format!("No cluster: {}", turnover.advice));
            let sites = turnover.sites.iter().map(|&it| layout.site(it));
            layout.list("sites", sites.collect());
        }
    }
    layout.page.finish()
}

impl Layout<'_> {
    fn most(&self, unasked: usize) -> usize {
        if self.all { usize::MAX } else { unasked }
    }

    fn rest(&mut self, count: usize, unasked: usize, [one, many]: [&str; 2]) {
        if let rest @ 1.. = count.saturating_sub(self.most(unasked)) as u64 {
            let rest = counted(rest, &format!("more {one}"), &format!("more {many}"));
            self.page.paragraph(DIM, &format!("{rest}: add --all."));
        }
    }

    fn site(&self, site: usize) -> String {
        self.clustering.sites[site].label()
    }

    fn joined(&self, items: impl ExactSizeIterator<Item = String>) -> String {
        let rest = items.len().saturating_sub(self.most(ITEMS));
        let shown = Vec::from_iter(items.take(self.most(ITEMS))).join("; ");
        match rest {
            0 => shown,
            _ => format!("{shown}; and {} more", number(rest as u64)),
        }
    }

    fn fact(&mut self, name: &str, text: &str) {
        self.page
            .paragraph(PLAIN, format!("{name}: {text}").trim_end());
    }

    /// A line for each item, below a heading.
    fn list(&mut self, heading: &str, mut items: Vec<String>) {
        let count = number(items.len() as u64);
        match items.len() {
            0 => {}
            length if length <= self.most(ITEMS) => self.fact(heading, ""),
            _ => self.fact(&format!("{heading} ({ITEMS} of {count})"), ""),
        }
        items.truncate(self.most(ITEMS));
        for item in items {
            self.page.indented(PLAIN, "  ", &item);
        }
    }

    fn cluster(&mut self, ordinal: usize, cluster: &Cluster) {
        self.page.gap();
        (self.page).paragraph(BOLD, &format!("{ordinal}. {}", cluster.advice));
        let objects = counted(cluster.amount.objects, "object", "objects");
        let stranded = match cluster.amount.stranded_bytes {
            0 => "none seen to die early".into(),
            size => format!(
                "an arena would strand about {} ({})",
                bytes(size),
                percent(cluster.stranded_percent)
            ),
        };
        let size = bytes(cluster.amount.bytes);
        self.fact("size", &format!("{objects}, {size}; {stranded}"));
        if let Some(function) = &cluster.function {
            let (name, share) = (short_name(function), percent(cluster.clock_percent));
            let longest = number(cluster.longest_call);
            let text = format!(
                "`{name}` spans {share} of all allocations, about {longest} in its longest call"
            );
            self.fact("span", &text);
        }
        self.members(&cluster.members);

        self.edge(cluster);
    }

    /// What lies on the edge of a cluster.
    fn edge(&mut self, cluster: &Cluster) {
        let some = cluster.members.iter().filter(|it| !it.callers.is_empty());
        let some = some.map(|member| {
            let callers = self.joined(member.callers.iter().map(SiteName::label));
            format!("{} when called through {callers}", self.site(member.site))
        });
        self.list("join for some callers only", some.collect());
        let left_out = cluster.left_out.iter().map(|it| {
            let [stranded, all] = [it.amount.stranded_bytes, it.amount.bytes].map(bytes);
            format!("{} would strand {stranded} of {all}", self.site(it.site))
        });
        self.list("left out", left_out.collect());
        let arrows = |pointers: &[Pointer], [from, to]: [&str; 2]| {
            let end = |mark: &str, site: usize| {
                let is_member = cluster.members.iter().any(|it| it.site == site);
                format!("{}{}", if is_member { mark } else { "" }, self.site(site))
            };
            let arrow = |it: &Pointer| format!("{} -> {}", end(from, it.holder), end(to, it.site));
            Vec::from_iter(pointers.iter().map(arrow))
        };
        let globals = cluster.globals.iter().map(|it| {
            let name = it.name.as_ref().map(|name| format!("the global `{name}`"));
            format!(
                "{} -> {}",
                name.as_deref().unwrap_or("a global"),
                self.site(it.site)
            )
        });
        let inward = globals
            .chain(arrows(&cluster.pointers_in, [OTHERS, ""]))
            .collect();
        let outward = arrows(&cluster.pointers_out, ["", OTHERS]);
        self.list("pointers in", inward);
        self.list("pointers out", outward);
    }

    fn members(&mut self, members: &[ClusterSite]) {
        let row = |it: &ClusterSite| {
            let objects = match it.amount.objects < it.site_objects {
                true => format!(
                    "{} of {}",
                    number(it.amount.objects),
                    number(it.site_objects)
                ),
                false => number(it.amount.objects),
            };
            [
                plain(if it.key { "key" } else { "" }),
                plain(objects),
                plain(bytes(it.amount.bytes)),
                plain(bytes(it.amount.stranded_bytes)),
                plain(self.site(it.site)),
            ]
        };
        // Many keys must not crowd out the sites that have the bytes.
        let (keys, others): (Vec<_>, Vec<_>) = members.iter().partition(|it| it.key);
        let room = self.most(SITES).saturating_sub(others.len()).max(ITEMS);
        let shown = keys.into_iter().take(room).chain(others);
        let rows = shown.take(self.most(SITES)).map(row).collect();
        let columns = [
            ("", Column::Text),
            ("objects", Column::Number),
            ("bytes", Column::Number),
            ("stranded", Column::SpareNumber),
            ("site", Column::Text),
        ];
        table(&mut self.page, columns, rows);
        self.rest(members.len(), SITES, ["site", "sites"]);
    }

    fn graph(&mut self, function: &str) {
        let graph = &self.clustering.graph;
        self.page.gap();
        (self.page).paragraph(BOLD, &format!("Born during `{function}`:"));
        let inside = || graph.nodes.iter().enumerate().filter(|it| it.1.inside);
        for (index, node) in inside().take(self.most(SITES)) {
            let objects = counted(node.objects, "object", "objects");
            let text = format!("{}: {objects}, {}", self.site(node.site), bytes(node.bytes));
            self.page.paragraph(PLAIN, &text);
            let edges = graph.edges.iter().filter(|it| it.node == index);
            let holders = Vec::from_iter(edges.map(|edge| {
                let side = if edge.inside { "" } else { ", born outside" };
                self.site(graph.nodes[edge.holder].site) + side
            }));
            let escapes = (node.escapes.iter())
                .map(|it| format!("{} ({})", number(it.objects), it.reason.name()));
            for (name, text) in [
                ("held by", self.joined(holders.into_iter())),
                ("outlive it", self.joined(escapes)),
            ] {
                if !text.is_empty() {
                    self.page.indented(PLAIN, "  ", &format!("{name}: {text}"));
                }
            }
        }
        self.rest(inside().count(), SITES, ["site", "sites"]);
    }
}
