//! Rebuilds a process's tree of contexts without the shim's frames, and with those lost to jumps.

use super::jumps::{self, Reached};
use super::modules::Loaded;
use super::places::{Address, Places};
use crate::profile::{Context, Home};
use rustc_hash::FxHashMap;
use stackable_format::{self as format, Role};

/// A result that is passed on through more frames than this gets no home.
const MOST_RETURNS: usize = 16;

pub struct Tree<'a> {
    loaded: &'a Loaded,
    contexts: Vec<Context>,
    /// In the order of their ids.
    frames: Vec<Frame>,
    /// The jumps between two places, which are none for most pairs.
    bridges: FxHashMap<(u32, Reached), Vec<u32>>,
    /// The context of a jump, by its parent and place.
    jumps: FxHashMap<(u32, u32), u32>,
}

/// A recorded context.
#[derive(Clone, Copy)]
struct Frame {
    id: u32,
    /// An outermost frame is its own parent.
    parent: u32,
    /// An ancestor chosen so that any other is reached in logarithmic time (Myers, 1983).
    skip: u32,
    depth: u32,
    /// Its context or, for a frame of the shim, that of the next frame out that has one.
    context: Option<u32>,
    is_shim: bool,
    /// In a frame of the shim, what the next context in inherits.
    gap: bool,
    cut: bool,
}

/// A home as the new tree has it.
pub struct HomeFrame {
    pub context: u32,
    /// False if the true home was a frame of the shim below it.
    pub is_exact: bool,
}

impl<'a> Tree<'a> {
    pub fn new(
        mut recorded: Vec<format::Context>,
        loaded: &'a Loaded,
        places: &mut Places<'_>,
    ) -> Self {
        recorded.sort_by_key(|context| context.id);
        let mut tree = Tree {
            loaded,
            contexts: Vec::with_capacity(recorded.len()),
            frames: Vec::with_capacity(recorded.len()),
            bridges: FxHashMap::default(),
            jumps: FxHashMap::default(),
        };
        for context in recorded.iter().filter(|context| context.id != 0) {
            tree.add(context, places);
        }
        tree
    }

    pub fn address(&self, place: format::Place) -> Option<Address> {
        self.loaded.get(&place.module()).map(|&module| Address {
            module,
            offset: place.offset(),
        })
    }

    fn add(&mut self, recorded: &format::Context, places: &mut Places<'_>) {
        let index = self.frames.len() as u32;
        let parent_index = self.index(recorded.parent);
        let parent = parent_index.map(|parent| self.frames[parent as usize]);
        let shim_above = parent.filter(|parent| parent.is_shim);
        let gap = recorded.gap != 0 || shim_above.is_some_and(|shim| shim.gap);
        // A reader of a growing file may miss a parent.
        let cut = parent.map_or(recorded.cut != 0 || recorded.parent != 0, |parent| {
            parent.cut
        });
        let address = self.address(recorded.place);
        let is_shim = address.is_some_and(|at| places.modules.module(at.module).role == Role::Shim);

        let mut context = parent.and_then(|parent| parent.context);
        if !is_shim {
            let place = places.after_call(address);
            if !gap && shim_above.is_none() {
                context = context.map(|caller| self.bridge(caller, Reached::Place(place), places));
            }
            let cut = cut && context.is_none();
            context = Some(self.push(Context {
                parent: context,
                place,
                gap,
                cut,
            }));
        }
        let skip = parent_index
            .zip(parent)
            .map_or(index, |(parent_index, parent)| {
                let far = self.frames[parent.skip as usize];
                let farther = self.frames[far.skip as usize];
                let is_even = parent.depth - far.depth == far.depth - farther.depth;
                if is_even { far.skip } else { parent_index }
            });
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        let parent = parent_index.unwrap_or(index);
        self.frames.push(Frame {
            id: recorded.id,
            parent,
            skip,
            depth,
            context,
            is_shim,
            gap,
            cut,
        });
    }

    fn push(&mut self, context: Context) -> u32 {
        self.contexts.push(context);
        self.contexts.len() as u32 - 1
    }

