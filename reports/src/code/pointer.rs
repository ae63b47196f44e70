//! Traces a freed pointer back to where it was made.
//!
//! To pass from one inlined call to the next, an object must be held by something that outlives
//! the first: a global, memory behind a parameter, or a variable of the function around it. So if
//! every way in which the pointer can reach the `free` starts within the call, it is this call's.

use super::same_call::{InlinedCall, Proof};
use super::step::{Callee, Cell, Flow, Input, RAX, RDI, REACH_BYTES, Registers, Write};
use rustc_hash::{FxHashMap, FxHashSet};

/// Beyond this many questions the answer is no.
const BUDGET: usize = 200_000;
/// The words of a container that are traced. The call has set it up if it has set most of them: one
/// may be padding or a capacity from elsewhere, and emptying a container sets only one.
const CONTAINER_WORDS: [i64; 3] = [0, 8, 16];
/// Containers are not looked for in more than this many places.
const MOST_CONTAINERS: usize = 64;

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

impl Question {
    fn new(before: usize, cell: Cell) -> Question {
        Question {
            before,
            cell,
            lane: 0,
            reader: None,
            outside: false,
            stored: false,
        }
    }
}

struct Trace<'a> {
    call: &'a InlinedCall<'a>,
    birth: usize,
    looped: bool,
    pending: Vec<Question>,
    asked: usize,
    /// Whether the call has set up the container at a slot by the time of a step.
    containers: FxHashMap<(usize, i64), bool>,
    /// The stack slots that each call's arguments point to.
    lent: FxHashMap<usize, Vec<i64>>,
    /// The stack slot that each store's base register points to.
    bases: FxHashMap<usize, Option<i64>>,
    /// The birth returned a traced value, or was lent a traced slot.
    met_birth: bool,
    /// Some other call was lent a traced slot, and may have put anything there.
    is_exposed: bool,
    /// That call was of an unknown function. A loop that fills a container lends it to the library
    /// at each turn, which is no sign of a swap.
    is_given_out: bool,
}

/// Whether the first argument of `death` holds only what the same inlined call made. `looped` says
/// that the birth lies on a cycle with no sign of belonging to the outer function; it is then the
/// call's own loop only if the call itself gives the pointer its first value.
pub fn trace_pointer(call: &InlinedCall<'_>, birth: usize, death: usize, looped: bool) -> Proof {
    let frees_only_it = call.graph.steps[death].callee() == Some(Callee::Deallocator);
    let reader = (!frees_only_it).then_some(death);
    let first = Question {
        reader,
        ..Question::new(death, Cell::Register(RDI))
    };
    let mut trace = Trace {
        call,
        birth,
        looped,
        pending: Vec::new(),
        asked: 0,
        containers: FxHashMap::default(),
        lent: FxHashMap::default(),
        bases: FxHashMap::default(),
        met_birth: false,
        is_exposed: false,
        is_given_out: false,
    };
    if !trace.holds(first) {
        return Proof::None;
    }
    // An unknown function may keep its argument, and free what an earlier call gave it.
    let is_unknown = call.graph.steps[death].callee() == Some(Callee::Other);
    if !is_unknown && !trace.is_given_out && (looped || !trace.is_exposed) {
        Proof::All
    } else if trace.met_birth && !(is_unknown && call.bypasses(birth, death)) {
        Proof::WithoutSecondBirth
    } else {
        Proof::None
    }
}

