//! What a site's objects are to the programmer, told from the library calls that allocated them.

use super::catalogue::Catalogue;
use super::chains::{Chains, Position};
use super::ownership::Class;
use super::wrappers::{MOST_CALLS_BELOW, is_allocator_name};
use crate::profile::{Cohort, Run, file_name};

/// Where several calls on the way to the allocator suggest a shape, the first here holds: a string
/// is made of a vector, and a vector of strings allocates those too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    /// An exception or a panic.
    Thrown,
    /// What outgrew an inline buffer.
    Spill,
    /// A library's own data, for which it takes no storage from its caller.
    Foreign,
    /// What a `std::function` holds.
    Closure,
    /// What an iterator over lines yields.
    Lines,
    /// The buffer of a type that has no inline twin, but keeps its capacity when cleared.
    Reusable(&'static str),
    Text,
    Vector,
    /// The parts of a map, set or list.
    Nodes,
    /// One value behind a smart pointer.
    Boxed,
    /// A block that the owner asked for itself.
    #[default]
    Bare,
}

/// The parts of function names that suggest each shape.
#[rustfmt::skip]
const SIGNS: [(Shape, &[&str]); 14] = [
    (Shape::Thrown, &[
        "__cxa_allocate_exception", "__cxa_allocate_dependent_exception", "__cxa_throw",
        "std::__throw_", "std::make_exception_ptr", "_error::runtime_error", "_error::logic_error",
        "std::invalid_argument", "std::out_of_range", "std::system_error", "std::domain_error",
        "std::length_error", "std::range_error", "std::overflow_error", "core::panicking::",
        "std::panicking::", "std::panic::", "rust_panic",
    ]),
    (Shape::Spill, &[
        "smallvec::", "smallstr::", "tinyvec::", "small_vector", "InlinedVector",
        "llvm::SmallVector", "monotonic_buffer_resource",
    ]),
    // Before the rest of `std::sys`, since a name takes the first shape that it suggests.
    (Shape::Reusable("`PathBuf` or `OsString`"), &["std::path::", "std::ffi::os_str::", "std::sys::os_str::"]),
    (Shape::Foreign, &[
        "std::fs::", "std::env::", "std::thread", "std::process::", "std::net::", "std::sys::",
        "std::sync::mp", "std::backtrace", "std::io::stdio", "std::io::error", "BufReader>::new",
        "BufReader::new", "::bufreader::buffer::Buffer::with_", "std::io::buffered::bufwriter",
        "regex", "fstream", "filebuf", "std::filesystem", "std::locale", "std::async",
        "std::promise", "std::jthread", "_IO_file_doallocate",
    ]),
    (Shape::Closure, &["std::function", "std::_Function_"]),
    (Shape::Lines, &["std::io::Lines", "std::io::Split"]),
    (Shape::Reusable("`VecDeque`"), &["::vec_deque::"]),
    (Shape::Reusable("stream"), &["stringstream", "stringbuf"]),
    (Shape::Reusable("line buffer"), &["getdelim"]),
    (Shape::Text, &[
        "alloc::string::", "alloc::fmt::format", "alloc::str::", "basic_string", "std::string",
        "std::to_string", "<str as ",
    ]),
    (Shape::Vector, &["alloc::vec::", "alloc::raw_vec::", "alloc::slice::", "::vector::", "_Vector_base"]),
    (Shape::Nodes, &[
        "hashbrown::", "::btree::", "::linked_list::", "_Rb_tree", "_Hashtable", "::__tree",
        "::__hash_table", "::map::operator", "list::", "_List_base", "deque::", "_Deque_base",
    ]),
    (Shape::Boxed, &["alloc::boxed::", "exchange_malloc", "make_unique"]),
    (Shape::Boxed, &["alloc::rc::", "alloc::sync::", "make_shared", "shared_ptr", "__shared_count"]),
];

/// The same for the headers of libstdc++. GCC gives only a bare name, such as `push_back`, to a
/// template's instance for a lambda or for a type in an unnamed namespace.
#[rustfmt::skip]
const HEADERS: [(Shape, &[&str]); 4] = [
    (Shape::Closure, &["std_function.h"]),
    (Shape::Vector, &["stl_vector.h", "vector.tcc"]),
    (Shape::Nodes, &[
        "stl_tree.h", "hashtable.h", "hashtable_policy.h", "stl_list.h", "forward_list.h",
        "stl_deque.h", "deque.tcc",
    ]),
    (Shape::Boxed, &["shared_ptr_base.h"]),
];

