//! What a profile holds. These types are the file format: see `file::VERSION`.
//!
//! Every `u32` that names something is an index, which `validate` has checked.

use super::Launch;
use crate::{Collected, End};
use serde::{Deserialize, Serialize};
use stackable_format::{Ending, Escape, Event, LIFETIME_CLASSES, Role, Stop};

/// Stores one of the recording's enums as its code.
macro_rules! by_code {
    ($module:ident, $name:ident) => {
        pub(super) mod $module {
            use serde::{Deserialize, Deserializer, Serializer, de::Error};
            use stackable_format::$name;

            pub fn serialize<S: Serializer>(value: &$name, out: S) -> Result<S::Ok, S::Error> {
                out.serialize_u8(*value as u8)
            }

            pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<$name, D::Error> {
                $name::from_code(u8::deserialize(input)?).ok_or(D::Error::custom("unknown code"))
            }
        }
    };
}
by_code!(role, Role);
by_code!(stop, Stop);
by_code!(ending, Ending);
by_code!(escape, Escape);
by_code!(event, Event);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub launch: Option<Launch>,
    pub lost_processes: u32,
    /// Function names and source paths.
    pub names: Vec<String>,
    pub modules: Vec<Module>,
    pub places: Vec<Place>,
    pub processes: Vec<Process>,
    /// A table of its own in the file.
    #[serde(skip)]
    pub sources: Vec<Source>,
    /// So is this.
    #[serde(skip)]
    pub missed: Vec<Missed>,
    /// And this.
    #[serde(skip)]
    pub collected: Option<Collected>,
}

/// An allocator's function, some or all of whose calls were not seen; or a whole program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Missed {
    pub why: Why,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Why {
    /// The user's description, which stands in place of the function, could not be read.
    Unsound,
    NotFound,
    Refused,
    Inlined,
    NeverCalled,
    /// What the user named as its size cannot be one.
    Misread,
    /// It is a program that was started without the shim.
    Unrecorded,
}

/// The parts of a source file that lie around places.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The name that calls have as their `file`.
    pub file: u32,
    /// Each with its number, in order. They have no line ends.
    pub lines: Vec<(u32, String)>,
}

/// An ELF file, however many processes loaded it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
    pub build_id: Vec<u8>,
    #[serde(with = "role")]
    pub role: Role,
    pub is_program: bool,
    /// Whether rustc is known to have built it.
    pub is_rust: bool,
    /// Why its places have no symbols.
    pub fault: Option<FileFault>,
}

/// What kept a module's file from being used when the recording was finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FileFault {
    Unreadable,
    Changed,
    /// Its symbols were read, but not its debug information.
    BadDebugInfo,
}

/// The address just after a call, or after a jump that ended a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// `None` for generated code.
    pub module: Option<u32>,
    pub offset: u64,
    /// The machine function, then the calls inlined into it from the outermost in. Never empty.
    /// An index into it is a *level*.
    pub calls: Vec<Call>,
    pub size: SizeOrigin,
    /// The name of what is called, if that is an allocator or an import and the code shows it.
    pub callee: Option<u32>,
    pub element: Option<Element>,
    /// It follows a jump, so no real stack has a frame for it. Format 1 does not say.
    pub is_jump: bool,
}

/// What the innermost call of a place that allocates for a container has an array of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Element {
    /// The level of that call.
    pub level: u16,
    pub name: u32,
    pub size: u64,
}

/// A function, and the line that it has reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub function: u32,
    pub file: Option<u32>,
    pub line: Option<u32>,
}

/// Where the machine function gets the size that it asks for at a place. Where paths differ, the
/// greatest holds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum SizeOrigin {
    /// It is not known which argument of the call is a size, if any is.
    #[default]
    Unknown,
    Constant,
    /// From memory, or from another call.
    Computed,
    /// From its own parameters, at least in part.
    Parameter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub executable: String,
    pub quick: bool,
    pub finished: bool,
    /// Bits of [`blind`].
    pub blind: u8,
    #[serde(with = "stop")]
    pub stop: Stop,
    pub modules: Vec<u32>,
    /// A parent comes before its children, so within a chain a greater index is farther in.
    pub contexts: Vec<Context>,
    pub cohorts: Vec<Cohort>,
    /// In the order of their contexts, each of which has one at most.
    pub spans: Vec<Span>,
    pub merged: Option<Merged>,
}

/// How long the calls made from a context last. Short ones have no span.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub context: u32,
    /// The most births that one call was seen to span. Samples may miss its last few.
    pub longest: u64,
    /// How many calls were seen. Samples miss short ones.
    pub calls: u32,
}

impl Span {
    /// Leaves one for each context, in order.
    pub fn tidy(spans: &mut Vec<Span>) {
        spans.sort_unstable_by_key(|it| it.context);
        spans.dedup_by(|next, kept| {
            if next.context == kept.context {
                kept.longest = kept.longest.max(next.longest);
                kept.calls = kept.calls.saturating_add(next.calls);
            }
            next.context == kept.context
        });
    }
}

