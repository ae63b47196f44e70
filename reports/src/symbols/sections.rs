//! Reads a module's DWARF from its files.

use super::extent::Extent;
use super::{DebugFile, Elf, open, with_elf};
use gimli::{
    Dwarf, DwarfPackageSections, DwarfSections, DwoId, EndianSlice, LittleEndian, SectionId,
};
use object::{CompressionFormat, Object, ObjectSection};
use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;
use typed_arena::Arena;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// The DWARF sections that functions, lines and variables need, decompressed.
pub struct DebugSections {
    file: DebugFile,
    own: DwarfSections<Vec<u8>>,
    /// What `dwz` moved into a file shared between modules.
    shared: Option<DwarfSections<Vec<u8>>>,
    /// The `.dwp` files, once a split unit has been needed.
    packages: OnceCell<Vec<DwarfPackageSections<Vec<u8>>>>,
    /// The `.dwo` files that have been needed so far.
    split: Arena<DwarfSections<Vec<u8>>>,
}

impl DebugSections {
    pub fn read(file: &DebugFile) -> Option<DebugSections> {
        Some(DebugSections {
            own: unpackaged(&file.path, |id| Some(id.name()))?,
            shared: with_elf(&file.path, |elf| file.shared(elf))
                .and_then(|path| unpackaged(&path, |id| Some(id.name()))),
            file: file.clone(),
            packages: OnceCell::new(),
            split: Arena::new(),
        })
    }

    /// The functions of one unit that was split from `parent`, from a package or a `.dwo` file.
    pub(super) fn split<'a>(
        &'a self,
        id: DwoId,
        parent: &Dwarf<Bytes<'a>>,
        built_in: &Path,
        name: &Path,
    ) -> Option<Dwarf<Bytes<'a>>> {
        let packages = self.packages.get_or_init(|| {
            self.file
                .packages()
                .iter()
                .filter_map(|path| package(path))
                .collect()
        });
        let packaged = packages.iter().find_map(|package| {
            let package = package.borrow(|data| slice(data), slice(&[])).ok()?;
            package.find_cu(id, parent).ok()?
        });
        packaged.or_else(|| {
            self.file
                .split_files(built_in, name)
                .iter()
                .find_map(|path| {
                    let sections = self.split.alloc(unpackaged(path, SectionId::dwo_name)?);
                    let mut split = sections.borrow(|data| slice(data));
                    split.make_dwo(parent);
                    let unit = split.unit(split.units().next().ok()??).ok()?;
                    // Any other id is of another build.
                    (unit.dwo_id == Some(id)).then_some(split)
                })
        })
    }

    pub(super) fn dwarf(&self) -> Dwarf<Bytes<'_>> {
        let shared = self
            .shared
            .as_ref()
            .map(|shared| shared.borrow(|data| slice(data)));
        Dwarf {
            sup: shared.map(Arc::new),
            ..self.own.borrow(|data| slice(data))
        }
    }
}

fn slice(data: &[u8]) -> Bytes<'_> {
    EndianSlice::new(data, LittleEndian)
}

fn unpackaged(
    path: &Path,
    name: fn(SectionId) -> Option<&'static str>,
) -> Option<DwarfSections<Vec<u8>>> {
    use SectionId::{DebugMacinfo, DebugMacro, DebugTypes};
    const UNUSED: [SectionId; 3] = [DebugMacinfo, DebugMacro, DebugTypes];
    with_elf(path, |elf| {
        let read = |id| section(path, elf, name(id).filter(|_| !UNUSED.contains(&id))).ok_or(());
        DwarfSections::load(read).ok()
    })
}

/// A package's index gives each unit a range of every section, so none can be left out.
fn package(path: &Path) -> Option<DwarfPackageSections<Vec<u8>>> {
    with_elf(path, |elf| {
        DwarfPackageSections::load(|id| section(path, elf, id.dwo_name()).ok_or(gimli::Error::Io))
            .ok()
    })
}

/// A section that is not there is empty.
fn section(path: &Path, elf: &Elf<'_>, name: Option<&str>) -> Option<Vec<u8>> {
    let Some(section) = name.and_then(|name| elf.section_by_name(name)) else {
        return Some(Vec::new());
    };
    let range = section.compressed_file_range().ok()?;
    if range.format != CompressionFormat::None {
        return Some(section.uncompressed_data().ok()?.into_owned());
    }
    // Read past the cache, which would hold a second copy of sections this large.
    Extent::whole(open(path)?)?
        .part(range.offset, range.compressed_size)?
        .read()
}
