//! The functions in an ELF symbol table.

use super::extent::Extent;
use super::strings::Strings;
use super::{Elf, gnu_hash};
use object::read::elf::{SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as LE, ReadCache, elf};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;

type Source<'a> = SymbolTable<'a, elf::FileHeader64<LE>, &'a ReadCache<File>>;
type Entry = elf::Sym64<LE>;

#[derive(Default)]
pub struct Symbols {
    entries: Extent,
    strings: Strings,
    /// Ordered by address.
    functions: OnceLock<Vec<Function>>,
    gnu_hash: Extent,
    index: OnceLock<Vec<u8>>,
    /// Only for a table that comes without an index.
    by_name: OnceLock<FxHashMap<Box<str>, u64>>,
}

struct Function {
    start: u64,
    size: u64,
    name: u32,
}

impl Function {
    fn of(entry: &Entry) -> Option<Function> {
        (entry.st_type() == elf::STT_FUNC && !entry.is_undefined(LE)).then(|| Function {
            start: entry.st_value(LE),
            size: entry.st_size(LE),
            name: entry.st_name(LE),
        })
    }
}

impl Symbols {
    pub fn new<'a>(file: &Extent, elf: &Elf<'a>, table: &Source<'a>) -> Symbols {
        let gnu_hash = elf.elf_section_table().enumerate().find(|(_, header)| {
            header.sh_type(LE) == elf::SHT_GNU_HASH && header.link(LE) == table.section()
        });
        Symbols {
            entries: file.section(elf, table.section()),
            strings: Strings::new(file.section(elf, table.string_section())),
            gnu_hash: gnu_hash.map_or_else(Extent::default, |(at, _)| file.section(elf, at)),
            ..Symbols::default()
        }
    }

    fn functions(&self) -> &[Function] {
        self.functions.get_or_init(|| {
            let mut functions = Vec::with_capacity(self.count());
            (self.entries).for_each(|entry| functions.extend(Function::of(entry)));
            functions.sort_unstable_by_key(|function| function.start);
            functions
        })
    }

    fn count(&self) -> usize {
        self.entries.length() as usize / size_of::<Entry>()
    }

    pub fn is_empty(&self) -> bool {
        self.functions().is_empty()
    }

    pub fn string(&self, offset: u32) -> Option<&str> {
        self.strings.get(offset)
    }

    /// Where each symbol's name starts among the strings, by its index.
    pub fn name_offsets(&self) -> Vec<u32> {
        let mut offsets = Vec::with_capacity(self.count());
        (self.entries).for_each(|entry: &Entry| offsets.push(entry.st_name(LE)));
        offsets
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        (self.functions().iter()).filter_map(|each| self.string(each.name))
    }

    /// The function that contains `address`; never one that merely precedes it. Of aliases, the
    /// one with the fewest leading underscores is the public one.
    pub fn containing(&self, address: u64) -> Option<(&str, Range<u64>)> {
        let functions = self.functions();
        let before = &functions[..functions.partition_point(|each| each.start <= address)];
        let start = before.last()?.start;
        let (name, function) = (before.iter().rev())
            .take_while(|each| each.start == start)
            .filter(|each| address - start < each.size && start.checked_add(each.size).is_some())
            .filter_map(|each| Some((self.string(each.name)?, each)))
            .min_by_key(|(name, each)| {
                let underscores = name.len() - name.trim_start_matches('_').len();
                (underscores, name.len(), std::cmp::Reverse(each.name))
            })?;
        Some((name, start..start + function.size))
    }

    /// Of several versions of a function, the one that lies last.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let index = (self.index).get_or_init(|| self.gnu_hash.read().unwrap_or_default());
        if let Some(candidates) = gnu_hash::candidates(index, name) {
            let functions = candidates.filter_map(|it| Function::of(&self.entries.entry(it)?));
            let named = functions.filter(|each| self.string(each.name) == Some(name));
            return named.map(|each| each.start).max();
        }
        let by_name = self.by_name.get_or_init(|| {
            let entry = |each: &Function| Some((self.string(each.name)?.into(), each.start));
            self.functions().iter().filter_map(entry).collect()
        });
        by_name.get(name).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::super::{open, with_elf};
    use super::*;
    use std::path::Path;

    #[test]
    fn an_address_belongs_only_to_a_symbol_that_contains_it() {
        let function = |start, size, name| Function { start, size, name };
        let symbols = Symbols {
            strings: Strings::new(Extent::holding(b"__strdup\0strdup\0puts\0")),
            functions: vec![function(16, 8, 0), function(16, 8, 9), function(64, 8, 16)].into(),
            ..Symbols::default()
        };
        let names = [15, 16, 23, 24, 64].map(|at| symbols.containing(at).map(|(name, _)| name));
        assert_eq!(
            names,
            [None, Some("strdup"), Some("strdup"), None, Some("puts")]
        );
        assert_eq!(symbols.address_of("puts"), Some(64));
    }

    #[test]
    fn the_loaders_index_finds_what_the_whole_table_holds() {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let libc = maps
            .split_whitespace()
            .find(|it| it.ends_with("/libc.so.6"));
        let libc = Path::new(libc.unwrap());
        let file = Extent::whole(open(libc).unwrap()).unwrap();
        let exports =
            |elf: &Elf<'_>| Some(Symbols::new(&file, elf, elf.elf_dynamic_symbol_table()));
        let [indexed, mut plain] = [(); 2].map(|()| with_elf(libc, exports).unwrap());
        plain.gnu_hash = Extent::default();
        assert!(indexed.address_of("malloc").is_some());
        for name in plain.names().chain(["environ", "no such function"]) {
            assert_eq!(indexed.address_of(name), plain.address_of(name), "{name}");
        }
        assert!(indexed.by_name.get().is_none());
    }
}
