//! Looks for signs that a program has an allocator which the shim cannot see.

use super::diversions::Diversion;
use super::places::Places;
use crate::intern::Interner;
use crate::profile::{Cohort, Place, Process, blind};
use crate::symbols::Image;
use crate::symbols::{Target, demangle};
use memchr::memmem;
use std::iter::successors;

/// The entries of jemalloc, mimalloc, tcmalloc, snmalloc and rpmalloc, under their usual prefixes.
const ENTRIES: [&str; 9] = [
    "je_malloc",
    "je_mallocx",
    "_rjem_malloc",
    "_rjem_mallocx",
    "mi_malloc",
    "mi_malloc_aligned",
    "tc_malloc",
    "sn_rust_alloc",
    "rpmalloc",
];
/// How jemalloc and mimalloc start their messages, which outlast stripping.
const MESSAGES: [&[u8]; 2] = [b"<jemalloc>: ", b"mimalloc: "];
/// The parts of Rust's standard library that call `malloc` whatever the global allocator is, as
/// they are spelt in mangled names.
const RUST_RUNTIME: [&str; 4] = ["3std2rt", "3std5alloc", "3std3sys", "3std6thread"];

/// Bits of [`blind`].
pub fn out_of_sight(process: &Process, places: &Places<'_>, diversions: &[Diversion]) -> u8 {
    let modules = places.modules;
    let program = (process.modules.iter()).find(|&&id| modules.module(id).is_program);
    let Some((&program, image)) = program.and_then(|id| Some((id, modules.image(*id)?))) else {
        return 0;
    };
    // What became of the entries that the shim found is told apart.
    let found =
        || (diversions.iter()).filter(|it| it.address.is_some_and(|at| at.module == program));
    if found().next().is_some() {
        let is_unknown =
            |name: &str| ENTRIES.contains(&name) && found().all(|it| it.symbol != name);
        return blind::LINKED_ALLOCATOR * u8::from(image.defines(is_unknown));
    }
    // The name of each function from the allocating one outward, as far as they are the program's.
    let names = |cohort: &Cohort| {
        let context = |id: u32| process.contexts[id as usize];
        successors(Some(context(cohort.context)), move |it| {
            it.parent.map(context)
        })
        .map_while(|it| {
            places
                .get(it.place)
                .address
                .filter(|at| at.module == program)
        })
        .map(|at| image.name(at.offset.wrapping_sub(1)).unwrap_or_default())
    };
    let calls_malloc = process.cohorts.iter().any(|cohort| {
        names(cohort)
            .next()
            .is_some_and(|name| !is_rust_runtime(name))
            || names(cohort).any(|name| name.ends_with("__rust_alloc"))
    });
    // Reading a large file's constants takes a while, so only a program under suspicion pays.
    let is_suspect = image.is_stripped() && (image.is_rust || !calls_malloc);
    if image.defines(|name| ENTRIES.contains(&name)) || is_suspect && has_messages(image) {
        blind::LINKED_ALLOCATOR
    } else if image.is_rust && !calls_malloc && !image.defines(|it| it.ends_with("__rdl_alloc")) {
        // `__rdl_alloc` is the default allocator, but link-time optimisation removes it too.
        blind::GLOBAL_ALLOCATOR
    } else {
        0
    }
}

fn is_rust_runtime(symbol: &str) -> bool {
    RUST_RUNTIME.iter().any(|part| symbol.contains(part))
}

fn has_messages(image: &Image) -> bool {
    let constants = image.constants().unwrap_or_default();
    (MESSAGES.iter()).any(|message| memmem::find(&constants, message).is_some())
}

/// Names the function that is called at each place where objects are born, and at each call of
/// another module: a library's own frames may have no symbols.
pub fn name_callees(
    processes: &[Process],
    places: &Places<'_>,
    named: &mut [Place],
    names: &mut Interner<String>,
) {
    let mut is_birth = vec![false; named.len()];
    for process in processes {
        for cohort in &process.cohorts {
            is_birth[process.contexts[cohort.context as usize].place as usize] = true;
        }
    }
    let mut known = rustc_hash::FxHashMap::default();
    for ((place, named), is_birth) in places.all().iter().zip(named).zip(is_birth) {
        let is_wanted = is_birth || matches!(place.target, Target::Import(_));
        let address = place.address.filter(|_| is_wanted);
        let symbol = address.and_then(|at| places.symbol(at.module, place.target));
        named.callee = symbol.map(|it| *known.entry(it).or_insert_with(|| names.id(demangle(it))));
    }
}
