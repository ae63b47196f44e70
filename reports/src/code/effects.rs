//! What a call may do with pointers, read from the code of all that it leads to.

use super::graph::Graph;
use super::known;
use super::reader::Code;
use super::step::{Callee, Flow, RDI, Register, Registers};
use crate::symbols::{DebugInfo, Target};
use rustc_hash::FxHashMap;

/// Functions that lie more calls away than this may do anything.
const MOST_DEPTH: usize = 24;
/// A function that may store anywhere is read on, in case it wraps an allocator, only if it has no
/// more calls than this.
const MOST_WRAPPER_CALLS: usize = 8;

/// Where a call may store a pointer, other than in its own frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stores {
    Nowhere,
    /// Only the standard library stores any, and that keeps none for itself.
    InArguments,
    Anywhere,
}

#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub stores: Stores,
    /// The arguments that it may read.
    pub reads: Registers,
    /// The argument that leads to all that it stores in, if one is known to.
    pub receiver: Option<Register>,
    pub is_library: bool,
    /// It cannot return without having allocated.
    pub always_allocates: bool,
    /// By how many chains of calls it is seen to reach an allocator.
    pub ways_to_allocate: u32,
}

impl Effect {
    pub const UNKNOWN: Effect = Effect {
        stores: Stores::Anywhere,
        reads: Registers::ARGUMENTS,
        receiver: None,
        is_library: false,
        always_allocates: false,
        ways_to_allocate: 0,
    };

    /// Of a function that stores no pointer, and returns none but one into its first argument.
    pub fn harmless(callee: Callee) -> Effect {
        Effect {
            stores: Stores::Nowhere,
            reads: Registers::of(&[RDI]),
            always_allocates: callee == Callee::Allocator,
            ways_to_allocate: (callee == Callee::Allocator).into(),
            ..Effect::UNKNOWN
        }
    }
}

/// Answers for one module.
pub struct Effects<'a> {
    pub code: Code<'a>,
    debug: &'a DebugInfo<'a>,
    known: FxHashMap<Target<'a>, Effect>,
}

impl<'a> Effects<'a> {
    pub fn new(debug: &'a DebugInfo<'a>, code: Code<'a>) -> Effects<'a> {
        Effects {
            code,
            debug,
            known: FxHashMap::default(),
        }
    }

    /// Of the call at `address`, in a function whose graph has been built.
    pub fn of(&mut self, address: u64) -> Effect {
        self.effect(self.code.target_at(address), 0)
    }

    fn effect(&mut self, target: Target<'a>, depth: usize) -> Effect {
        if let Some(&known) = self.known.get(&target) {
            return known;
        }
        if depth > MOST_DEPTH {
            return Effect::UNKNOWN;
        }
        // Functions that call each other find this.
        self.known.insert(target, Effect::UNKNOWN);
        let symbol = self.code.symbol(target).unwrap_or_default();
        let (callee, returns) = self.code.callee(target);
        let is_library = known::is_library(symbol);
        // A function's cold part is jumped to like another function.
        let range = match target {
            Target::Local(address) => self.code.image.function(address),
            _ => None,
        };
        let effect = if is_library && !returns || known::stores_no_pointer(symbol) {
            Effect::harmless(callee)
        } else if let Some(range) = range {
            let graph = self.code.graph(&[range]);
            self.read(target, &graph, is_library, depth)
        } else {
            Effect {
                stores: stores_by(is_library),
                ..Effect::UNKNOWN
            }
        };
        let effect = Effect {
            is_library,
            receiver: known::receiver(symbol),
            ..effect
        };
        self.known.insert(target, effect);
        effect
    }

    fn read(&mut self, own: Target<'a>, graph: &Graph, is_library: bool, depth: usize) -> Effect {
        let calls = graph.steps.iter().filter_map(|it| it.callee()).count();
        let mut stores = Stores::Nowhere;
        let mut callees = vec![None; graph.steps.len()];
        for (index, step) in graph.steps.iter().enumerate() {
            let inner = if step.callee().is_some() {
                let effect = match self.code.target_at(step.address) {
                    target if target == own => Effect::harmless(Callee::Other),
                    target => self.effect(target, depth + 1),
                };
                callees[index].insert(effect).stores
            } else if step.sends.is_some() && graph.stack_store(index).is_none() {
                Stores::InArguments
            } else {
                Stores::Nowhere
            };
            // The user's code may give the library any place to store in.
            if inner != Stores::Nowhere && stores != Stores::Anywhere {
                let is_library = is_library && !self.has_users_code(step.address);
                stores = stores.max(inner).max(stores_by(is_library));
            }
            if stores == Stores::Anywhere && calls > MOST_WRAPPER_CALLS {
                return Effect::UNKNOWN;
            }
        }

        let allocates = |step: usize| callees[step].is_some_and(|it| it.always_allocates);
        let leaves = |step: usize| {
            matches!(graph.steps[step].flow, Flow::End | Flow::TailCall { .. }) && !allocates(step)
        };
        let is_read = |&register: &Register| {
            let reads = |step: usize| callees[step].map_or(graph.steps[step].uses, |it| it.reads);
            let keeps = |step: usize| {
                let step = &graph.steps[step];
                !step.clobbers.has(register) && !matches!(step.flow, Flow::Call { .. })
            };
            graph.reaches_from_entry(keeps, |step| reads(step).has(register))
        };
        let ways = callees.iter().flatten().map(|it| it.ways_to_allocate);
        let ways_to_allocate = ways.fold(0, u32::saturating_add);
        Effect {
            stores,
            reads: (Registers::ARGUMENTS.iter().filter(is_read))
                .fold(Registers::default(), Registers::with),
            always_allocates: ways_to_allocate > 0
                && !graph.reaches_from_entry(|step| !allocates(step), leaves),
            ways_to_allocate,
            ..Effect::UNKNOWN
        }
    }

    /// Whether a function of the user's, such as a destructor, is inlined at an address.
    fn has_users_code(&self, address: u64) -> bool {
        self.debug.calls(address).map_or(true, |calls| {
            (calls.iter().skip(1)).any(|call| !call.name.as_deref().is_some_and(known::is_library))
        })
    }
}

fn stores_by(is_library: bool) -> Stores {
    match is_library {
        true => Stores::InArguments,
        false => Stores::Anywhere,
    }
}
