//! What a module's files say about its addresses.

mod constants;
mod debug_file;
mod demangle;
mod dwarf;
mod elements;
mod extent;
mod globals;
mod gnu_hash;
mod got;
mod image;
mod results;
mod sections;
mod strings;
mod table;
mod unwind;

pub use constants::Constants;
pub use debug_file::DebugFile;
pub use demangle::{demangle, last_segment};
pub use dwarf::{DebugInfo, SourceCall};
pub use globals::globals;
pub use image::{Image, Target};
pub use sections::DebugSections;

use object::read::elf::ElfFile64;
use object::{LittleEndian, ReadCache};
use std::fs::File;
use std::path::Path;

/// An ELF file of which only the parts asked for are read.
type Elf<'a> = ElfFile64<'a, LittleEndian, &'a ReadCache<File>>;

/// Opens a regular file. A path from a recording could name a pipe, which would block for ever.
fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf<'_>) -> Option<T>) -> Option<T> {
    read(&Elf::parse(&ReadCache::new(open(path)?)).ok()?)
}
