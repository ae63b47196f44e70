//! Whose code a function is.

use super::Options;
use crate::Error;
use crate::align::without_hash;
use crate::profile::Module;
use glob::Pattern;
use regex_lite::Regex;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    User,
    Dependency,
    /// A language's runtime or standard library, or a wrapper that the user named.
    Runtime,
}

/// What the options say.
#[derive(Default)]
pub struct Rules {
    own: Vec<Pattern>,
    wrappers: Vec<Regex>,
}

/// A function, as far as a profile knows it.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub name: &'a str,
    pub file: Option<&'a str>,
    pub module: Option<&'a Module>,
}

/// What the executable's own functions say about it.
#[derive(Clone, Copy, Default)]
pub struct Program<'a> {
    /// A Rust program always has some for its standard library, which does not count.
    has_debug_info: bool,
    /// Its `main` is then the compiler's, which calls the user's.
    is_rust: bool,
    /// The source of a Rust `main`, whose crate is the user's wherever it lies.
    main_file: Option<&'a str>,
}

impl<'a> Program<'a> {
    /// Takes account of one function of the executable.
    pub fn note(&mut self, function: Function<'a>) {
        self.is_rust |= function.name.starts_with("std::rt::lang_start");
        let Some(file) = function.file.filter(|file| !is_standard_source(file)) else {
            return;
        };
        self.has_debug_info = true;
        let in_crate = function.name.split_once("::").map(|(_, rest)| rest);
        if in_crate == Some("main") && file.ends_with(".rs") {
            // Link-time optimisation may leave no other sign of the runtime's start.
            self.is_rust = true;
            self.main_file = Some(file);
        }
    }
}

pub fn globs(option: &'static str, patterns: &[String]) -> Result<Vec<Pattern>, Error> {
    patterns
        .iter()
        .map(|it| Pattern::new(it).map_err(|cause| bad(option, it, cause.msg)))
        .collect()
}

fn bad(option: &'static str, pattern: &str, cause: impl ToString) -> Error {
    Error::Pattern {
        option,
        pattern: pattern.into(),
        cause: cause.to_string(),
    }
}

impl Rules {
    pub fn new(options: &Options) -> Result<Rules, Error> {
        let regex = |it: &String| Regex::new(it).map_err(|cause| bad("--wrapper", it, cause));
        Ok(Rules {
            own: globs("--own", &options.own)?,
            wrappers: options
                .wrappers
                .iter()
                .map(regex)
                .collect::<Result<_, _>>()?,
        })
    }

    pub fn class(&self, function: Function<'_>, program: Program<'_>) -> Class {
        if self
            .wrappers
            .iter()
            .any(|wrapper| wrapper.is_match(function.name))
        {
            return Class::Runtime;
        }
        let class = usual_class(function, program);
        if self.own.is_empty() {
            return class;
        }
        // The standard library's code inside a module is not made the user's by naming the module.
        let module = function
            .module
            .filter(|it| class != Class::Runtime || it.is_runtime());
        let mut paths = function
            .file
            .into_iter()
            .chain(module.map(|module| module.path.as_str()));
        match class {
            _ if paths.any(|path| self.owns(path)) => Class::User,
            Class::User => Class::Dependency,
            other => other,
        }
    }

    fn owns(&self, path: &str) -> bool {
        let tails = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
        tails
            .chain([path])
            .any(|tail| self.own.iter().any(|glob| glob.matches(tail)))
    }
}

