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
    /// The stack slots whose addresses the function takes, in order.
    lent: Vec<i64>,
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
        let slots = inputs.filter_map(|input| match input {
            Some(Input::Address(slot)) => Some(slot),
            _ => None,
        });
        let mut lent: Vec<_> = slots.collect();
        lent.sort_unstable();
        Graph {
            steps,
            forward,
            backward,
            lent,
        }
    }

    /// Whether other functions could write a cell. A slot that no pointer reaches is as private as
    /// a register.
    pub fn is_addressable(&self, cell: Cell) -> bool {
        matches!(cell, Cell::Slot(slot) if self.lent.first().is_some_and(|&it| it <= slot))
    }

    /// Where the next variable or field whose address is taken starts, after the one at `slot`.
    pub fn next_lent(&self, slot: i64) -> i64 {
        let next = self.lent.partition_point(|&it| it <= slot);
        self.lent.get(next).copied().unwrap_or(i64::MAX)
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

    /// Whether a path from the first step leads to a goal, with only `passable` steps before it.
    pub fn reaches_from_entry(
        &self,
        passable: impl Fn(usize) -> bool,
        is_goal: impl Fn(usize) -> bool,
    ) -> bool {
        let entry = (0..self.steps.len()).take(1);
        let reached = self.after(entry.filter(|&step| passable(step)), &passable);
        (0..reached.len()).any(|step| (step == 0 || reached[step]) && is_goal(step))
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

    /// What a step stores to the stack through a register that points there.
    pub fn stack_store(&self, step: usize) -> Option<Write> {
        let (base, write) = self.steps[step].store?;
        let Cell::Slot(offset) = write.to else {
            return None;
        };
        Some(Write {
            to: Cell::Slot(self.stack_address(step, base)?.wrapping_add(offset)),
            ..write
        })
    }

    /// The stack slot that a register points to just before a step, if all paths agree.
    pub fn stack_address(&self, before: usize, register: Register) -> Option<i64> {
        let mut sources = self.sources(before, register);
        let first = sources.next()??;
        sources.all(|it| it == Some(first)).then_some(first)
    }

    /// The stack slots that it points to on any path.
    pub fn stack_addresses(&self, before: usize, register: Register) -> impl Iterator<Item = i64> {
        self.sources(before, register).flatten()
    }

    /// Follows a register back through copies and spills. Each source is the address of a stack
    /// slot, or `None` for anything else.
    fn sources(&self, before: usize, register: Register) -> impl Iterator<Item = Option<i64>> {
        let earlier = |step, cell| self.predecessors(step).map(move |step| (step, cell));
        let mut pending: Vec<_> = earlier(before, Cell::Register(register)).collect();
        let mut seen = FxHashSet::default();
        std::iter::from_fn(move || {
            while let Some((index, cell)) = pending.pop() {
                if !seen.insert((index, cell)) {
                    continue;
                }
                let step = &self.steps[index];
                let is_lost = matches!(cell, Cell::Register(register) if step.clobbers.has(register)
                    || step.callee().is_some() && !Registers::PRESERVED.has(register));
                match step.write.filter(|write| write.covers(cell).is_some()) {
                    Some(Write {
                        inputs: [Some(Input::Address(slot)), None],
                        ..
                    }) => return Some(Some(slot)),
                    Some(Write {
                        inputs: [Some(Input::Cell(from)), None],
                        is_copy: true,
                        bytes: 8,
                        ..
                    }) => {
                        pending.extend(earlier(index, from));
                    }
                    None if !is_lost => pending.extend(earlier(index, cell)),
                    _ => return Some(None),
                }
            }
            None
        })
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
                sends: None,
                uses: Registers::default(),
                is_arithmetic: false,
                clobbers: Registers::default(),
            }
        });
        Graph::new(steps.collect(), edges)
    }
}