impl Trace<'_> {
    /// Whether the value comes from within the call on every path.
    fn holds(&mut self, question: Question) -> bool {
        let call = self.call;
        let outer = std::mem::replace(&mut self.pending, vec![question]);
        let mut seen = FxHashSet::default();
        let mut holds = true;
        while holds && let Some(question) = self.pending.pop() {
            if seen.insert(question) {
                self.asked += 1;
                holds = self.asked <= BUDGET
                    && !call.is_entry(question.before)
                    && (call.graph.predecessors(question.before))
                        .all(|before| self.step_back(Question { before, ..question }));
            }
        }
        self.pending = outer;
        holds
    }

    fn is_set_up(&mut self, before: usize, slot: i64) -> bool {
        if let Some(&known) = self.containers.get(&(before, slot)) {
            return known;
        }
        if self.containers.len() == MOST_CONTAINERS {
            return false;
        }
        // A container that points into itself adds nothing to its own trace.
        self.containers.insert((before, slot), true);
        let set = CONTAINER_WORDS
            .into_iter()
            .filter(|word| self.holds(Question::new(before, Cell::Slot(slot + word))));
        let is_set_up = set.count() * 2 > CONTAINER_WORDS.len();
        self.containers.insert((before, slot), is_set_up);
        is_set_up
    }

    /// Carries a question back over the step `question.before`. False if it is answered badly.
    fn step_back(&mut self, mut question: Question) -> bool {
        let index = question.before;
        let step = &self.call.graph.steps[index];
        question.outside |= self.call.is_foreign_control(index);
        let stored = matches!(question.cell, Cell::Slot(_)).then(|| self.stored(index));
        if let Some(write) = step.write.or(stored.flatten())
            && let Some(lane) = write.covers(question.cell)
        {
            return self.through_write(question, &write, lane + question.lane);
        }
        let callee = step
            .callee()
            .filter(|_| matches!(step.flow, Flow::Call { .. }));
        match (question.cell, callee) {
            (cell, _) if question.outside && self.call.graph.is_addressable(cell) => return false,
            (Cell::Slot(slot), Some(callee)) if self.is_lent(index, slot) => {
                self.met_birth |= index == self.birth;
                let is_first = |start| reaches(start, slot);
                match callee {
                    Callee::Maker
                        if self
                            .call
                            .graph
                            .stack_address(index, RDI)
                            .is_some_and(is_first) =>
                    {
                        return true;
                    }
                    Callee::Mover => return false,
                    _ if index == self.birth => {}
                    _ => {
                        self.is_exposed = true;
                        self.is_given_out |= callee == Callee::Other;
                    }
                }
            }
            (Cell::Register(RAX), Some(Callee::Resizer)) if !question.outside => {
                question.cell = Cell::Register(RDI);
            }
            (Cell::Register(register), Some(callee)) if Registers::RESULTS.has(register) => {
                self.met_birth |= index == self.birth;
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
        let to_slot = self.call.graph.is_addressable(write.to);
        let is_constant = write.inputs == [None, None];
        if self.looped && !is_own && (to_slot || is_constant && !question.stored) {
            return false;
        }
        question.stored |= to_slot;
        write.inputs.into_iter().flatten().all(|input| {
            match input {
                Input::Opaque => return false,
                Input::Through(_) if question.outside => return false,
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
                    return question
                        .reader
                        .is_none_or(|reader| self.is_set_up(reader, slot));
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

    /// What a step stores to the stack through a register that points there.
    fn stored(&mut self, step: usize) -> Option<Write> {
        let graph = self.call.graph;
        let (
            base,
            write @ Write {
                to: Cell::Slot(offset),
                ..
            },
        ) = graph.steps[step].store?
        else {
            return None;
        };
        let start = (*self
            .bases
            .entry(step)
            .or_insert_with(|| graph.stack_address(step, base)))?;
        Some(Write {
            to: Cell::Slot(start.wrapping_add(offset)),
            ..write
        })
    }

    /// Whether an argument of that call points to a value that includes `slot`.
    fn is_lent(&mut self, call: usize, slot: i64) -> bool {
        let address = |register| self.call.graph.stack_address(call, register);
        let starts = self.lent.entry(call);
        let starts =
            starts.or_insert_with(|| Registers::ARGUMENTS.iter().filter_map(address).collect());
        starts.iter().any(|&start| reaches(start, slot))
    }
}

fn reaches(start: i64, slot: i64) -> bool {
    (start..start + i64::from(REACH_BYTES)).contains(&slot)
}
