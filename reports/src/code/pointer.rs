//! Traces a freed pointer back to where it was made.
//!
//! To pass from one inlined call to the next, an object must be held by something that outlives
//! the first: a global, memory behind a parameter, or a variable of the function around it. So if
//! every way in which the pointer can reach the `free` starts within the call, it is this call's.
//! Where the trace passes through memory or code that it cannot see into, that is only likely, and
//! the object must also be shown [not to escape](super::escape).

use super::effects::Stores;
use super::escape::may_escape;
use super::same_call::{InlinedCall, Proof};
use super::step::{Callee, Cell, Flow, Input, RAX, RDI, REACH_BYTES, Register, Registers, Write};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// Beyond this many questions the answer is no.
const BUDGET: usize = 200_000;
/// The words of a container that are traced. The call has set it up if it has set most of them: one
/// may be padding or a capacity from elsewhere, and emptying a container sets only one.
pub const CONTAINER_WORDS: [i64; 3] = [0, 8, 16];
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

/// The least certain thing that a trace has relied on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Basis {
    /// The pointer is an allocator's result, and was followed all the way.
    Allocator,
    /// It is part of a value that the library made, perhaps out of an argument.
    Library,
    /// It comes from the heap or from another function, or lay where one could replace it.
    Unseen,
}

pub struct Trace<'a> {
    pub call: &'a InlinedCall<'a>,
    pub birth: usize,
    /// The cells that were found to hold only what the call put there, each before a step.
    pub cells: FxHashSet<(usize, Cell)>,
    /// The slots whose addresses the call stores, once they are needed.
    addresses: Option<Vec<i64>>,
    basis: Basis,
    looped: bool,
    pending: Vec<Question>,
    asked: usize,
    /// Whether the call has set up the container at a slot by the time of a step.
    containers: FxHashMap<(usize, i64), bool>,
    lent: FxHashMap<usize, Rc<[(Register, i64)]>>,
    stores: FxHashMap<usize, Option<Write>>,
    /// The birth returned a traced value, or was lent a traced slot.
    met_birth: bool,
    /// Some other call was lent a traced slot, and may have put anything there.
    is_exposed: bool,
    /// Those of such calls that are of unknown functions. A loop that fills a container lends it to the library
    /// at each turn, which is no sign of a swap.
    given_out: FxHashSet<usize>,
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
        addresses: None,
        cells: FxHashSet::default(),
        basis: Basis::Allocator,
        stores: FxHashMap::default(),
        met_birth: false,
        is_exposed: false,
        given_out: FxHashSet::default(),
    };
    if !trace.holds(first) {
        return Proof::None;
    }
    // An unknown function may keep its argument, and free what an earlier call gave it.
    let is_unknown = call.graph.steps[death].callee() == Some(Callee::Other);
    let proof = if !is_unknown && trace.given_out.is_empty() && (looped || !trace.is_exposed) {
        Proof::All
    } else if trace.met_birth && !(is_unknown && call.bypasses(birth, death)) {
        Proof::WithoutSecondBirth
    } else {
        return Proof::None;
    };
    if trace.is_exposed || !frees_only_it {
        trace.basis = Basis::Unseen;
    }
    match trace.may_be_older() {
        true => Proof::None,
        false => proof,
    }
}

