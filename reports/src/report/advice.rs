//! What a report advises.

use serde::Serialize;

/// What one call of the allocator is taken to cost. It is a round figure for glibc's on small
/// blocks, with the container's code around it, and not a measurement of the profiled program.
pub const NANOSECONDS_PER_CALL: f64 = 15.0;

/// What to change at a site.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Advice {
    /// The sort of change.
    pub kind: AdviceKind,
    /// The change with its numbers, or why there is none, in whole sentences on one line. Code
    /// stands between backticks.
    pub text: String,
    /// How many objects the change would keep from the allocator.
    pub objects_saved: u64,
    /// Their allocations, reallocations and frees.
    pub calls_saved: u64,
    /// An estimate of the time that those take, at [`NANOSECONDS_PER_CALL`].
    pub seconds_saved: f64,
    /// The stack that the change would take, over all levels of a recursion.
    pub stack_bytes: u64,
    /// Whether the change is safe even if native code keeps what it is handed.
    pub conservative: bool,
}

/// The sorts of [`Advice`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AdviceKind {
    /// One small fixed size, never reallocated, one or a few at a time.
    Local,
    /// Sizes vary, and most are small.
    InlineBuffer,
    /// They die in the frame, but are too many or too large for a stack.
    Arena,
    /// Not stackable here, but every object dies in a near caller.
    Hoist,
    /// Leave it on the heap.
    #[default]
    None,
}

impl AdviceKind {
    /// The word that JSON uses.
    pub fn name(self) -> &'static str {
        match self {
            AdviceKind::Local => "local",
            AdviceKind::InlineBuffer => "inline-buffer",
            AdviceKind::Arena => "arena",
            AdviceKind::Hoist => "hoist",
            AdviceKind::None => "none",
        }
    }
}
