//! Puts the records that only format 1 has into today's.

use stackable_format::{Births, SIZE_CLASSES, Sizes, format_1, size_class};
use zerocopy::FromZeros;

/// The largest size in one of format 1's classes.
pub fn size_class_limit(class: usize) -> u64 {
    if class < format_1::SIZE_CLASSES - 1 {
        8 << class
    } else {
        u64::MAX
    }
}

/// An old class is wider than a new one. Its objects go to the new class with the same limit, so
/// no size is understated.
pub fn births(old: &format_1::Births) -> (Births, Sizes) {
    let mut objects = [0; SIZE_CLASSES];
    for (class, count) in old.sizes.into_iter().enumerate() {
        objects[size_class(size_class_limit(class))] = count;
    }
    let births = Births {
        context: old.context,
        peak_live: old.peak_live,
        peak_live_at_depth: old.peak_live_at_depth,
        objects: old.objects,
        usual_size: old.min_size.min(old.max_size),
        reallocations: old.reallocations,
        revived: old.revived,
        ..FromZeros::new_zeroed()
    };
    let sizes = Sizes {
        context: old.context,
        reserved: 0,
        bytes: old.bytes,
        min_size: old.min_size,
        max_size: old.max_size,
        objects,
    };
    (births, sizes)
}
