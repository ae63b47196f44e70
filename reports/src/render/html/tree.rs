//! The stacks with their common callers written once, which keeps the page small.

use crate::Report;
use crate::intern::Interner;
use serde::Serialize;

/// `CallTree` in `script/types.d.ts`. Calls are numbered from 1, each after its caller, and 0 is
/// the root.
#[derive(Serialize)]
pub struct CallTree<'a> {
    names: Vec<&'a str>,
    /// For each call, its caller and an index into `names`.
    calls: Vec<(u32, u32)>,
    /// For each stack, the owner's call, the site's index, the objects and the bytes.
    stacks: Vec<(u32, usize, u64, u64)>,
}

impl<'a> CallTree<'a> {
    pub fn of(report: &'a Report) -> Self {
        let (mut names, mut calls) = (Interner::default(), Interner::default());
        let mut stacks = Vec::new();
        for (index, site) in report.sites.iter().enumerate() {
            for stack in &site.stacks {
                let call = |caller, &name: &u32| calls.id((caller, names.id(name))) + 1;
                let owner = stack.frames.iter().fold(0, call);
                stacks.push((owner, index, stack.objects, stack.bytes));
            }
        }
        let name = |&index: &u32| report.frame_names[index as usize].as_str();
        CallTree {
            names: names.values().iter().map(name).collect(),
            calls: calls.into_values(),
            stacks,
        }
    }
}
