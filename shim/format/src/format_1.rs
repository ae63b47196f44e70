//! What only recordings of format 1 hold. Format 2 has [`crate::Births`] and [`crate::Sizes`].

use crate::Record;
use crate::records::record;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The number of size classes in [`Births::sizes`].
pub const SIZE_CLASSES: usize = 16;

/// The class of a size: class `n` holds sizes up to `8 << n`, and the last all larger ones too.
pub const fn size_class(size: u64) -> usize {
    let class: usize = (u64::BITS - (size.saturating_sub(1) >> 3).leading_zeros()) as usize;
    if class < SIZE_CLASSES {
        class
    } else {
        SIZE_CLASSES - 1
    }
}

record! {
    /// The objects born in one context. A context may have several of these, since no two threads
    /// write to one record: add counts with wrapping, and take the extreme of the rest.
    Births = 4 {
        /// A [`crate::Context::id`].
        pub context: u32,
        /// The most that were alive at once.
        pub peak_live: u32,
        /// The most that were alive at once among those born at one depth of the real stack. It
        /// bounds one call of any frame that has no gap between it and the allocator.
        pub peak_live_at_depth: u32,
        /// Zero.
        pub reserved: u32,
        /// How many were born.
        pub objects: u64,
        /// The sum of the largest size that each had.
        pub bytes: u64,
        /// The least size at birth; `u64::MAX` if there is none.
        pub min_size: u64,
        /// The largest size that any had.
        pub max_size: u64,
        /// Calls of `realloc` on them.
        pub reallocations: u64,
        /// How many were revived.
        pub revived: u64,
        /// Objects by the [`size_class`] of their largest size.
        pub sizes: [u64; SIZE_CLASSES],
    }
}
