//! Merlin's method: which objects only garbage refers to, and when each of them died.

/// Objects, numbered from 0, and the counted references among them.
pub trait Graph {
    fn size(&self) -> usize;
    /// All of a node's counted references, those from outside the graph included.
    fn count(&self, node: usize) -> u32;
    /// Whether something that is not counted may hold it.
    fn is_anchored(&self, node: usize) -> bool;
    /// The depth of the outermost frame that may have held it.
    fn stamp(&self, node: usize) -> u32;
    fn each_child(&self, node: usize, visit: impl FnMut(usize));
}

/// The dead nodes, each with its home: the outermost stamp among the dead nodes that reach it.
pub fn dead(graph: &impl Graph) -> Vec<(usize, u32)> {
    let nodes = 0..graph.size();
    let mut explained = vec![0u32; graph.size()];
    nodes
        .clone()
        .for_each(|node| graph.each_child(node, |child| explained[child] += 1));

    let mut visited = vec![false; graph.size()];
    let mut pending = Vec::new();
    let mut flood = |start: usize, found: &mut dyn FnMut(usize)| {
        pending.push(start);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut visited[node], true) {
                found(node);
                graph.each_child(node, |child| pending.push(child));
            }
        }
    };
    let (roots, mut rest): (Vec<usize>, Vec<usize>) =
        nodes.partition(|&node| graph.is_anchored(node) || graph.count(node) != explained[node]);
    roots.into_iter().for_each(|root| flood(root, &mut drop));

    rest.sort_unstable_by_key(|&node| graph.stamp(node));
    let mut dead = Vec::new();
    rest.into_iter()
        .for_each(|start| flood(start, &mut |node| dead.push((node, graph.stamp(start)))));
    dead
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Each node's stamp, references from outside, and children.
    #[derive(Debug)]
    struct Plain(Vec<(u32, u32, Vec<usize>)>);

    impl Graph for Plain {
        fn size(&self) -> usize {
            self.0.len()
        }
        fn count(&self, node: usize) -> u32 {
            self.0[node].1
                + self
                    .0
                    .iter()
                    .flat_map(|each| &each.2)
                    .filter(|&&child| child == node)
                    .count() as u32
        }
        fn is_anchored(&self, node: usize) -> bool {
            self.0[node].0 == 0
        }
        fn stamp(&self, node: usize) -> u32 {
            self.0[node].0
        }
        fn each_child(&self, node: usize, visit: impl FnMut(usize)) {
            self.0[node].2.iter().copied().for_each(visit)
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_home_is_the_outermost_stamp_upstream(
            nodes in prop::collection::vec((0..12u32, prop::bool::weighted(0.1), prop::collection::vec(0..10usize, 0..3)), 10)
        ) {
            let graph = Plain(nodes.into_iter().map(|(stamp, held, children)| (stamp, held.into(), children)).collect());
            // Relax to a fixed point, with 0 for alive.
            let mut homes: Vec<u32> = graph.0.iter().map(|node| if node.1 > 0 { 0 } else { node.0 }).collect();
            for (parent, node) in graph.0.iter().enumerate().cycle().take(100) {
                node.2.iter().for_each(|&child| homes[child] = homes[child].min(homes[parent]));
            }
            let mut found = dead(&graph);
            found.sort();
            prop_assert_eq!(found, homes.into_iter().enumerate().filter(|home| home.1 > 0).collect::<Vec<_>>());
        }
    }
}
