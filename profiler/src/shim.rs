//! Unpacks the shim that the command carries to a place where the loader can find it.

use crate::failure::Failure;
use crate::system;
use std::env;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));
/// How the file name of every release's shim starts.
pub const NAME_PREFIX: &str = "libstackable_shim";
const ROOT: u32 = 0;
/// Anyone may load it, since a program may change its user before it starts another.
const MODE: u32 = 0o755;

/// The path of the shim, unpacked now unless an intact copy is there.
pub fn unpack() -> Result<PathBuf, Failure> {
    let (user, _) = system::identity();
    let mut refusals = String::new();
    for folder in candidate_folders(user) {
        match unpack_in(&folder, user) {
            Ok(path) => return Ok(path),
            Err(error) => refusals += &format!("\n  {}: {error}", folder.display()),
        }
    }
    Err(
        Failure::new(format!("there is no safe place for the shim:{refusals}"))
            .cure("Set XDG_CACHE_HOME to a folder of your own where programs may be executed."),
    )
}

fn candidate_folders(user: u32) -> impl Iterator<Item = PathBuf> {
    let folder = |variable| {
        env::var_os(variable)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let home_cache = folder("HOME")
        .filter(|home| home.is_dir())
        .map(|home| home.join(".cache"));
    let caches = [folder("XDG_CACHE_HOME"), home_cache].into_iter().flatten();
    let temporary = folder("TMPDIR")
        .into_iter()
        .chain(["/var/tmp", "/tmp", "/dev/shm"].map(PathBuf::from));
    let temporary = temporary.map(move |folder| folder.join(format!("stackable-{user}")));
    caches.map(|cache| cache.join("stackable")).chain(temporary)
}

fn unpack_in(folder: &Path, user: u32) -> io::Result<PathBuf> {
    if !folder.exists() {
        // Nothing is made below a folder that would be refused anyway.
        if let Some(existing) = folder.ancestors().find(|each| each.exists()) {
            vet(existing, user)?;
        }
        DirBuilder::new()
            .recursive(true)
            .mode(MODE)
            .create(folder)?;
    }
    let folder = vet(folder, user)?;
    // A sticky bit protects the files that exist, but lets anyone plant the next release's.
    if fs::metadata(&folder)?.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can write to it"));
    }

    let path = folder.join(format!("{NAME_PREFIX}-{}.so", env!("SHIM_HASH")));
    if !is_intact(&path, user) {
        // Renaming leaves running programs their copy, and shows parallel runs a whole file.
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(LIBRARY)?;
        file.as_file()
            .set_permissions(Permissions::from_mode(MODE))?;
        file.persist(&path)?;
    }
    if !system::is_executable(&path) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    Ok(path)
}

/// Resolves `folder`, and checks that the loader can use it and no other user can replace it.
fn vet(folder: &Path, user: u32) -> io::Result<PathBuf> {
    let folder = folder.canonicalize()?;
    // The loader splits LD_PRELOAD at spaces and colons and expands `$`, and has no escapes.
    if folder
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b" :$".contains(byte))
    {
        return Err(io::Error::other(
            "LD_PRELOAD cannot hold a space, colon or dollar sign",
        ));
    }
    for ancestor in folder.ancestors() {
        let metadata = fs::symlink_metadata(ancestor)?;
        if let Some(flaw) = flaw(metadata.uid(), metadata.mode(), user) {
            return Err(io::Error::other(format!("{} {flaw}", ancestor.display())));
        }
    }
    Ok(folder)
}

fn flaw(owner: u32, mode: u32, user: u32) -> Option<&'static str> {
    if owner != user && owner != ROOT {
        Some("belongs to another user")
    } else if mode & 0o022 != 0 && mode & libc::S_ISVTX == 0 {
        Some("can be changed by other users")
    } else if user == ROOT && mode & 0o001 == 0 {
        Some("is closed to a program that gives up root")
    } else {
        None
    }
}

fn is_intact(path: &Path, user: u32) -> bool {
    let is_ours = |file: fs::Metadata| file.uid() == user && file.mode() == libc::S_IFREG | MODE;
    fs::symlink_metadata(path).is_ok_and(is_ours) && File::open(path).is_ok_and(holds_library)
}

/// Compares a piece at a time, since memory for the whole would cost more than the reading does.
fn holds_library(mut file: File) -> bool {
    let mut buffer = [0; 32 << 10];
    let starts_alike = LIBRARY.chunks(buffer.len()).all(|piece| {
        let read = &mut buffer[..piece.len()];
        file.read_exact(read).is_ok() && read == piece
    });
    starts_alike && file.read(&mut buffer).is_ok_and(|more| more == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_that_others_cannot_change_are_trusted() {
        let trusted = |owner, mode| flaw(owner, mode, 1000).is_none();
        assert!(trusted(1000, 0o700) && trusted(ROOT, 0o755) && trusted(ROOT, 0o1777));
        assert!(!trusted(1001, 0o755) && !trusted(1001, 0o1777));
        assert!(!trusted(1000, 0o775) && !trusted(ROOT, 0o777));
    }
}
