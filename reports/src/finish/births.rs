//! Adds up the births and sizes that threads recorded apart.

use crate::profile::{Bucket, Cohort};
use stackable_format::{Births, SIZE_CLASSES, Sizes, size_class_limit};

/// Threads take back each other's counts, so a reader that misses a record may see less than none.
pub fn total(counts: impl Iterator<Item = u64>) -> u64 {
    (counts.fold(0, u64::wrapping_add) as i64).max(0) as u64
}

/// The records of one context, among some that are sorted by context.
pub fn of_context<R>(sorted: &[R], id: u32, context: fn(&R) -> u32) -> &[R] {
    let rest = &sorted[sorted.partition_point(|it| context(it) < id)..];
    &rest[..rest.partition_point(|it| context(it) == id)]
}

/// The same for a caller who goes through the contexts in order, and needs no earlier ones again.
pub fn take_context<'a, R>(rest: &mut &'a [R], id: u32, context: fn(&R) -> u32) -> &'a [R] {
    let start = rest.iter().take_while(|it| context(it) < id).count();
    let length = rest[start..]
        .iter()
        .take_while(|it| context(it) == id)
        .count();
    let taken;
    (taken, *rest) = rest[start..].split_at(length);
    taken
}

/// A cohort with no context, fates or witnesses yet. `chain` counts the recorded frames.
pub fn add_up(births: &[Births], sizes: &[Sizes], chain: u32) -> Cohort {
    let sum = |count: &dyn Fn(&Births) -> u64| total(births.iter().map(count));
    let most = |peak: fn(&Births) -> u32| births.iter().map(peak).max().unwrap_or(0);
    let own = || births.iter().filter(|it| it.objects != 0);
    let objects = sum(&|it| it.objects);
    let usual_size = own().map(|it| it.usual_size).max().unwrap_or(0);
    let max_size = sizes
        .iter()
        .map(|it| it.max_size)
        .fold(usual_size, u64::max);

    let classes = (0..if sizes.is_empty() { 0 } else { SIZE_CLASSES })
        .map(|class| total(sizes.iter().map(|it| it.objects[class])));
    let mut buckets: Vec<_> = Bucket::of_classes(classes, size_class_limit, max_size).collect();
    let usual = (buckets.iter()).fold(objects, |rest, it| rest.saturating_sub(it.objects));
    buckets.extend((usual > 0).then_some(Bucket {
        limit: usual_size,
        objects: usual,
    }));
    let deepest = most(|it| it.deepest);
    let rooms = own().map(|it| it.stack_room).filter(|&room| room > 0);
    Cohort {
        peak_live: most(|it| it.peak_live),
        peak_live_at_depth: most(|it| it.peak_live_at_depth),
        objects,
        bytes: total(sizes.iter().map(|it| it.bytes))
            .saturating_add(usual.saturating_mul(usual_size)),
        min_size: sizes
            .iter()
            .map(|it| it.min_size)
            .fold(usual_size, u64::min),
        max_size,
        reallocations: sum(&|it| it.reallocations),
        revived: sum(&|it| it.revived),
        sizes: buckets,
        lifetimes: std::array::from_fn(|class| sum(&|it| it.lifetimes[class])),
        left_out: (deepest > 0).then(|| deepest.saturating_sub(chain)),
        stack_room: rooms.min().unwrap_or(0),
        ..Cohort::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stackable_format::size_class;
    use zerocopy::FromZeros;

    #[test]
    fn objects_that_no_sizes_count_have_the_usual_size() {
        let born = Births {
            objects: 10,
            usual_size: 20,
            ..FromZeros::new_zeroed()
        };
        let mut grown = Sizes {
            bytes: 170,
            min_size: u64::MAX,
            max_size: 100,
            ..FromZeros::new_zeroed()
        };
        grown.objects[size_class(70)] = 1;
        grown.objects[size_class(100)] = 1;
        let cohort = add_up(&[Births::new_zeroed(), born], &[grown], 1);
        let sizes: Vec<_> = cohort
            .sizes
            .iter()
            .map(|it| (it.limit, it.objects))
            .collect();
        assert_eq!(sizes, [(80, 1), (100, 1), (20, 8)]);
        assert_eq!(
            (cohort.bytes, cohort.min_size, cohort.max_size),
            (330, 20, 100)
        );
    }
}
