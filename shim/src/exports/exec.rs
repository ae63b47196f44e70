//! Notices when the program starts another that will not load the shim.

use crate::allocators::symbols::Mapped;
use crate::modules::elf::Elf;
use crate::modules::file_name;
use crate::modules::next::{self, Next};
use crate::settings::settings;
use crate::system::kernel::{self, File};
use crate::{lifecycle, program, recording, thread};
use object::LittleEndian;
use object::elf::{FileHeader64, PT_INTERP};
use object::read::elf::{FileHeader, ProgramHeader};
use stackable_format::Unrecorded;
use std::ffi::{CStr, c_char};

unsafe extern "C" {
    static environ: usize;
}

/// The entries of an environment.
///
/// # Safety
/// It must be null, or a null-terminated array of strings.
pub unsafe fn entries<'a>(environment: usize) -> impl Iterator<Item = &'a [u8]> {
    // SAFETY: the caller's promise.
    (0..)
        .take_while(move |_| environment != 0)
        .map_while(move |index| unsafe {
            let entry = *(environment as *const *const c_char).add(index);
            (!entry.is_null()).then(|| CStr::from_ptr(entry).to_bytes())
        })
}

/// # Safety
/// As for [`entries`].
unsafe fn variable<'a>(environment: usize, prefix: &[u8]) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { entries(environment) }.find_map(|entry| entry.strip_prefix(prefix))
}

/// Whether the loader of the file at `path` will heed `LD_PRELOAD`; none if it cannot be run.
fn can_preload(path: &[u8]) -> Option<bool> {
    let status = File::open(path, libc::O_PATH).ok()?.status().ok()?;
    let has = |bits: u32| status.st_mode & bits == bits;
    (status.st_mode & libc::S_IFMT == libc::S_IFREG && status.st_mode & 0o111 != 0).then_some(())?;
    // SAFETY: these calls take nothing.
    let [user, group] =
        [libc::SYS_getuid, libc::SYS_getgid].map(|it| unsafe { kernel::call(it, []) });
    let is_privileged = has(libc::S_ISUID) && user != Ok(status.st_uid as usize)
        || has(libc::S_ISGID | libc::S_IXGRP) && group != Ok(status.st_gid as usize);
    let is_static = Mapped::open(path).is_some_and(|file| {
        let data = file.bytes();
        let segments = FileHeader64::<LittleEndian>::parse(data)
            .and_then(|header| header.program_headers(LittleEndian, data));
        segments.is_ok_and(|all| all.iter().all(|it| it.p_type(LittleEndian) != PT_INTERP))
    });
    // glibc's loader names no loader either, and can be run as a command.
    Some(!is_privileged && (!is_static || file_name(path).starts_with(b"ld-linux")))
}

/// Records the program if it will be missing. `searches` says that `PATH` is used to find it.
fn notice(name: usize, environment: usize, searches: bool) {
    // A child of `vfork` can add only to what its parent has begun.
    let can_record = recording::has_process() || lifecycle::is_recorded_process();
    if name == 0 || settings().only_child_of.is_some() || !can_record {
        return;
    }
    thread::enter(|_, _| {
        // SAFETY: glibc or the kernel is about to read them all.
        let (name, preload, folders) = unsafe {
            let name = CStr::from_ptr(name as _).to_bytes();
            (
                name,
                variable(environment, b"LD_PRELOAD="),
                variable(environ, b"PATH="),
            )
        };
        let found = match searches && !name.contains(&b'/') {
            true => (folders
                .unwrap_or(b"/bin:/usr/bin")
                .split(|&byte| byte == b':'))
            .map(|folder| if folder.is_empty() { b"." } else { folder })
            .find_map(|folder| can_preload(&[folder, b"/", name].concat())),
            false => can_preload(name),
        };
        let mut libraries = preload
            .unwrap_or_default()
            .split(|byte| b" :".contains(byte));
        let shim = Elf::all()
            .find(|&elf| next::is_shim(elf))
            .map(|elf| file_name(elf.name()));
        let has_shim = libraries.any(|library| Some(file_name(library)) == shim);
        if found.is_some_and(|can_preload| !(can_preload && has_shim)) {
            program::with(|program| program.announce(true));
            recording::add(Unrecorded { reserved: 0 }, file_name(name));
        }
    });
}

/// Exports functions that start a program, given which arguments are its name and its environment.
macro_rules! starting {
    ($($function:ident($name:literal, $environment:expr, $searches:literal))*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
            static REAL: Next = Next::new(stringify!($function));
            let (arguments, position): (_, Option<usize>) = ([a, b, c, d, e, f], $environment);
            type Real = extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;
            // SAFETY: glibc has both; the ABI ignores the arguments that a function does not take.
            unsafe {
                notice(arguments[$name], position.map_or(environ, |at| arguments[at]), $searches);
                REAL.function::<Real>()(a, b, c, d, e, f)
            }
        }
    )*};
}

starting! {
    execve(0, Some(2), false)
    execv(0, None, false)
    execvp(0, None, true)
    execvpe(0, Some(2), true)
    posix_spawn(1, Some(5), false)
    posix_spawnp(1, Some(5), true)
}
