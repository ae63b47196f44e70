//! How much of the allocation clock the calls of a process span.

use crate::analysis::chains::{Chains, Position};
use crate::analysis::tallies::{CallKey, call_key};
use crate::profile::Run;
use rustc_hash::FxHashMap;

pub struct Calls<'a> {
    /// Its place among the processes of the analysis.
    process: usize,
    chains: &'a Chains<'a>,
    /// By context, the longest call of the machine frame that it is a place in; 0 if all are short.
    longest: Vec<u64>,
    /// The births during the calls of a function from one context, if some are long.
    births: FxHashMap<(CallKey, u32), u64>,
    all_births: u64,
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
}

impl Extent {
    /// How many calls there would be if each were as long as the longest.
    pub fn least_calls(&self) -> u64 {
        ((self.births + self.longest / 2) / self.longest.max(1)).max(1)
    }
}

impl<'a> Calls<'a> {
    pub fn new(index: usize, run: &Run, chains: &'a Chains<'a>) -> Self {
        let process = chains.process;
        let spans: FxHashMap<_, _> = (process.spans.iter())
            .map(|it| (it.context, it.longest))
            .collect();
        let mut longest = Vec::with_capacity(process.contexts.len());
        for context in &process.contexts {
            longest.push(match context.parent {
                // What a function jumps to takes over its frame.
                Some(parent) if chains.place(run, parent).is_jump => longest[parent as usize],
                Some(parent) => spans.get(&parent).copied().unwrap_or(0),
                None => 0,
            });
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
            if longest[index] > 0 {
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
            longest,
            births,
            all_births: process.cohorts.iter().map(|it| it.objects).sum(),
        }
    }

    /// Of the call at a position. It is empty if no call of the machine frame was long.
    pub fn at(&self, at: Position) -> Extent {
        let longest = self.longest[at.context as usize];
        if longest == 0 {
            return Extent::default();
        }
        let key = key(self.chains, at);
        let births = self.births[&key];
        Extent {
            id: (self.process, Some(key)),
            births,
            longest: longest.min(births),
        }
    }

    /// Of the process. A merged one counts as a call for each member.
    pub fn whole(&self) -> Extent {
        let merged = self.chains.process.merged.as_ref();
        Extent {
            id: (self.process, None),
            births: self.all_births,
            longest: self.all_births / merged.map_or(1, |it| it.members.len() as u64),
        }
    }
}

fn key(chains: &Chains<'_>, at: Position) -> (CallKey, u32) {
    (call_key(chains, at), chains.frame(at).function)
}
