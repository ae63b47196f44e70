//! A module's ELF file: its functions, their bytes, and where its calls lead.

use super::extent::Extent;
use super::got::{Got, Slot};
use super::table::Symbols;
use super::unwind::{self, UnwindTables};
use super::{DebugFile, Elf, debug_file, open};
use crate::profile::FileFault;
use object::read::elf::ProgramHeader;
use object::{LittleEndian as LE, Object, ObjectSection, ReadCache, elf};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

/// Where a call or jump leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target<'a> {
    /// To this address in the same module.
    Local(u64),
    /// To whichever module defines this symbol.
    Import(&'a str),
    /// Wherever a pointer says.
    Unknown,
}

pub struct Image {
    file: Extent,
    /// The file that holds its DWARF: its own, or a separate one.
    pub debug_file: Option<DebugFile>,
    /// Whether rustc signed it.
    pub is_rust: bool,
    entry: u64,
    /// Loaded addresses, and where each range starts in the file.
    segments: Vec<(Range<u64>, u64)>,
    read_only: Vec<Range<u64>>,
    constants: Option<Range<u64>>,
    plt: Vec<Range<u64>>,
    got: Got,
    unwind: UnwindTables,
    symbols: Symbols,
    exports: Symbols,
}

impl Image {
    /// Opens the file if it is the one that ran: it has that build id or, lacking one, is no newer
    /// than the recording. `debug` asks for a search for its debug information.
    pub fn open(
        path: &Path,
        build_id: &[u8],
        recorded: Option<SystemTime>,
        debug: bool,
    ) -> Result<Image, FileFault> {
        let file = open(path).ok_or(FileFault::Unreadable)?;
        let cache = ReadCache::new(file.try_clone().map_err(|_| FileFault::Unreadable)?);
        let elf = Elf::parse(&cache).map_err(|_| FileFault::Unreadable)?;
        let changed = if build_id.is_empty() {
            let modified = file
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok();
            modified
                .zip(recorded)
                .is_some_and(|(modified, recorded)| modified > recorded)
        } else {
            !elf.build_id()
                .ok()
                .flatten()
                .is_some_and(|found| found.starts_with(build_id))
        };
        if changed {
            return Err(FileFault::Changed);
        }

        let file = Extent::whole(file).ok_or(FileFault::Unreadable)?;
        let debug_file = debug.then(|| DebugFile::find(path, &elf)).flatten();
        let mut symbols = Symbols::new(&file, &elf, elf.elf_symbol_table());
        if symbols.is_empty() {
            symbols = debug_file
                .as_ref()
                .and_then(|file| debug_file::symbols(&file.path))
                .unwrap_or_default();
        }
        let (mut segments, mut read_only) = (Vec::new(), Vec::new());
        for header in elf.elf_program_headers() {
            let range = header.p_vaddr(LE)..header.p_vaddr(LE).saturating_add(header.p_filesz(LE));
            let loaded = header.p_type(LE) == elf::PT_LOAD;
            if loaded {
                segments.push((range.clone(), header.p_offset(LE)));
            }
            let writable = header.p_flags(LE) & elf::PF_W != 0;
            if (loaded && !writable) || header.p_type(LE) == elf::PT_GNU_RELRO {
                read_only.push(range);
            }
        }
        Ok(Image {
            debug_file,
            is_rust: is_rust(&elf),
            entry: elf.entry(),
            segments,
            read_only,
            constants: section_ranges(&elf, &[".rodata"]).pop(),
            plt: section_ranges(&elf, &[".plt", ".plt.sec", ".plt.got"]),
            got: Got::new(&file, &elf, section_ranges(&elf, &[".got", ".got.plt"])),
            unwind: UnwindTables::new(&file, &elf).unwrap_or_default(),
            symbols,
            exports: Symbols::new(&file, &elf, elf.elf_dynamic_symbol_table()),
            file,
        })
    }

