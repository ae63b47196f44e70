//! Pools that the user names with `--allocator`.

use crate::support::Scratch;
use crate::{built, check, check_scenes, scenes};

const ARENA: &str = "alloc=arena_take(pool,size) reset=arena_reset";

fn arena(flags: &str) -> Scratch {
    built(&format!("gcc -g {flags} -o case \"$HERE/arena.c\""))
}

#[test]
fn free_lists_in_the_program_or_a_library() {
    let entries = ["list_malloc(n)", "list_realloc(p,n)", "list_free(p)"];
    let options = "--allocator alloc=list_malloc,realloc=list_realloc,free=list_free";
    let declared =
        "echo 'void *list_malloc(long), *list_realloc(void *, long), list_free(void *);' >l.h";
    for flags in ["-c", "-c -DCHUNKS", "-shared -fPIC -s -DCHUNKS"] {
        let before = format!(
            "{declared} && gcc -O2 -fno-inline {flags} '-DNAME(f)=list_##f' -o lists.o \"$HERE/lists.c\" \
             && gcc -include l.h"
        );
        check_scenes(&scenes(&before, entries, "./lists.o"), options);
    }
}

#[test]
fn packed_arenas_and_their_resets() {
    for flags in ["-O0", "-O2", "-O2 -no-pie -fcf-protection"] {
        check(&arena(flags), "arena.c", &format!("--allocator '{ARENA}'"));
    }
}

#[test]
fn the_pools_of_apr() {
    let scratch = built("gcc -g -O2 -I/usr/include/apr-1.0 -o case \"$HERE/apr.c\" -lapr-1");
    let options = "--allocator 'alloc=apr_palloc(pool,size) reset=apr_pool_clear|apr_pool_destroy'";
    check(&scratch, "apr.c", options);
}

#[test]
fn the_small_objects_of_python() {
    // The interpreter's executable has these functions inlined; its library calls them.
    let scratch = built(
        "echo 'int Py_BytesMain(); int main(int n, char **v) { return Py_BytesMain(n, v); }' | \
         gcc -x c -o python - $(x86_64-linux-gnu-python3-config --embed --ldflags)",
    );
    let objects = |options: &str| {
        let script = format!(
            "\"$STACKABLE\" run -o out {options} -- ./python -S -c \
             'print(sum(len(str(n)) for n in range(100000)))'"
        );
        assert_eq!(scratch.sh(&script).success().text(), "488890\n");
        let report = scratch.report(["out"]);
        assert!(report.warnings().is_empty());
        report.0["summary"]["objects"].as_u64().unwrap()
    };
    let named = "--allocator 'alloc=PyObject_Malloc alloc=PyObject_Calloc(count,size) \
                 realloc=PyObject_Realloc free=PyObject_Free'";
    assert!(objects("") < 50_000 && objects(named) > 100_000);
}

#[test]
fn by_hand_and_through_cargo() {
    let scratch = arena("-O2");
    let script = format!(
        "LD_PRELOAD=$(\"$STACKABLE\" shim) STACKABLE_OUTPUT=out STACKABLE_ALLOCATOR='{ARENA}' ./case"
    );
    scratch.sh(&script).success();
    assert_eq!(
        scratch
            .report(["out"])
            .site_of("drops_it")
            .number("objects"),
        40
    );

    scratch.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");
    scratch.write(
        "src/main.rs",
        "struct Arena(Vec<u8>, usize);
         impl Arena {
             #[inline(never)]
             fn take(&mut self, size: usize) -> *mut u8 { self.1 += size; &mut self.0[self.1 - size] }
         }
         fn main() {
             let mut arena = Arena(vec![0; 999], 0);
             for size in 1..=30 { std::hint::black_box(arena.take(size)); }
         }",
    );
    let script = "CARGO_TARGET_DIR=target \"$STACKABLE\" cargo -o out \
                  --allocator 'alloc=Arena::take(pool,size)'";
    scratch.sh(script).success();
    let sites = scratch.report(["out"]);
    assert_eq!(sites.sites_at("main.rs", 8)[0].number("bytes"), 465);
}

#[test]
fn what_is_missed_is_said() {
    let warns = |scratch: &Scratch, allocator: &str, words: &str| {
        let script = format!("\"$STACKABLE\" run -q -o out --allocator '{allocator}' -- ./case");
        assert_eq!(scratch.sh(&script).success().said(words).text(), "done\n");
        assert_eq!(scratch.report(["out"]).warnings(), ["missed-allocator"]);
    };
    let scratch = arena("-O2");
    warns(
        &scratch,
        "alloc=arena_taek",
        "arena_taek, which was not found",
    );
    warns(
        &scratch,
        "alloc=arena_take",
        "arena_take was asked for an impossible size",
    );
    warns(
        &arena("-O2 -s"),
        ARENA,
        "arena_reset, arena_take, which was not found",
    );
    warns(
        &arena("-O2 -Dnoipa=used"),
        ARENA,
        "inlined or specialised arena_reset",
    );
    warns(
        &arena("-O2 -Dnoipa=used -g0"),
        ARENA,
        "arena_take, which was never called",
    );

    let unsound = "\"$STACKABLE\" run --allocator 'alloc=arena_take(pool)' -- ./case";
    scratch
        .sh(unsound)
        .exited(2)
        .said("which argument is the size");
    let by_hand =
        "LD_PRELOAD=$(\"$STACKABLE\" shim) STACKABLE_OUTPUT=hand STACKABLE_ALLOCATOR=x ./case";
    scratch.sh(by_hand).success();
    assert_eq!(scratch.report(["hand"]).warnings(), ["missed-allocator"]);
}

#[test]
fn threads_forks_signals_and_jumps() {
    let scratch = built("gcc -g -O2 -o case \"$HERE/hazards.c\"");
    let options = "--allocator 'alloc=take|take_or_jump(pool,size)'";
    check(&scratch, "hazards.c", options);
}

#[test]
fn a_library_that_is_loaded_and_unloaded() {
    let scratch = built(
        "gcc -O2 -fno-inline -shared -fPIC -DCHUNKS '-DNAME(f)=list_##f' -o lists.so \"$HERE/lists.c\" && \
         gcc -g -O2 -o case \"$HERE/loaded.c\"",
    );
    let options = "--allocator 'alloc=list_malloc free=list_free'";
    check(&scratch, "loaded.c", options);
}
