//! The records that clusters are found from: who holds whom, and which calls last.

use crate::Record;
use crate::records::record;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

record! {
    /// An object of one context was stored in an object of another, or of the same. A context has
    /// a bounded number of these, for its first holders, and may have one twice.
    Edge = 20 {
        /// The [`Context::id`](crate::Context::id) of the object's birth.
        pub context: u32,
        /// That of its holder's. In a forked child either may be the parent's, and so be missing.
        pub holder: u32,
    }
}

/// A call has no [`Span`] until it has seen this many births.
pub const SHORTEST_SPAN: u64 = 16;

record! {
    /// The calls made from one context, as samples of their stack saw them. Times count the births
    /// on that stack. A context may have several of these.
    Span = 21 {
        /// The [`Context::id`](crate::Context::id) whose innermost place the calls return to.
        pub context: u32,
        /// How many were seen.
        pub calls: u32,
        /// The most births that one call had seen.
        pub longest: u64,
        /// The time of the first birth in the latest call.
        pub started: u64,
        /// The time at which that was last seen running.
        pub seen: u64,
    }
}
