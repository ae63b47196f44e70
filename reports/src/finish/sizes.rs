//! Follows each allocation's size outward through its chain, for as long as it is a parameter.

use super::places::{Address, Places};
use crate::code::{Graph, Registers, trace_size};
use crate::profile::{Context, Process, SizeOrigin};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Wrappers are not nested deeper than this.
const MOST_FRAMES: usize = 16;

/// A chain that is being followed.
struct Chain<'a> {
    process: &'a Process,
    context: Context,
    /// Those of the context's call that set the size.
    arguments: Registers,
    frames: usize,
}

/// Chains by the machine function that they have reached, after its length.
///
/// One function's graph is held at a time, and would be made again for a chain that came late.
/// Wrappers are short, so taking short functions first lets chains gather at the costly ones.
#[derive(Default)]
struct Waiting<'a>(BTreeMap<(u64, Address), Vec<Chain<'a>>>);

/// The origin of the size at each place.
pub fn origins(processes: &[Process], places: &mut Places<'_>) -> Vec<SizeOrigin> {
    let mut origins = vec![SizeOrigin::Unknown; places.all().len()];
    let allocators: Vec<_> = (places.all().iter())
        .map(|place| places.size_arguments(place.address?.module, place.target))
        .collect();
    let mut waiting = Waiting::default();
    for process in processes {
        for cohort in &process.cohorts {
            let context = process.contexts[cohort.context as usize];
            let arguments = allocators[context.place as usize].unwrap_or_default();
            waiting.add(
                Chain {
                    process,
                    context,
                    arguments,
                    frames: 0,
                },
                places,
            );
        }
    }
    let mut traced = FxHashMap::default();
    while let Some((_, chains)) = waiting.0.pop_first() {
        let mut graph = None;
        for mut chain in chains {
            let Context {
                place, parent, gap, ..
            } = chain.context;
            chain.arguments = *traced.entry((place, chain.arguments)).or_insert_with(|| {
                let (origin, parameters) =
                    trace(places, &mut graph, place, chain.arguments).unwrap_or_default();
                origins[place as usize] = origins[place as usize].max(origin);
                parameters
            });
            if let Some(parent) = parent.filter(|_| !gap) {
                chain.context = chain.process.contexts[parent as usize];
                chain.frames += 1;
                waiting.add(chain, places);
            }
        }
    }
    origins
}

impl<'a> Waiting<'a> {
    /// Drops a chain that cannot be followed farther.
    fn add(&mut self, chain: Chain<'a>, places: &Places<'_>) {
        let place = places.get(chain.context.place);
        if let Some(function) = place.function
            && !chain.arguments.is_empty()
            && chain.frames < MOST_FRAMES
        {
            let key = (place.function_bytes, function);
            self.0.entry(key).or_default().push(chain);
        }
    }
}

/// `graph` is that of the place's function, if it has been made.
fn trace(
    places: &mut Places<'_>,
    graph: &mut Option<Graph>,
    place: u32,
    arguments: Registers,
) -> Option<(SizeOrigin, Registers)> {
    let place = places.get(place);
    let function = place.function?;
    let image = places.modules.image(function.module)?;
    let (range, offset) = (image.function(function.offset)?, place.address?.offset);
    let code = places.code(function.module)?;
    let trace_in = |graph: &Graph, is_whole| {
        Some(trace_size(
            graph,
            is_whole,
            graph.call_before(offset)?,
            arguments,
        ))
    };
    // Most sizes are set or loaded just before the call, which saves making the whole graph.
    let nearby = trace_in(&code.block_before(&range, offset), false)?;
    if nearby.0 != SizeOrigin::Unknown {
        return Some(nearby);
    }
    // What registers hold at the start of a function's cold part are not its parameters.
    if image.has_frame(function.offset) {
        return None;
    }
    trace_in(graph.get_or_insert_with(|| code.graph(&[range])), true)
}
