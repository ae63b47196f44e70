//! Objects by size and by lifetime.

use crate::Bin;
use stackable_format::LIFETIME_CLASSES;
use std::collections::BTreeMap;

/// Objects by an upper bound on their size, so whatever is read from it errs on the large side.
#[derive(Clone, Debug, Default)]
pub struct Sizes(BTreeMap<u64, u64>);

impl Sizes {
    pub fn add(&mut self, limit: u64, objects: u64) {
        if objects > 0 {
            *self.0.entry(limit).or_default() += objects;
        }
    }

    pub fn merge(&mut self, other: &Sizes) {
        (other.0.iter()).for_each(|(&limit, &objects)| self.add(limit, objects));
    }

    /// How many objects are known to fit in `bytes`.
    pub fn within(&self, bytes: u64) -> u64 {
        self.0.range(..=bytes).map(|(_, objects)| objects).sum()
    }

    /// Each bound in order, with the number of objects within it.
    pub fn running(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().scan(0, |sum, (&limit, &objects)| {
            *sum += objects;
            Some((limit, *sum))
        })
    }

    /// A size that at least `percent` of the objects do not pass; 0 if there are none.
    pub fn percentile(&self, percent: u64) -> u64 {
        let wanted = self.within(u64::MAX) * percent;
        let found = self.running().find(|&(_, within)| within * 100 >= wanted);
        found.map_or(0, |(limit, _)| limit)
    }

    /// By powers of two, which no class of any format straddles.
    pub fn bins(&self) -> Vec<Bin> {
        let mut classes = [0; 62];
        for (limit, objects) in &self.0 {
            classes[(limit.saturating_sub(1) | 7).ilog2() as usize - 2] += objects;
        }
        bins(&classes, |class| 8 << class)
    }
}

pub fn lifetime_bins(classes: &[u64; LIFETIME_CLASSES]) -> Vec<Bin> {
    bins(classes, |class| (1 << (2 * class)) - 1)
}

/// From the first class that is not empty to the last. `limit` is never asked of the last class.
fn bins(classes: &[u64], limit: fn(usize) -> u64) -> Vec<Bin> {
    let is_used = |&objects: &u64| objects > 0;
    let start = classes.iter().position(is_used).unwrap_or(0);
    let end = classes.iter().rposition(is_used).map_or(0, |last| last + 1);
    let bin = |class: usize| Bin {
        from: class.checked_sub(1).map_or(0, |below| limit(below) + 1),
        to: if class + 1 < classes.len() {
            limit(class)
        } else {
            u64::MAX
        },
        objects: classes[class],
    };
    (start..end).map(bin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(bins: Vec<Bin>) -> Vec<(u64, u64, u64)> {
        bins.iter().map(|it| (it.from, it.to, it.objects)).collect()
    }

    #[test]
    fn percentiles_round_up_and_bins_leave_no_holes() {
        let mut sizes = Sizes::default();
        for (limit, objects) in [(16, 50), (20, 48), (100, 2)] {
            sizes.add(limit, objects);
        }
        assert_eq!([50, 98, 99].map(|it| sizes.percentile(it)), [16, 20, 100]);
        assert_eq!(
            spans(sizes.bins()),
            [(9, 16, 50), (17, 32, 48), (33, 64, 0), (65, 128, 2)]
        );
        sizes.add(u64::MAX, 1);
        assert_eq!(sizes.bins().last().unwrap().to, u64::MAX);
    }

    #[test]
    fn a_lifetime_lies_in_the_bin_of_its_class() {
        for lifetime in [0, 1, 3, 4, 1000, u64::MAX] {
            let mut classes = [0; LIFETIME_CLASSES];
            classes[stackable_format::lifetime_class(lifetime)] = 1;
            let [(from, to, 1)] = spans(lifetime_bins(&classes))[..] else {
                panic!("one object fills one bin")
            };
            assert!((from..=to).contains(&lifetime));
        }
    }
}
