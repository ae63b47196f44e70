//! Finds the files that hold a module's DWARF, where gdb would look for them.

use super::extent::Extent;
use super::table::Symbols;
use super::{Elf, open, with_elf};
use object::Object;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Folders that are laid out as the system's is, separated by colons.
const ROOTS_VARIABLE: &str = "STACKABLE_DEBUG_PATH";
const SYSTEM_ROOT: &str = "/usr/lib/debug";

/// Where a module's DWARF is.
#[derive(Clone)]
pub struct DebugFile {
    /// The module's own file, or a separate one.
    pub path: PathBuf,
    /// The module, beside which split DWARF may lie.
    module: PathBuf,
}

impl DebugFile {
    /// The module's own file, or a separate one found by build id or debug link.
    pub fn find(module: &Path, elf: &Elf<'_>) -> Option<DebugFile> {
        let path = roots()
            .iter()
            .find_map(|root| find_under(root, module, elf))?;
        Some(DebugFile {
            path,
            module: module.into(),
        })
    }

    /// The file into which `dwz` moved what several modules share. `elf` is this file.
    pub(super) fn shared(&self, elf: &Elf<'_>) -> Option<PathBuf> {
        let (name, build_id) = elf.gnu_debugaltlink().ok()??;
        let name = Path::new(OsStr::from_bytes(name));
        // A file that was found by build id may be a link, and the name is relative to its target.
        let named = self.path.canonicalize().ok()?.with_file_name(name);
        let under = |root: &PathBuf| {
            let moved = name
                .strip_prefix(SYSTEM_ROOT)
                .ok()
                .map(|rest| root.join(rest));
            (moved.filter(|path| has_build_id(path, build_id)))
                .or_else(|| by_build_id(root, build_id))
        };
        (has_build_id(&named, build_id).then_some(named)).or_else(|| roots().iter().find_map(under))
    }

    /// Where a package of split DWARF may be.
    pub(super) fn packages(&self) -> Vec<PathBuf> {
        let beside = self.anchors().into_iter().map(|mut path| {
            path.as_mut_os_string().push(".dwp");
            path
        });
        beside.collect()
    }

    /// Where a `.dwo` file may be: where it was built, or, if the program has moved, beside that.
    pub(super) fn split_files(&self, built_in: &Path, name: &Path) -> Vec<PathBuf> {
        let mut paths = vec![built_in.join(name)];
        for anchor in self.anchors() {
            paths.push(anchor.with_file_name(name));
            paths.extend(name.file_name().map(|name| anchor.with_file_name(name)));
        }
        paths
    }

    fn anchors(&self) -> Vec<PathBuf> {
        let resolved = self.module.canonicalize().ok();
        let mut paths: Vec<_> = [Some(self.module.clone()), resolved, Some(self.path.clone())]
            .into_iter()
            .flatten()
            .collect();
        paths.dedup();
        paths
    }
}

fn roots() -> Vec<PathBuf> {
    let listed = env::var_os(ROOTS_VARIABLE).unwrap_or_default();
    let listed = env::split_paths(&listed).filter(|root| !root.as_os_str().is_empty());
    listed.chain([SYSTEM_ROOT.into()]).collect()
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

/// The symbol table that stripping moved into a separate file.
pub fn symbols(path: &Path) -> Option<Symbols> {
    let file = Extent::whole(open(path)?)?;
    with_elf(path, |elf| {
        Some(Symbols::new(&file, elf, elf.elf_symbol_table()))
    })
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
