//! Names the function that releases some groups. They share a machine function, but may differ in
//! the calls inlined into it.

use super::calls::Extent;
use super::release::Release;
use super::{Clusters, Group};
use crate::analysis::catalogue::Frame;
use crate::analysis::chains::Position;
use rustc_hash::FxHashMap;

pub struct Releaser {
    /// The innermost that is shown to outlast all groups; `None` for the process.
    pub function: Option<String>,
    /// One inlined into that, which may.
    pub probable_function: Option<String>,
    /// The calls of `function`.
    pub extents: Vec<Extent>,
}

pub fn releaser(all: &Clusters<'_>, groups: &[usize]) -> Releaser {
    let groups = Vec::from_iter(groups.iter().map(|&it| &all.groups[it]));
    let shown = shared_calls(&groups, |it| it.at);
    let possible = shared_calls(&groups, |it| it.possibly_at);
    let extents = groups
        .iter()
        .filter_map(|it| it.release)
        .map(|it| match it.at {
            Some(at) if usize::from(at.level) >= shown.len() => it.frame_extent,
            _ => it.extent,
        });
    let distinct: FxHashMap<_, _> = extents.map(|it| (it.id, it)).collect();
    let name = |calls: &[Frame]| Some(all.catalogue.names[calls.last()?.name].into());
    let is_inlined = possible.len() > shown.len()
        && shown.first().map(|it| it.function) == Some(possible[0].function);
    Releaser {
        function: name(shown),
        probable_function: name(possible).filter(|_| is_inlined),
        extents: distinct.into_values().collect(),
    }
}

/// The machine function and the inlined calls that hold a position of every group.
fn shared_calls<'a>(groups: &[&Group<'a>], at: fn(Release) -> Option<Position>) -> &'a [Frame] {
    let calls = groups.iter().filter_map(|group| {
        let at = at(group.release?)?;
        Some(&group.chains.frames(at.context)[..=at.level.into()])
    });
    let shared = calls.reduce(|shared, calls| {
        let is_same = |&level: &usize| {
            shared[level - 1].line == calls[level - 1].line
                && shared[level].function == calls[level].function
        };
        &shared[..=(1..shared.len().min(calls.len()))
            .take_while(is_same)
            .count()]
    });
    shared.unwrap_or_default()
}
