//! Replays a trace for one machine or for many.

use super::batch::Digest;
use super::machine::Machine;
use super::parameters::times;
use super::placing::Placing;
use super::program::Program;
use super::{Cost, Experiment, Kind, Layout, Size, TraceSummary, Way};
use crate::trace::Settled;
use crate::{Error, Placements, Trace};
use rayon::prelude::*;

const USUAL_HEAP: Size = Size::TimesLive(3.0);
const LEAST_USUAL_HEAP: u64 = 256 << 10;
/// As multiples of the heap.
const USUAL_SWEEP: [f64; 8] = [0.4, 0.5, 0.7, 0.85, 1.4, 2.0, 2.8, 4.0];
/// No size may pass this, so that sums of a few cannot overflow.
const MOST_MEMORY: u64 = 1 << 56;

/// A trace that has been surveyed, and is ready to be replayed.
pub struct Replay<'a> {
    trace: Settled<'a>,
    placing: Placing,
    summary: TraceSummary,
    pub(super) experiment: &'a Experiment,
    /// In bytes.
    pub(super) heap: u64,
}

impl<'a> Replay<'a> {
    /// Reads the trace twice: to correct its deaths, and to measure it.
    pub fn new(
        trace: Trace<'a>,
        placements: &Placements,
        experiment: &'a Experiment,
    ) -> Result<Self, Error> {
        let placing = Placing::new(trace.process, placements, experiment.optimistic);
        Replay::placed(trace, placing, experiment)
    }

    pub(super) fn placed(
        trace: Trace<'a>,
        placing: Placing,
        experiment: &'a Experiment,
    ) -> Result<Self, Error> {
        let settled = Settled::new(trace)?;
        let mut replay = Replay {
            summary: TraceSummary {
                program: trace.process.name().into(),
                pid: trace.process.pid,
                whole: trace.process.is_whole,
                events: settled.events,
                objects: 0,
                bytes: u64::MAX,
                peak_live: 0,
                late_deaths: settled.late_deaths,
                revivals: settled.revivals,
            },
            trace: settled,
            placing,
            experiment,
            heap: 0,
        };
        let (all, summary) = (replay.run(Way::AsIs, &mut [])?.heap, &mut replay.summary);
        (summary.objects, summary.bytes, summary.peak_live) = (all.objects, all.bytes, all.peak);
        let usual = replay.bytes(USUAL_HEAP).max(LEAST_USUAL_HEAP);
        replay.heap = experiment.heap.map_or(usual, |size| replay.bytes(size));
        Ok(replay)
    }

    /// The trace in a few figures.
    pub fn summary(&self) -> &TraceSummary {
        &self.summary
    }

    /// Runs one collector in the experiment's heap, on this thread. `None` if that is too small.
    pub fn cost(&self, kind: &Kind, way: Way) -> Result<Option<Cost>, Error> {
        let mut machine = Machine::new(kind, self.heap, &self.experiment.parameters);
        let layout = self.run(way, std::slice::from_mut(&mut machine))?;
        Ok(machine.cost().map(|cost| cost.beside(&layout)))
    }

    fn bytes(&self, size: Size) -> u64 {
        MOST_MEMORY.min(match size {
            Size::Bytes(bytes) => bytes,
            Size::TimesLive(ratio) => times(self.summary.peak_live, ratio),
        })
    }

    /// All the heap sizes to try, rising.
    pub(super) fn sizes(&self) -> Vec<u64> {
        let mut sizes: Vec<u64> = match &self.experiment.sweep[..] {
            _ if self.experiment.one_size => Vec::new(),
            [] => USUAL_SWEEP.map(|ratio| times(self.heap, ratio)).into(),
            sweep => sweep.iter().map(|&size| self.bytes(size)).collect(),
        };
        sizes.push(self.heap);
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }

    /// Runs the machines side by side on this thread, so that the trace is read once for all.
    fn run(&self, way: Way, machines: &mut [Machine]) -> Result<Layout, Error> {
        let mut program = Program::new(
            way,
            &self.placing,
            &self.experiment.parameters,
            self.summary.bytes,
        );
        let mut digest = (machines.len() > 1).then(Digest::default);
        self.trace.replay(|mut events| {
            while !events.is_empty() {
                let clock = program.next_birth;
                events = program.run(events);
                if let Some(digest) = &mut digest {
                    digest.fill(&program.batch, clock);
                }
                for machine in &mut *machines {
                    machine.run(&program.batch, digest.as_ref());
                }
            }
        })?;
        Ok(program.into_layout())
    }

    /// The same with this way's share of the cores.
    pub(super) fn spread(&self, way: Way, machines: &mut [Machine]) -> Result<Layout, Error> {
        let shares = rayon::current_num_threads().div_ceil(Way::ALL.len());
        let groups = machines.par_chunks_mut(machines.len().div_ceil(shares).max(1));
        let mut layouts =
            (groups.map(|group| self.run(way, group))).collect::<Result<Vec<_>, _>>()?;
        layouts.pop().map_or_else(|| self.run(way, &mut []), Ok)
    }
}
