//! A module's symbols, those that only its file lists included.

use crate::modules::Module;
use crate::system::kernel::{self, File};
use crate::system::memory;
use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, Sym};
use std::ops::Range;

/// A file, mapped for as long as this lives.
pub struct Mapped(Range<usize>);

impl Mapped {
    pub fn open(path: &[u8]) -> Option<Mapped> {
        let file = File::open(path, libc::O_RDONLY).ok()?;
        let length = file.status().ok()?.st_size as usize;
        let (protection, flags) = (libc::PROT_READ as usize, libc::MAP_PRIVATE as usize);
        let arguments = [0, length, protection, flags, file.descriptor(), 0];
        // SAFETY: without MAP_FIXED nothing is replaced.
        let start = unsafe { kernel::call(libc::SYS_mmap, arguments) }.ok()?;
        Some(Mapped(start..start + length))
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: it stays mapped while `self` is borrowed.
        unsafe { memory::bytes(self.0.clone()) }
    }

    /// The name and the address in the file of each definition in its full symbol table.
    pub fn definitions(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let data = self.bytes();
        let table = FileHeader64::<LittleEndian>::parse(data)
            .and_then(|header| header.sections(LittleEndian, data))
            .and_then(|sections| sections.symbols(LittleEndian, data, elf::SHT_SYMTAB))
            .unwrap_or_default();
        let defined = (table.iter()).filter(|symbol| symbol.is_definition(LittleEndian));
        defined.filter_map(move |symbol| {
            let name = symbol.name(LittleEndian, table.strings()).ok()?;
            Some((plain(name), symbol.st_value(LittleEndian) as usize))
        })
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from it any more.
        unsafe { memory::unmap(self.0.clone()) }
    }
}

/// Every definition of a module, at its loaded address.
pub fn all<'a>(module: &Module, file: Option<&'a Mapped>) -> Vec<(&'a [u8], usize)> {
    let bias = module.elf.bias();
    let listed = file.into_iter().flat_map(Mapped::definitions);
    let exported = module.elf.symbols().filter(|symbol| !symbol.is_indirect());
    listed
        .map(|(name, offset)| (name, bias.wrapping_add(offset)))
        .chain(exported.map(|symbol| (symbol.name(), symbol.address())))
        .collect()
}

/// Since 1.88, rustc mangles the global allocator's entries as members of a crate `__rustc`.
fn plain(symbol: &[u8]) -> &[u8] {
    const CRATE: &[u8] = b"_7___rustc";
    let inside = symbol.strip_prefix(b"_RNvCs").and_then(|rest| {
        let after_hash = rest.iter().position(|&byte| byte == b'_')?;
        let rest = rest[after_hash..].strip_prefix(CRATE)?;
        rest.get(digits(rest) + 1..)
    });
    inside.unwrap_or(symbol)
}

fn digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The namespaces, types and name in a mangled symbol of C++ or Rust, as far as its first template.
fn path(symbol: &[u8]) -> Vec<&[u8]> {
    let Some(mut rest) = symbol.strip_prefix(b"_Z") else {
        return vec![symbol];
    };
    let is_nested = rest.starts_with(b"N");
    let mut names = Vec::new();
    loop {
        // Nested, constant and local to a file.
        while let [b'N' | b'K' | b'L', after @ ..] = rest {
            rest = after;
        }
        let (length, after) = rest.split_at(digits(rest));
        let length = str::from_utf8(length).ok().and_then(|it| it.parse().ok());
        let Some((name, after)) = length.and_then(|length| after.split_at_checked(length)) else {
            break;
        };
        names.push(name);
        rest = after;
        if !is_nested {
            return names;
        }
    }
    // Rust ends a path with a hash.
    names.pop_if(|last| last.len() == 17 && last.starts_with(b"h"));
    if rest.starts_with(b"E") {
        names
    } else {
        Vec::new()
    }
}

/// How a symbol bears on a function that the user named.
#[derive(Debug, PartialEq)]
pub enum Match {
    Function,
    /// The compiler made it from that function, and it may take other arguments.
    Clone,
}

/// `wanted` is a symbol, or the end of a path such as `Arena::allocate`.
pub fn matches(wanted: &str, symbol: &[u8]) -> Option<Match> {
    let mut parts = symbol.splitn(2, |&byte| byte == b'.');
    let (stem, suffix) = (parts.next()?, parts.next().unwrap_or_default());
    let is_named = || {
        let mut names = path(stem).into_iter().rev();
        (wanted.rsplit("::")).all(|name| names.next() == Some(name.as_bytes()))
    };
    if symbol == wanted.as_bytes() {
        Some(Match::Function)
    } else if stem != wanted.as_bytes() && !(stem.starts_with(b"_Z") && is_named()) {
        None
    } else if [&b"constprop"[..], b"isra", b"part", b"specialized"]
        .iter()
        .any(|kind| suffix.starts_with(kind))
    {
        Some(Match::Clone)
    } else {
        (!suffix.ends_with(b"cold")).then_some(Match::Function)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_s_entries_lose_their_mangling() {
        let mangled = b"_RNvCsiGVaDesi5rv_7___rustc19___rust_alloc_zeroed";
        assert_eq!(plain(mangled), b"__rust_alloc_zeroed");
        assert_eq!(plain(b"_RNvCs1_4main3run"), b"_RNvCs1_4main3run");
    }

    #[test]
    fn a_name_is_the_end_of_a_path() {
        for (wanted, symbol, found) in [
            ("get", "get", Some(Match::Function)),
            ("get", "_ZL3getP4Poolm", Some(Match::Function)),
            ("get", "get.lto_priv.0", Some(Match::Function)),
            ("Pool::get", "_ZN2ns4Pool3getEm", Some(Match::Function)),
            (
                "Pool::get",
                "_ZN3app4Pool3get17h0123456789abcdefE",
                Some(Match::Function),
            ),
            ("get", "get.constprop.0", Some(Match::Clone)),
            ("get", "get.cold", None),
            ("get", "forget", None),
            ("Pool", "_Z3get4Pool", None),
            ("Pool", "_ZN4PoolC2Ev", None),
            ("Pool::get", "_ZN4Heap3getEm", None),
        ] {
            assert_eq!(matches(wanted, symbol.as_bytes()), found, "{symbol}");
        }
    }
}