/// What a process of a merged profile stands for. Its `pid` and `parent` are its first member's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    /// What the members' launchers ran.
    pub command: String,
    #[serde(with = "StoredEnd")]
    pub end: End,
    pub members: Vec<Member>,
}

/// One of the processes whose objects were added up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub pid: u32,
    pub parent: u32,
    pub objects: u64,
    pub bytes: u64,
}

/// [`End`] without the tags that it has in JSON.
#[derive(Serialize, Deserialize)]
#[serde(remote = "End")]
enum StoredEnd {
    Status(i32),
    Signal(i32),
    Exited,
    Exec,
    Unseen,
}

/// Why some of a process's objects may be out of sight.
pub mod blind {
    /// The executable defines `malloc`.
    pub const OWN_MALLOC: u8 = 1;
    /// It holds a known allocator under other names.
    pub const LINKED_ALLOCATOR: u8 = 2;
    /// It is written in Rust, and none of its own code called `malloc`.
    pub const GLOBAL_ALLOCATOR: u8 = 4;
    /// A limit on address space left some memory without a shadow.
    pub const OUT_OF_SHADOW: u8 = 8;
}

/// A frame in the tree of calling contexts. The shim's frames are gone, and the functions that
/// ended in a jump have theirs back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Context {
    pub parent: Option<u32>,
    pub place: u32,
    /// Frames of a recursion are left out between it and its parent.
    pub gap: bool,
    /// It is outermost only because its caller could not be followed.
    pub cut: bool,
}

/// The objects born in one context.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cohort {
    pub context: u32,
    pub peak_live: u32,
    pub peak_live_at_depth: u32,
    pub objects: u64,
    pub bytes: u64,
    pub min_size: u64,
    pub max_size: u64,
    pub reallocations: u64,
    pub revived: u64,
    pub sizes: Vec<Bucket>,
    /// Objects by [`stackable_format::lifetime_class`]. All 0 in a run of format 1.
    pub lifetimes: [u64; LIFETIME_CLASSES],
    /// The most machine frames that the gaps of its chain left out. Format 1 does not say.
    pub left_out: Option<u32>,
    /// The bytes of stack that were left at the deepest birth, or 0 if that is not known.
    pub stack_room: u64,
    /// These add up to `objects` at most. The rest were not seen to end.
    pub fates: Vec<Fate>,
    pub witnesses: Vec<Witness>,
    /// The contexts of objects that they were stored in.
    pub holders: Vec<u32>,
    /// The births that their outermost home was seen to span after the last of them had died.
    pub idle: u64,
}

/// Objects of about one size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    /// None is larger.
    pub limit: u64,
    pub objects: u64,
}

impl Bucket {
    /// The classes that are not empty. `limit` gives each one's largest size.
    pub fn of_classes(
        classes: impl IntoIterator<Item = u64>,
        limit: fn(usize) -> u64,
        max_size: u64,
    ) -> impl Iterator<Item = Bucket> {
        let used = classes.into_iter().enumerate().filter(|it| it.1 > 0);
        used.map(move |(class, objects)| Bucket {
            limit: limit(class).min(max_size),
            objects,
        })
    }
}

/// Something that happened to one object of a cohort. No verdict rests on it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    #[serde(with = "event")]
    pub event: Event,
    /// The context in which it happened.
    pub context: u32,
    /// The context in which the object that it was stored in was born.
    pub holder: Option<u32>,
    /// For a `free`, the machine frame in the cohort's chain that was the home.
    pub home: Option<u32>,
    /// The name of the global that it was stored in, or of the native function that got it.
    pub name: Option<u32>,
}

/// Objects of a cohort that ended in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fate {
    pub home: Option<Home>,
    #[serde(with = "ending")]
    pub ending: Ending,
    #[serde(with = "escape")]
    pub escape: Escape,
    /// Bits of [`stackable_format::doubt`].
    pub doubts: u8,
    /// The name of the native function behind a doubt.
    pub native_call: Option<u32>,
    pub objects: u64,
}

/// A call in the chain of a cohort.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Home {
    pub context: u32,
    /// The innermost level of its place that is shown to hold birth and death in one call.
    pub level: u16,
    /// The innermost level that may have. It is at least `level`.
    pub possible_level: u16,
    /// The true home is a frame of a recursion that is left out, no farther out than this.
    pub folded: bool,
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Module {
    /// Whether it is a language's runtime or an allocator, and so never the user's by default.
    pub fn is_runtime(&self) -> bool {
        const LIBRARIES: [&str; 8] = [
            "libstdc++.so",
            "libc++.so",
            "libc++abi.so",
            "libunwind.so",
            "libstd-",
            "libgomp.so",
            "libgc.so",
            "libgccpp.so",
        ];
        let name = file_name(&self.path);
        !self.is_program
            && (matches!(self.role, Role::Runtime | Role::Allocator | Role::Shim)
                || LIBRARIES.iter().any(|library| name.starts_with(library)))
    }
}
