//! Replays a trace through garbage collectors, with and without stack allocation and clusters.
//!
//! ```text
//! trace -> program (places each object) -> batches of steps -> machines (a collector and its heap)
//! ```

mod batch;
mod collectors;
mod experiment;
mod frames;
mod heap;
mod machine;
mod objects;
mod parameters;
mod placing;
mod program;
mod replay;
mod result;
mod search;
mod space;
#[cfg(test)]
mod tests;

pub use collectors::{COLLECTORS, Kind};
pub use parameters::{Experiment, Parameters, Ratios, Size};
pub use replay::Replay;
pub use result::*;

use crate::{Error, Placements, Trace};

/// Runs each collector in each of the four ways. `placements` may come from other runs.
pub fn simulate(
    trace: Trace<'_>,
    placements: &Placements,
    experiment: &Experiment,
) -> Result<Simulation, Error> {
    experiment::conduct(&Replay::new(trace, placements, experiment)?)
}
