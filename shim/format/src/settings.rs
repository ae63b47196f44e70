//! The environment variables that steer the shim.

/// The recording's path, or a folder for it. Processes given the same path share the file. If the
/// path holds something other than a recording, `.PID` is appended. In a folder, the current one
/// by default, the name is `PROGRAM.PID.stackable`.
pub const OUTPUT: &str = "STACKABLE_OUTPUT";
/// `1` follows frames but counts no references.
pub const QUICK: &str = "STACKABLE_QUICK";
/// Globs, one a line, matched against each module's file name and whole path: these are native.
pub const NATIVE: &str = "STACKABLE_NATIVE";
/// `1` ignores what is known of the arguments that glibc's functions keep.
pub const STRICT_NATIVE: &str = "STACKABLE_STRICT_NATIVE";
/// Descriptions of the program's own allocators, one a line; see [`crate::allocators`].
pub const ALLOCATOR: &str = "STACKABLE_ALLOCATOR";
/// A pid: only a direct child of that process is recorded, and none of its own children.
pub const ONLY_CHILD_OF: &str = "STACKABLE_ONLY_CHILD_OF";
/// `1` also records a trace, unless [`QUICK`] is set.
pub const TRACE: &str = "STACKABLE_TRACE";
