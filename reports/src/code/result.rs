//! Decides whether a function may pass on the result of a call without touching it.

use super::graph::Graph;
use super::step::{Cell, Flow, RAX, RDX};

/// Whether a path leaves the function after `call` with no instruction that writes the register for
/// this word of a result. Other calls do not count, since a compiler that knows a callee may keep a
/// value in that register across it.
pub fn may_return_result_of(graph: &Graph, call: usize, word: usize) -> bool {
    let register = [RAX, RDX][word];
    let keeps = |index: usize| {
        let step = &graph.steps[index];
        let writes = (step.write).is_some_and(|write| write.to == Cell::Register(register));
        step.callee().is_some() || !(writes || step.clobbers.has(register))
    };
    (graph.after([call], keeps).iter().zip(&graph.steps))
        .any(|(&reached, step)| reached && matches!(step.flow, Flow::End | Flow::TailCall { .. }))
}
