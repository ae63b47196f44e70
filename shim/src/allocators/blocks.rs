//! Which blocks lie inside which. It is kept only in a process that has pools.
//!
//! Blocks of one level never overlap. A block of the next level lies inside one of this level.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Where a block came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub layer: u32,
    /// The pool's address, or 0.
    pub pool: usize,
}

#[derive(Debug, PartialEq)]
pub struct Held<T> {
    pub range: Range<usize>,
    pub source: Source,
    pub value: T,
}

pub struct Blocks<T> {
    levels: Vec<BTreeMap<usize, Held<T>>>,
    /// The level and start of each block that has a pool.
    by_source: BTreeSet<(Source, usize, usize)>,
}

impl<T> Blocks<T> {
    pub const fn new() -> Self {
        Blocks {
            levels: Vec::new(),
            by_source: BTreeSet::new(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Held<T>> {
        self.levels.iter().flat_map(BTreeMap::values)
    }

    /// Finds the level for a new block, and takes out those whose memory it shows to have been
    /// handed out again. `host` gets each block that it lies in.
    pub fn make_room(
        &mut self,
        range: &Range<usize>,
        source: Source,
        mut host: impl FnMut(&mut Held<T>),
    ) -> (usize, Vec<Held<T>>) {
        let mut level = 0;
        while let Some(around) = self.at_or_before(level, range.start)
            && around.range.end >= range.end
            && around.source != source
        {
            host(around);
            level += 1;
        }
        (level, self.take_within(level, range))
    }

    /// Adds a block for which room has been made.
    pub fn insert(&mut self, level: usize, held: Held<T>) {
        if level == self.levels.len() {
            self.levels.push(BTreeMap::new());
        }
        if held.source.pool != 0 {
            (self.by_source).insert((held.source, level, held.range.start));
        }
        self.levels[level].insert(held.range.start, held);
    }

    /// The last block of a level that starts no later than an address.
    pub fn at_or_before(&mut self, level: usize, address: usize) -> Option<&mut Held<T>> {
        let found = self.levels.get_mut(level)?.range_mut(..=address);
        found.into_iter().next_back().map(|(_, held)| held)
    }

    /// The first block of a level that starts in a range.
    pub fn first_in(&self, level: usize, range: Range<usize>) -> Option<&Held<T>> {
        (self.levels.get(level)?.range(range).next()).map(|(_, held)| held)
    }

    /// Takes out the innermost block of a layer that starts at an address, and gives its level.
    pub fn take(&mut self, layer: u32, start: usize) -> Option<(usize, Held<T>)> {
        let is_wanted = |held: &Held<T>| held.source.layer == layer;
        let level = (self.levels.iter()).rposition(|it| it.get(&start).is_some_and(is_wanted))?;
        Some((level, self.remove(level, start)?))
    }

    fn remove(&mut self, level: usize, start: usize) -> Option<Held<T>> {
        let held = self.levels[level].remove(&start)?;
        if held.source.pool != 0 {
            self.by_source.remove(&(held.source, level, start));
        }
        Some(held)
    }

    /// Takes out the blocks of this level and deeper that overlap a range, and those inside them.
    pub fn take_within(&mut self, level: usize, range: &Range<usize>) -> Vec<Held<T>> {
        let (mut taken, mut range) = (Vec::new(), range.clone());
        for level in level..self.levels.len() {
            while let Some(held) = self.at_or_before(level, range.end - 1)
                && held.range.end > range.start
            {
                let found = held.range.clone();
                taken.extend(self.remove(level, found.start));
                range = range.start.min(found.start)..range.end.max(found.end);
            }
        }
        taken
    }

    /// Takes out the blocks of one pool of a layer, or of all of it, and those inside them.
    pub fn take_pool(&mut self, layer: u32, pool: Option<usize>) -> Vec<Held<T>> {
        let places: Vec<(usize, usize)> = match pool {
            Some(pool) => {
                let source = Source { layer, pool };
                let found = self
                    .by_source
                    .range((source, 0, 0)..(source, usize::MAX, 0));
                found.map(|&(_, level, start)| (level, start)).collect()
            }
            None => (self.levels.iter().enumerate())
                .flat_map(|(level, blocks)| blocks.values().map(move |held| (level, held)))
                .filter(|(_, held)| held.source.layer == layer)
                .map(|(level, held)| (level, held.range.start))
                .collect(),
        };
        let mut taken = Vec::new();
        for (level, start) in places {
            if let Some(held) = self.remove(level, start) {
                taken.extend(self.take_within(level + 1, &held.range));
                taken.push(held);
            }
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Returns the values of its hosts, and of those that it replaced.
    fn add(blocks: &mut Blocks<u8>, range: Range<usize>, pool: usize, value: u8) -> [Vec<u8>; 2] {
        let source = Source {
            layer: (pool != 0).into(),
            pool,
        };
        let mut hosts = Vec::new();
        let (level, gone) = blocks.make_room(&range, source, |host| hosts.push(host.value));
        let held = Held {
            range,
            source,
            value,
        };
        blocks.insert(level, held);
        [hosts, values(gone)]
    }

    fn values(held: Vec<Held<u8>>) -> Vec<u8> {
        let mut values: Vec<u8> = held.into_iter().map(|held| held.value).collect();
        values.sort_unstable();
        values
    }

    #[test]
    fn a_reset_ends_its_pool_and_the_pools_inside_it() {
        let blocks = &mut Blocks::new();
        assert_eq!(add(blocks, 100..200, 0, 1), [vec![], vec![]]);
        assert_eq!(add(blocks, 100..150, 7, 2), [vec![1], vec![]]);
        assert_eq!(add(blocks, 100..103, 8, 3), [vec![1, 2], vec![]]);
        assert_eq!(add(blocks, 150..160, 9, 4), [vec![1], vec![]]);
        assert_eq!(add(blocks, 155..158, 9, 5), [vec![1], vec![4]]);
        assert_eq!(values(blocks.take_pool(1, Some(7))), [2, 3]);
        assert_eq!(blocks.take(0, 100).unwrap().1.value, 1);
        assert_eq!(values(blocks.take_within(1, &(100..200))), [5]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn blocks_nest_or_are_apart_and_none_is_lost(added in prop::collection::vec((0..60usize, 1..30usize, 0..4usize), 1..40)) {
            let (mut blocks, mut gone) = (Blocks::new(), 0);
            for &(start, length, pool) in &added {
                gone += add(&mut blocks, start..start + length, pool, 0)[1].len();
            }
            prop_assert_eq!(gone + blocks.all().count(), added.len());
            for (number, level) in blocks.levels.iter().enumerate() {
                let ranges: Vec<_> = level.values().map(|held| &held.range).collect();
                prop_assert!(ranges.is_sorted_by(|one, next| one.end <= next.start));
                for range in ranges.into_iter().filter(|_| number > 0) {
                    let holds = |held: &Held<u8>| held.range.start <= range.start && range.end <= held.range.end;
                    prop_assert!(blocks.levels[number - 1].values().any(holds));
                }
            }
        }
    }
}
