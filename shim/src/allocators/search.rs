//! Finds the entries that a module defines.

use super::catalogue::{self, Action, Family, Kind};
use super::collector::Collector;
use super::entry::HEAP_LAYER;
use super::replacements::{look_closer, only_wraps};
use super::symbols::{self, Mapped, Match};
use crate::modules::Module;
use crate::program::Program;
use crate::settings::settings;
use crate::{regions, status};
use rustc_hash::FxHashMap;
use stackable_format::allocators::{Arguments, Signature};
use stackable_format::{Role, Sighting};

/// The layers of the program's own `malloc`, `operator new` and global allocator; the allocators
/// that the user named follow.
const REPLACEMENTS: [(&Family, u32); 3] = [
    (&catalogue::C, 1),
    (&catalogue::NEW, 2),
    (&catalogue::RUST, 3),
];
const FIRST_NAMED_LAYER: u32 = 4;

/// An allocator in one module.
pub struct Found {
    pub module: usize,
    pub kind: Kind,
    pub layer: u32,
    pub functions: Vec<Function>,
    pub collector: Collector,
    /// Other functions of its own, which it may call through pointers.
    pub internals: Vec<usize>,
}

impl Found {
    pub fn new(module: usize, kind: Kind, layer: u32, functions: Vec<Function>) -> Found {
        Found {
            module,
            kind,
            layer,
            functions,
            collector: Collector::default(),
            internals: Vec::new(),
        }
    }
}

pub struct Function {
    pub symbol: String,
    pub named: Option<&'static str>,
    pub address: usize,
    pub action: Action,
    pub traits: u8,
    pub arguments: Arguments,
    /// Why it must not be diverted, or else why that may not be enough.
    pub trouble: Option<Sighting>,
}

fn markers(family: &Family) -> impl Iterator<Item = String> {
    let with = |prefix| (family.markers.iter()).map(move |name| format!("{prefix}{name}"));
    family.prefixes.iter().flat_map(with)
}

/// A family's functions, given the address of each symbol.
fn members(family: &Family, address: impl Fn(&str) -> Option<usize>) -> Vec<Function> {
    let mut functions = Vec::new();
    for &(action, traits, signatures) in family.rows {
        for signature in (signatures.split_whitespace()).flat_map(|it| Signature::parse(it, "")) {
            for (prefix, name) in (signature.symbols())
                .flat_map(|name| family.prefixes.iter().map(move |prefix| (prefix, name)))
            {
                let symbol = format!("{prefix}{name}");
                functions.extend(address(&symbol).map(|address| Function {
                    symbol,
                    named: None,
                    address,
                    action,
                    traits,
                    arguments: signature.arguments,
                    trouble: None,
                }));
            }
        }
    }
    functions
}

/// Those of a family's functions that a module exports.
pub fn exported(module: &Module, family: &Family) -> Vec<Function> {
    members(family, |name| {
        Some(module.elf.symbol(name.as_bytes())?.address())
    })
}

/// The replacements that a module could hold. A library's `malloc` is behind the shim's, and the
/// standard `operator new` calls that.
fn replacements(module: &Module) -> &'static [(&'static Family, u32)] {
    let standard: [&[u8]; 3] = [b"libstdc++.so", b"libc++.so", b"libc++abi.so"];
    match module.is_program() {
        true => &REPLACEMENTS,
        false if standard.iter().any(|it| module.file_name().starts_with(it)) => &[],
        false => &REPLACEMENTS[1..],
    }
}

/// Whether a module is worth a full search. Most are not, and this is all that they pay.
fn has_marker(module: &Module, file: Option<&Mapped>) -> bool {
    let families = catalogue::libraries().chain(replacements(module).iter().map(|it| it.0));
    let markers: Vec<String> = families.flat_map(markers).collect();
    let (mut found, mut has_rust, mut has_default_rust) = (false, false, false);
    for (name, _) in file.into_iter().flat_map(Mapped::definitions) {
        match name {
            b"__rust_alloc" => has_rust = true,
            b"__rdl_alloc" => has_default_rust = true,
            _ => found |= markers.iter().any(|marker| marker.as_bytes() == name),
        }
    }
    found
        || has_rust && !has_default_rust
        || (markers.iter()).any(|marker| module.elf.symbol(marker.as_bytes()).is_some())
}

/// Adds a module's allocators to those found so far, which they may rest on.
pub fn add_allocators(program: &mut Program, number: usize, all: &mut Vec<Found>) {
    let (module, named) = (&program.modules[number], &settings().allocators);
    if !matches!(module.role, Role::Watched | Role::Named | Role::Allocator) {
        return;
    }
    let file = (module.is_program() || !named.is_empty()).then(|| Mapped::open(&module.path));
    let file = file.flatten();
    if named.is_empty() && !has_marker(module, file.as_ref()) {
        return;
    }
    let symbols = symbols::all(module, file.as_ref());
    let by_name: FxHashMap<&[u8], usize> = symbols.iter().copied().collect();
    let address = |name: &str| by_name.get(name.as_bytes()).copied();
    let has = |family: &Family| markers(family).any(|marker| address(&marker).is_some());
    let (replacements, is_allocator) = (replacements(module), module.role == Role::Allocator);
    let found = |kind, layer, functions| {
        let mut found = Found::new(number, kind, layer, functions);
        if kind == Kind::Collector {
            found.collector = Collector::new(address);
            let own = symbols.iter().filter(|it| it.0.starts_with(b"GC_"));
            found.internals = own.map(|it| it.1).collect();
        }
        found
    };

    let mut has_heap = false;
    for family in catalogue::libraries().filter(|family| has(family)) {
        has_heap |= family.kind == Kind::Heap;
        let mut functions = members(family, address);
        functions.retain(|it| match it.action {
            Action::Collects => !is_allocator,
            // Where it is linked in, its calls pass a gate anyway.
            Action::Wraps => is_allocator && status::counting(),
            Action::Asks | Action::DropsRoots => regions::exist(),
            _ => true,
        });
        all.push(found(family.kind, HEAP_LAYER, functions));
    }
    for (description, layer) in named.iter().zip(FIRST_NAMED_LAYER..) {
        let functions = named_functions(description, &symbols);
        all.extend((!functions.is_empty()).then(|| found(Kind::Pool, layer, functions)));
    }
    for &(family, layer) in replacements.iter().filter(|it| has(it.0)) {
        let mut functions = members(family, address);
        let is_c = layer == REPLACEMENTS[0].1;
        if has_heap && (is_c || is_allocator) {
            all.push(found(Kind::Heap, HEAP_LAYER, functions));
        } else if is_c || !only_wraps(program, &functions, all) {
            if !is_c {
                look_closer(program, &mut functions, &symbols);
            }
            all.push(found(family.kind, layer, functions));
        }
    }
}

fn named_functions(description: &'static str, symbols: &[(&[u8], usize)]) -> Vec<Function> {
    let mut functions = Vec::new();
    for (verb, signature) in super::described(description) {
        for wanted in signature.symbols() {
            functions.extend(symbols.iter().filter_map(|&(symbol, address)| {
                let is_clone = symbols::matches(wanted, symbol)? == Match::Clone;
                Some(Function {
                    symbol: wanted.to_owned(),
                    named: Some(wanted),
                    address,
                    action: verb.into(),
                    traits: 0,
                    arguments: signature.arguments,
                    trouble: is_clone.then_some(Sighting::Cloned),
                })
            }));
        }
    }
    functions
}
