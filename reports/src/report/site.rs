//! What a report says about one site.

use super::{Advice, Bin, Step};
use serde::{Deserialize, Serialize};

/// A source line in an owner, or a module and offset where there is no debug information.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Site {
    /// The owner, demangled and without parameters. One with no symbol is named by where it
    /// starts: `libjq.so.1+0x2a1b0`.
    pub function: String,
    /// The path of the source file.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
    /// The path of the executable or library.
    pub module: String,
    /// An address inside the allocating call instruction, as the module's ELF file numbers it.
    pub offset: u64,
    /// The short form of where it is: `parse.c:41`, or `libjq.so.1+0x2a1f3`.
    pub location: String,
    /// The text of its line, trimmed, if a profile holds it.
    pub source: Option<String>,
    /// Its number among the sites of its function, from 0, in the order of the source or the code.
    pub ordinal: u32,
    /// The language of the owner.
    pub language: Language,
    /// The wrapper or library function that the owner most often called to allocate, if any.
    pub via: Option<String>,
    /// The call that the advice is about, as the source spells it: `format!`, `malloc`.
    pub call: Option<String>,
    /// How many objects were born here.
    pub objects: u64,
    /// The sum of their sizes.
    pub bytes: u64,
    /// The least size that one had at birth.
    pub min_size: u64,
    /// The largest size that one had.
    pub max_size: u64,
    /// A size that at least half of them do not pass.
    pub median_size: u64,
    /// A size that at least 99% of them do not pass.
    pub p99_size: u64,
    /// Objects by size, in bytes.
    pub sizes: Vec<Bin>,
    /// Objects by the later births on their stack that they lived to see. Empty for format 1.
    pub lifetimes: Vec<Bin>,
    /// Calls of `realloc` on them.
    pub reallocations: u64,
    /// All calls of the allocator for them: allocations, reallocations and frees.
    pub calls: u64,
    /// How many were born and died inside the library call, where the owner cannot move them.
    pub temporaries: u64,
    /// How many lost their last reference without a `free`, and are no garbage collector's.
    pub leaked: u64,
    /// How many were alive when their process ended, or were not seen to end.
    pub alive_at_exit: u64,
    /// How many died before their owner's call ended, if native code keeps nothing.
    pub stackable_objects: u64,
    /// How many turned out to be alive after their count said that they were dead.
    pub revived: u64,
    /// Whether it is stackable even if native code keeps what it is handed. `None` without counts.
    pub conservative: Option<bool>,
    /// Whether it is stackable if native code keeps nothing.
    pub optimistic: bool,
    /// The two verdicts as one.
    pub verdict: Verdict,
    /// What stands between the site and a better verdict, as short phrases, the weightiest first.
    /// Empty if it has the best verdict that the mode can give.
    pub why: Vec<String>,
    /// What the verdicts rest on.
    pub deaths: Deaths,
    /// An upper bound on the objects alive at once in one call of the owner.
    pub max_live_per_frame: u64,
    /// The same for their bytes.
    pub max_bytes_per_frame: u64,
    /// If the owner is part of a recursion, an upper bound on the frames that this took at a birth.
    pub recursion_depth: Option<u64>,
    /// The functions that called the owner, the most objects first.
    pub callers: Vec<Caller>,
    /// Where its objects died, the most common first. The owner stands for any home at or below it.
    pub homes: Vec<Home>,
    /// Why objects outlived the owner, the most common first.
    pub escapes: Vec<Escape>,
    /// The native functions that could have kept its objects, the most common first.
    pub native_calls: Vec<NativeCall>,
    /// The story of its objects, from birth to death.
    pub steps: Vec<Step>,
    /// What to change.
    pub advice: Advice,
    /// Its distinct call stacks. Empty unless [`Options::stacks`](crate::Options::stacks) is set.
    #[serde(skip)]
    pub stacks: Vec<Stack>,
}

/// The language that advice speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Language {
    /// C, or one that is not known.
    C,
    /// C++.
    #[serde(rename = "c++")]
    Cpp,
    /// Rust.
    Rust,
}

/// The objects of a site whose owner was called by one function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Caller {
    /// Its name.
    pub function: String,
    /// How many objects.
    pub objects: u64,
    /// Those that died before the owner's call ended.
    pub stackable_objects: u64,
    /// Those that died there or in a near caller.
    pub near_objects: u64,
}

/// The strongest assumption under which a site is stackable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Under both.
    Conservative,
    /// Only if native code keeps nothing. The best there is without counts.
    Optimistic,
    /// Under neither.
    NotStackable,
}

/// The deaths of a site's objects, by how they were found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Deaths {
    /// By `free`.
    pub freed: u64,
    /// By the loss of the last reference, or by the scan at exit.
    pub counted: u64,
}

impl Deaths {
    /// What the verdicts rest on, in a word or three.
    pub fn basis(self) -> &'static str {
        match (self.freed, self.counted) {
            (0, 0) => "none",
            (_, 0) => "freed",
            (0, _) => "counted",
            _ => "freed and counted",
        }
    }
}

/// A function in whose calls some of a site's objects were born and died.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Home {
    /// Its name.
    pub function: String,
    /// How many objects.
    pub objects: u64,
}

/// Objects that outlived their owner in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Escape {
    /// The farthest place that ever held them.
    pub reason: EscapeReason,
    /// How many.
    pub objects: u64,
}

/// The farthest place that ever held an object, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EscapeReason {
    /// None was seen.
    Unknown,
    /// A caller, by value or through an out-parameter.
    Returned,
    /// Another object.
    Heap,
    /// A global or a thread-local.
    Global,
    /// Another thread.
    Thread,
}

impl EscapeReason {
    /// The word that JSON uses.
    pub fn name(self) -> &'static str {
        match self {
            EscapeReason::Unknown => "unknown",
            EscapeReason::Returned => "returned",
            EscapeReason::Heap => "heap",
            EscapeReason::Global => "global",
            EscapeReason::Thread => "thread",
        }
    }
}

/// A native function that was handed, or could reach, some of a site's objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NativeCall {
    /// Its name.
    pub function: String,
    /// How many objects.
    pub objects: u64,
}

/// One call stack of a site, with its weights.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stack {
    /// Indexes into [`Report::frame_names`](crate::Report::frame_names), from the outermost
    /// function to the owner, inlined calls included.
    pub frames: Vec<u32>,
    /// How many objects were born under it.
    pub objects: u64,
    /// The sum of their sizes.
    pub bytes: u64,
}
