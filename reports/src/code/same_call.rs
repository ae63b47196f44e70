//! Decides whether a birth and a death in one inlined copy of a function lie in one call of it.
//!
//! Compilers shuffle the plain instructions of neighbouring inlined calls, but calls and branches
//! stay where the source put them. So control has left the call only when it meets *foreign
//! control*: a call, a branch or a backward jump that lies outside the call's ranges.

use super::graph::Graph;
use super::pointer::trace_pointer;
use super::step::{Cell, Flow, Input, RAX};
use std::ops::Range;

/// Which objects are shown to die in the inlined call that made them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    None,
    /// Those that did not live through a second birth in their context.
    WithoutSecondBirth,
    All,
}

/// One inlined copy of a function, within the graph of its machine function.
pub struct InlinedCall<'a> {
    pub graph: &'a Graph,
    entry: u64,
    inside: Vec<bool>,
}

impl<'a> InlinedCall<'a> {
    /// `entry` is where the machine function starts.
    pub fn new(graph: &'a Graph, entry: u64, ranges: &[Range<u64>]) -> InlinedCall<'a> {
        let mut inside = vec![false; graph.steps.len()];
        let first_from = |address| graph.steps.partition_point(|step| step.address < address);
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            inside[first_from(range.start)..first_from(range.end)].fill(true);
        }
        InlinedCall {
            graph,
            entry,
            inside,
        }
    }

    pub fn contains(&self, step: usize) -> bool {
        self.inside[step]
    }

    pub(super) fn is_entry(&self, step: usize) -> bool {
        self.graph.steps[step].address == self.entry
    }

    pub(super) fn is_foreign_control(&self, step: usize) -> bool {
        !self.inside[step]
            && match self.graph.steps[step].flow {
                Flow::Next | Flow::End => false,
                Flow::Jump => self.graph.successors(step).any(|target| target <= step),
                Flow::Call { .. } | Flow::Branch | Flow::TailCall { .. } => true,
            }
    }

    /// Judges objects born in the step `birth` and freed in the step `death`.
    ///
    /// `copies` are the other steps that stem from the same source as either: unrolling an outer
    /// loop puts several calls into one inlined copy, with no control between them.
    /// `is_written_first` says that the death precedes the birth in the source. Only a loop leads
    /// back to it then, and once a compiler has rotated that, nothing shows whose loop it was.
    pub fn prove(
        &self,
        birth: usize,
        death: usize,
        copies: &[usize],
        is_written_first: bool,
    ) -> Proof {
        let graph = self.graph;
        let stays = |step| !self.is_foreign_control(step);
        let within = graph.after([birth], stays);
        let looped = within[birth];
        if !within[death] || is_written_first {
            return Proof::None;
        }
        let once = |step| stays(step) && step != birth;
        let copies_ahead = copies.iter().copied().filter(|&copy| within[copy]);
        let is_unrolled = graph.after(copies_ahead, once)[death];
        if is_unrolled && !looped {
            return Proof::None;
        }

        let runs_once = !looped && !graph.after(self.exits(birth), |_| true)[death];
        let traced = if runs_once {
            Proof::All
        } else {
            trace_pointer(self, birth, death, looped)
        };
        if traced != Proof::None {
            return traced;
        }
        // A later call that reaches the death must pass the birth first. If that always allocates,
        // an object from an earlier call has seen a second birth.
        if !looped && !self.bypasses(birth, death) && self.returns_the_block(birth) {
            return Proof::WithoutSecondBirth;
        }
        Proof::None
    }

    /// The foreign control by which the call can be left after the birth.
    fn exits(&self, birth: usize) -> impl Iterator<Item = usize> {
        let within = (self.graph).after([birth], |step| !self.is_foreign_control(step));
        (0..within.len()).filter(move |&step| within[step] && self.is_foreign_control(step))
    }

    /// Whether a later call can reach the death without passing the birth.
    pub(super) fn bypasses(&self, birth: usize, death: usize) -> bool {
        self.graph.after(self.exits(birth), |step| step != birth)[death]
    }

    /// The tail calls in which an object born at `birth` can have been freed. `None` if the
    /// function may call anything outside this inlined call first.
    pub fn tail_calls_after(&self, birth: usize) -> Option<Vec<usize>> {
        let reached = self.graph.after([birth], |_| true);
        let mut tail_calls = Vec::new();
        for step in (0..reached.len()).filter(|&step| reached[step]) {
            match self.graph.steps[step].flow {
                Flow::Call { returns: true, .. } | Flow::TailCall { .. } if !self.inside[step] => {
                    return None;
                }
                Flow::TailCall { .. } => tail_calls.push(step),
                _ => {}
            }
        }
        (!tail_calls.is_empty()).then_some(tail_calls)
    }

    /// Whether the call's result is kept at once, as an allocator's is. A call that grows a
    /// container returns nothing, and need not allocate each time.
    fn returns_the_block(&self, call: usize) -> bool {
        let result = Cell::Register(RAX);
        (self.graph.steps[call + 1..].iter())
            .take_while(|step| matches!(step.flow, Flow::Next | Flow::Branch))
            .take(12)
            .filter_map(|step| step.write)
            .take_while(|write| write.to != result)
            .any(|write| write.inputs.contains(&Some(Input::Cell(result))))
    }
}

#[cfg(test)]
mod tests;
