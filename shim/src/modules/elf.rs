//! Reads a loaded module's headers and dynamic tables in place. Its file may be gone, and the
//! loader's own functions take a lock that another thread may hold.

use crate::system::memory;
use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Rela, Elf64_Sym};
use std::ffi::{CStr, c_char};
use std::ops::Range;

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_FINI: usize = 13;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const STT_FUNC: u8 = 2;
const STT_GNU_IFUNC: u8 = 10;
/// Marks a symbol version that only old binaries bind to.
const VERSION_HIDDEN: u16 = 0x8000;

/// The public start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
    dynamic: usize,
    next: usize,
}

unsafe extern "C" {
    /// The loader's `struct r_debug`: a version, then the first link map.
    static _r_debug: [usize; 2];
}

/// A module, by its link map. It is valid while the module stays loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Elf(usize);

/// A definition in the dynamic symbol table.
#[derive(Clone, Copy)]
pub struct Symbol {
    elf: Elf,
    index: u32,
    value: usize,
    kind: u8,
}

impl Symbol {
    /// It is read only now: a large library has megabytes of names.
    pub fn name(&self) -> &'static [u8] {
        (self.elf.symbol_name(self.index as usize)).unwrap_or_default()
    }

    pub fn is_function(&self) -> bool {
        matches!(self.kind, STT_FUNC | STT_GNU_IFUNC)
    }

    /// Whether a resolver chooses the function.
    pub fn is_indirect(&self) -> bool {
        self.kind == STT_GNU_IFUNC
    }

    /// What references to it are bound to. For an indirect function this runs its resolver.
    pub fn address(&self) -> usize {
        if !self.is_indirect() {
            return self.value;
        }
        // SAFETY: on x86-64 a resolver takes nothing and returns the chosen function.
        unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(self.value)() }
    }
}

impl Elf {
    /// # Safety
    /// `link_map` must be the loader's, and the result unused once the module is unloaded.
    pub unsafe fn new(link_map: usize) -> Elf {
        Elf(link_map)
    }

    /// The modules of the main namespace, in the order in which symbols are searched for.
    pub fn all() -> impl Iterator<Item = Elf> {
        // SAFETY: the loader sets the list up before it runs any other code.
        let first = unsafe { _r_debug[1] };
        std::iter::successors(Some(Elf(first)), |elf| Some(Elf(elf.map().next)))
            .take_while(|elf| elf.0 != 0)
    }

    pub fn link_map(self) -> usize {
        self.0
    }

