//! Finds the program, and refuses one that the shim cannot enter.

use crate::failure::{CANNOT_RUN, Failure, NOT_FOUND};
use crate::system;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, ReadCache};
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// How many scripts the kernel lets stand between a command and its ELF file.
const SCRIPT_DEPTH: usize = 4;
/// How much of a script's first line the kernel reads.
const FIRST_LINE: u64 = 256;

/// Why a file cannot be profiled.
#[derive(Debug, PartialEq)]
enum Obstacle {
    Static,
    Privileged,
    Not64Bit,
    OtherMachine,
    Musl,
    AddressSanitizer,
    MissingLoader(PathBuf),
}

/// Checks that `name`, looked up as a shell would, is a program that will load the shim.
pub fn check(name: &OsStr) -> Result<(), Failure> {
    let program = find(name)?;
    let mut path = program.clone();
    let mut subject = program.display().to_string();
    for _ in 0..=SCRIPT_DEPTH {
        let mut start = Vec::new();
        // A file that can be executed but not read is left to the kernel.
        let _ = File::open(&path).and_then(|file| file.take(FIRST_LINE).read_to_end(&mut start));
        let Some((interpreter, argument)) = interpreter(&start) else {
            return obstacle(&path, &start)
                .map_or(Ok(()), |obstacle| Err(obstacle.explain(&subject)));
        };
        // Otherwise the profile of `env` would pass for that of the program which it starts.
        let through_env =
            argument.filter(|_| interpreter.ends_with("env") && interpreter.is_file());
        path = through_env
            .and_then(|name| find(name).ok())
            .unwrap_or_else(|| interpreter.to_owned());
        subject = format!(
            "{}, the interpreter of {},",
            path.display(),
            program.display()
        );
        if !path.is_file() {
            let failure = Failure::new(format!("{subject} was not found")).status(NOT_FOUND);
            return Err(failure.cure("Install it, or correct the script's first line."));
        }
    }
    Ok(())
}

fn find(name: &OsStr) -> Result<PathBuf, Failure> {
    let is_path = name.as_bytes().contains(&b'/');
    let mut candidates: Vec<PathBuf> = if is_path {
        vec![name.into()]
    } else {
        let search = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        env::split_paths(&search)
            .map(|folder| folder.join(name))
            .collect()
    };
    candidates.retain(|path| path.is_file() || is_path && path.exists());
    if let Some(path) = candidates
        .iter()
        .find(|path| path.is_file() && system::is_executable(path))
    {
        return Ok(path.clone());
    }
    let name = Path::new(name);
    Err(match candidates.first() {
        Some(path) => Failure::new(format!("{} is not an executable file", path.display()))
            .cure("Name the built program, or allow it to run with chmod +x.")
            .status(CANNOT_RUN),
        None => Failure::new(format!("{} was not found", name.display()))
            .cure(match (is_path, name.is_file()) {
                (true, _) => "Check the path, and that the program has been built.".to_owned(),
                (false, true) => format!("For the one in this folder, write ./{}", name.display()),
                (false, false) => "Install it, add its folder to PATH or give its path.".to_owned(),
            })
            .status(NOT_FOUND),
    })
}

/// The interpreter that a file with this start names, if it is a script, and its first argument.
fn interpreter(start: &[u8]) -> Option<(&Path, Option<&OsStr>)> {
    let line = start
        .strip_prefix(b"#!")?
        .split(|&byte| byte == b'\n')
        .next()?;
    let words = line.split(|byte| b" \t\0".contains(byte));
    let mut words = words.filter(|word| !word.is_empty()).map(OsStr::from_bytes);
    Some((Path::new(words.next()?), words.next()))
}

