//! Decides whether a birth and a death in one inlined copy of a function lie in one call of it.
//!
//! Compilers shuffle the plain instructions of neighbouring inlined calls, but calls and branches
//! stay where the source put them. So control has left the call only when it meets *foreign
//! control*: a call, a branch or a backward jump that lies outside the call's ranges.

use super::effects::Effect;
use super::graph::Graph;
use super::pointer::trace_pointer;
use super::step::{Cell, FIRST_VECTOR, Flow, Input, RSP};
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
    effects: &'a dyn Fn(usize) -> Effect,
}

impl<'a> InlinedCall<'a> {
    /// `entry` is where the machine function starts. `effects` says what the call in a step does.
    pub fn new(
        graph: &'a Graph,
        entry: u64,
        ranges: &[Range<u64>],
        effects: &'a dyn Fn(usize) -> Effect,
    ) -> InlinedCall<'a> {
        let mut inside = vec![false; graph.steps.len()];
        let first_from = |address| graph.steps.partition_point(|step| step.address < address);
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            inside[first_from(range.start)..first_from(range.end)].fill(true);
        }
        InlinedCall {
            graph,
            entry,
            inside,
            effects,
        }
    }

    pub fn contains(&self, step: usize) -> bool {
        self.inside[step]
    }

    pub(super) fn effect(&self, step: usize) -> Effect {
        (self.effects)(step)
    }

    /// Marks the steps that can run after this one before the call ends, and those that end it.
    pub(super) fn rest_after(&self, start: usize) -> Vec<bool> {
        (self.graph).after([start], |step| !self.is_foreign_control(step))
    }

    /// The stack slots whose addresses the call puts in memory, or in a vector on the way there.
    pub(super) fn stored_addresses(&self) -> Vec<i64> {
        let mut slots = Vec::new();
        for index in (0..self.inside.len()).filter(|&step| self.inside[step]) {
            let step = &self.graph.steps[index];
            let moves = step
                .write
                .filter(|it| !matches!(it.to, Cell::Register(..FIRST_VECTOR)));
            let sent = step.sends.map(|it| Input::Cell(Cell::Register(it)));
            for input in moves
                .into_iter()
                .flat_map(|it| it.inputs)
                .chain([sent])
                .flatten()
            {
                match input {
                    Input::Address(slot) => slots.push(slot),
                    Input::Cell(Cell::Register(RSP)) => slots.push(0),
                    Input::Cell(Cell::Register(from @ ..FIRST_VECTOR)) => {
                        slots.extend(self.graph.stack_addresses(index, from));
                    }
                    _ => {}
                }
            }
        }
        slots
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
        let within = self.rest_after(birth);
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
        // A later call that reaches the death must pass the birth first. If that always allocates in
        // one context, an object from an earlier call has seen a second birth.
        let effect = self.effect(birth);
        if !looped
            && !self.bypasses(birth, death)
            && effect.always_allocates
            && effect.ways_to_allocate == 1
        {
            return Proof::WithoutSecondBirth;
        }
        Proof::None
    }

    /// The foreign control by which the call can be left after the birth.
    fn exits(&self, birth: usize) -> impl Iterator<Item = usize> {
        let within = self.rest_after(birth);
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
}

#[cfg(test)]
mod tests;