    fn map(self) -> &'static LinkMap {
        const NONE: LinkMap = LinkMap {
            bias: 0,
            name: std::ptr::null(),
            dynamic: 0,
            next: 0,
        };
        // SAFETY: the module is loaded.
        unsafe { (self.0 as *const LinkMap).as_ref() }.unwrap_or(&NONE)
    }

    /// What was added to the addresses in the file.
    pub fn bias(self) -> usize {
        self.map().bias
    }

    /// The path that it was loaded by; empty for the executable.
    pub fn name(self) -> &'static [u8] {
        // SAFETY: the loader gives every module a name.
        unsafe { CStr::from_ptr(self.map().name) }.to_bytes()
    }

    /// The address of the dynamic section.
    pub fn dynamic(self) -> usize {
        self.map().dynamic
    }

    fn value(self, tag: usize) -> Option<usize> {
        (0..)
            // SAFETY: the dynamic section is mapped, and ends in a zero tag.
            .map(|index| unsafe { memory::read::<[usize; 2]>(self.dynamic() + index * 16) })
            .take_while(|entry| entry[0] != 0)
            .find_map(|entry| (entry[0] == tag).then_some(entry[1]))
    }

    /// The loader adds the bias to some entries, and to none in a read-only section.
    fn table(self, tag: usize) -> Option<usize> {
        self.value(tag).map(|value| {
            if value < self.bias() {
                value + self.bias()
            } else {
                value
            }
        })
    }

    /// The address of `_fini`.
    pub fn fini(self) -> Option<usize> {
        self.table(DT_FINI)
    }

    fn item<T: Copy>(table: usize, index: usize) -> T {
        // SAFETY: callers index the module's own tables with the module's own numbers.
        unsafe { memory::read(table + index * size_of::<T>()) }
    }

    fn symbol_name(self, index: usize) -> Option<&'static [u8]> {
        let entry: Elf64_Sym = Self::item(self.table(DT_SYMTAB)?, index);
        let name = self.table(DT_STRTAB)? + entry.st_name as usize;
        // SAFETY: names in the string table end in a zero.
        Some(unsafe { CStr::from_ptr(name as *const c_char) }.to_bytes())
    }

    fn definition(self, index: usize) -> Option<Symbol> {
        let entry: Elf64_Sym = Self::item(self.table(DT_SYMTAB)?, index);
        let value = self.bias().wrapping_add(entry.st_value as usize);
        let symbol = Symbol {
            elf: self,
            index: index as u32,
            value,
            kind: entry.st_info & 15,
        };
        (entry.st_shndx != 0).then_some(symbol)
    }

    /// The symbol indexes in the GNU hash table's bucket for `hash`, or in every bucket.
    fn hashed(table: usize, hash: Option<u32>) -> impl Iterator<Item = usize> {
        let [count, first, filter_words] = Self::item::<[u32; 3]>(table, 0).map(|n| n as usize);
        let buckets = table + 16 + filter_words * 8;
        let chains = buckets + count * 4;
        let chosen = match hash {
            Some(hash) if count > 0 => hash as usize % count..hash as usize % count + 1,
            _ => 0..count,
        };
        chosen.flat_map(move |bucket| {
            let head = Self::item::<u32>(buckets, bucket) as usize;
            std::iter::successors((head != 0).then_some(head), move |&index| {
                (Self::item::<u32>(chains, index - first) & 1 == 0).then_some(index + 1)
            })
            .filter(move |&index| {
                hash.is_none_or(|hash| (Self::item::<u32>(chains, index - first) ^ hash) >> 1 == 0)
            })
        })
    }

    /// The indexes of all definitions, or at least of those called `name`. Nothing is allocated,
    /// since this finds `malloc`.
    fn indexes(self, name: Option<&[u8]>) -> impl Iterator<Item = usize> {
        let step = |hash: u32, byte: &u8| hash.wrapping_mul(33).wrapping_add(u32::from(*byte));
        let hash = name.map(|name| name.iter().fold(5381, step));
        let gnu = self.table(DT_GNU_HASH);
        let old = self.table(DT_HASH).filter(|_| gnu.is_none());
        let all = 0..old.map_or(0, |table| Self::item::<u32>(table, 1) as usize);
        gnu.into_iter()
            .flat_map(move |table| Self::hashed(table, hash))
            .chain(all)
    }

    pub fn symbols(self) -> impl Iterator<Item = Symbol> {
        self.indexes(None)
            .filter_map(move |index| self.definition(index))
    }

    /// The default version of the definition called `name`.
    pub fn symbol(self, name: &[u8]) -> Option<Symbol> {
        let versions = self.table(DT_VERSYM);
        self.indexes(Some(name))
            .filter(|&index| {
                versions.is_none_or(|at| Self::item::<u16>(at, index) & VERSION_HIDDEN == 0)
            })
            .filter_map(|index| self.definition(index))
            .find(|symbol| symbol.name() == name)
    }

    /// Each slot of the procedure linkage table, with the name of its function.
    pub fn linkage_slots(self) -> impl Iterator<Item = (usize, &'static [u8])> {
        let count = self.value(DT_PLTRELSZ).unwrap_or(0) / size_of::<Elf64_Rela>();
        (0..count).filter_map(move |index| {
            let entry: Elf64_Rela = Self::item(self.table(DT_JMPREL)?, index);
            let name = self.symbol_name((entry.r_info >> 32) as usize)?;
            Some((self.bias() + entry.r_offset as usize, name))
        })
    }
}

/// A program header, at its loaded address.
#[derive(Clone)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub range: Range<usize>,
}

/// The segments of the module whose mapping starts at `start`; none if that is no ELF header.
///
/// # Safety
/// `start` must be the first address of a loaded module.
pub unsafe fn segments(start: usize, bias: usize) -> Vec<Segment> {
    // SAFETY: the caller's promise.
    let header: Elf64_Ehdr = unsafe { memory::read(start) };
    let count = if header.e_ident.starts_with(b"\x7fELF") {
        header.e_phnum
    } else {
        0
    };
    (0..count as usize)
        .map(|index| Elf::item::<Elf64_Phdr>(start + header.e_phoff as usize, index))
        .map(|entry| {
            let start = bias.wrapping_add(entry.p_vaddr as usize);
            Segment {
                kind: entry.p_type,
                flags: entry.p_flags,
                range: start..start + entry.p_memsz as usize,
            }
        })
        .collect()
}

/// The GNU build id among the notes of one segment.
pub fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let number =
            |at: usize| Some(u32::from_le_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let (name_length, length, kind) = (number(0)?, number(4)?, number(8)?);
        let start = 12 + name_length.next_multiple_of(4);
        if kind == NT_GNU_BUILD_ID && notes.get(12..16)? == b"GNU\0" {
            return notes.get(start..start + length);
        }
        notes = notes.get(start + length.next_multiple_of(4)..)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_resolve_as_the_loader_resolves_them() {
        for name in [c"getpid", c"strlen", c"memcpy", c"pthread_cond_wait"] {
            let found = Elf::all()
                .find_map(|elf| elf.symbol(name.to_bytes()))
                .unwrap();
            // SAFETY: the name ends in a zero.
            let wanted = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
            assert_eq!(found.address(), wanted as usize, "{name:?}");
        }
        assert!(Elf::all().all(|elf| elf.symbol(b"no such symbol").is_none()));
    }

    #[test]
    fn the_build_id_may_follow_another_note() {
        let note = |kind: u32, body: &[u8]| {
            let numbers = [4, body.len() as u32, kind].map(u32::to_le_bytes);
            [numbers.as_flattened(), b"GNU\0", body].concat()
        };
        let notes = [note(1, &[0; 16]), note(3, &[7; 20])].concat();
        assert_eq!(build_id(&notes), Some(&[7; 20][..]));
        assert_eq!(build_id(&notes[..40]), None);
    }
}
