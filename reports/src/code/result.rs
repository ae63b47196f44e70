//! Decides whether a function may pass on the result of a call without touching it.

use super::graph::Graph;
use super::step::{Cell, Flow, RAX};

/// Whether a path leaves the function after `call` with no instruction that writes `rax`. Other
/// calls do not count, since a compiler that knows a callee may keep a value in `rax` across it.
pub fn may_return_result_of(graph: &Graph, call: usize) -> bool {
    let keeps = |index: usize| {
        let step = &graph.steps[index];
        let writes = (step.write).is_some_and(|write| write.to == Cell::Register(RAX));
        step.callee().is_some() || !(writes || step.clobbers.has(RAX))
    };
    (graph.after([call], keeps).iter().zip(&graph.steps))
        .any(|(&reached, step)| reached && matches!(step.flow, Flow::End | Flow::TailCall { .. }))
}
