//! What the names of library functions promise.

use super::step::{Callee, RCX, RDI, RDX, RSI, Register, Registers};
use crate::symbols::{demangle, last_segment};

const COPIERS: [&str; 2] = ["memcpy", "memmove"];

/// For an allocator's entry point, the arguments that set the size.
pub fn size_arguments(symbol: &str) -> Option<Registers> {
    Some(Registers::of(match symbol {
        "malloc" | "valloc" | "pvalloc" => &[RDI],
        "calloc" => &[RDI, RSI],
        "realloc" | "memalign" | "aligned_alloc" | "GC_realloc" | "GC_memalign" => &[RSI],
        "reallocarray" => &[RSI, RDX],
        "posix_memalign" | "GC_posix_memalign" => &[RDX],
        "__rust_realloc" => &[RCX],
        _ if symbol.starts_with("GC_") && symbol.contains("malloc") => &[RDI],
        _ if symbol.starts_with("_Znw") || symbol.starts_with("_Zna") => &[RDI],
        _ => return None,
    }))
}

/// Whether an imported function never returns. For the others there is code to look at.
pub fn never_returns(symbol: &str) -> bool {
    const NAMES: [&str; 19] = [
        "abort",
        "exit",
        "_exit",
        "_Exit",
        "err",
        "errx",
        "pthread_exit",
        "longjmp",
        "_longjmp",
        "siglongjmp",
        "__longjmp_chk",
        "__assert_fail",
        "__stack_chk_fail",
        "_Unwind_Resume",
        "__cxa_throw",
        "__cxa_rethrow",
        "__cxa_bad_cast",
        "__cxa_throw_bad_array_new_length",
        "_ZSt9terminatev",
    ];
    NAMES.contains(&symbol) || (symbol.starts_with("_ZSt") && symbol.contains("__throw_"))
}

pub fn callee(symbol: &str) -> Callee {
    const MAKERS: [&str; 26] = [
        "make_unique",
        "make_shared",
        "format",
        "join",
        "concat",
        "from_utf8_lossy",
        "spec_to_string",
        "operator+",
        "_M_construct",
        "_M_create",
        "substr",
        "new",
        "with_capacity",
        "try_allocate_in",
        "clone",
        "collect",
        "from_iter",
        "from_elem",
        "format_inner",
        "join_generic_copy",
        "repeat",
        "to_owned",
        "to_vec",
        "to_string",
        "to_lowercase",
        "to_uppercase",
    ];
    let name = demangle(symbol);
    let mut path = name.rsplit("::");
    let is_constructor = path.next() == path.next();
    match last_segment(&name) {
        "free" | "__rust_dealloc" | "operator delete" | "operator delete[]" => Callee::Deallocator,
        "swap" | "exchange" | "take" | "operator=" | "splice" | "_M_transfer" => Callee::Mover,
        own if own.starts_with("_M_swap") || own.starts_with("_M_move") => Callee::Mover,
        // An rvalue reference is mangled as `O`.
        _ if is_constructor && symbol.contains("EO") => Callee::Mover,
        "replace" if name.contains("mem::") => Callee::Mover,
        "replace" if name.contains("str>") => Callee::Maker,
        "setjmp" | "_setjmp" | "sigsetjmp" | "__sigsetjmp" => Callee::SetJump,
        own if own.ends_with("realloc") || own == "reallocarray" => Callee::Resizer,
        "__rust_alloc" | "__rust_alloc_zeroed" | "strdup" | "strndup" => Callee::Allocator,
        "exchange_malloc" | "box_new_uninit" => Callee::Allocator,
        // Placement `new` returns its argument.
        _ if size_arguments(symbol).is_some() && !symbol.ends_with("mPv") => Callee::Allocator,
        own if own.ends_with("alloc") && !own.ends_with("dealloc") => Callee::Maker,
        own if own.ends_with("alloc_zeroed") || MAKERS.contains(&own) => Callee::Maker,
        _ if is_constructor || size_arguments(symbol).is_some() => Callee::Maker,
        _ if is_confined(&name) => Callee::Confined,
        _ => Callee::Other,
    }
}

/// Whether a function is the standard library's: its name has no path that starts elsewhere.
pub fn is_library(symbol: &str) -> bool {
    const ROOTS: [&str; 6] = ["__rustc", "std", "core", "alloc", "hashbrown", "__gnu_cxx"];
    let name = demangle(symbol);
    let words = name.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
    let mut roots = words
        .filter_map(|path| Some(path.split_once("::")?.0))
        .filter(|it| !it.is_empty())
        .peekable();
    COPIERS.contains(&symbol) || roots.peek().is_some() && roots.all(|root| ROOTS.contains(&root))
}

