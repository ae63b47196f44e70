//! Looks for the smallest heap that works.

use super::machine::Machine;
use super::{Kind, Replay, Way};
use crate::Error;

/// The sizes that a search tries in one replay.
const PROBES: u32 = 7;
/// A search gives up at this size.
const LARGEST_HEAP: u64 = 1 << 50;

/// Narrows each bracket until it is tight.
pub fn search(
    replay: &Replay<'_>,
    way: Way,
    searches: &mut [(&Kind, Bracket)],
) -> Result<(), Error> {
    loop {
        let probes: Vec<(usize, u64)> = (searches.iter().enumerate())
            .flat_map(|(index, it)| it.1.probes().into_iter().map(move |size| (index, size)))
            .collect();
        if probes.is_empty() {
            return Ok(());
        }
        let mut machines: Vec<_> = (probes.iter())
            .map(|&(index, size)| {
                Machine::probe(searches[index].0, size, &replay.experiment.parameters)
            })
            .collect();
        replay.spread(way, &mut machines)?;
        for (&(index, size), machine) in probes.iter().zip(&machines) {
            searches[index].1.learn(size, !machine.has_failed);
        }
    }
}

/// The smallest heap that has been seen to work, and the largest below it that does not.
#[derive(Clone, Copy, Debug)]
pub struct Bracket {
    pub fails: u64,
    pub works: Option<u64>,
}

impl Bracket {
    /// Sizes must come in rising order.
    pub fn learn(&mut self, size: u64, works: bool) {
        if self.works.is_none_or(|least| size < least) {
            match works {
                true => self.works = Some(size),
                false => self.fails = self.fails.max(size),
            }
        }
    }

    /// The sizes to try next, rising.
    fn probes(&self) -> Vec<u64> {
        let low = self.fails.max(1) as f64;
        let ratio = match self.works {
            Some(works) if works as f64 <= low * 1.01 => return Vec::new(),
            Some(works) => (works as f64 / low).powf(1.0 / f64::from(PROBES + 1)),
            None => 4.0,
        };
        let mut sizes: Vec<u64> = (1..=PROBES)
            .map(|step| ((low * ratio.powi(step as i32)) as u64).max(self.fails + 1))
            .filter(|&size| size < self.works.unwrap_or(LARGEST_HEAP))
            .collect();
        sizes.dedup();
        sizes
    }
}
