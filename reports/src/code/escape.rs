//! Follows a new object forward, to see whether its inlined call may let it out.
//!
//! This is the other half of [the trace of the freed pointer](super::pointer): an object passes
//! from one call to the next only if the first lets it out and the second takes it in.

use super::effects::{Effect, Stores};
use super::pointer::{CONTAINER_WORDS, Trace};
use super::step::{Callee, Cell, Input, RAX, RDI, RDX, Register, Registers, Write};
use rustc_hash::{FxHashMap, FxHashSet};

/// Beyond this many facts the answer is yes.
const BUDGET: usize = 1_000_000;

/// A cell may lead to the object just before a step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fact {
    before: usize,
    cell: Cell,
    /// The call that made the object has ended.
    is_late: bool,
}

struct Flood<'a, 'b> {
    trace: &'b mut Trace<'a>,
    /// The object may lie behind other objects, so what is loaded through a cell counts too.
    is_deep: bool,
    /// The slots of the call's own variables, which the next call sets up anew.
    locals: FxHashSet<Cell>,
    /// The stack slots that each load's base register may point to.
    bases: FxHashMap<usize, Vec<i64>>,
    pending: Vec<Fact>,
}

/// Whether an object born at the trace's birth may be left where a later call can find it.
pub fn may_escape(trace: &mut Trace<'_>, is_deep: bool) -> bool {
    let (call, birth) = (trace.call, trace.birth);
    let mut flood = Flood {
        locals: trace.cells.iter().map(|it| it.1).collect(),
        trace,
        is_deep,
        bases: FxHashMap::default(),
        pending: Vec::new(),
    };
    // What leads to the freed pointer leads to the object, under whichever name it was stored.
    let is_origin = |before: usize, cell| match cell {
        Cell::Register(register) => {
            register == RAX && before > 0 && call.graph.steps[before - 1].callee().is_some()
        }
        Cell::Slot(_) => true,
    };
    let ways = (flood.trace.cells.iter()).filter(|it| is_deep && is_origin(it.0, it.1));
    flood.pending.extend(ways.map(|&(before, cell)| Fact {
        before,
        cell,
        is_late: false,
    }));
    let born = Fact {
        before: birth,
        cell: Cell::Register(RAX),
        is_late: false,
    };
    flood.return_it(born, RAX);
    let callee = call.graph.steps[birth].callee();
    if callee != Some(Callee::Allocator) {
        flood.return_it(born, RDX);
        let effect = call.effect(birth);
        let is_built_in_place = effect.is_library && effect.stores != Stores::Nowhere;
        match call.graph.stack_address(birth, RDI) {
            Some(start) => words(start).for_each(|slot| flood.pass_on(born, Cell::Slot(slot))),
            None if is_built_in_place && !flood.is_in_sight(birth, RDI) => {
                return true;
            }
            None => {}
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(fact) = flood.pending.pop() {
        if seen.insert(fact) && (seen.len() > BUDGET || flood.escapes_in(fact)) {
            return true;
        }
    }
    false
}

impl Flood<'_, '_> {
    /// Notes that `cell` leads to the object after the fact's step.
    fn pass_on(&mut self, fact: Fact, cell: Cell) {
        let next = self.trace.call.graph.successors(fact.before);
        (self.pending).extend(next.map(|before| Fact {
            before,
            cell,
            ..fact
        }));
    }

    /// The same for a result of the fact's call, which a landing pad does not get.
    fn return_it(&mut self, fact: Fact, register: Register) {
        let next = fact.before + 1;
        if (self.trace.call.graph.successors(fact.before)).any(|step| step == next)
            && self.trace.call.graph.steps[fact.before].falls_through()
        {
            self.pending.push(Fact {
                before: next,
                cell: Cell::Register(register),
                ..fact
            });
        }
    }

    /// Carries a fact over its step. True if the object may escape there.
    fn escapes_in(&mut self, mut fact: Fact) -> bool {
        let call = self.trace.call;
        let step = &call.graph.steps[fact.before];
        if !fact.is_late && call.is_foreign_control(fact.before) {
            fact.is_late = true;
            if matches!(fact.cell, Cell::Slot(_)) && self.locals.contains(&fact.cell) {
                return false;
            }
        }
        if let Some(callee) = step.callee() {
            return self.escapes_in_call(fact, callee);
        }
        // Which element of an array on the stack is written, or later read, is not known.
        let write = (step.write.filter(|_| step.sends.is_none())).or_else(|| {
            self.trace
                .stored(fact.before)
                .filter(|it| it.inputs[0] != Some(Input::Opaque))
        });
        let is_sent = step.sends.map(Cell::Register) == Some(fact.cell);
        if is_sent && write.is_none() {
            match step.store {
                Some((base, _)) if !fact.is_late && self.trace.is_own(fact.before, base) => {
                    self.pass_on(fact, Cell::Register(base));
                }
                _ => return true,
            }
        }
        if let Some(write) = write
            && (is_sent || !step.is_arithmetic && self.reads(&write, fact))
        {
            match write.to {
                Cell::Slot(start) => (0..i64::from(write.bytes / 8))
                    .for_each(|word| self.pass_on(fact, Cell::Slot(start.wrapping_add(8 * word)))),
                register if write.bytes >= 8 => self.pass_on(fact, register),
                _ => {}
            }
        }
        let overwrites = |write: Write| write.is_copy && write.covers(fact.cell).is_some();
        let is_lost = write.is_some_and(overwrites)
            || matches!(fact.cell, Cell::Register(register) if step.clobbers.has(register));
        if !is_lost {
            self.pass_on(fact, fact.cell);
        }
        false
    }

    fn reads(&mut self, write: &Write, Fact { before, cell, .. }: Fact) -> bool {
        let graph = self.trace.call.graph;
        write.inputs.into_iter().flatten().any(|input| match input {
            Input::Cell(from) => Write { to: from, ..*write }.covers(cell).is_some(),
            Input::Through(base) => match cell {
                Cell::Register(register) => self.is_deep && register == base,
                Cell::Slot(slot) => {
                    let starts = || graph.stack_addresses(before, base).collect();
                    let starts = self.bases.entry(before).or_insert_with(starts);
                    starts.iter().flat_map(|&it| words(it)).any(|it| it == slot)
                }
            },
            Input::Address(_) | Input::Opaque => false,
        })
    }

    fn escapes_in_call(&mut self, fact: Fact, callee: Callee) -> bool {
        let (call, index) = (self.trace.call, fact.before);
        let lent = self.trace.lent(index);
        let holders = lent
            .iter()
            .filter(|&&(_, start)| words(start).any(|it| Cell::Slot(it) == fact.cell));
        // A later call has set up its own variables anew.
        let holders =
            holders.filter(|it| !(fact.is_late && self.locals.contains(&Cell::Slot(it.1))));
        let mut arguments = holders.fold(Registers::default(), |all, it| all.with(it.0));
        match fact.cell {
            Cell::Slot(_) if fact.is_late && callee == Callee::Maker && arguments.has(RDI) => {
                return false;
            }
            Cell::Register(register) if !Registers::PRESERVED.has(register) => {
                if self.is_deep && Registers::ARGUMENTS.has(register) {
                    arguments = arguments.with(register);
                }
            }
            cell => self.pass_on(fact, cell),
        }
        // Once the call has ended, its slots may be the variables of its neighbours.
        let is_neighbours = !call.contains(index) && matches!(fact.cell, Cell::Slot(_));
        if arguments.is_empty()
            || matches!(callee, Callee::Allocator | Callee::Deallocator)
            || is_neighbours && callee != Callee::Mover
        {
            return false;
        }
        let mut effect = call.effect(index);
        if !arguments.iter().any(|it| effect.reads.has(it)) {
            return false;
        }
        self.return_it(fact, RAX);
        // The birth is not the user's code, and is trusted as the library is.
        if index == self.trace.birth {
            effect.stores = Stores::InArguments;
            effect.receiver.get_or_insert(RDI);
        }
        match effect.stores {
            Stores::Nowhere => false,
            Stores::InArguments if !fact.is_late => {
                self.escapes_by_library(fact, effect, arguments)
            }
            _ => true,
        }
    }

    /// The library may put the object, which it gets by `holders`, behind another argument.
    fn escapes_by_library(&mut self, fact: Fact, effect: Effect, holders: Registers) -> bool {
        let places = (effect.receiver).map_or(effect.reads, |it| Registers::of(&[it]));
        let lent = self.trace.lent(fact.before);
        for &(register, start) in lent.iter().filter(|it| effect.reads.has(it.0)) {
            let end = self.trace.call.graph.next_lent(start);
            // The other arguments are mostly temporaries, whose size is not known.
            let count = if places.has(register) {
                CONTAINER_WORDS.len()
            } else {
                1
            };
            (words(start)
                .take(count)
                .filter(|&slot| slot.saturating_add(8) <= end))
            .for_each(|slot| self.pass_on(fact, Cell::Slot(slot)));
        }
        (places.iter()).any(|it| !holders.has(it) && !self.is_in_sight(fact.before, it))
    }

    /// Whether an argument points into the stack, where facts follow it, or to the call's own.
    fn is_in_sight(&mut self, call: usize, argument: Register) -> bool {
        let graph = self.trace.call.graph;
        // Code that is not position-independent gives a global's address as a constant. Other
        // arguments are too often counts to be doubted for that.
        let is_constant = |step: usize| {
            graph.steps[step]
                .write
                .is_some_and(|it| it.inputs == [None; 2])
        };
        graph.stack_address(call, argument).is_some()
            || !(argument == RDI && graph.writers(call, argument).into_iter().any(is_constant))
                && self.trace.is_own(call, argument)
    }
}

fn words(container: i64) -> impl Iterator<Item = i64> {
    (CONTAINER_WORDS.into_iter()).map(move |word| container.wrapping_add(word))
}
