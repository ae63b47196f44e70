//! Tells whether a container gives objects back one by one, or only when it dies.

use super::catalogue::Catalogue;
use super::chains::{Chains, Position};
use super::ownership::Class;
use crate::profile::{Cohort, Witness};
use crate::symbols::last_segment;
use stackable_format::Event;

/// The methods that free what a container holds, and leave it to be filled again.
const ERASERS: [&str; 13] = [
    "erase",
    "erase_after",
    "erase_if",
    "remove",
    "remove_if",
    "pop",
    "pop_front",
    "pop_back",
    "clear",
    "resize",
    "assign",
    "reset",
    "operator=",
];
/// The most calls that are searched outward from a `free`.
const MOST_CALLS: usize = 128;

/// Whether the user's code was seen to have one of a cohort's objects freed by such a method.
pub fn is_erased(catalogue: &Catalogue<'_>, chains: &Chains<'_>, cohort: &Cohort) -> bool {
    let is_users = |at: Position| chains.frame(at).class == Class::User;
    let erases = |freed: &Witness| {
        let beyond = freed.home.and_then(|home| chains.context(home).parent);
        let calls = || {
            let outward = chains.walk(chains.tip(freed.context)).take(MOST_CALLS);
            outward.take_while(|at| Some(at.context) != beyond)
        };
        // A container's destructor calls such methods too, so only the user's calls count.
        calls().zip(calls().skip(1)).any(|(callee, caller)| {
            let method = last_segment(catalogue.names[chains.frame(callee).name]);
            is_users(caller) && !is_users(callee) && ERASERS.contains(&method)
        })
    };
    (cohort.witnesses.iter()).any(|it| it.event == Event::Freed && erases(it))
}
