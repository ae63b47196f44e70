//! The points-to-escape graph in Graphviz's language.

use crate::words::{self, counted, printable, short_name};
use crate::{Clustering, EscapeReason, Node};
use std::collections::{BTreeMap, BTreeSet};

/// Graphviz limits the length of a string, and nobody reads a longer label.
const MOST_LETTERS: usize = 120;

/// The first `top` nodes, each cluster's in a box. Arrows lead from holders to what they hold.
pub fn dot(clustering: &Clustering, top: usize) -> String {
    let graph = clustering.graph.part(top);
    let (nodes, all) = (&graph.nodes, clustering.graph.nodes.len());
    let mut title = vec![match &graph.function {
        Some(function) => format!("Seen from {function}; what is dashed was born outside it"),
        None => "The whole run".into(),
    }];
    if nodes.len() < all {
        let all = counted(all as u64, "node", "nodes");
        title.push(format!(
            "The largest {} of {all}; --all draws the rest",
            nodes.len()
        ));
    }
    let mut lines = vec![
        format!(
            "graph [rankdir=LR, labelloc=t, fontname=Helvetica, label={}]",
            quoted(&title)
        ),
        "node [shape=box, fontname=Helvetica, fontsize=10]".into(),
        "edge [color=gray35]".into(),
    ];

    let mut boxes = BTreeMap::<_, Vec<_>>::new();
    for (index, node) in nodes.iter().enumerate() {
        let line = format!("n{index} [{}]", attributes(clustering, node));
        boxes.entry(node.cluster).or_default().push(line);
    }
    lines.extend(boxes.remove(&None).unwrap_or_default());
    for (index, members) in boxes
        .into_iter()
        .filter_map(|(index, it)| Some((index?, it)))
    {
        let label = quoted(&[match &clustering.clusters[index].function {
            Some(function) => format!("{}: until {} returns", index + 1, short_name(function)),
            None => format!("{}: until the process ends", index + 1),
        }]);
        lines.push(format!("subgraph cluster_{index} {{"));
        lines.push(format!(
            "  graph [label={label}, style=filled, color=aliceblue]"
        ));
        lines.extend(members.iter().map(|it| format!("  {it}")));
        lines.push("}".into());
    }

    for edge in &graph.edges {
        let style = if edge.inside { "" } else { " [style=dashed]" };
        lines.push(format!("n{} -> n{}{style}", edge.holder, edge.node));
    }
    let mut ways_out = BTreeSet::new();
    for (index, node) in nodes.iter().enumerate() {
        for way in node.escapes.iter().filter_map(|it| way_out(it.reason)) {
            if ways_out.insert(way) {
                lines.push(format!("{way} [shape=ellipse, color=firebrick]"));
            }
            lines.push(format!("{way} -> n{index} [color=firebrick]"));
        }
    }
    format!("digraph stackable {{\n  {}\n}}\n", lines.join("\n  "))
}

/// An escape into the heap is an edge already.
fn way_out(reason: EscapeReason) -> Option<&'static str> {
    match reason {
        EscapeReason::Thread => Some("thread"),
        EscapeReason::Global => Some("global"),
        EscapeReason::Returned => Some("returned"),
        EscapeReason::Heap | EscapeReason::Unknown => None,
    }
}

fn attributes(clustering: &Clustering, node: &Node) -> String {
    let site = &clustering.sites[node.site];
    let objects = counted(node.objects, "object", "objects");
    let label = quoted(&[
        short_name(&site.function),
        site.location.clone(),
        format!("{objects}, {}", words::bytes(node.bytes)),
    ]);
    let outline = if node.key { ", peripheries=2" } else { "" };
    let style = if node.inside { "" } else { ", style=dashed" };
    format!("label={label}{outline}{style}")
}

/// Lines as one string. In a label, Graphviz reads escapes and HTML entities.
fn quoted(lines: &[String]) -> String {
    let escaped = lines.iter().map(|line| {
        let line: String = printable(line).chars().take(MOST_LETTERS).collect();
        (line.replace('\\', r"\\").replace('"', "\\\"")).replace('&', "&amp;")
    });
    format!("\"{}\"", Vec::from_iter(escaped).join(r"\n"))
}
