//! Finds and reads the file that holds a module's DWARF, where gdb would look for it.

use super::table::Symbols;
use super::{Elf, open};
use gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::{CompressionFormat, Object, ObjectSection, ReadCache};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use typed_arena::Arena;

const DEBUG_ROOT: &str = "/usr/lib/debug";

/// The module's own file, or a separate one found by build id or debug link.
pub fn find(path: &Path, elf: &Elf<'_>) -> Option<PathBuf> {
    find_under(Path::new(DEBUG_ROOT), path, elf)
}

fn find_under(root: &Path, path: &Path, elf: &Elf<'_>) -> Option<PathBuf> {
    if elf.has_debug_symbols() {
        return Some(path.into());
    }
    let build_id = elf.build_id().ok().flatten();
    build_id.and_then(|id| by_build_id(root, id)).or_else(|| {
        let (name, checksum) = elf.gnu_debuglink().ok()??;
        let path = path.canonicalize().ok()?;
        let folder = path.parent()?;
        let mirror = root.join(folder.strip_prefix("/").ok()?);
        [folder.into(), folder.join(".debug"), mirror]
            .into_iter()
            .map(|folder| folder.join(OsStr::from_bytes(name)))
            .filter(|candidate| *candidate != path && candidate.is_file())
            .find(|candidate| match build_id {
                Some(build_id) => has_build_id(candidate, build_id),
                None => std::fs::read(candidate).is_ok_and(|all| crc32fast::hash(&all) == checksum),
            })
    })
}

fn by_build_id(root: &Path, build_id: &[u8]) -> Option<PathBuf> {
    let hex: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = hex.split_at_checked(2)?;
    let path = root.join(format!(".build-id/{folder}/{name}.debug"));
    has_build_id(&path, build_id).then_some(path)
}

fn has_build_id(path: &Path, build_id: &[u8]) -> bool {
    with_elf(path, |elf| Some(elf.build_id().ok()?? == build_id)) == Some(true)
}

fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf<'_>) -> Option<T>) -> Option<T> {
    read(&Elf::parse(&ReadCache::new(open(path)?)).ok()?)
}

/// The symbol table that stripping moved into a separate file.
pub fn symbols(path: &Path) -> Option<Symbols> {
    with_elf(path, |elf| Some(Symbols::read(elf, elf.elf_symbol_table())))
}

/// The DWARF sections that functions and lines need, decompressed.
pub struct DebugSections {
    own: DwarfSections<Vec<u8>>,
    /// What `dwz` moved into a file shared between modules.
    shared: Option<DwarfSections<Vec<u8>>>,
    /// The `.dwo` files that have been needed so far.
    split: Arena<DwarfSections<Vec<u8>>>,
}

impl DebugSections {
    pub fn read(path: &Path) -> Option<DebugSections> {
        with_elf(path, |elf| {
            let shared = elf
                .gnu_debugaltlink()
                .ok()
                .flatten()
                .and_then(|(name, build_id)| {
                    let named = path.parent()?.join(OsStr::from_bytes(name));
                    let found = has_build_id(&named, build_id).then_some(named);
                    let path = found.or_else(|| by_build_id(Path::new(DEBUG_ROOT), build_id))?;
                    with_elf(&path, |elf| sections(&path, elf, false))
                });
            Some(DebugSections {
                own: sections(path, elf, false)?,
                shared,
                split: Arena::new(),
            })
        })
    }

    /// Reads the file into which `-gsplit-dwarf` put the functions of one unit.
    pub(super) fn split(&self, path: &Path) -> Option<Dwarf<EndianSlice<'_, LittleEndian>>> {
        let sections = self
            .split
            .alloc(with_elf(path, |elf| sections(path, elf, true))?);
        Some(sections.borrow(|data| EndianSlice::new(data, LittleEndian)))
    }

    pub(super) fn dwarf(&self) -> Dwarf<EndianSlice<'_, LittleEndian>> {
        let shared = self
            .shared
            .as_ref()
            .map(|shared| shared.borrow(|data| EndianSlice::new(data, LittleEndian)));
        Dwarf {
            sup: shared.map(Arc::new),
            ..self.own.borrow(|data| EndianSlice::new(data, LittleEndian))
        }
    }
}

fn sections(path: &Path, elf: &Elf<'_>, is_split: bool) -> Option<DwarfSections<Vec<u8>>> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugTypes};
    let file = open(path)?;
    let length = file.metadata().ok()?.len();
    let read = |id: SectionId| {
        let unused = matches!(
            id,
            DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugTypes
        );
        let name = if is_split {
            id.dwo_name()
        } else {
            Some(id.name())
        };
        let Some(section) = name
            .filter(|_| !unused)
            .and_then(|name| elf.section_by_name(name))
        else {
            return Some(Vec::new());
        };
        let range = section.compressed_file_range().ok()?;
        if range.format != CompressionFormat::None {
            return Some(section.uncompressed_data().ok()?.into_owned());
        }
        // Read past the cache, which would hold a second copy of sections this large.
        let mut data = vec![0; range.compressed_size.min(length) as usize];
        file.read_exact_at(&mut data, range.offset)
            .ok()
            .map(|()| data)
    };
    DwarfSections::load(|id| read(id).ok_or(())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::process::Command;

    const BUILD: &str = "echo 'int main(void) {}' >app.c
        cc -g -Wl,--build-id=0xabcdef01 app.c -o app
        cc -g -Wl,--build-id=0xabcdef02 app.c -o other
        objcopy --only-keep-debug app saved
        cp saved app.debug
        strip app
        objcopy --add-gnu-debuglink=app.debug app
        rm app.debug";

    #[test]
    fn each_place_is_searched_and_another_builds_file_passed_over() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().canonicalize().unwrap();
        let mut build = Command::new("sh");
        build.args(["-ec", BUILD]).current_dir(&folder);
        assert!(build.status().unwrap().success());
        let (root, app) = (folder.join("root"), folder.join("app"));
        let found = || with_elf(&app, |elf| find_under(&root, &app, elf));

        let mirror = root.join(folder.strip_prefix("/").unwrap());
        for place in [
            root.join(".build-id/ab/cdef01.debug"),
            folder.join("app.debug"),
            folder.join(".debug/app.debug"),
            mirror.join("app.debug"),
        ] {
            fs::create_dir_all(place.parent().unwrap()).unwrap();
            fs::copy(folder.join("saved"), &place).unwrap();
            assert_eq!(found().as_ref(), Some(&place));
            fs::copy(folder.join("other"), &place).unwrap();
            assert_eq!(found(), None);
        }
    }
}