    /// The bytes at these addresses, as far as their segment goes.
    pub fn bytes(&self, range: Range<u64>) -> Option<Vec<u8>> {
        const MOST: u64 = 16 << 20;
        let (segment, offset) = self
            .segments
            .iter()
            .find(|(each, _)| each.contains(&range.start))?;
        let length = range
            .end
            .min(segment.end)
            .checked_sub(range.start)
            .filter(|&n| n <= MOST)?;
        let offset = offset.checked_add(range.start - segment.start)?;
        let bytes = self.file.read_up_to(offset, length)?;
        (bytes.len() as u64 == length).then_some(bytes)
    }

    fn symbol(&self, address: u64) -> Option<(&str, Range<u64>)> {
        self.symbols
            .containing(address)
            .or_else(|| self.exports.containing(address))
    }

    /// The mangled name of the function that contains `address`.
    pub fn name(&self, address: u64) -> Option<&str> {
        let is_start = || {
            self.function(address)
                .is_some_and(|range| range.start == self.entry)
        };
        self.symbol(address)
            .map(|(name, _)| name)
            .or_else(|| is_start().then_some("_start"))
    }

    /// The machine function, or cold part of one, that contains `address`.
    pub fn function(&self, address: u64) -> Option<Range<u64>> {
        self.unwind
            .function(address)
            .or_else(|| Some(self.symbol(address)?.1))
    }

    /// Whether the function that runs `address` has anything on the stack there.
    pub fn has_frame(&self, address: u64) -> bool {
        self.unwind.has_frame(address)
    }

    /// The landing pads of the function at `address`, each with the calls that unwind to it.
    pub fn landing_pads(&self, address: u64) -> Option<Vec<(Range<u64>, u64)>> {
        let (start, table) = self.unwind.exception_table(address)?;
        // A call site takes at most 13 bytes, and covers a call of at least 2.
        let most = self
            .function(address)
            .map(|range| range.end - range.start)?
            .saturating_mul(7);
        unwind::landing_pads(&self.bytes(table..table.saturating_add(most))?, start)
    }

    pub fn is_stripped(&self) -> bool {
        self.symbols.is_empty()
    }

    /// Whether it has a function whose mangled name passes the test.
    pub fn defines(&self, test: impl Fn(&str) -> bool) -> bool {
        self.symbols.names().chain(self.exports.names()).any(test)
    }

    /// The section that holds its string literals.
    pub fn constants(&self) -> Option<Vec<u8>> {
        self.bytes(self.constants.clone()?)
    }

    pub fn export(&self, name: &str) -> Option<u64> {
        self.exports.address_of(name)
    }

    pub fn is_read_only(&self, address: u64) -> bool {
        self.read_only.iter().any(|range| range.contains(&address))
    }

    pub fn is_plt(&self, address: u64) -> bool {
        self.plt.iter().any(|range| range.contains(&address))
    }

    /// Where a call through the pointer at `address` leads. Only the global offset table is
    /// trusted: the program may change any other pointer.
    pub fn through(&self, address: u64) -> Target<'_> {
        match self.got.slot(address, &self.exports) {
            Some(Slot::Address(address)) => Target::Local(address),
            Some(Slot::Symbol(name)) => self
                .exports
                .string(name)
                .map_or(Target::Unknown, Target::Import),
            None => Target::Unknown,
        }
    }
}

fn is_rust(elf: &Elf<'_>) -> bool {
    let comments = elf
        .section_by_name(".comment")
        .and_then(|it| it.data().ok());
    let mut comments = comments.unwrap_or_default().split(|&byte| byte == 0);
    comments.any(|comment| comment.starts_with(b"rustc version"))
}

fn section_ranges(elf: &Elf<'_>, names: &[&str]) -> Vec<Range<u64>> {
    (names.iter().filter_map(|name| elf.section_by_name(name)))
        .map(|section| section.address()..section.address().saturating_add(section.size()))
        .collect()
}