    /// Adds the jumps between a context and the place that it called. Returns the innermost.
    fn bridge(&mut self, mut context: u32, callee: Reached, places: &mut Places<'_>) -> u32 {
        let caller = self.place(context);
        if !jumps::are_possible(places, caller, callee) {
            return context;
        }
        let bridge = self.bridges.entry((caller, callee));
        for &place in &*bridge.or_insert_with(|| jumps::between(places, caller, callee)) {
            context = *self.jumps.entry((context, place)).or_insert_with(|| {
                self.contexts.push(Context {
                    parent: Some(context),
                    place,
                    gap: false,
                    cut: false,
                });
                self.contexts.len() as u32 - 1
            });
        }
        context
    }

    pub fn place(&self, context: u32) -> u32 {
        self.contexts[context as usize].place
    }

    /// Where a recorded context is in `frames`.
    fn index(&self, id: u32) -> Option<u32> {
        // Ids count from 1, and few recordings lack any.
        let usual = id.checked_sub(1)?;
        if (self.frames.get(usual as usize)).is_some_and(|frame| frame.id == id) {
            return Some(usual);
        }
        let found = self.frames.binary_search_by_key(&id, |frame| frame.id);
        found.ok().map(|index| index as u32)
    }

    fn frame(&self, id: u32) -> Option<Frame> {
        Some(self.frames[self.index(id)? as usize])
    }

    /// What became of a recorded context.
    pub fn context(&self, id: u32) -> Option<u32> {
        self.frame(id)?.context
    }

    /// The number of frames in the chain of a recorded context.
    pub fn length(&self, id: u32) -> u32 {
        self.frame(id).map_or(0, |frame| frame.depth + 1)
    }

    /// The context of the objects born in a recorded one.
    pub fn birth(&mut self, id: u32, places: &mut Places<'_>) -> u32 {
        self.at_entry(id, Reached::Allocator, places)
    }

    /// What became of a recorded context that called the allocator, with the jumps on the way.
    pub fn at_entry(&mut self, id: u32, entry: Reached, places: &mut Places<'_>) -> u32 {
        match self.frame(id) {
            Some(Frame {
                context: Some(context),
                is_shim: true,
                ..
            }) => context,
            Some(Frame {
                context: Some(context),
                ..
            }) => self.bridge(context, entry, places),
            _ => {
                let place = places.after_call(None);
                self.push(Context {
                    parent: None,
                    place,
                    gap: false,
                    cut: true,
                })
            }
        }
    }

    /// The frame at `index` in the chain of a recorded context.
    fn frame_at(&self, id: u32, index: u32) -> Option<Frame> {
        let mut frame = self.frame(id)?;
        let depth = frame.depth.checked_sub(index)?;
        while frame.depth > depth {
            let far = self.frames[frame.skip as usize];
            frame = if far.depth >= depth {
                far
            } else {
                self.frames[frame.parent as usize]
            };
        }
        Some(frame)
    }

    /// The recorded id of that frame.
    pub fn ancestor(&self, id: u32, index: u32) -> Option<u32> {
        Some(self.frame_at(id, index)?.id)
    }

    /// That frame as a home. The outermost is never one.
    pub fn home(&self, id: u32, index: u32) -> Option<HomeFrame> {
        let frame = self.frame_at(id, index).filter(|frame| frame.depth > 0)?;
        Some(HomeFrame {
            context: frame.context?,
            is_exact: !frame.is_shim,
        })
    }

    /// The machine frames from `index` outward that could be homes, each with its place. `folded`
    /// says that `index` is only a bound.
    pub fn homes_from(&self, id: u32, index: u32, mut folded: bool) -> Vec<(Home, u32)> {
        let frames = (index..u32::MAX).map_while(|index| self.home(id, index));
        let mut inner = None;
        (frames.take(MOST_RETURNS))
            .map(|HomeFrame { context, .. }| {
                folded |= inner
                    .replace(context)
                    .is_some_and(|inner| self.contexts[inner as usize].gap);
                let home = Home {
                    context,
                    level: 0,
                    possible_level: 0,
                    folded,
                };
                (home, self.place(context))
            })
            .collect()
    }

    pub fn into_contexts(self) -> Vec<Context> {
        self.contexts
    }
}
