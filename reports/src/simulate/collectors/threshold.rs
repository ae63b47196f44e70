//! The threshold policy of Brecht and others (2001), for a nursery and for old space. A full space
//! grows rather than being collected, the more readily the more memory is left.

use super::{Collector, Heap, Kind, NURSERY, OLD, Request};
use crate::simulate::Parameters;
use crate::simulate::parameters::times;

pub const KIND: Kind = Kind {
    name: "threshold",
    about: "Two generations that grow or are collected by Brecht's thresholds",
    new: |memory, parameters| {
        let shares = thresholds(memory, parameters);
        let ladder = |available| Ladder::new(available, &shares, parameters.initial_heap);
        let young = times(memory, parameters.nursery);
        let (nursery, old) = (ladder(young), ladder(memory - young));
        let heap = Heap::new([1, 0], nursery.size);
        (Box::new(Threshold { nursery, old }), heap)
    },
};

/// The formula gives less below 16 MiB, and nothing useful below 13.
const LEAST_FIRST: f64 = 0.1;

/// As shares of the available memory, up to 1.
fn thresholds(memory: u64, parameters: &Parameters) -> Vec<f64> {
    let doublings = (memory as f64 / f64::from(1 << 20))
        .log2()
        .max(f64::EPSILON);
    let first = (1.0 - parameters.threshold_constant / doublings).max(LEAST_FIRST);
    let step = (1.0 - first) / f64::from(parameters.thresholds - 1);
    let from_top = (0..parameters.thresholds).rev();
    from_top
        .map(|steps| 1.0 - step * f64::from(steps))
        .collect()
}

/// The size of one space.
struct Ladder {
    /// In bytes.
    thresholds: Vec<u64>,
    size: u64,
    /// The size at the latest collection, and what that reclaimed.
    collected_at: u64,
    reclaimed: u64,
}

impl Ladder {
    fn new(available: u64, shares: &[f64], initial: u64) -> Ladder {
        let thresholds: Vec<u64> = shares
            .iter()
            .map(|it| (available as f64 * it).round() as u64)
            .collect();
        Ladder {
            size: initial.min(thresholds[0]),
            thresholds,
            collected_at: 0,
            reclaimed: 0,
        }
    }

    fn next(&self) -> Option<u64> {
        match *self.thresholds.iter().find(|&&it| it > self.size)? {
            first if first == self.thresholds[0] => Some(first.min((2 * self.size).max(1))),
            next => Some(next),
        }
    }

    /// Grows until `needed` fits, unless the space is to be collected first.
    fn grow(&mut self, needed: u64) -> Option<()> {
        while self.size < needed {
            let next = self.next()?;
            let is_first_arrival = self.collected_at < self.size;
            let collects = is_first_arrival || self.reclaimed > next - self.size;
            (self.size < self.thresholds[0] || !collects).then_some(())?;
            self.size = next;
        }
        Some(())
    }

    /// After a collection, grows as far as it must and can. Returns what is missing.
    fn collected(&mut self, reclaimed: u64, needed: u64) -> u64 {
        (self.collected_at, self.reclaimed) = (self.size, reclaimed);
        while let Some(next) = self.next().filter(|_| self.size < needed) {
            self.size = next;
        }
        needed.saturating_sub(self.size)
    }
}

struct Threshold {
    nursery: Ladder,
    old: Ladder,
}

impl Collector for Threshold {
    fn make_room(&mut self, heap: &mut Heap, request: Request) -> Option<u64> {
        let (old, young) = (heap.spaces[OLD], heap.spaces[NURSERY]);
        if self.nursery.grow(young.used() + request.size).is_some() {
            return Some(self.nursery.size - young.used());
        }
        // What the nursery cannot hold of a large object, old space must.
        let excess = self
            .nursery
            .collected(young.used() - young.live(), request.size);
        let promoted = young.live() + excess;
        if self.old.grow(old.used() + promoted).is_some() {
            heap.occupy(
                (old.used() + young.used() + young.live()).min(self.old.size + self.nursery.size),
            );
            heap.copy(NURSERY);
        } else {
            let missing = self
                .old
                .collected(old.used() - old.live(), old.live() + promoted);
            (missing == 0).then(|| heap.compact())?;
        }
        heap.promote();
        Some(self.nursery.size + excess)
    }

    fn footprint(&self, heap: &Heap) -> u64 {
        heap.spaces[OLD].used() + heap.spaces[NURSERY].used()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hundredths(memory: u64) -> Vec<u32> {
        let shares = thresholds(memory, &Parameters::default()).into_iter();
        shares.map(|it| (it * 100.0).round() as u32).collect()
    }

    #[test]
    fn the_ladder_for_64_mib_is_the_published_one() {
        assert_eq!(hundredths(64 << 20), [40, 52, 64, 76, 88, 100]);
    }

    #[test]
    fn little_memory_still_has_a_ladder() {
        for memory in [0, 1 << 10, 1 << 20, 12 << 20] {
            assert_eq!(hundredths(memory), [10, 28, 46, 64, 82, 100]);
        }
    }

    #[test]
    fn a_space_is_collected_at_a_first_arrival_and_then_while_that_pays() {
        let mut ladder = Ladder::new(100, &[0.4, 0.52, 0.64, 1.0], 6);
        let mut arrive = |reclaimed| {
            let collects = ladder.grow(ladder.size + 1).is_none();
            if collects {
                ladder.collected(reclaimed, 0);
            }
            (collects, ladder.size)
        };
        let doubling = [0; 3].map(&mut arrive);
        assert_eq!(doubling, [(false, 12), (false, 24), (false, 40)]);
        let at_first = [13, 12, 0].map(&mut arrive);
        assert_eq!(at_first, [(true, 40), (true, 40), (false, 52)]);
        let later = [0; 6].map(&mut arrive);
        let sizes = [52, 64, 64, 100, 100, 100];
        assert_eq!(later.map(|it| it.1), sizes);
        assert_eq!(later.map(|it| it.0), [true, false, true, false, true, true]);
    }
}
