//! What is known of a diverted function while the program runs.

use super::catalogue::{Action, Kind};
use super::collector::Collector;
use super::regional::Service;
use crate::system::cells::Flag;
use stackable_format::allocators::Arguments;
use std::sync::OnceLock;

/// The entries of one allocator in one module share this.
pub struct Allocator {
    pub kind: Kind,
    /// Allocators with one layer may free each other's blocks.
    pub layer: u32,
    /// The traits of its blocks.
    pub traits: u8,
    /// Its functions, by their sorted starts, if it is linked into watched code.
    pub code: OnceLock<Vec<usize>>,
    pub collector: Collector,
    /// The original of a collector's `GC_malloc_kind`.
    pub of_kind: OnceLock<usize>,
}

/// The layer of `malloc` and of every [`Kind::Heap`].
pub const HEAP_LAYER: u32 = 0;

pub struct Entry {
    pub allocator: &'static Allocator,
    pub action: Action,
    pub service: Service,
    pub arguments: Arguments,
    pub traits: u8,
    /// Code that does what the function did.
    pub original: usize,
    /// Its callers may have been compiled with it, and rely on any register that it leaves alone.
    pub is_linked_in: bool,
    /// The name that the user gave it, if any.
    pub named: Option<&'static str>,
    /// The recording says that it was called; and that it was asked for an impossible size.
    pub was_called: Flag,
    pub was_misread: Flag,
}
