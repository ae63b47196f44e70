//! A site in the programmer's terms: its language, and its library call as the source spells it.

use super::shape::{Shape, is_vec_macro};
use crate::Language;
use crate::words::short_name;

/// `names` are the owner's and those of the calls that it allocates through. A header's extension
/// does not tell C from C++.
pub fn language<'a>(
    file: Option<&str>,
    is_rust_module: bool,
    names: impl IntoIterator<Item = &'a str>,
) -> Language {
    let of_name = |name: &str| match name.trim_start_matches('<') {
        path if path.starts_with("core::") || path.starts_with("alloc::") => Some(Language::Rust),
        path if path.contains("::") || path.starts_with("operator") => Some(Language::Cpp),
        _ => None,
    };
    match file.and_then(|file| file.rsplit_once('.')).map(|it| it.1) {
        Some("rs") => Language::Rust,
        Some("c") => Language::C,
        Some("cpp" | "cc" | "cxx" | "c++" | "C" | "hpp" | "hh" | "hxx") => Language::Cpp,
        None if is_rust_module => Language::Rust,
        _ => (names.into_iter().filter_map(of_name).max()).unwrap_or(Language::C),
    }
}

/// `name` is the function that the owner calls, and `shape` is what comes of it.
pub fn call(name: &str, shape: Shape, language: Language) -> String {
    match language {
        Language::Rust => rust_call(name, shape),
        _ if name == "__cxa_allocate_exception" => "throw".into(),
        _ if name == "function" && shape == Shape::Closure => "std::function".into(),
        _ if name.starts_with("operator new") => name["operator ".len()..].into(),
        _ if !name.contains("::") => name
            .trim_start_matches('_')
            .trim_start_matches("IO_")
            .into(),
        _ => name
            .replace("::__1::", "::")
            .replace("basic_", "")
            .replace("std::string::string", "std::string"),
    }
}

fn rust_call(name: &str, shape: Shape) -> String {
    let short = short_name(name);
    let (kind, method) = short.rsplit_once("::").unwrap_or(("", &short));
    match (kind, method, shape) {
        _ if is_vec_macro(name) => "vec!".into(),
        ("fmt", "format", _) => "format!".into(),
        ("panicking", ..) => "panic!".into(),
        (_, "write_fmt", _) => "write!".into(),
        ("stdio", "_print", _) => "print!".into(),
        ("stdio", "_eprint", _) => "eprint!".into(),
        ("Iterator", "collect", Shape::Vector) => "Vec::collect".into(),
        ("Iterator", "collect", Shape::Text) => "String::collect".into(),
        ("ToString" | "Into", ..) => method.into(),
        ("[T]", ..) => format!("slice::{method}"),
        _ => short,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Language::{C, Cpp, Rust};

    #[test]
    fn calls_are_spelt_as_in_the_source() {
        for (name, language, spelt) in [
            (
                "core::iter::traits::iterator::Iterator::collect",
                Rust,
                "Vec::collect",
            ),
            ("alloc::fmt::format", Rust, "format!"),
            ("<alloc::string::String>::push", Rust, "String::push"),
            (
                "<T as alloc::string::ToString>::to_string",
                Rust,
                "to_string",
            ),
            (
                "<str as alloc::borrow::ToOwned>::to_owned",
                Rust,
                "str::to_owned",
            ),
            (
                "alloc::str::<impl alloc::borrow::ToOwned for str>::to_owned",
                Rust,
                "str::to_owned",
            ),
            ("alloc::slice::<impl [T]>::to_vec", Rust, "slice::to_vec"),
            (
                "<alloc::vec::Vec as core::clone::Clone>::clone",
                Rust,
                "Vec::clone",
            ),
            ("std::map::operator[]", Cpp, "std::map::operator[]"),
            ("std::__1::basic_string::append", Cpp, "std::string::append"),
            ("operator new[]", Cpp, "new[]"),
            ("__strdup", C, "strdup"),
        ] {
            assert_eq!(call(name, Shape::Vector, language), spelt);
        }
    }

    #[test]
    fn names_tell_the_language_where_the_file_does_not() {
        assert_eq!(language(Some("a.c"), true, ["f"]), C);
        assert_eq!(language(Some("a.h"), false, ["f", "malloc"]), C);
        assert_eq!(language(Some("a.h"), false, ["f", "operator new"]), Cpp);
        assert_eq!(language(None, false, ["a::f", "alloc::fmt::format"]), Rust);
        assert_eq!(language(None, true, ["app+0x10"]), Rust);
    }
}