/// The argument that points to the one container or buffer in which a library function stores.
pub fn receiver(symbol: &str) -> Option<Register> {
    if symbol.contains("_Rb_tree_insert_and_rebalance") {
        return Some(RCX);
    }
    (COPIERS.contains(&symbol) || matches!(callee(symbol), Callee::Maker | Callee::Confined))
        .then_some(RDI)
}

/// Whether a function leaves no pointer that it is given in memory. The allocator's own do not
/// count, and formatting gives the user's code only shared references.
pub fn stores_no_pointer(symbol: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 29] = [
        "memset", "memcmp", "bcmp", "memchr", "strlen", "strcmp", "strncmp", "strchr", "strrchr",
        "strstr", "strcpy", "strncpy", "strcat", "puts", "fputs", "putchar", "fputc", "fwrite",
        "fflush", "write", "abort", "__assert_fail", "__stack_chk_fail", "_Unwind_Resume",
        "exit", "posix_memalign", "__cxa_allocate_exception", "__cxa_begin_catch",
        "__clang_call_terminate",
    ];
    #[rustfmt::skip]
    const FORMATTING: [&str; 5] = [
        "core::fmt::", "alloc::fmt::", "std::io::stdio::_", "std::ostream::", "std::__ostream_insert",
    ];
    let name = demangle(symbol);
    NAMES.contains(&symbol)
        || symbol.trim_end_matches("_chk").ends_with("printf")
        || FORMATTING.iter().any(|it| name.starts_with(it))
        || matches!(last_segment(&name), "realloc" | "__rust_realloc")
        || matches!(callee(symbol), Callee::Allocator | Callee::Deallocator)
}

/// Whether it is a method of a standard container, or a destructor that the user did not write.
fn is_confined(name: &str) -> bool {
    #[rustfmt::skip]
    const CONTAINERS: [&str; 18] = [
        "alloc::raw_vec::", "alloc::vec::", "alloc::string::", "alloc::collections::", "hashbrown::",
        "std::collections::",
        "std::vector::", "std::basic_string::", "std::string::", "std::deque::", "std::list::",
        "std::_List_base::", "std::_Rb_tree", "std::_Hashtable::", "std::__detail::",
        "std::map::", "std::_Sp_counted_base::", "std::__1::__tree::",
    ];
    let (path, own) = (name.trim_start_matches('<'), last_segment(name));
    (own.starts_with('~') && path.starts_with("std::"))
        || matches!(own, "drop_in_place" | "drop_slow" | "black_box")
        || CONTAINERS.iter().any(|it| path.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_implementation_of_a_standard_trait_is_not_the_librarys() {
        let drop = |kind: &str| {
            let path = format!("_$LT${kind}$u20$as$u20$core..ops..Drop$GT$");
            is_library(&format!("_ZN{}{path}4drop17h0123456789abcdefE", path.len()))
        };
        assert_eq!(
            ["alloc..vec..Vec", "T", "app..Lease"].map(drop),
            [true, true, false]
        );
        assert_eq!(
            ["_ZNSt3setIiED2Ev", "_ZN4NodeD2Ev", "keep"].map(is_library),
            [true, false, false]
        );
    }

    #[test]
    fn a_function_that_grows_a_container_makes_no_new_value() {
        assert_eq!(callee("_ZNSt6vectorIiSaIiEEC2ERKS1_"), Callee::Maker);
        assert_eq!(
            callee("_ZNSt6vectorIiSaIiEE17_M_realloc_insertERKi"),
            Callee::Confined
        );
        assert_eq!(callee("_ZNSt6vectorIiSaIiEEC2EOS1_"), Callee::Mover);
        assert_eq!(
            callee("_ZN5alloc7raw_vec11RawVecInner15try_allocate_in17h0123456789abcdefE"),
            Callee::Maker
        );
        assert_eq!(
            ["_ZNSt3setIiED2Ev", "_ZN4NodeD2Ev"].map(callee),
            [Callee::Confined, Callee::Other]
        );
        assert_eq!(callee("_ZdlPvm"), Callee::Deallocator);
        assert_eq!(
            ["_Znwm", "_ZnwmPv"].map(callee),
            [Callee::Allocator, Callee::Maker]
        );
        assert_eq!(
            ["xmalloc", "xrealloc"].map(callee),
            [Callee::Maker, Callee::Resizer]
        );
    }
}
