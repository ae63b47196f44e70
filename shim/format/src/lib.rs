//! The *recording*: the file that the shim writes while a program runs, and that reports finish
//! into a profile.
//!
//! ```text
//! file   = FileHeader, padded to PAGE | chunk | chunk | ...
//! chunk  = ChunkHeader | record | record | ... | zeros          a multiple of PAGE
//! record = RecordHeader | one struct of `records` | text, if any | zeros to a multiple of 8
//! ```
//!
//! Every process of a run maps chunks of the one file and updates its records in place, so the
//! file is readable at any moment and after any kind of death. A reader must therefore expect:
//!
//! - a chunk that was reserved but never written: its pages lack [`CHUNK_MAGIC`];
//! - a record that is not complete yet, or is only filler: its kind is 0;
//! - in a file that is still growing, records that name a context which the reader missed, and
//!   counts that are a few objects apart.
//!
//! Numbers are little-endian. Nothing here holds the program's memory or environment.

#![no_std]
#![forbid(unsafe_code)]

pub mod allocators;
mod edges;
pub mod format_1;
pub mod plan;
mod records;
pub mod settings;
pub mod trace;

pub use edges::*;
pub use records::*;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The first bytes of a recording.
pub const MAGIC: [u8; 8] = *b"STKBLREC";
/// The layout of recordings that this release writes.
pub const VERSION: u32 = 2;
/// The first bytes of a chunk.
pub const CHUNK_MAGIC: [u8; 8] = *b"STKCHUNK";
/// The unit in which the file grows.
pub const PAGE: usize = 4096;

/// The start of the file. The shim writes it if the file is missing or empty.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct FileHeader {
    /// [`MAGIC`].
    pub magic: [u8; 8],
    /// [`VERSION`].
    pub version: u32,
    /// How many processes could not get a first chunk, and so are missing.
    pub lost_processes: u32,
    /// Where the next chunk goes. It passes the file's length if the disk filled up.
    pub end: u64,
}

/// The start of a chunk.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ChunkHeader {
    /// [`CHUNK_MAGIC`].
    pub magic: [u8; 8],
    /// The file offset of the first chunk of the process that owns this one. Ids in records are
    /// unique within a process. An `exec` starts a new process with the same pid.
    pub process: u64,
    /// The chunk's length in bytes, this header included.
    pub length: u64,
}

/// The start of a record.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct RecordHeader {
    /// A [`Record::KIND`], or 0 while the record is being written.
    pub kind: u32,
    /// The bytes that follow, before padding: the struct and its text. 0 ends the chunk.
    pub length: u32,
}

/// A struct that follows a [`RecordHeader`].
pub trait Record: FromBytes + IntoBytes + Immutable + KnownLayout + Copy {
    /// Its number in the header.
    const KIND: u32;
}
