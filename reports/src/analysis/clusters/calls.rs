//! How much of the allocation clock the calls of a process span.

use crate::analysis::chains::{Chains, Position};
use crate::analysis::tallies::{CallKey, call_key};
use crate::profile::Run;
use rustc_hash::FxHashMap;

pub struct Calls<'a> {
    /// Its place among the processes of the analysis.
    process: usize,
    chains: &'a Chains<'a>,
    by_context: Vec<Sampled>,
    /// The births during the calls of a function from one context, if some are long.
    births: FxHashMap<(CallKey, u32), u64>,
    all_births: u64,
}

/// What samples saw of the machine frame that a context is a place in. Short calls give zeros.
#[derive(Clone, Copy, Default)]
struct Sampled {
    longest: u64,
    calls: u32,
    /// The longest call of any frame of the chain.
    longest_around: u64,
}

/// The calls of one function from one context, or else a process.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    /// Tells it from all others.
    pub id: (usize, Option<(CallKey, u32)>),
    /// The births during all of them.
    pub births: u64,
    /// Those during the longest.
    pub longest: u64,
    /// How many samples saw, along with those of other functions from the same place.
    seen: u32,
}

impl Extent {
    /// An estimate of how many there were. Short calls beside a dominant one do not count.
    pub fn calls(&self) -> u64 {
        match (self.births + self.longest / 2) / self.longest.max(1) {
            ..=1 => 1,
            if_all_were_longest => u64::from(self.seen).max(if_all_were_longest),
        }
    }
}

impl<'a> Calls<'a> {
    pub fn new(index: usize, run: &Run, chains: &'a Chains<'a>) -> Self {
        let process = chains.process;
        let spans: FxHashMap<_, _> = process.spans.iter().map(|it| (it.context, it)).collect();
        let mut by_context = Vec::<Sampled>::with_capacity(process.contexts.len());
        for context in &process.contexts {
            let sampled = context.parent.map(|parent| {
                let outer = by_context[parent as usize];
                // What a function jumps to takes over its frame.
                if chains.place(run, parent).is_jump {
                    return outer;
                }
                let (longest, calls) = spans
                    .get(&parent)
                    .map_or((0, 0), |it| (it.longest, it.calls));
                Sampled {
                    longest,
                    calls,
                    longest_around: outer.longest_around.max(longest),
                }
            });
            by_context.push(sampled.unwrap_or_default());
        }
        let mut below = vec![0; process.contexts.len()];
        for cohort in &process.cohorts {
            below[cohort.context as usize] += cohort.objects;
        }
        let mut births = FxHashMap::default();
        for (index, context) in process.contexts.iter().enumerate().rev() {
            if let Some(parent) = context.parent {
                below[parent as usize] += below[index];
            }
            if by_context[index].longest > 0 {
                let context = index as u32;
                for level in 0..=chains.tip(context).level {
                    let key = key(chains, Position { context, level });
                    *births.entry(key).or_default() += below[index];
                }
            }
        }
        Calls {
            process: index,
            chains,
            by_context,
            births,
            all_births: process.cohorts.iter().map(|it| it.objects).sum(),
        }
    }

    /// Of the call at a position. It is empty if no call of the machine frame was long.
    pub fn at(&self, at: Position) -> Extent {
        let Sampled { longest, calls, .. } = self.by_context[at.context as usize];
        if longest == 0 {
            return Extent::default();
        }
        let key = key(self.chains, at);
        let births = self.births[&key];
        Extent {
            id: (self.process, Some(key)),
            births,
            longest: longest.min(births),
            seen: calls,
        }
    }

    /// Of the process. A merged one counts as a call for each member.
    pub fn whole(&self) -> Extent {
        let merged = self.chains.process.merged.as_ref();
        Extent {
            id: (self.process, None),
            births: self.all_births,
            longest: self.all_births / merged.map_or(1, |it| it.members.len() as u64),
            seen: 0,
        }
    }

    /// The length of the run on the clock of a context's own stack.
    pub fn longest_around(&self, context: u32) -> u64 {
        self.by_context[context as usize].longest_around
    }
}

fn key(chains: &Chains<'_>, at: Position) -> (CallKey, u32) {
    (call_key(chains, at), chains.frame(at).function)
}
