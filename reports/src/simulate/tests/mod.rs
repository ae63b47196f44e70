mod by_hand;
mod properties;
mod ways;

use super::placing::{Choice, Depth, Placing};
use super::*;
use crate::Traces;
use stackable_format::trace::Event;

// Contexts.
const HEAP: u32 = 0;
const STACK: u32 = 1;
/// It ends with the frame at depth 1.
const CLUSTER: u32 = 2;
const EITHER: u32 = 3;

fn placing() -> Placing {
    let (stack, cluster) = (Some(Depth::Above(0)), Some(Depth::At(1)));
    let choices = [
        (None, None),
        (stack, None),
        (None, cluster),
        (stack, cluster),
    ];
    Placing(
        choices
            .map(|(stack, cluster)| Choice { stack, cluster })
            .into(),
    )
}

/// Objects take just their sizes, and pauses have no fixed part.
fn bare() -> Parameters {
    Parameters {
        header: 0,
        root_work: 0,
        ..Parameters::default()
    }
}

fn born_in(context: u32, depth: u32, object: u32, size: u64) -> Event {
    Event::Birth {
        object,
        context,
        depth,
        size,
    }
}

fn born(object: u32, size: u64) -> Event {
    born_in(HEAP, 1, object, size)
}

fn dies(object: u32) -> Event {
    Event::Death { object }
}

fn stores(holder: u32, new: u32) -> Event {
    let old = 0;
    Event::Store { holder, old, new }
}

fn simulated(events: &[Event], experiment: &Experiment) -> Simulation {
    let traces = Traces::of_lanes(&[events.to_vec()]);
    let replay = Replay::placed(traces.busiest(&[]).unwrap(), placing(), experiment);
    experiment::conduct(&replay.unwrap()).unwrap()
}

fn alone(collector: &str, memory: u64, parameters: Parameters, events: &[Event]) -> Simulation {
    let experiment = Experiment {
        collectors: vec![collector.into()],
        heap: Some(Size::Bytes(memory)),
        one_size: true,
        parameters,
        ..Experiment::default()
    };
    simulated(events, &experiment)
}
