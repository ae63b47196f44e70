//! Traces a freed pointer back to where it was made.
//!
//! To pass from one inlined call to the next, an object must be held by something that outlives
//! the first: a global, memory behind a parameter, or a variable of the function around it. So if
//! every way in which the pointer can reach the `free` starts within the call, it is this call's.

use super::same_call::InlinedCall;
use super::step::{Callee, Cell, Flow, Input, RAX, RDI, Register, Registers, Write};
use rustc_hash::FxHashSet;

/// Beyond this many questions the answer is no.
const BUDGET: usize = 200_000;
/// How much of the stack, from its first argument on, a maker is taken to fill.
const MADE_BYTES: i64 = 32;
/// The words of a container that are traced. C++'s keep their pointer in the first, and Rust's in
/// either.
const CONTAINER_WORDS: [i64; 2] = [0, 8];

/// Asks where the value in a cell just before a step comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Question {
    before: usize,
    cell: Cell,
    /// The bytes of a vector register that matter start here.
    lane: i64,
    /// The step that reads memory through the value, if one does.
    reader: Option<usize>,
    /// The trace has left the call. Only what a compiler hoists out of loops may come from there.
    outside: bool,
    /// The call itself stored the value in a stack slot.
    stored: bool,
}

struct Trace<'a> {
    call: &'a InlinedCall<'a>,
    birth: usize,
    looped: bool,
    pending: Vec<Question>,
}

/// Whether the first argument of `death` holds only what the same inlined call made. `looped` says
/// that the birth lies on a cycle with no sign of belonging to the outer function; it is then the
/// call's own loop only if the call itself gives the pointer its first value.
pub fn is_made_within(call: &InlinedCall<'_>, birth: usize, death: usize, looped: bool) -> bool {
    let frees_only_it = call.graph.steps[death].callee() == Some(Callee::Deallocator);
    let first = Question {
        before: death,
        cell: Cell::Register(RDI),
        lane: 0,
        reader: (!frees_only_it).then_some(death),
        outside: false,
        stored: false,
    };
    let mut trace = Trace {
        call,
        birth,
        looped,
        pending: vec![first],
    };
    let mut seen = FxHashSet::default();
    while let Some(question) = trace.pending.pop() {
        if seen.insert(question) {
            let mut earlier = call.graph.predecessors(question.before);
            if seen.len() > BUDGET
                || call.is_entry(question.before)
                || !earlier.all(|before| trace.step_back(Question { before, ..question }))
            {
                return false;
            }
        }
    }
    true
}

impl Trace<'_> {
    /// Carries a question back over the step `question.before`. False if it is answered badly.
    fn step_back(&mut self, mut question: Question) -> bool {
        let index = question.before;
        let step = &self.call.graph.steps[index];
        question.outside |= self.call.is_foreign_control(index);
        if let Some(write) = step.write
            && let Some(lane) = write.covers(question.cell)
        {
            return self.through_write(question, &write, lane + question.lane);
        }
        let callee = step
            .callee()
            .filter(|_| matches!(step.flow, Flow::Call { .. }));
        match (question.cell, callee) {
            (Cell::Slot(_), _) if question.outside => return false,
            (Cell::Slot(slot), Some(Callee::Maker)) if self.fills(index, slot) => return true,
            (Cell::Register(RAX), Some(Callee::Resizer)) if !question.outside => {
                question.cell = Cell::Register(RDI);
            }
            (Cell::Register(register), Some(callee)) if Registers::RESULTS.has(register) => {
                return !question.outside && (index == self.birth || callee == Callee::Maker);
            }
            (Cell::Register(register), _) if step.clobbers.has(register) => return false,
            _ => {}
        }
        self.pending.push(question);
        true
    }

    fn through_write(&mut self, mut question: Question, write: &Write, lane: i64) -> bool {
        let is_own = self.call.contains(question.before);
        let to_slot = matches!(write.to, Cell::Slot(_));
        let is_constant = write.inputs == [None, None];
        if self.looped && !is_own && (to_slot || is_constant && !question.stored) {
            return false;
        }
        question.stored |= to_slot;
        write.inputs.into_iter().flatten().all(|input| {
            match input {
                Input::Opaque => return false,
                Input::Through(_) | Input::Cell(Cell::Slot(_)) if question.outside => return false,
                Input::Cell(cell) if write.is_copy => self.ask(question, cell, lane),
                Input::Cell(cell) => (0..i64::from(write.bytes))
                    .step_by(8)
                    .for_each(|lane| self.ask(question, cell, lane)),
                Input::Through(register) => {
                    let reader = Some(question.before);
                    self.ask(Question { reader, ..question }, Cell::Register(register), 0);
                }
                // A stack address that nothing reads through is an inline buffer, and no object.
                Input::Address(slot) => {
                    if let Some(before) = question.reader {
                        let from = Question {
                            before,
                            reader: None,
                            outside: false,
                            ..question
                        };
                        for word in CONTAINER_WORDS {
                            self.ask(from, Cell::Slot(slot), word);
                        }
                    }
                }
            }
            true
        })
    }

    fn ask(&mut self, question: Question, cell: Cell, lane: i64) {
        self.pending.push(match cell {
            Cell::Slot(slot) => Question {
                cell: Cell::Slot(slot + lane),
                lane: 0,
                ..question
            },
            Cell::Register(_) => Question {
                cell,
                lane,
                ..question
            },
        });
    }

    /// Whether the maker called at that step builds its value over `slot`.
    fn fills(&self, call: usize, slot: i64) -> bool {
        self.stack_address(call, RDI)
            .is_some_and(|start| (start..start + MADE_BYTES).contains(&slot))
    }

    /// The stack slot that a register points to just before a step, if all paths agree.
    fn stack_address(&self, before: usize, register: Register) -> Option<i64> {
        let graph = self.call.graph;
        let mut found = None;
        let mut pending = vec![(before, register)];
        let mut seen = FxHashSet::default();
        while let Some((before, register)) = pending.pop() {
            for index in graph
                .predecessors(before)
                .filter(|&index| seen.insert((index, register)))
            {
                let step = &graph.steps[index];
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
                    None if !step.clobbers.has(register) => pending.push((index, register)),
                    _ => return None,
                }
            }
        }
        found
    }
}