/// Calls that return a new string, though a stream makes it.
const COPIES_OF_STREAMS: [&str; 4] = [
    "std::basic_ostringstream::str",
    "std::basic_stringstream::str",
    "std::ostringstream::str",
    "std::stringstream::str",
];

/// Whether `vec!` expands to a call of this function, in some release of Rust.
pub fn is_vec_macro(name: &str) -> bool {
    let ends = ["vec::from_elem", "new_uninit", "alloc::exchange_malloc"];
    ends.iter().any(|end| name.ends_with(end))
}

/// A dependency's functions that only fill a standard container for their caller.
const COLLECTORS: [&str; 2] = [
    "itertools::Itertools::collect_vec",
    "itertools::Itertools::join",
];

fn sign(name: &str) -> Shape {
    let is_in_name = |(_, parts): &&(_, &[&str])| parts.iter().any(|part| name.contains(part));
    SIGNS.iter().find(is_in_name).map_or(Shape::Bare, |it| it.0)
}

fn header_sign(file: &str) -> Shape {
    let name = file.contains("/include/c++/").then(|| file_name(file));
    let lists_it = |(_, names): &&(_, &[&str])| name.is_some_and(|name| names.contains(&name));
    HEADERS.iter().find(lists_it).map_or(Shape::Bare, |it| it.0)
}

/// The shape that each name of a catalogue suggests.
pub struct Shapes<'a> {
    catalogue: &'a Catalogue<'a>,
    signs: Vec<Shape>,
    /// By function.
    header_signs: Vec<Shape>,
}

/// The type of a vector's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Element<'a> {
    pub name: &'a str,
    pub size: u64,
}

impl<'a> Shapes<'a> {
    pub fn new(catalogue: &'a Catalogue<'a>) -> Shapes<'a> {
        let signs = catalogue.names.values().iter().map(|it| sign(it)).collect();
        let functions = catalogue.functions.values().iter();
        let header_signs = functions.map(|&(_, file)| header_sign(file)).collect();
        Shapes {
            catalogue,
            signs,
            header_signs,
        }
    }

    /// The shape of a cohort's objects and, for a vector, its elements.
    pub fn of<'r>(
        &self,
        run: &'r Run,
        chains: &Chains<'_>,
        cohort: &Cohort,
        owner: Position,
    ) -> (Shape, Option<Element<'r>>) {
        let (mut shape, mut element) = (Shape::Bare, None::<Element<'_>>);
        let (mut entry, mut in_dependency) = (None, false);
        let below = (chains.walk(chains.tip(cohort.context))).take_while(|&at| at > owner);
        for at in below.take(MOST_CALLS_BELOW) {
            let frame = chains.frame(at);
            if frame.class == Class::User {
                continue;
            }
            let place = chains.place(run, at.context);
            let is_library = frame.class == Class::Dependency
                || (place.module).is_some_and(|it| run.modules[it as usize].is_runtime());
            shape = shape.min(self.signs[frame.name as usize]);
            shape = shape.min(self.header_signs[frame.function as usize]);
            in_dependency |= frame.class == Class::Dependency;
            entry = Some((self.catalogue.names[frame.name], is_library));
            // Linkers merge the inner functions of types of one size, so the outer name is truer.
            if let Some(found) = place.element.filter(|it| it.level == at.level)
                && element.is_none_or(|inner| inner.size == found.size)
            {
                element = Some(Element {
                    name: &run.names[found.name as usize],
                    size: found.size,
                });
            }
        }
        let is_foreign = entry.is_some_and(|(name, is_library)| {
            let is_unknown = shape == Shape::Bare && (is_library || name.starts_with("std::"));
            (in_dependency || is_unknown) && !is_allocator_name(name) && !COLLECTORS.contains(&name)
        });
        if entry.is_some_and(|(name, _)| is_vec_macro(name)) {
            shape = shape.min(Shape::Vector);
        }
        if entry.is_some_and(|(name, _)| COPIES_OF_STREAMS.contains(&&*name.replace("::__1", ""))) {
            shape = Shape::Text;
        }
        if is_foreign {
            shape = shape.min(Shape::Foreign);
        }
        (shape, element.filter(|_| shape == Shape::Vector))
    }
}
