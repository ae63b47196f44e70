//! The figures and the advice of single sites, in each language.

use crate::Case;
use crate::support::Site;

pub const C: &str = "gcc -g -O0 -fno-builtin -pthread";

#[test]
fn c_gets_buffers_and_is_told_of_leaks_callers_and_libraries() {
    let case = Case::new("cases.c", C);
    let varied = case.site("varied");
    let sizes = ["median_size", "p99_size", "max_size"].map(|key| varied.number(key));
    assert_eq!(sizes, [20, 80, 100_000]);
    let advice = case.advises("varied", "inline-buffer", &["array of 80 bytes", "99%"]);
    let figures = ["objects_saved", "calls_saved", "stack_bytes"].map(|key| advice.number(key));
    assert_eq!(figures, [99, 198, 80]);

    let callee = format!("`consume` ({}) frees them", case.location("consume"));
    case.advises("given", "local", &[&callee]);
    case.advises("leak", "local", &["It leaks"]);
    assert_eq!(
        ["leak", "given"].map(|it| case.site(it).number("leaked")),
        [100, 0]
    );
    case.advises(
        "name",
        "none",
        &["stackable when called from `glance`", "not from `remember`"],
    );
    case.advises("attached", "hoist", &["`with_list`"]);
    case.advises("foreign", "none", &["`fopen`", "reuse"]);
    case.advises("temporary", "none", &["temporaries", "`qsort"]);
    assert_eq!(case.site("temporary").number("temporaries"), 100);
    assert_eq!(
        case.advises("buffer", "local", &["First check"]).0["conservative"],
        false
    );

    let saved = |site: Site| Site(&site.0["advice"]).number("calls_saved");
    assert!(
        case.report
            .sites()
            .map(saved)
            .is_sorted_by(|left, right| left >= right)
    );
}

#[test]
fn c_is_told_what_the_allocator_did_for_it() {
    let case = Case::new("cases.c", C);
    let printed = case.advises("printed", "inline-buffer", &["`snprintf`"]);
    assert_eq!(
        printed.number("calls_saved"),
        case.site("printed").number("calls")
    );
    assert!(!printed.text("text").contains("temporaries"));
    case.advises("zeroed", "local", &["zeros"]);
    case.advises("resized", "inline-buffer", &["must not reach `realloc`"]);
    case.advises("few", "local", &["up to 3 alive", "keep the heap for them"]);
    case.advises("large", "arena", &["reused, for each of up to 3 alive"]);
    case.advises("line", "none", &["the 100 that die in the owner", "reused"]);
}

#[test]
fn no_advice_overfills_a_recursion_or_a_small_stack() {
    let case = Case::new("cases.c", C);
    assert_eq!(case.site("recursive").number("recursion_depth"), 3000);
    case.advises("recursive", "arena", &["3,000 frames deep"]);
    case.advises("roomy", "local", &["4,000 bytes"]);
    assert_eq!(
        case.advises("cramped", "arena", &["little"])
            .number("stack_bytes"),
        0
    );
}

#[test]
fn cpp_gets_pmr_and_no_advice_for_exceptions() {
    for compiler in ["g++ -g -O0", "g++ -g -O2", "clang++ -std=c++17 -g -O2"] {
        let case = Case::new("cases.cpp", compiler);
        case.advises("throw", "none", &["exceptions"]);
        case.advises(
            "vector",
            "inline-buffer",
            &["`std::pmr::vector`", "`std::byte[128]`"],
        );
        assert_eq!(case.site("vector").text("call"), "std::vector::push_back");
        case.advises("unique", "local", &["a plain value of 8 bytes"]);
        case.advises("stream", "local", &["one stream that is kept"]);
        case.advises("copy", "local", &["`std::pmr::string`", "`view`"]);
        case.advises(
            "appended",
            "inline-buffer",
            &["of them, so it must change too"],
        );
        case.advises("window", "arena", &["pool_resource", "erased"]);
        case.advises("nodes", "arena", &["`std::byte[720]`"]);
        case.advises("unnamed", "inline-buffer", &["`std::pmr::vector`"]);
        case.advises("lambda", "local", &["`std::ref`"]);
        case.advises("callback", "none", &["`std::function"]);
    }
}

#[test]
fn rust_gets_small_vectors_and_no_advice_for_panics() {
    for compiler in ["rustc --edition=2021 -g", "rustc --edition=2021 -g -O"] {
        let case = Case::new("cases.rs", compiler);
        let calls = ["format", "collect", "box"].map(|it| case.site(it).text("call"));
        assert_eq!(calls, ["format!", "Vec::collect", "Box::new"]);
        case.advises("collect", "inline-buffer", &["`SmallVec<[String; 6]>`"]);
        case.advises(
            "box",
            "local",
            &["a plain value of 24 bytes", "lend `&mut dyn Trait`"],
        );
        case.advises("sort", "none", &["temporaries", "`slice::sort`"]);
        case.advises("panic", "none", &["panics"]);
        case.advises("path", "inline-buffer", &["one `PathBuf`"]);
        case.advises("paths", "none", &["Up to 50 are alive at once"]);
        let sorts = [
            "Only the line's other objects",
            "100 objects of another sort, made by `Box::new`",
        ];
        assert_eq!(
            case.advises("mixed", "hoist", &sorts)
                .number("objects_saved"),
            200
        );
    }
}
