//! However debug information is packed, the sites are those of a plain `-g` build.

use crate::support::{Outcome, Report, Scratch, in_repository};

const GCC: (&str, &str) = (
    "g++ -std=c++17 -O2 -g",
    "examples/hard/inlined_containers.cpp",
);
const CLANG: (&str, &str) = ("clang++ -std=c++17 -O2 -g", GCC.1);
const RUST: (&str, &str) = (
    "rustc --edition=2021 -O -g",
    "examples/hard/inlined_collections.rs",
);

const SEPARATE: &str = "objcopy --only-keep-debug case case.debug && strip case";
const BY_BUILD_ID: &str = "mkdir -p root/.build-id/ab root/files && mv case.debug root/files \
    && ln -s ../../files/case.debug root/.build-id/ab/cdef01.debug";

/// Builds with `flags`, then runs `packing` on the result, then profiles it.
fn profile((compiler, source): (&str, &str), flags: &str, packing: &str) -> Report {
    let scratch = Scratch::default();
    let compiler = format!("{compiler} -o case {flags}");
    scratch.compile(compiler.trim_end(), [in_repository(source)]);
    scratch.sh(packing).success();
    let mut run = scratch.shell("\"$STACKABLE\" run -o out ./case");
    Outcome::of(run.env("STACKABLE_DEBUG_PATH", scratch.path("root"))).success();
    scratch.report(["out"])
}

fn sites(report: &Report) -> Vec<String> {
    let describe = |site: crate::support::Site| {
        ["file", "line", "function", "objects", "verdict"]
            .map(|key| site.0[key].to_string())
            .join(" ")
    };
    let mut sites: Vec<_> = report
        .sites()
        .filter(|site| !site.0["line"].is_null())
        .map(describe)
        .collect();
    sites.sort();
    sites
}

#[track_caller]
fn assert_as_plain(language: (&str, &str), packings: &[(&str, &str)]) {
    let plain = sites(&profile(language, "", ""));
    assert!(plain.len() >= 5, "{plain:#?}");
    for (flags, packing) in packings {
        let report = profile(language, flags, packing);
        assert_eq!(sites(&report), plain, "{flags}; {packing}");
        assert!(!report.has_note("no-debug-info"), "{flags}; {packing}");
    }
}

#[test]
fn separate_files_by_build_id_and_debug_link() {
    let link = format!("{SEPARATE} && objcopy --add-gnu-debuglink=case.debug case");
    assert_as_plain(
        GCC,
        &[
            (
                "-Wl,--build-id=0xabcdef01",
                &format!("{SEPARATE} && {BY_BUILD_ID}"),
            ),
            (
                "-Wl,--build-id",
                &format!("{link} && mkdir .debug && mv case.debug .debug"),
            ),
            ("-Wl,--build-id=none", &link),
        ],
    );
}

#[test]
fn what_dwz_has_moved_to_a_shared_file() {
    let dwz = |name| format!("cp case twin && dwz -m common -M {name} case twin && test -s common");
    let installed = |name| {
        format!(
            "{} && {SEPARATE} && {BY_BUILD_ID} && mv common root/files",
            dwz(name)
        )
    };
    assert_as_plain(
        GCC,
        &[
            ("", &dwz("common")),
            ("-Wl,--build-id=0xabcdef01", &installed("common")),
            (
                "-Wl,--build-id=0xabcdef01",
                &installed("/usr/lib/debug/files/common"),
            ),
        ],
    );
}

#[test]
fn compressed_sections() {
    let [zlib, old, zstd] = ["zlib", "zlib-gnu", "zstd"]
        .map(|format| format!("objcopy --compress-debug-sections={format} case"));
    assert_as_plain(GCC, &[("", &zlib), ("", &old), ("", &zstd)]);
}

#[test]
fn split_dwarf_from_gcc() {
    assert_as_plain(
        GCC,
        &[
            ("-gsplit-dwarf", "ls *.dwo"),
            ("-gsplit-dwarf -gdwarf-4", "dwp -e case && rm *.dwo"),
        ],
    );
}

#[test]
fn split_dwarf_from_clang() {
    assert_as_plain(
        CLANG,
        &[
            (
                "-gsplit-dwarf",
                "mkdir moved && mv case *.dwo moved && ln -s moved/case case",
            ),
            ("-gsplit-dwarf", "llvm-dwp -e case -o case.dwp && rm *.dwo"),
        ],
    );
}

#[test]
fn split_debuginfo_from_rustc() {
    assert_as_plain(
        RUST,
        &[
            ("-Csplit-debuginfo=unpacked", "ls *.dwo"),
            ("-Csplit-debuginfo=packed", "ls case.dwp && rm -f *.dwo"),
        ],
    );
}

#[test]
fn without_its_debug_information_a_program_has_sites_and_a_cure() {
    for (language, flags, packing, cure) in [
        (GCC, "-s", "", "build with -g"),
        (GCC, "-gsplit-dwarf", "rm *.dwo", ".dwo"),
        (RUST, "-Cstrip=debuginfo", "", "cargo stackable"),
    ] {
        let report = profile(language, flags, packing);
        assert!(
            report
                .sites_in("case")
                .any(|site| site.0["optimistic"] == true),
            "{flags}"
        );
        assert_eq!(sites(&report), [""; 0]);
        let notes = report.0["notes"].to_string();
        assert!(notes.contains(cure), "{notes}");
    }
}

#[test]
fn a_call_with_no_line_gets_that_of_its_function() {
    let language = ("clang -O2 -g", "profiler/tests/command/lineless.c");
    for flags in ["", "-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4"] {
        assert_eq!(
            profile(language, flags, "").site_of("either").0["line"],
            4,
            "{flags}"
        );
    }
}
