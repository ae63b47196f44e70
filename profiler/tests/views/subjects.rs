//! Folders that hold a profile named `out`.

use crate::support::{Scratch, in_repository};
use std::fs;

/// A file name that tries to break out of each format.
pub const HOSTILE_FILE: &str = "=1+1;\"a\",\n<!--<script>\u{202e}#%日本.c";

pub fn shop_source() -> String {
    fs::read_to_string(in_repository("profiler/tests/views/shop.c")).unwrap()
}

/// Builds `source` as `file` with debug information, and profiles it.
pub fn profiled(file: &str, source: &str, options: &str) -> Scratch {
    let scratch = Scratch::default();
    let path = scratch.path(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, source).unwrap();
    scratch.compile("gcc -g -O0 -fno-builtin -o shop", [path]);
    scratch
        .sh(&format!("\"$STACKABLE\" run -q -o out {options} ./shop"))
        .success();
    scratch
}

pub fn shop(options: &str) -> Scratch {
    profiled("src/shop.c", &shop_source(), options)
}

/// The shop in [`HOSTILE_FILE`], with markup in its source.
pub fn hostile() -> Scratch {
    let markup = "// </script><img src=x onerror=alert(1)><!-- \u{202e}&amp;";
    profiled(HOSTILE_FILE, &shop_source().replace("// local", markup), "")
}

/// The shop without debug information or symbols.
pub fn stripped() -> Scratch {
    let scratch = shop("");
    scratch
        .sh("strip shop && \"$STACKABLE\" run -q -o out ./shop")
        .success();
    scratch
}

/// A program that allocates nothing.
pub fn idle() -> Scratch {
    profiled("idle.c", "int main(void) {}", "")
}

/// 10,000 sites in 1,000 functions, each reached through three callers.
pub fn crowded() -> Scratch {
    let (mut source, mut calls) = (
        String::from("#include <stdlib.h>\nvoid *kept;\n"),
        String::new(),
    );
    for function in 0..1000 {
        source += &format!("void work_{function}(void) {{\nkept = malloc(8);\n");
        source.extend((1..10).map(|size| format!("free(malloc({}));\n", function + size)));
        source += "}\n";
        calls += &format!("work_{function}();");
    }
    source.extend(["a", "b", "c"].map(|caller| format!("void {caller}(void) {{ {calls} }}\n")));
    profiled(
        "crowded.c",
        &(source + "int main(void) { a(); b(); c(); }\n"),
        "",
    )
}
