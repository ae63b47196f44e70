//! A program's own `operator new` or global allocator: whether to divert it, and where.

use super::catalogue::{self, Action};
use super::code;
use super::search::{Found, Function, exported};
use crate::program::Program;
use iced_x86::Mnemonic;
use stackable_format::Sighting;

/// Whether every block comes straight from an entry that is seen anyway.
pub fn only_wraps(program: &mut Program, functions: &[Function], others: &[Found]) -> bool {
    // The shim's `malloc`, and the executable's if it has one.
    let exports: Vec<Function> = (program.modules.iter().take(2))
        .flat_map(|module| exported(module, &catalogue::C))
        .collect();
    let is_entry = |program: &Program, function: usize| {
        let mut entries = (exports.iter()).chain(others.iter().flat_map(|it| &it.functions));
        let action = entries
            .find(|it| it.address == function)
            .map(|it| it.action);
        let action = action.or_else(|| Some(program.allocators.entry(function)?.action));
        action.is_some_and(|action| action != Action::Free)
    };
    (functions.iter().filter(|it| it.action == Action::Alloc))
        .all(|function| code::always_forwards(program, function.address, &is_entry))
}

/// A replacement is compiled with the program, and so is at the optimiser's mercy.
pub fn look_closer(program: &mut Program, functions: &mut [Function], symbols: &[(&[u8], usize)]) {
    let contains = |name: &[u8], part: &[u8]| name.windows(part.len()).any(|it| it == part);
    let has_method = |method: &[u8]| {
        let of_trait = symbols.iter().filter(|it| contains(it.0, b"GlobalAlloc"));
        let mut own = of_trait.filter(|it| !contains(it.0, b"System"));
        own.any(|(name, _)| name.ends_with(method) || contains(name, &[method, b"17h"].concat()))
    };
    let own: Vec<_> = functions.iter().map(|it| (it.address, it.action)).collect();
    for function in functions {
        let inner = code::see_through(program, function.address, function.arguments);
        if (own.iter()).all(|it| it.0 != inner.0 || it.1 == function.action) {
            (function.address, function.arguments) = inner;
        }
        // Linkers and compilers merge functions that do nothing.
        let is_empty = code::listing(program, function.address)
            .is_some_and(|it| it.len() == 1 && it[0].mnemonic() == Mnemonic::Ret);
        let names = symbols.iter().filter(|it| it.1 == function.address);
        if !code::reads_size(program, function.address, function.arguments)
            || is_empty && function.symbol == "__rust_dealloc" && names.count() > 1
        {
            function.trouble = Some(Sighting::Refused);
        } else if function.symbol == "__rust_alloc" && !has_method(b"5alloc")
            || function.symbol == "__rust_dealloc" && !has_method(b"7dealloc")
        {
            function.trouble = Some(Sighting::Inlined);
        }
    }
}