impl Trace<'_> {
    /// Whether what the trace has relied on could hide an object of an earlier call.
    fn may_be_older(&mut self) -> bool {
        match self.basis {
            Basis::Allocator => false,
            Basis::Library => may_escape(self, false),
            Basis::Unseen => self.calls_a_keeper() || may_escape(self, true),
        }
    }

    /// Whether a function that runs after the birth could store the object out of sight.
    fn calls_a_keeper(&self) -> bool {
        let call = self.call;
        let within = call.rest_after(self.birth);
        let is_call =
            |step: usize| call.contains(step) && call.graph.steps[step].callee().is_some();
        let mut calls =
            (0..within.len()).filter(|&step| within[step] && step != self.birth && is_call(step));
        calls.any(|step| {
            let effect = call.effect(step);
            match effect.stores {
                Stores::Nowhere => false,
                Stores::InArguments => effect.receiver.is_none() && self.given_out.contains(&step),
                Stores::Anywhere => true,
            }
        })
    }

    /// Takes the word of a call that what it makes is new.
    fn rely_on(&mut self, step: usize) {
        let effect = self.call.effect(step);
        self.basis = self
            .basis
            .max(match (effect.is_library, effect.always_allocates) {
                (true, _) => Basis::Library,
                (false, true) => Basis::Allocator,
                (false, false) => Basis::Unseen,
            });
    }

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
        let cells = seen.into_iter().filter(|it| holds && !it.outside);
        self.cells.extend(cells.map(|it| (it.before, it.cell)));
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
                        self.rely_on(index);
                        return true;
                    }
                    Callee::Mover => return false,
                    _ if index == self.birth => self.rely_on(index),
                    _ => {
                        self.is_exposed = true;
                        self.given_out
                            .extend((callee == Callee::Other).then_some(index));
                    }
                }
            }
            (Cell::Slot(slot), Some(_)) if self.may_be_reached(index, slot) => {
                self.basis = Basis::Unseen;
            }
            (Cell::Register(RAX), Some(Callee::Resizer)) if !question.outside => {
                question.cell = Cell::Register(RDI);
            }
            (Cell::Register(register), Some(callee)) if Registers::RESULTS.has(register) => {
                self.met_birth |= index == self.birth;
                let is_new =
                    index == self.birth || matches!(callee, Callee::Allocator | Callee::Maker);
                if is_new {
                    self.rely_on(index);
                }
                return !question.outside && is_new;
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
                    self.basis = Basis::Unseen;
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
    pub fn stored(&mut self, step: usize) -> Option<Write> {
        let graph = self.call.graph;
        graph.steps[step].store?;
        *(self.stores.entry(step)).or_insert_with(|| graph.stack_store(step))
    }

    /// The arguments of a call that may point into the stack, each with its slot.
    pub fn lent(&mut self, call: usize) -> Rc<[(Register, i64)]> {
        let slots = |it| (self.call.graph.stack_addresses(call, it)).map(move |slot| (it, slot));
        let all = || Registers::ARGUMENTS.iter().flat_map(slots).collect();
        Rc::clone(self.lent.entry(call).or_insert_with(all))
    }

    /// Whether an argument of that call points to a value that includes `slot`.
    fn is_lent(&mut self, call: usize, slot: i64) -> bool {
        self.lent(call)
            .iter()
            .any(|&(_, start)| reaches(start, slot))
    }

    /// Whether a call that is not lent a slot could still write it: as a field of a larger value,
    /// or through an address that was left in memory, as a closure's is.
    fn may_be_reached(&mut self, step: usize, slot: i64) -> bool {
        let call = self.call;
        let lent = self.lent(step);
        let stored = self
            .addresses
            .get_or_insert_with(|| call.stored_addresses());
        let holds = |start: i64| {
            reaches(start, slot) || (start..call.graph.next_lent(start)).contains(&slot)
        };
        let is_passed = |&(register, start): &(Register, i64)| {
            start <= slot && call.effect(step).reads.has(register)
        };
        (lent.iter().any(is_passed) || stored.iter().copied().any(holds))
            && call.effect(step).stores == Stores::Anywhere
    }

    /// Whether a register points, just before a step, to memory that the call made or set up.
    pub fn is_own(&mut self, before: usize, register: Register) -> bool {
        self.holds(Question {
            reader: Some(before),
            ..Question::new(before, Cell::Register(register))
        })
    }
}

fn reaches(start: i64, slot: i64) -> bool {
    (start..start + i64::from(REACH_BYTES)).contains(&slot)
}
