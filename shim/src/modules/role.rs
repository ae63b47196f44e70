//! Decides which modules are watched.

use stackable_format::Role;

/// The parts of glibc, and the other libraries that are always native, by the start of their names.
const RUNTIMES: &[&str] = &[
    "ld-linux",
    "linux-vdso",
    "libc.so",
    "libm.so",
    "libmvec.so",
    "libpthread.so",
    "libdl.so",
    "librt.so",
    "libutil.so",
    "libresolv.so",
    "libanl.so",
    "libnss_files.so",
    "libnss_dns.so",
    "libnss_compat.so",
    "libc_malloc_debug.so",
    "libgcc_s.so",
    "libgcc_s-",
];

/// The same for libraries that hold an allocator and nothing else.
const ALLOCATORS: &[&str] = &["libjemalloc.", "libmimalloc", "libtcmalloc"];

/// Symbols that give away code which reads its own return addresses or machine code, and so
/// cannot run from a translation: the collectors of OCaml, Haskell and Go, integrity checks of
/// cryptographic modules, and the sanitizers.
const UNTRANSLATABLE: &[&str] = &[
    "caml_frametable",
    "stg_returnToSched",
    "_cgo_topofstack",
    "BORINGSSL_integrity_test",
    "__asan_init",
    "__tsan_init",
    "__msan_init",
];

/// What decides a module's role.
pub struct Facts<'a> {
    pub path: &'a [u8],
    pub is_shim: bool,
    pub is_program: bool,
    pub serves_malloc: bool,
    pub named_native: bool,
    /// It has unwind tables, and none of its code has run yet.
    pub patchable: bool,
    pub defines: &'a dyn Fn(&str) -> bool,
}

pub fn role(facts: &Facts) -> Role {
    let name = super::file_name(facts.path);
    let is_converter = facts.path.windows(7).any(|part| part == b"/gconv/");
    let is_allocator = (ALLOCATORS.iter()).any(|start| name.starts_with(start.as_bytes()));
    if facts.is_shim {
        Role::Shim
    } else if is_converter
        || RUNTIMES
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
    {
        Role::Runtime
    } else if !facts.is_program
        && (facts.serves_malloc || is_allocator || (facts.defines)("GC_malloc"))
    {
        Role::Allocator
    } else if facts.named_native {
        Role::Named
    } else if !facts.patchable || UNTRANSLATABLE.iter().any(|symbol| (facts.defines)(symbol)) {
        Role::Untranslatable
    } else {
        Role::Watched
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role_of(path: &str, symbol: &str) -> Role {
        role(&Facts {
            path: path.as_bytes(),
            is_shim: false,
            is_program: false,
            serves_malloc: false,
            named_native: false,
            patchable: true,
            defines: &|name| name == symbol,
        })
    }

    #[test]
    fn a_name_that_only_starts_like_libc_is_watched() {
        assert_eq!(role_of("/lib/libc.so.6", ""), Role::Runtime);
        assert_eq!(role_of("/lib/libcurl.so.4", ""), Role::Watched);
        assert_eq!(role_of("/lib/libstdc++.so.6", ""), Role::Watched);
    }

    #[test]
    fn symbols_reveal_collectors() {
        assert_eq!(role_of("/lib/libgc.so.1", "GC_malloc"), Role::Allocator);
        assert_eq!(
            role_of("/lib/plugin.so", "caml_frametable"),
            Role::Untranslatable
        );
    }
}
