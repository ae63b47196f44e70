//! Says for each birth in a trace where the object goes, by rules that may come from another run.

use super::Way;
use super::objects::Area;
use crate::trace::{Context, Process};
use crate::{Placement, Placements, ReturnAddress};
use rustc_hash::FxHashMap;
use stackable_format::Place;

/// No shim numbers a context higher.
const MOST_CONTEXTS: u32 = 1 << 24;

/// The frame whose exit releases an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// This many frames out from the one that allocates.
    Above(u32),
    At(u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Choice {
    pub stack: Option<Depth>,
    pub cluster: Option<Depth>,
}

/// By the id of a context.
#[derive(Default)]
pub struct Placing(pub Vec<Choice>);

impl Placing {
    pub fn new(process: &Process, placements: &Placements, optimistic: bool) -> Placing {
        let modules: FxHashMap<u32, _> = (process.modules.iter())
            .map(|it| {
                (
                    it.id,
                    (placements.module(&it.path, &it.build_id), it.is_shim),
                )
            })
            .collect();
        let contexts = &process.contexts;
        let parent = |context: &Context| {
            let index = contexts.binary_search_by_key(&context.parent, |it| it.id);
            Some(contexts[index.ok()?]).filter(|parent| parent.id < context.id)
        };
        let mut choices = Vec::new();
        for &born in contexts
            .iter()
            .filter(|it| it.has_births && it.id < MOST_CONTEXTS)
        {
            let chain: Vec<Context> = std::iter::successors(Some(born), parent).collect();
            // The rules know nothing of the shim's frames.
            let (indexes, addresses): (Vec<usize>, Vec<ReturnAddress>) = (chain.iter().enumerate())
                .filter_map(|(index, context)| {
                    let place = Place(context.place);
                    let (module, is_shim) =
                        modules.get(&place.module()).copied().unwrap_or_default();
                    let offset = place.offset();
                    (!is_shim).then_some((index, ReturnAddress { module, offset }))
                })
                .unzip();
            let gaps: Vec<bool> = chain.iter().map(|it| it.gap).collect();
            let release = |placement: Option<Placement>| {
                let placement = placement.filter(|it| it.conservative || optimistic)?;
                let index = placement.frame.and_then(|it| indexes.get(it as usize));
                Some(index.map_or(Depth::At(0), |&index| depth(&gaps, index)))
            };
            choices.resize(choices.len().max(born.id as usize + 1), Choice::default());
            choices[born.id as usize] = Choice {
                stack: release(placements.stackable.find(&addresses)),
                cluster: release(placements.clustered.find(&addresses)),
            };
        }
        Placing(choices)
    }

    /// The area of an object born at `depth`, and outside the heap the depth of its frame.
    #[inline(always)]
    pub fn place(&self, way: Way, context: u32, depth: u32) -> (Area, u32) {
        let choice = self.0.get(context as usize).copied().unwrap_or_default();
        let (area, frame) = match (way, choice.stack, choice.cluster) {
            (Way::Stack | Way::Both, Some(frame), _) => (Area::Stack, frame),
            (Way::Clusters | Way::Both, _, Some(frame)) => (Area::Cluster, frame),
            _ => return (Area::Heap, 0),
        };
        match frame {
            Depth::Above(frames) => (area, depth.saturating_sub(frames)),
            Depth::At(frame) => (area, frame.min(depth)),
        }
    }
}

/// Where the frame at `index` of a chain is. `gaps` says after which of its frames others are left
/// out. A frame between two gaps cannot be told, so the first one outside them stands for it.
fn depth(gaps: &[bool], index: usize) -> Depth {
    if !gaps[..index].contains(&true) {
        return Depth::Above(index as u32);
    }
    let outside = gaps.iter().rposition(|&gap| gap).map_or(0, |it| it + 1);
    Depth::At(gaps.len().saturating_sub(1 + index.max(outside)) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_counted_from_the_side_that_has_no_gap() {
        let gaps = [false, true, false, true, false, false, false];
        let depths = [0, 1, 2, 3, 4, 5].map(|index| depth(&gaps, index));
        use Depth::*;
        assert_eq!(depths, [Above(0), Above(1), At(2), At(2), At(2), At(1)]);
    }
}
