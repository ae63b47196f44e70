//! Finds the functions that ended in a jump, and so had no frame when an object was born or freed.
//!
//! ```text
//! use_point:  call make_point     <- the chain has this place,
//! make_point: jmp calloc          <- and not this one
//! ```
//!
//! Where a call leads somewhere other than the next frame in, jumps must bridge the difference.

use super::places::{Address, Places};
use crate::code::{self, Callee};
use crate::symbols::Target;
use rustc_hash::FxHashSet;
use std::collections::VecDeque;

/// The longest run of jumps that is looked for.
const MOST_JUMPS: usize = 5;

/// Where a call is known to have ended up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reached {
    /// The function of this place.
    Place(u32),
    Allocator,
    Deallocator,
}

/// False for most calls, for which [`between`] would find nothing.
pub fn are_possible(places: &Places<'_>, caller: u32, callee: Reached) -> bool {
    let caller = places.get(caller);
    match (caller.target, callee) {
        (Target::Unknown, _) => false,
        (Target::Local(offset), Reached::Place(callee)) => {
            places.get(callee).function != caller.address.map(|at| Address { offset, ..at })
        }
        _ => true,
    }
}

/// The places of the jumps, outermost first, that lead from the call at `caller` to `callee`.
pub fn between(places: &mut Places<'_>, caller: u32, callee: Reached) -> Vec<u32> {
    search(places, caller, callee).unwrap_or_default()
}

fn search(places: &mut Places<'_>, caller: u32, callee: Reached) -> Option<Vec<u32>> {
    let goal = match callee {
        Reached::Place(callee) => Some(places.get(callee).function?),
        Reached::Allocator | Reached::Deallocator => None,
    };
    let caller = places.get(caller);
    let mut pending = VecDeque::from([(caller.address?.module, caller.target, Vec::new())]);
    let mut seen = FxHashSet::default();
    // Failing a known way, the shortest that ends in a jump through a pointer.
    let mut way = None;
    while let Some((module, target, jumps)) = pending.pop_front() {
        let is_entry = match callee {
            Reached::Place(_) => false,
            Reached::Allocator => places.size_arguments(module, target).is_some(),
            Reached::Deallocator => (places.symbol(module, target))
                .is_some_and(|symbol| code::callee(symbol) == Callee::Deallocator),
        };
        let function = if is_entry {
            None
        } else if let Some(function) = resolve(places, module, target, goal) {
            Some(function)
        } else {
            if target == Target::Unknown && !jumps.is_empty() {
                way.get_or_insert(jumps);
            }
            continue;
        };
        if function == goal {
            way = Some(jumps);
            break;
        }
        let Address { module, offset } = function?;
        if jumps.len() == MOST_JUMPS || !seen.insert(function) {
            continue;
        }
        // A runtime's frames would be folded away in any case.
        if places.modules.is_runtime(module) {
            if !jumps.is_empty() && goal.is_some_and(|goal| goal.module == module) {
                way.get_or_insert(jumps);
            }
            continue;
        }
        for &(offset, target) in places.tail_calls(Address { module, offset })? {
            let jump = (Address { module, offset }, target);
            pending.push_back((module, target, [&jumps[..], &[jump]].concat()));
        }
    }
    Some(
        way?.into_iter()
            .map(|(address, target)| places.after_jump(address, target))
            .collect(),
    )
}

/// The function that a call or jump in `module` leads to.
fn resolve(
    places: &Places<'_>,
    module: u32,
    target: Target<'_>,
    goal: Option<Address>,
) -> Option<Address> {
    let modules = places.modules;
    match target {
        Target::Local(offset) => Some(Address { module, offset }),
        Target::Unknown => None,
        // The likely modules come first, since asking any other means opening its file.
        Target::Import(symbol) => (goal.map(|goal| goal.module).into_iter())
            .chain([module])
            .chain(modules.ids().filter(|&id| modules.is_runtime(id)))
            .chain(modules.ids())
            .find_map(|module| {
                Some(Address {
                    module,
                    offset: modules.image(module)?.export(symbol)?,
                })
            }),
    }
}
