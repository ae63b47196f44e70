//! A function's control flow, instruction by instruction.

use super::step::{Cell, Input, Register, Registers, Step, Write};
use rustc_hash::FxHashSet;

/// Steps are named by their index.
pub struct Graph {
    /// Ordered by address.
    pub steps: Vec<Step>,
    /// Every edge but those that fall through, as ordered pairs of source and target.
    forward: Vec<(usize, usize)>,
    /// The same edges, as ordered pairs of target and source.
    backward: Vec<(usize, usize)>,
    /// The lowest stack slot whose address the function takes.
    lowest_lent: i64,
}

impl Graph {
    /// `edges` are pairs of addresses. Those that do not join two steps are dropped.
    pub fn new(steps: Vec<Step>, edges: impl IntoIterator<Item = (u64, u64)>) -> Graph {
        let index = |address| {
            steps
                .binary_search_by_key(&address, |step| step.address)
                .ok()
        };
        let mut forward: Vec<_> = edges
            .into_iter()
            .filter_map(|(from, to)| index(from).zip(index(to)))
            .collect();
        let mut backward: Vec<_> = forward.iter().map(|&(from, to)| (to, from)).collect();
        forward.sort_unstable();
        backward.sort_unstable();
        let inputs = steps
            .iter()
            .filter_map(|step| step.write)
            .flat_map(|write| write.inputs);
        let lowest_lent = inputs.fold(i64::MAX, |lowest, input| match input {
            Some(Input::Address(slot)) => lowest.min(slot),
            _ => lowest,
        });
        Graph {
            steps,
            forward,
            backward,
            lowest_lent,
        }
    }

    /// Whether other functions could write a cell. A slot that no pointer reaches is as private as
    /// a register.
    pub fn is_addressable(&self, cell: Cell) -> bool {
        matches!(cell, Cell::Slot(slot) if slot >= self.lowest_lent)
    }

    /// The call or jump that ends at `place`.
    pub fn call_before(&self, place: u64) -> Option<usize> {
        let index = self
            .steps
            .binary_search_by_key(&place, |step| step.end)
            .ok()?;
        self.steps[index].callee().map(|_| index)
    }

    fn falls_into_next(&self, index: usize) -> bool {
        let step = &self.steps[index];
        step.falls_through()
            && self
                .steps
                .get(index + 1)
                .is_some_and(|next| next.address == step.end)
    }

    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let next = self.falls_into_next(index).then_some(index + 1);
        next.into_iter().chain(paired_with(&self.forward, index))
    }

    pub fn predecessors(&self, index: usize) -> impl Iterator<Item = usize> {
        let previous = index
            .checked_sub(1)
            .filter(|&previous| self.falls_into_next(previous));
        previous
            .into_iter()
            .chain(paired_with(&self.backward, index))
    }

    /// Marks the steps that can run after one of `starts`, with only `passable` steps in between.
    pub fn after(
        &self,
        starts: impl IntoIterator<Item = usize>,
        passable: impl Fn(usize) -> bool,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.steps.len()];
        let mut pending: Vec<_> = starts.into_iter().collect();
        while let Some(index) = pending.pop() {
            for next in self.successors(index) {
                if !std::mem::replace(&mut reached[next], true) && passable(next) {
                    pending.push(next);
                }
            }
        }
        reached
    }

    /// The steps whose result a register that calls preserve may hold just before a step.
    pub fn writers(&self, before: usize, register: Register) -> Vec<usize> {
        let (mut writers, mut pending) = (Vec::new(), vec![before]);
        let mut seen = FxHashSet::default();
        while let Some(before) = pending.pop() {
            for index in self
                .predecessors(before)
                .filter(|&index| seen.insert(index))
            {
                match self.steps[index].clobbers.has(register) {
                    true => writers.push(index),
                    false => pending.push(index),
                }
            }
        }
        writers
    }

    /// The stack slot that a register points to just before a step, if all paths agree.
    pub fn stack_address(&self, before: usize, register: Register) -> Option<i64> {
        let mut found = None;
        let mut pending = vec![(before, register)];
        let mut seen = FxHashSet::default();
        while let Some((before, register)) = pending.pop() {
            for index in self
                .predecessors(before)
                .filter(|&index| seen.insert((index, register)))
            {
                let step = &self.steps[index];
                match step
                    .write
                    .filter(|write| write.to == Cell::Register(register))
                {
                    Some(Write {
                        inputs: [Some(Input::Address(slot)), None],
                        ..
                    }) if *found.get_or_insert(slot) == slot => {}
                    Some(Write {
                        inputs: [Some(Input::Cell(Cell::Register(from))), None],
                        is_copy: true,
                        ..
                    }) => pending.push((index, from)),
                    None if step.callee().is_some() && Registers::ARGUMENTS.has(register) => {
                        return None;
                    }
                    None if !step.clobbers.has(register) => pending.push((index, register)),
                    _ => return None,
                }
            }
        }
        found
    }
}

fn paired_with(pairs: &[(usize, usize)], index: usize) -> impl Iterator<Item = usize> {
    let first = pairs.partition_point(|pair| pair.0 < index);
    pairs[first..]
        .iter()
        .take_while(move |pair| pair.0 == index)
        .map(|pair| pair.1)
}

/// Writes graphs for tests, one step an address.
#[cfg(test)]
pub mod sketch {
    use super::super::step::{Callee, Cell, Flow, Input, Register, Registers, Write};
    use super::{Graph, Step};

    #[derive(Clone, Copy)]
    pub enum Op {
        Set(Cell, Option<Input>),
        Call(Callee),
        Branch(u64),
        Jump(u64),
        TailCall(Callee),
        Return,
    }

    pub fn copy(to: Register, from: Register) -> Op {
        Op::Set(Cell::Register(to), Some(Input::Cell(Cell::Register(from))))
    }

    pub fn load(to: Register, from: Input) -> Op {
        Op::Set(Cell::Register(to), Some(from))
    }

    pub fn zero(register: Register) -> Op {
        Op::Set(Cell::Register(register), None)
    }

    pub fn graph(ops: impl IntoIterator<Item = Op>) -> Graph {
        let mut edges = Vec::new();
        let steps = (0..).zip(ops).map(|(address, op)| {
            let mut write = None;
            let flow = match op {
                Op::Set(to, from) => {
                    let inputs = [from, None];
                    write = Some(Write {
                        to,
                        bytes: 8,
                        inputs,
                        offset: None,
                        is_copy: true,
                    });
                    Flow::Next
                }
                Op::Call(callee) => Flow::Call {
                    callee,
                    returns: true,
                },
                Op::Branch(_) => Flow::Branch,
                Op::Jump(_) => Flow::Jump,
                Op::TailCall(callee) => Flow::TailCall {
                    callee,
                    conditional: false,
                },
                Op::Return => Flow::End,
            };
            if let Op::Branch(target) | Op::Jump(target) = op {
                edges.push((address, target));
            }
            Step {
                address,
                end: address + 1,
                flow,
                write,
                store: None,
                clobbers: Registers::default(),
            }
        });
        Graph::new(steps.collect(), edges)
    }
}
