//! The functions in an ELF symbol table.

use super::{Elf, string_at};
use object::read::elf::{Sym, SymbolTable};
use object::{LittleEndian, Object, ObjectSection, ReadCache, elf};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;

type Source<'a> = SymbolTable<'a, elf::FileHeader64<LittleEndian>, &'a ReadCache<File>>;

#[derive(Default)]
pub struct Symbols {
    strings: Vec<u8>,
    /// Ordered by address.
    functions: Vec<Function>,
    by_name: OnceLock<FxHashMap<Box<str>, u64>>,
}

struct Function {
    start: u64,
    size: u64,
    name: u32,
}

impl Symbols {
    pub fn read<'a>(file: &Elf<'a>, table: &Source<'a>) -> Symbols {
        let strings = file
            .section_by_index(table.string_section())
            .and_then(|each| each.data());
        let mut functions: Vec<_> = table
            .iter()
            .filter(|each| each.st_type() == elf::STT_FUNC && !each.is_undefined(LittleEndian))
            .map(|symbol| Function {
                start: symbol.st_value(LittleEndian),
                size: symbol.st_size(LittleEndian),
                name: symbol.st_name(LittleEndian),
            })
            .collect();
        functions.sort_unstable_by_key(|function| (function.start, function.name));
        Symbols {
            strings: strings.unwrap_or_default().to_vec(),
            functions,
            by_name: OnceLock::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    pub fn string(&self, offset: u32) -> Option<&str> {
        string_at(&self.strings, offset)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        (self.functions.iter()).filter_map(|each| self.string(each.name))
    }

    /// The function that contains `address`; never one that merely precedes it. Of aliases, the
    /// one with the fewest leading underscores is the public one.
    pub fn containing(&self, address: u64) -> Option<(&str, Range<u64>)> {
        let before =
            &self.functions[..self.functions.partition_point(|each| each.start <= address)];
        let start = before.last()?.start;
        (before.iter().rev())
            .take_while(|each| each.start == start)
            .filter(|each| address - start < each.size)
            .filter_map(|each| {
                Some((
                    self.string(each.name)?,
                    start..start.checked_add(each.size)?,
                ))
            })
            .min_by_key(|(name, _)| (name.len() - name.trim_start_matches('_').len(), name.len()))
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        let by_name = self.by_name.get_or_init(|| {
            let entry = |each: &Function| Some((self.string(each.name)?.into(), each.start));
            self.functions.iter().filter_map(entry).collect()
        });
        by_name.get(name).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_belongs_only_to_a_symbol_that_contains_it() {
        let function = |start, size, name| Function { start, size, name };
        let symbols = Symbols {
            strings: b"__strdup\0strdup\0puts\0".to_vec(),
            functions: vec![function(16, 8, 0), function(16, 8, 9), function(64, 8, 16)],
            ..Symbols::default()
        };
        let names = [15, 16, 23, 24, 64].map(|at| symbols.containing(at).map(|(name, _)| name));
        assert_eq!(
            names,
            [None, Some("strdup"), Some("strdup"), None, Some("puts")]
        );
        assert_eq!(symbols.address_of("puts"), Some(64));
    }
}
