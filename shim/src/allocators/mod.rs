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
pub mod pools;
mod regional;
mod search;
mod serve;
mod symbols;
mod thunk;

use crate::modules::{Module, next};
use crate::objects::record::traits::COLLECTED;
use crate::objects::shadow::{self, Grain};
use crate::program::Program;
use crate::settings::settings;
use crate::system::cells::{Byte, Flag, forever};
use crate::translate::registers;
use crate::{recording, status};
use catalogue::{Action, Kind};
use entry::{Allocator, Entry, HEAP_LAYER};
use findings::Finding;
use rustc_hash::FxHashMap;
use search::{Found, Function};
use stackable_format::allocators::{self as description, Signature, Verb};
use stackable_format::{Role, Sighting};
use std::sync::OnceLock;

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
            Action::Text | Action::AllocFinalized => 2,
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
    found.into_iter().for_each(|it| divert_all(program, it));
}

/// The same for a module that has just been loaded.
pub fn adopt(program: &mut Program, number: usize) {
    let mut found = Vec::new();
    search::add_allocators(program, number, &mut found);
    start(program, found);
}

/// A pool may lie in a block from `malloc`, so those must be in the table of blocks too.
fn exports(program: &Program) -> Found {
    let shim = program.modules[0].elf;
    let export = |name: &str| Some(shim.symbol(name.as_bytes())?.address());
    let functions = search::members(&catalogue::C, export);
    Found::new(0, Kind::Heap, HEAP_LAYER, functions)
}

fn divert_all(program: &mut Program, found: Found) {
    let number = found.module;
    let role = program.modules[number].role;
    let allocator = forever(Allocator {
        kind: found.kind,
        layer: found.layer,
        traits: match found.kind {
            Kind::Collector => COLLECTED,
            _ if role == Role::Shim => MALLOC_TRAITS.get(),
            _ => 0,
        },
        code: OnceLock::new(),
        collector: found.collector,
        of_kind: OnceLock::new(),
    });
    // A module that is loaded late finds the shadow as it is.
    let fits = role != Role::Untranslatable
        && match found.kind {
            Kind::Heap => shadow::is_packed(),
            Kind::Pool => pools::exist(),
            Kind::Collector => true,
        };
    let is_linked_in = matches!(role, Role::Watched | Role::Named);
    let mut changes = Vec::new();
    if is_linked_in && fits {
        let native = found
            .functions
            .iter()
            .filter(|it| it.action != Action::Reset);
        let native: Vec<usize> = native
            .map(|function| function.address)
            .chain(found.internals)
            .collect();
        let code = (allocator.code).get_or_init(|| code::reached_from(program, &native));
        let is_own = |start: &usize| {
            code.binary_search(start).is_ok() && program.allocators.entry(*start).is_none()
        };
        let patches = program.modules[number].cache.patches.iter();
        changes.extend(patches.filter(|patch| is_own(&patch.0)));
        program.allocators.linked_in.push(allocator);
    }

    for function in &found.functions {
        let may_divert = fits && matches!(function.trouble, None | Some(Sighting::Inlined));
        let is_diverted = program.allocators.entry(function.address).is_some()
            || (may_divert.then(|| divert_one(program, number, allocator, function)))
                .flatten()
                .is_some_and(|patch| (changes.push(patch), true).1);
        let place = program.modules[number].place(function.address);
        let refused = (!is_diverted).then_some(Sighting::Refused);
        let sightings = [
            is_diverted.then_some(Sighting::Diverted),
            function.trouble.or(refused),
        ];
        for sighting in sightings
            .into_iter()
            .flatten()
            .filter(|_| role != Role::Shim)
        {
            (program.allocators).note(Finding::of_function(function, place, sighting));
        }
    }
    if changes.is_empty() {
        return;
    }
    if divert::write(&program.modules[number], &changes).is_none() {
        status::stop(stackable_format::Stop::Code);
    }
    if found.kind == Kind::Collector {
        collector::CURRENT.set(Some(&allocator.collector));
    }
}

/// Makes all that a function's diversion needs, and returns the patch that sets it off.
fn divert_one(
    program: &mut Program,
    number: usize,
    allocator: &'static Allocator,
    function: &Function,
) -> Option<(usize, [u8; 5])> {
    let (role, address) = (program.modules[number].role, function.address);
    if function.named.is_some()
        && registers::stack_words_read(program, address) > thunk::STACK_WORDS
    {
        return None;
    }
    let is_watched =
        function.action == Action::Reset && role == Role::Watched && status::counting();
    let original = match role {
        Role::Shim => next::definition(&function.symbol)?,
        _ => divert::original(program, address, is_watched)?,
    };
    if function.symbol == "GC_malloc_kind" {
        allocator.of_kind.get_or_init(|| original);
    }
    let entry = forever(Entry {
        allocator,
        action: function.action,
        service: regional::Service::of(&function.symbol),
        arguments: function.arguments,
        traits: function.traits,
        original,
        is_linked_in: matches!(role, Role::Watched | Role::Named) || function.named.is_some(),
        named: function.named,
        was_called: Flag::new(false),
        was_misread: Flag::new(false),
    });
    let stub = divert::stub(&mut program.modules[number], entry)?;
    program.allocators.diverted.insert(address, (entry, stub));
    divert::patch(address, stub)
}
