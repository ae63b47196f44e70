//! Every allocator other than the `malloc` that the shim's exports stand before.
//!
//! Their entries are found by symbol and *diverted*: patched where they lie, so that no call gets
//! past, whether it is linked statically or made by native code. The original then runs as native
//! code, which keeps its stores from counting.

mod blocks;
mod catalogue;
mod code;
pub mod collector;
mod divert;
mod entry;
mod events;
mod findings;
mod install;
pub mod pools;
mod regional;
mod replacements;
mod search;
mod serve;
pub mod symbols;
mod thunk;

use crate::modules::Module;
use crate::objects::shadow::{self, Grain};
use crate::program::Program;
use crate::recording;
use crate::settings::settings;
use crate::system::cells::Byte;
use catalogue::{Action, Kind};
use entry::{Allocator, Entry, HEAP_LAYER};
use findings::Finding;
use rustc_hash::FxHashMap;
use search::Found;
use stackable_format::Sighting;
use stackable_format::allocators::{self as description, Signature, Verb};

/// The traits of the blocks of the next `malloc`.
pub static MALLOC_TRAITS: Byte = Byte::new(0);

#[derive(Default)]
pub struct Allocators {
    /// Each diverted function's entry and stub.
    diverted: FxHashMap<usize, (&'static Entry, usize)>,
    /// Those that are linked into watched code.
    linked_in: Vec<&'static Allocator>,
    findings: Vec<Finding>,
}

impl Allocators {
    fn entry(&self, function: usize) -> Option<&'static Entry> {
        self.diverted.get(&function).map(|found| found.0)
    }

    /// Where the calls of a function go, if it is diverted.
    pub fn stub(&self, function: usize) -> Option<usize> {
        self.diverted.get(&function).map(|found| found.1)
    }

    /// How many arguments a diverted function that keeps to the ABI may take a reference from.
    pub fn arity(&self, function: usize) -> Option<u8> {
        let entry = self.entry(function).filter(|entry| !entry.is_linked_in)?;
        let given = entry.arguments;
        let last = [given.block, given.out, given.pool].into_iter().flatten();
        Some(match entry.action {
            Action::Keeps(_) => 5,
            Action::Wraps => 4,
            Action::Text | Action::AllocTyped | Action::AllocFinalized | Action::Stores => 2,
            _ => last.max().map_or(1, |position| position + 1),
        })
    }

    /// Whether a function in watched code has been left unpatched, as part of an allocator.
    pub fn holds(&self, function: usize) -> bool {
        let mut code = self.linked_in.iter().filter_map(|it| it.code.get());
        code.any(|code| code.binary_search(&function).is_ok())
    }

    /// Whether some allocator keeps its data among a module's.
    pub fn lies_in(&self, module: &Module) -> bool {
        let mut linked_in = self.diverted.iter().filter(|it| it.1.0.is_linked_in);
        linked_in.any(|(function, _)| module.range.contains(function))
    }

    pub fn forget(&mut self, module: &Module) {
        (self.diverted).retain(|function, _| !module.range.contains(function));
        let is_there = |code: &Vec<usize>| code.iter().any(|it| module.range.contains(it));
        (self.linked_in).retain(|allocator| !allocator.code.get().is_some_and(is_there));
        if collector::CURRENT
            .get()
            .is_some_and(|it| it.lies_in(module))
        {
            collector::CURRENT.set(None);
        }
    }

    /// Writes every record, for a new process.
    pub fn announce(&self) {
        self.findings.iter().for_each(Finding::announce);
    }

    fn note(&mut self, finding: Finding) {
        if recording::has_process() {
            finding.announce();
        }
        self.findings.push(finding);
    }
}

/// The functions in a description; none if it is unsound.
fn described(text: &str) -> impl Iterator<Item = (Verb, Signature<'_>)> {
    description::parse(text).into_iter().flatten()
}

/// Finds the allocators of the first modules, and makes the shadow fit them.
pub fn survey(program: &mut Program) -> Vec<Found> {
    for text in &settings().allocators {
        let allocators = &mut program.allocators;
        if description::parse(text).is_err() {
            allocators.note(Finding::of_name(text, Sighting::Unsound));
        }
        for (verb, signature) in described(text) {
            let sighting = match verb {
                Verb::Alloc => Sighting::WantedAlloc,
                _ => Sighting::Wanted,
            };
            (signature.symbols()).for_each(|it| allocators.note(Finding::of_name(it, sighting)));
            pools::start();
        }
    }
    // The program's allocators may rest on those of its libraries, which come after it.
    let mut found = Vec::new();
    for number in (0..program.modules.len()).rev() {
        search::add_allocators(program, number, &mut found);
    }
    let has = |kind| found.iter().any(|it| it.kind == kind);
    if pools::exist() || has(Kind::Pool) {
        pools::start();
        shadow::refine(Grain::PACKED, true);
        found.push(exports(program));
    } else if has(Kind::Heap) {
        shadow::refine(Grain::PACKED, false);
    } else if has(Kind::Collector) && !shadow::is_packed() {
        shadow::refine(Grain::COLLECTOR, false);
    }
    found
}

/// Diverts allocators in modules none of whose code has run.
pub fn start(program: &mut Program, found: Vec<Found>) {
    found
        .into_iter()
        .for_each(|it| install::divert_all(program, it));
}

/// The same for a module that has just been loaded.
pub fn adopt(program: &mut Program, number: usize) {
    let mut found = Vec::new();
    search::add_allocators(program, number, &mut found);
    start(program, found);
}

/// A pool may lie in a block from `malloc`, so those must be in the table of blocks too.
fn exports(program: &Program) -> Found {
    let functions = search::exported(&program.modules[0], &catalogue::C);
    Found::new(0, Kind::Heap, HEAP_LAYER, functions)
}
