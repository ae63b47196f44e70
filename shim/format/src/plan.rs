//! The *plan*, which tells the shim what to serve from regions, and the records of what came of it.
//!
//! ```text
//! plan = Header | a module_key for each module | Node | Node | ...
//! ```
//!
//! The nodes form two tries of chains, innermost frame first. Only the release that wrote a plan
//! reads it.

use crate::records::record;
use crate::{Place, Record};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The environment variable that holds the plan's path.
pub const VARIABLE: &str = "STACKABLE_PLAN";

/// The root of the chains of stackable sites.
pub const STACKABLE: u32 = 0;
/// The root of the chains of clusters.
pub const CLUSTERED: u32 = 1;
/// The number of the first [`Node`].
pub const FIRST_NODE: u32 = 2;
/// No target, or no frame.
pub const NONE: u32 = u32::MAX;

/// The start of a plan.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    /// How many modules follow. The places of nodes number them from 1.
    pub modules: u32,
    /// 1 if what is released is overwritten.
    pub poison: u16,
    /// 1 if, at the end of its frame, an object is known to be dead by a death that has doubts.
    pub optimistic: u16,
}

/// One more frame of a chain.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Node {
    /// Its return address.
    pub place: Place,
    /// The node of the next frame in, or a root.
    pub parent: u32,
    /// The site or cluster of the objects whose chains start like this; [`NONE`] if more frames
    /// must tell.
    pub target: u32,
    /// The index in the chain of the frame whose end releases them; [`NONE`] for the process's.
    pub frame: u32,
    /// 1 if the profile has revivals among them, which puts their counted deaths in doubt.
    pub has_revivals: u32,
}

/// What a plan knows a module by: a hash (FNV-1a) of its build id or, without one, of its path.
pub fn module_key(path: &str, build_id: &[u8]) -> u64 {
    let name = match build_id {
        [] => path.as_bytes(),
        id => id,
    };
    name.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

record! {
    /// The most bytes that one process's regions held, padding and dead objects included.
    Peaks = 40 {
        /// The regions of all frames together.
        pub frames: u64,
        /// Any one of them.
        pub largest: u64,
        /// The mature space.
        pub mature: u64,
        /// What was kept for survivors after their frames had ended.
        pub kept: u64,
    }
}

record! {
    /// What became of the objects of one site or cluster.
    Served = 41 {
        /// A [`Node::target`].
        pub target: u64,
        /// How many were served from regions.
        pub objects: u64,
        /// The sum of their sizes at birth.
        pub bytes: u64,
        /// The allocations, reallocations and frees that never reached the allocator.
        pub calls: u64,
        /// How many were released because they were freed.
        pub freed: u64,
        /// How many were released because of a counted death.
        pub counted: u64,
        /// How many were not known to be dead when their frame ended.
        pub survivors: u64,
        /// How many were left to the allocator after all.
        pub declined: u64,
        /// How many were seen to be used after their release.
        pub misused: u64,
    }
}