fn obstacle(path: &Path, start: &[u8]) -> Option<Obstacle> {
    let (user, group) = system::identity();
    let file = fs::metadata(path).ok()?;
    let sets = |bits: u32| file.mode() & bits == bits;
    if sets(libc::S_ISUID) && file.uid() != user
        || sets(libc::S_ISGID | libc::S_IXGRP) && file.gid() != group
    {
        return Some(Obstacle::Privileged);
    }
    match start.strip_prefix(&elf::ELFMAG)? {
        [elf::ELFCLASS32, ..] => Some(Obstacle::Not64Bit),
        _ => linking_obstacle(path),
    }
}

/// A file that cannot be parsed has no known obstacle: the kernel judges it.
fn linking_obstacle(path: &Path) -> Option<Obstacle> {
    let data = &ReadCache::new(File::open(path).ok()?);
    let header = FileHeader64::<LittleEndian>::parse(data).ok()?;
    if header.e_machine(LittleEndian) != elf::EM_X86_64 {
        return Some(Obstacle::OtherMachine);
    }
    let segments = header.program_headers(LittleEndian, data).ok()?;
    let Some(loader) = segments
        .iter()
        .find_map(|each| each.interpreter(LittleEndian, data).ok()?)
    else {
        // glibc's loader names no loader either, and can be run as a command.
        let is_loader = path.canonicalize().ok()?.ends_with("ld-linux-x86-64.so.2");
        return (!is_loader).then_some(Obstacle::Static);
    };
    let loader = Path::new(OsStr::from_bytes(loader));
    if loader.file_name()?.as_bytes().starts_with(b"ld-musl") {
        return Some(Obstacle::Musl);
    }
    if !loader.exists() {
        return Some(Obstacle::MissingLoader(loader.to_owned()));
    }
    // Its runtime aborts the program if any library is loaded before it.
    let sections = header.sections(LittleEndian, data).ok()?;
    let (_, names) = sections.section_by_name(LittleEndian, b".dynstr")?;
    let names = names.data(LittleEndian, data).ok()?;
    names
        .split(|&byte| byte == 0)
        .any(|name| name == b"__asan_init")
        .then_some(Obstacle::AddressSanitizer)
}

impl Obstacle {
    fn explain(&self, subject: &str) -> Failure {
        let (cause, cure) = match self {
            Obstacle::Static => (
                "is statically linked, so no library can be preloaded into it".to_owned(),
                "Link it dynamically against glibc (without -static or +crt-static).\n  \
                 To profile only the programs that it starts, put `env` before it.",
            ),
            Obstacle::Privileged => (
                "is setuid or setgid, so the loader would ignore the shim".to_owned(),
                "Profile a copy, which has no such bit, or run stackable as the file's owner and group.",
            ),
            Obstacle::Not64Bit => (
                "is a 32-bit program".to_owned(),
                "Build it for x86-64 (without -m32).",
            ),
            Obstacle::OtherMachine => (
                "is built for another processor".to_owned(),
                "Build it for x86-64.",
            ),
            Obstacle::Musl => (
                "is linked against musl, and the shim needs glibc".to_owned(),
                "Build it against glibc (for Rust, --target x86_64-unknown-linux-gnu).",
            ),
            Obstacle::AddressSanitizer => (
                "uses AddressSanitizer, whose allocator is out of the shim's sight".to_owned(),
                "Build it without -fsanitize=address.",
            ),
            Obstacle::MissingLoader(loader) => (
                format!("needs the loader {}, which was not found", loader.display()),
                "Build it for this system.",
            ),
        };
        Failure::new(format!("{subject} {cause}"))
            .cure(cure)
            .status(CANNOT_RUN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_line_is_read_as_the_kernel_reads_it() {
        let shell = (Path::new("/bin/sh"), Some(OsStr::new("-e")));
        assert_eq!(interpreter(b"#! \t/bin/sh -e\necho"), Some(shell));
        assert_eq!(
            interpreter(b"#!/bin/sh\r\n"),
            Some((Path::new("/bin/sh\r"), None))
        );
        assert_eq!(interpreter(b"#!\n/bin/sh"), None);
        assert_eq!(interpreter(b"echo"), None);
    }
}
