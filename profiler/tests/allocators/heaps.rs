//! Allocators that are found without the user's help.

use crate::{built, check, check_scenes, scenes};

const STANDARD: [&str; 3] = ["malloc(n)", "realloc(p,n)", "free(p)"];
const JEMALLOC: [&str; 3] = ["mallocx(n,0)", "rallocx(p,n,0)", "sdallocx(p,n,0)"];
const STATIC_JEMALLOC: &str = "-l:libjemalloc_pic.a -lstdc++ -lm";
const STATIC_TCMALLOC: &str = "-l:libtcmalloc_minimal.a -lstdc++ -lm";

#[test]
fn jemalloc() {
    let compiler = "gcc -include jemalloc/jemalloc.h";
    // After libc, it does not serve malloc.
    for link in ["-ljemalloc", "-lc -ljemalloc", STATIC_JEMALLOC] {
        check_scenes(&scenes(compiler, JEMALLOC, link), "");
    }
    check_scenes(&scenes(compiler, STANDARD, STATIC_JEMALLOC), "");
}

/// Rust's crate links it in as `_rjem_`, beside glibc's `malloc`.
#[test]
fn jemalloc_with_a_prefix() {
    let names = "malloc calloc realloc free posix_memalign aligned_alloc memalign valloc \
                 malloc_usable_size mallocx rallocx xallocx sallocx dallocx sdallocx";
    for (prefix, entries) in [
        ("je_", STANDARD),
        ("_rjem_", STANDARD),
        ("_rjem_", JEMALLOC),
    ] {
        let compiler = format!(
            "for name in {names}; do echo $name {prefix}$name; done >names && \
             objcopy -g --redefine-syms=names $(gcc -print-file-name=libjemalloc_pic.a) prefixed.a && \
             sed 's/^/#pragma redefine_extname /' names >names.h && \
             gcc -include names.h -include jemalloc/jemalloc.h"
        );
        let scratch = scenes(&compiler, entries, "prefixed.a -lm");
        let symbols = scratch.sh("nm --defined-only case").success().text();
        assert!(symbols.contains(&format!(" {prefix}malloc\n")) && !symbols.contains(" malloc\n"));
        check_scenes(&scratch, "");
    }
}

#[test]
fn mimalloc() {
    let compiler = "gcc -include mimalloc.h";
    for entries in [
        ["mi_malloc(n)", "mi_realloc(p,n)", "mi_free(p)"],
        [
            "mi_calloc_aligned(n/4,4,16)",
            "mi_heap_reallocn(mi_heap_get_default(),p,2,n/2)",
            "mi_free_size(p,n)",
        ],
    ] {
        check_scenes(&scenes(compiler, entries, "-lmimalloc"), "");
    }
}

#[test]
fn tcmalloc() {
    let compiler = "gcc -include gperftools/tcmalloc.h";
    let own = ["tc_malloc(n)", "tc_realloc(p,n)", "tc_free_sized(p,n)"];
    for link in ["-ltcmalloc_minimal", STATIC_TCMALLOC] {
        for entries in [own, STANDARD] {
            check_scenes(&scenes(compiler, entries, link), "");
        }
    }
}

#[test]
fn operator_new_of_each_library() {
    for link in [
        "-ljemalloc",
        "-ltcmalloc_minimal",
        STATIC_TCMALLOC,
        "-static-libstdc++",
    ] {
        let script = format!("g++ -g -O2 -o case \"$HERE/new.cpp\" {link}");
        check(&built(&script), "new.cpp", "");
    }
}

#[test]
fn a_replaced_operator_new() {
    for (level, memory) in [("-O0", ""), ("-O2", "-DCHUNKS")] {
        let script = format!(
            "gcc -g {level} {memory} '-DNAME(f)=list_##f' -c \"$HERE/lists.c\" && \
             g++ -g {level} -DREPLACED -o case \"$HERE/new.cpp\" lists.o"
        );
        check(&built(&script), "new.cpp", "");
    }
}

#[test]
fn an_executable_that_defines_malloc() {
    check_scenes(
        &scenes("gcc", STANDARD, "'-DNAME(f)=f' \"$HERE/lists.c\""),
        "",
    );
}

#[test]
fn a_global_allocator_in_rust() {
    for flags in ["", "-O", "-O --cfg=jemalloc -L/usr/lib/x86_64-linux-gnu"] {
        let script = format!("rustc --edition=2021 -g {flags} -o case \"$HERE/global.rs\"");
        check(&built(&script), "global.rs", "");
    }
}
