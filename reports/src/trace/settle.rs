//! Corrects a trace by what only its later events show. A death that a revival takes back is
//! dropped, and one that was found late moves back to the end of the object's home.

use super::{Trace, lanes};
use crate::Error;
use rustc_hash::FxHashMap;
use stackable_format::trace::{Event, Object, Serial};
use std::collections::BinaryHeap;

/// What to do about one object. Those of a stack are sorted, so an object's revivals come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Correction {
    Revived,
    DiesWith { home: u32 },
}

/// A trace that can be replayed any number of times.
pub struct Settled<'a> {
    trace: Trace<'a>,
    /// By stack, and then by [`Serial::births`].
    corrections: FxHashMap<u32, Vec<(u64, Correction)>>,
    /// Births, reallocations, deaths, stores and exits.
    pub events: u64,
    pub late_deaths: u64,
    pub revivals: u64,
}

impl<'a> Settled<'a> {
    pub fn new(trace: Trace<'a>) -> Result<Settled<'a>, Error> {
        let mut corrections = FxHashMap::<u32, Vec<_>>::default();
        let (mut events, mut late_deaths, mut revivals) = (0u64, 0, 0);
        let mut correct = |serial: Serial, correction| {
            (corrections.entry(serial.stack).or_default()).push((serial.births, correction));
        };
        let read = lanes::merge(trace, |event, _| match event {
            Event::Switch(_) => {}
            Event::Revival(serial) => {
                revivals += 1;
                correct(serial, Correction::Revived);
            }
            Event::LateDeath { serial, home, .. } => {
                (events, late_deaths) = (events + 1, late_deaths + 1);
                correct(serial, Correction::DiesWith { home });
            }
            _ => events += 1,
        });
        read.map_err(|fault| fault.at(&trace.traces.path))?;
        corrections.values_mut().for_each(|it| it.sort_unstable());
        Ok(Settled {
            trace,
            corrections,
            events: events.saturating_sub(revivals),
            late_deaths,
            revivals,
        })
    }

    /// Visits the events, a few at a time. None is an epoch, a late death or a revival.
    pub fn replay(&self, mut visit: impl FnMut(&[Event])) -> Result<(), Error> {
        const AT_ONCE: usize = 512;
        let mut corrector = Corrector {
            corrections: &self.corrections,
            ahead: &[],
            stack: 0,
            revived: FxHashMap::default(),
            doomed: FxHashMap::default(),
            homes: FxHashMap::default(),
            settled: Vec::new(),
        };
        let read = lanes::merge(
            self.trace,
            #[inline(always)]
            |event, next| {
                corrector.take(event, next);
                if corrector.settled.len() >= AT_ONCE {
                    visit(&corrector.settled);
                    corrector.settled.clear();
                }
            },
        );
        visit(&corrector.settled);
        read.map_err(|fault| fault.at(&self.trace.traces.path))
    }
}

struct Corrector<'a> {
    corrections: &'a FxHashMap<u32, Vec<(u64, Correction)>>,
    /// Those of the current stack's objects that are yet to be born.
    ahead: &'a [(u64, Correction)],
    stack: u32,
    /// How many more deaths of a live object are none.
    revived: FxHashMap<Object, usize>,
    /// The live objects that die with their homes, and the same by stack, deepest home first.
    doomed: FxHashMap<Object, Serial>,
    homes: FxHashMap<u32, BinaryHeap<(u32, Object, Serial)>>,
    settled: Vec<Event>,
}

impl Corrector<'_> {
    #[inline(always)]
    fn take(&mut self, event: Event, next: Serial) {
        match event {
            Event::Switch(next) => {
                let all = self.corrections.get(&next.stack).map_or(&[][..], |it| it);
                self.ahead = &all[all.partition_point(|it| it.0 < next.births)..];
                self.stack = next.stack;
            }
            Event::Birth { object, .. }
                if self.ahead.first().is_some_and(|it| it.0 <= next.births) =>
            {
                self.expect(object, next)
            }
            Event::Exit { depth } if !self.doomed.is_empty() => self.end_homes(depth),
            Event::Death { object } if !self.revived.is_empty() && self.is_revived(object) => {
                return;
            }
            Event::LateDeath { object, serial, .. } => {
                // Its home's exit is still to come if its stack has seen no birth since.
                let is_live = self.doomed.remove(&object).is_some() || self.was_revived(serial);
                if !self.is_revived(object) && is_live {
                    self.settled.push(Event::Death { object });
                }
                return;
            }
            Event::Revival(_) => return,
            _ => {}
        }
        self.settled.push(event);
    }

    #[cold]
    fn expect(&mut self, object: Object, serial: Serial) {
        let count = self.ahead.iter().take_while(|it| it.0 <= serial.births);
        let (own, ahead) = self.ahead.split_at(count.count());
        self.ahead = ahead;
        let revivals = own.iter().filter(|it| it.1 == Correction::Revived).count();
        if revivals > 0 {
            self.revived.insert(object, revivals);
        } else if let [(_, Correction::DiesWith { home })] = *own {
            self.doomed.insert(object, serial);
            (self.homes.entry(serial.stack).or_default()).push((home, object, serial));
        }
    }

    fn was_revived(&self, serial: Serial) -> bool {
        let wanted = (serial.births, Correction::Revived);
        (self.corrections.get(&serial.stack)).is_some_and(|all| all.binary_search(&wanted).is_ok())
    }

    /// Whether this death of the object is taken back.
    fn is_revived(&mut self, object: Object) -> bool {
        let left = self.revived.remove(&object).unwrap_or(0);
        if left > 1 {
            self.revived.insert(object, left - 1);
        }
        left > 0
    }

    fn end_homes(&mut self, depth: u32) {
        let Some(homes) = self.homes.get_mut(&self.stack) else {
            return;
        };
        while let Some(&(_, object, serial)) = homes.peek().filter(|it| it.0 > depth) {
            homes.pop();
            if self.doomed.get(&object) == Some(&serial) {
                self.doomed.remove(&object);
                self.settled.push(Event::Death { object });
            }
        }
    }
}
