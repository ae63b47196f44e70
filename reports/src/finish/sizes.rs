//! Follows each allocation's size outward through its chain, for as long as it is a parameter.

use super::places::{Address, Places};
use crate::code::{Graph, Registers, trace_size};
use crate::profile::{Process, SizeOrigin};
use rustc_hash::FxHashMap;

/// Wrappers are not nested deeper than this.
const MOST_FRAMES: usize = 16;

/// The origin of the size at each place.
pub fn origins(processes: &[Process], places: &mut Places<'_>) -> Vec<SizeOrigin> {
    let mut origins = vec![SizeOrigin::Unknown; places.all().len()];
    let allocators: Vec<_> = (places.all().iter())
        .map(|place| places.size_arguments(place.address?.module, place.target))
        .collect();
    let mut graphs = FxHashMap::default();
    let mut traced = FxHashMap::default();
    for process in processes {
        for cohort in &process.cohorts {
            let mut context = process.contexts[cohort.context as usize];
            let mut arguments = allocators[context.place as usize].unwrap_or_default();
            for _ in 0..MOST_FRAMES {
                if arguments.is_empty() {
                    break;
                }
                let place = context.place;
                arguments = *traced.entry((place, arguments)).or_insert_with(|| {
                    let (origin, parameters) =
                        trace(places, &mut graphs, place, arguments).unwrap_or_default();
                    origins[place as usize] = origins[place as usize].max(origin);
                    parameters
                });
                match context.parent {
                    Some(parent) if !context.gap => context = process.contexts[parent as usize],
                    _ => break,
                }
            }
        }
    }
    origins
}

fn trace(
    places: &mut Places<'_>,
    graphs: &mut FxHashMap<Address, Graph>,
    place: u32,
    arguments: Registers,
) -> Option<(SizeOrigin, Registers)> {
    let place = places.get(place);
    let function = place.function?;
    let image = places.modules.image(function.module)?;
    let (range, offset) = (image.function(function.offset)?, place.address?.offset);
    let code = places.code(function.module)?;
    let trace_in = |graph: &Graph| Some(trace_size(graph, graph.call_before(offset)?, arguments));
    // Most sizes are constants set just before the call, which saves making the whole graph.
    let nearby = trace_in(&code.block_before(&range, offset))?;
    if nearby.0 == SizeOrigin::Constant {
        return Some(nearby);
    }
    // What registers hold at the start of a function's cold part are not its parameters.
    if image.has_frame(function.offset) {
        return None;
    }
    let graph = graphs
        .entry(function)
        .or_insert_with(|| code.graph(&[range]));
    trace_in(graph)
}
