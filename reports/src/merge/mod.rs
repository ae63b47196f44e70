//! Adds many profiles up into one, in memory that follows their distinct contexts.
//!
//! No verdict is made here. What matters is that a line of one build or checkout gets the path and
//! number that it has in the first, so that the analysis judges it on every run. Taking two lines
//! for one can only cost a "stackable"; taking one for two could give a false one.

mod files;
mod lines;
mod processes;
mod tables;

use crate::Collected;
use crate::analysis::as_merged;
use crate::profile::Missed;
use crate::profile::{Run, validate};
use crate::{Error, Profile};
use processes::Groups;
use std::collections::BTreeSet;
use tables::Tables;

/// Takes profiles one at a time.
#[derive(Default)]
pub struct Merger {
    /// One profile alone is left as it is.
    first: Option<Run>,
    is_merging: bool,
    apart: Vec<u32>,
    tables: Tables,
    groups: Groups,
    lost_processes: u32,
    missed: BTreeSet<Missed>,
    collected: Option<Collected>,
}

impl Merger {
    /// Processes with these pids are folded with no others, so that they can still be chosen.
    pub fn keeping_apart(pids: Vec<u32>) -> Merger {
        Merger {
            apart: pids,
            ..Merger::default()
        }
    }

    /// Adds a profile, which may be a merged one. Paths and line numbers are those of the first
    /// profile that has them.
    pub fn add(&mut self, Profile(run): Profile) {
        if !self.is_merging && self.first.is_none() {
            self.first = Some(run);
            return;
        }
        self.is_merging = true;
        for run in self.first.take().into_iter().chain([run]) {
            self.absorb(&run);
        }
    }

    fn absorb(&mut self, run: &Run) {
        self.lost_processes = self.lost_processes.saturating_add(run.lost_processes);
        self.collected = Collected::sum([self.collected, run.collected]);
        self.missed.extend(run.missed.iter().cloned());
        let numbers = self.tables.absorb(run);
        for (process, merged) in run.processes.iter().zip(as_merged(run)) {
            let apart = self.apart.contains(&process.pid) && merged.members.len() == 1;
            self.groups.absorb(process, merged, apart, &numbers);
        }
    }

    /// The sum of the profiles.
    pub fn finish(self) -> Result<Profile, Error> {
        let run = self.first.unwrap_or_else(|| Run {
            lost_processes: self.lost_processes,
            collected: self.collected,
            missed: self.missed.into_iter().collect(),
            processes: self.groups.into_processes(),
            ..self.tables.into_run()
        });
        validate(&run).map_err(|defect| Error::Unusable {
            path: "the merged profile".into(),
            defect,
        })?;
        Ok(Profile(run))
    }
}
