//! Finishes recordings of a real program, built and stripped in various ways.

use crate::recording::writer::{Chunk, file};
use crate::{NoteKind, Options, Profile, Report, analyse};
use stackable_format::{Births, Context, Fate, Module, Place, Process};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;
use zerocopy::FromZeros;

/// Stands in for the shim too: its allocator prints the return addresses that a recording needs.
const PROGRAM: &str = r#"#include <unistd.h>
#define FRAME __attribute__((noinline))
#define TELL() void *place = __builtin_return_address(0); if (write(1, &place, 8) != 8) _exit(1)
char block[16];
FRAME void *pvalloc(size_t size) { TELL(); __asm__ volatile("" : "+r"(size)); return block + size; }
FRAME void release(void *object) { TELL(); __asm__ volatile("" : : "r"(object)); }
static inline __attribute__((always_inline)) void scratch(void) {
    void *object = pvalloc(8);
    release(object);
}
FRAME void *make_point(void) {
    return pvalloc(4);
}
int main(void) {
    scratch();
    release(make_point());
}
"#;

fn shell(script: &str, folder: &Path) -> Vec<u8> {
    let output = Command::new("sh")
        .args(["-ec", script])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// Builds the program with `flags`, runs the script `then`, and reports on a run.
fn report(flags: &str, then: &str, recorded: SystemTime) -> Report {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app.c"), PROGRAM).unwrap();
    let script = format!("cc -O2 {flags} -c app.c; cc -no-pie {flags} app.o -o app; {then}; ./app");
    let told = shell(&script, folder.path());
    let places = told
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| Place::new(1, u64::from_le_bytes(bytes)));
    let places: Vec<_> = places.collect();

    let mut chunk = Chunk::default();
    let program = folder.path().join("app");
    chunk.add(
        Process {
            finished: 1,
            ..FromZeros::new_zeroed()
        },
        "app",
    );
    chunk.add(
        Module {
            id: 1,
            is_program: 1,
            ..FromZeros::new_zeroed()
        },
        program.to_str().unwrap(),
    );
    chunk.add(
        Context {
            id: 1,
            ..FromZeros::new_zeroed()
        },
        "",
    );
    for (context, &[place, at]) in (2..).zip(places.as_chunks().0) {
        chunk.add(
            Context {
                id: context,
                parent: 1,
                place,
                ..FromZeros::new_zeroed()
            },
            "",
        );
        chunk.add(
            Births {
                context,
                objects: 1,
                ..FromZeros::new_zeroed()
            },
            "",
        );
        chunk.add(
            Fate {
                context,
                at,
                objects: 1,
                ..FromZeros::new_zeroed()
            },
            "",
        );
    }
    let profile = Profile::from_bytes(file(&[chunk]), Some(recorded)).unwrap();
    analyse(&[profile], &Options::default()).unwrap()
}

/// The owner, line and optimistic verdict of each site.
fn sites(flags: &str, then: &str) -> Vec<(String, Option<u32>, bool)> {
    let later = SystemTime::now() + std::time::Duration::from_secs(3600);
    let sites = report(flags, then, later).sites.into_iter();
    sites
        .map(|site| (site.function, site.line, site.optimistic))
        .collect()
}

const SEPARATE: &str = "objcopy --only-keep-debug app app.debug; strip app; \
                        objcopy --add-gnu-debuglink=app.debug app";

#[test]
fn dwarf_is_found_wherever_it_is_kept() {
    let expected = [
        ("scratch".into(), Some(8), true),
        ("make_point".into(), Some(12), false),
    ];
    for (flags, then) in [
        ("-g", ":"),
        ("-gdwarf-4 -gz", ":"),
        ("-g -gsplit-dwarf", ":"),
        ("-g -Wl,--build-id", SEPARATE),
        ("-g -Wl,--build-id=none", SEPARATE),
    ] {
        assert_eq!(sites(flags, then), expected, "{flags}");
    }
}

#[test]
fn without_dwarf_the_machine_function_is_the_owner() {
    let expected = [
        ("main".into(), None, true),
        ("make_point".into(), None, false),
    ];
    assert_eq!(sites("", ":"), expected);
    assert_eq!(sites("-g -gsplit-dwarf", "rm app.dwo"), expected);
}

#[test]
fn another_builds_debug_file_is_ignored() {
    let then = format!("{SEPARATE}; cc -g app.c -o app.debug");
    for flags in ["-g -Wl,--build-id", "-g -Wl,--build-id=none"] {
        let sites = sites(flags, &then);
        assert!(
            sites.len() == 2
                && sites
                    .iter()
                    .all(|site| site.0.starts_with("app+0x") && site.1.is_none())
        );
    }
}

#[test]
fn a_file_that_is_newer_than_the_recording_is_not_trusted() {
    let report = report("-g", ":", SystemTime::UNIX_EPOCH);
    assert_eq!(report.notes[0].kind, NoteKind::BinaryChanged);
    assert!(report.sites.iter().all(|site| site.line.is_none()));
}
