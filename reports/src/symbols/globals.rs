//! The variables in an ELF symbol table.

use super::{Elf, open};
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use std::path::Path;

/// The mangled name of the variable that holds each address, as far as the file's tables say.
/// The addresses are in order.
pub fn globals(path: &Path, addresses: &[u64]) -> Option<Vec<(u64, String)>> {
    let cache = ReadCache::new(open(path)?);
    let elf = Elf::parse(&cache).ok()?;
    let symbols = elf.symbols().chain(elf.dynamic_symbols());
    let mut named = Vec::new();
    for symbol in symbols.filter(|it| it.kind() == SymbolKind::Data) {
        let rest = &addresses[addresses.partition_point(|&it| it < symbol.address())..];
        let inside = (rest.iter()).take_while(|&it| it - symbol.address() < symbol.size());
        named.extend(inside.filter_map(|&it| Some((it, symbol.name().ok()?.to_owned()))));
    }
    Some(named)
}