fn usual_class(function: Function<'_>, program: Program<'_>) -> Class {
    const SYSTEM: [&str; 7] = [
        "/usr/include/",
        "/usr/local/include/",
        "/usr/lib/",
        "/usr/lib64/",
        "/usr/local/lib/",
        "/lib/",
        "/lib64/",
    ];
    let is_system = |path: &str| SYSTEM.iter().any(|folder| path.starts_with(folder));
    let holds_main =
        |folder| (program.main_file).is_some_and(|it| Path::new(it).starts_with(folder));
    let is_foreign_crate = |file| {
        let folder = registry_crate(file).or_else(|| vendored_crate(file));
        folder.is_some_and(|it| !holds_main(it))
    };
    let Some(module) = function.module else {
        return Class::User;
    };
    let is_standard = function
        .file
        .map_or_else(|| is_standard_name(function.name), is_standard_source);
    let is_rust_entry = program.is_rust && function.name == "main" && function.file.is_none();
    if module.is_runtime() || is_standard || is_rust_entry || is_glue(function.name) {
        Class::Runtime
    } else if function
        .file
        .is_some_and(|file| is_system(file) || is_foreign_crate(file))
        || (program.has_debug_info && !module.is_program && is_system(&module.path))
    {
        Class::Dependency
    } else {
        Class::User
    }
}

fn is_standard_source(file: &str) -> bool {
    let starts = ["/rustc/", "/rust/deps/", "/usr/src/rustc-", "library/"];
    let parts = ["/include/c++/", "/lib/rustlib/src/", "/libstdc++-v3/"];
    starts.iter().any(|start| file.starts_with(start))
        || parts.iter().any(|part| file.contains(part))
}

fn is_standard_name(name: &str) -> bool {
    const ROOTS: [&str; 6] = [
        "std::",
        "core::",
        "alloc::",
        "hashbrown::",
        "__gnu_cxx::",
        "__cxxabiv1::",
    ];
    // `<Type as Trait>::method` is the type's, unless that is generic or primitive.
    let path = match name
        .strip_prefix('<')
        .map(|rest| rest.split_once(" as ").unwrap_or((rest, "")))
    {
        Some((kind, _))
            if kind
                .split('>')
                .next()
                .is_some_and(|kind| kind.contains("::")) =>
        {
            kind
        }
        Some((_, bound)) if bound.is_empty() || bound.starts_with('<') => return true,
        Some((_, bound)) => bound,
        None => name,
    };
    let path = path
        .trim_start_matches(['&', '*', '['])
        .trim_start_matches("mut ");
    ROOTS.iter().any(|root| path.starts_with(root))
}

/// What compilers and linkers add to a program, under any source file.
fn is_glue(name: &str) -> bool {
    let starts = [
        "__rust_",
        "__rustc::",
        "__rdl_",
        "__rg_",
        "__cxa_",
        "operator new",
    ];
    name == "_start" || starts.iter().any(|start| name.starts_with(start))
}

/// The folder of the Cargo dependency that holds a file.
fn registry_crate(file: &str) -> Option<&str> {
    let folders = [
        ("/registry/src/", 2),
        ("/git/checkouts/", 2),
        ("/usr/share/cargo/registry/", 1),
    ];
    let starts = folders.into_iter().flat_map(|(folder, depth)| {
        (file.match_indices(folder)).map(move |(at, _)| (at + folder.len(), depth))
    });
    // The user's own folders may have such names too, but Cargo's next one ends in a hash.
    let is_cargos = |&(start, depth): &(usize, usize)| {
        depth == 1
            || file[start..]
                .split('/')
                .next()
                .and_then(without_hash)
                .is_some()
    };
    let (start, depth) = starts.filter(|_| file.ends_with(".rs")).find(is_cargos)?;
    let (end, _) = file[start..].match_indices('/').nth(depth - 1)?;
    Some(&file[..start + end])
}

/// The same for one that `cargo vendor` has copied. A module of the user's may be named `vendor`
/// too, but has no `src` folder below it.
fn vendored_crate(file: &str) -> Option<&str> {
    let (_, below) = file.rsplit_once("/vendor/")?;
    let (_, inside) = below.split_once('/')?;
    let is_crate = file.ends_with(".rs") && (inside.starts_with("src/") || inside == "lib.rs");
    is_crate.then(|| &file[..file.len() - inside.len() - 1])
}

#[cfg(test)]
mod tests;
