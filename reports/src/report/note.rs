//! Limits on what a report can say.

use serde::Serialize;

/// Something that limits the result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    /// What sort of limit it is. A report has at most one note of each kind.
    pub kind: NoteKind,
    /// Whether its kind [is grave](NoteKind::is_grave).
    pub warning: bool,
    /// The cause, its effect and any cure, in whole sentences on one line.
    pub text: String,
}

/// The sorts of [`Note`], the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    /// No process was recorded: the shim was never loaded.
    NothingRecorded,
    /// An executable has an allocator of its own, whose objects are out of sight.
    OwnMalloc,
    /// Some calls of an allocator's function were not seen, or one that was named was not found.
    MissedAllocator,
    /// A process started or became a program that was not recorded.
    UnrecordedExec,
    /// Processes were recorded, but none allocated.
    NoAllocations,
    /// The shim stopped recording before a process ended.
    Stopped,
    /// A limit on address space kept some objects from being followed.
    AddressLimit,
    /// Processes are missing from the recording.
    LostProcesses,
    /// A module's file was missing or had changed when the recording was finished.
    BinaryChanged,
    /// Sites that lack their source cannot be matched for sure across the builds that were merged.
    MixedBuilds,
    /// A process ended without the scan at exit, or has not ended yet.
    NoExitScan,
    /// Some owners are unknown, since frames could not be followed.
    FramesNotFollowed,
    /// Modules ran as native code because they cannot be translated safely.
    Untranslatable,
    /// Modules ran as native code at the user's wish.
    NativeModules,
    /// No references were counted.
    Quick,
    /// Sites lie in modules without debug information.
    NoDebugInfo,
}

impl NoteKind {
    /// Whether the report misses objects or sites, so that it must not be taken for a success.
    pub fn is_grave(self) -> bool {
        self <= NoteKind::BinaryChanged
    }
}
