//! Finds, within a machine frame, the inlined call that was an object's home.

use crate::code::{Callee, Code, Effects, Graph, InlinedCall, Proof};
use crate::symbols::{Constants, DebugInfo, SourceCall};
use gimli::UnitOffset;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// Where a home frame stood at an object's birth and at its death.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// A place.
    pub birth: u32,
    /// False if the death was counted, which says nothing of where the frame stood.
    pub freed: bool,
    /// The return address at the death, if it is known and in the same module.
    pub at: Option<u64>,
}

/// The innermost levels of the birth's place that hold the death too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Levels {
    /// Shown for every object.
    pub always: u16,
    /// Shown for those that saw no second birth.
    pub alone: u16,
    /// Not ruled out.
    pub possible: u16,
}

/// Answers for one module.
pub struct Judge<'a> {
    debug: &'a DebugInfo<'a>,
    effects: RefCell<Effects<'a>>,
    functions: FxHashMap<u64, Rc<Function>>,
}

/// A machine function, cold parts included.
struct Function {
    graph: Graph,
    /// For each step that is a call.
    sources: Vec<Option<Source>>,
    constants: Constants,
}

/// The innermost inlined call, line and column that an instruction stems from.
type Source = (Option<UnitOffset>, Option<u32>, Option<u32>);

impl<'a> Judge<'a> {
    pub fn new(debug: &'a DebugInfo<'a>, code: Code<'a>) -> Judge<'a> {
        Judge {
            debug,
            effects: RefCell::new(Effects::new(debug, code)),
            functions: FxHashMap::default(),
        }
    }

    /// `place` is the address of the span's birth.
    pub fn levels(&mut self, place: u64, span: Span) -> Option<Levels> {
        let address = place.checked_sub(1)?;
        let calls = self
            .debug
            .calls(address)
            .ok()
            .filter(|calls| calls.len() > 1)?;
        let innermost = u16::try_from(calls.len() - 1).ok()?;
        if !span.freed {
            return Some(Levels {
                possible: innermost,
                ..Levels::default()
            });
        }
        let ranges = self.debug.ranges(address, calls[0].entry?)?;
        // Compilers list the range with the entry first.
        let entry = ranges.first()?.start;
        // After a tail call, the frame stands in another function.
        let at = span.at.filter(|at| {
            ranges
                .iter()
                .any(|range| range.contains(&at.wrapping_sub(1)))
        });
        let possible = match at {
            Some(at) => shared_level(&calls, &self.debug.calls(at - 1).ok()?),
            None => innermost,
        };
        if possible == 0 {
            return None;
        }

        let function = self.function(entry, calls[0].entry?, &ranges);
        let graph = &function.graph;
        let birth = graph.call_before(place)?;
        let mut levels = Levels {
            possible,
            ..Levels::default()
        };
        if at.is_none() {
            levels.possible = 0;
        }
        let effects = |step: usize| self.effects.borrow_mut().of(graph.steps[step].address);
        for level in (1..=possible).rev() {
            let copy = calls[level as usize].entry?;
            let ranges = self.debug.ranges(address, copy)?;
            let call = InlinedCall::new(graph, entry, &ranges, &effects);
            let deaths = match at {
                Some(at) => graph.call_before(at).map(|death| vec![death]),
                None => call.tail_calls_after(birth),
            };
            let Some(deaths) = deaths else { continue };
            levels.possible = levels.possible.max(level);
            let prove = |death: usize| {
                // Unrolling may leave nothing else to tell two calls apart.
                let addresses = [birth, death].map(|step| graph.steps[step].address);
                if function.constants.differ(copy, addresses) {
                    return Proof::None;
                }
                let is_written_first =
                    self.precedes(graph, death, birth, level.into()) == Some(true);
                call.prove(
                    birth,
                    death,
                    &function.copies(birth, death),
                    is_written_first,
                )
            };
            let proof = deaths.into_iter().map(prove).min()?;
            if proof >= Proof::WithoutSecondBirth {
                levels.alone = levels.alone.max(level);
            }
            if proof == Proof::All {
                levels.always = level;
                break;
            }
        }
        Some(levels)
    }

    /// Whether, in the function at that level, the source of `death` comes before that of `birth`.
    fn precedes(&self, graph: &Graph, death: usize, birth: usize, level: usize) -> Option<bool> {
        let is_free = graph.steps[death].callee() == Some(Callee::Deallocator);
        let [death, birth] =
            [death, birth].map(|step| self.debug.calls(graph.steps[step].address).ok());
        let (death, birth) = (death?, birth?);
        // A temporary's destructor has the column at which its statement starts.
        let has_column = is_free && death.len() == level + 1;
        let position =
            |call: &SourceCall<'_>| Some((call.line?, call.column.filter(|_| has_column)));
        Some(position(death.get(level)?)? < position(birth.get(level)?)?)
    }

    fn function(
        &mut self,
        entry: u64,
        own: UnitOffset,
        ranges: &[std::ops::Range<u64>],
    ) -> Rc<Function> {
        let function = self.functions.entry(entry).or_insert_with(|| {
            let graph = self.effects.get_mut().code.graph(ranges);
            let sources = graph.steps.iter().map(|step| {
                step.callee()?;
                let call = self.debug.calls(step.address).ok()?.pop()?;
                Some((call.entry, call.line, call.column))
            });
            Rc::new(Function {
                sources: sources.collect(),
                constants: self.debug.constants(entry, own).unwrap_or_default(),
                graph,
            })
        });
        Rc::clone(function)
    }
}

impl Function {
    /// The other calls that the compiler made from the same source as either of these.
    fn copies(&self, birth: usize, death: usize) -> Vec<usize> {
        let identity = |step: usize| Some((self.sources[step]?, self.graph.steps[step].flow));
        let originals = [identity(birth), identity(death)];
        (0..self.sources.len())
            .filter(|&step| step != birth && step != death && self.sources[step].is_some())
            .filter(|&step| originals.contains(&identity(step)))
            .collect()
    }
}

/// The innermost level at which two addresses of a machine function lie in one inlined copy.
fn shared_level(left: &[SourceCall<'_>], right: &[SourceCall<'_>]) -> u16 {
    let shared = left
        .iter()
        .zip(right)
        .take_while(|(left, right)| left.entry == right.entry);
    shared.count().saturating_sub(1) as u16
}
