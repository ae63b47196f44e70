//! Diverts the entries of an allocator that has been found.

use super::catalogue::{Action, Kind};
use super::entry::{Allocator, Entry};
use super::findings::Finding;
use super::search::{Found, Function};
use super::{MALLOC_TRAITS, code, collector, divert, pools, regional, thunk};
use crate::code::emit::NEAR_JUMP;
use crate::modules::next;
use crate::objects::record::traits::COLLECTED;
use crate::objects::shadow;
use crate::program::Program;
use crate::references::natives;
use crate::status;
use crate::system::cells::{Flag, forever};
use crate::translate::entries;
use crate::translate::registers;
use stackable_format::{Role, Sighting, Stop};
use std::sync::OnceLock;

pub fn divert_all(program: &mut Program, found: Found) {
    let number = found.module;
    let role = program.modules[number].role;
    let allocator = forever(Allocator {
        kind: found.kind,
        layer: found.layer,
        traits: match found.kind {
            Kind::Collector => COLLECTED,
            _ if role == Role::Shim => MALLOC_TRAITS.get(),
            _ => 0,
        },
        code: OnceLock::new(),
        collector: found.collector,
        of_kind: OnceLock::new(),
    });
    // A module that is loaded late finds the shadow as it is.
    let fits = role != Role::Untranslatable
        && match found.kind {
            Kind::Heap => shadow::is_packed(),
            Kind::Pool => pools::exist(),
            Kind::Collector => true,
        };
    let is_linked_in = matches!(role, Role::Watched | Role::Named);
    let mut changes = Vec::new();
    if is_linked_in && fits {
        // Its functions get their own entries back, so that they run as native code.
        let native = found
            .functions
            .iter()
            .filter(|it| it.action != Action::Reset);
        let native: Vec<usize> = native
            .map(|function| function.address)
            .chain(found.internals)
            .collect();
        let code = (allocator.code).get_or_init(|| code::reached_from(program, &native));
        let is_own = |start: &usize| {
            code.binary_search(start).is_ok() && program.allocators.entry(*start).is_none()
        };
        let patches = program.modules[number].cache.patches.iter();
        changes.extend(patches.filter(|patch| is_own(&patch.0)));
        program.allocators.linked_in.push(allocator);
    }

    for function in &found.functions {
        let may_divert = fits && matches!(function.trouble, None | Some(Sighting::Inlined));
        // One function may have several names.
        if may_divert && program.allocators.entry(function.address).is_none() {
            changes.extend(divert_one(program, number, allocator, function));
        }
        let is_diverted = program.allocators.entry(function.address).is_some();
        let place = program.modules[number].place(function.address);
        let refused = (!is_diverted).then_some(Sighting::Refused);
        let sightings = [
            is_diverted.then_some(Sighting::Diverted),
            function.trouble.or(refused),
        ];
        for sighting in sightings
            .into_iter()
            .flatten()
            .filter(|_| role != Role::Shim)
        {
            (program.allocators).note(Finding::of_function(function, place, sighting));
        }
    }
    if changes.is_empty() {
        return;
    }
    if entries::rewrite(&program.modules[number], changes.iter().copied()).is_none() {
        status::stop(Stop::Code);
    }
    if found.kind == Kind::Collector {
        collector::CURRENT.set(Some(&allocator.collector));
    }
}

/// Makes all that a function's diversion needs, and returns the patch that sets it off.
fn divert_one(
    program: &mut Program,
    number: usize,
    allocator: &'static Allocator,
    function: &Function,
) -> Option<(usize, [u8; NEAR_JUMP])> {
    let (role, address) = (program.modules[number].role, function.address);
    if function.named.is_some()
        && registers::stack_words_read(program, address) > thunk::STACK_WORDS
    {
        return None;
    }
    let is_watched =
        function.action == Action::Reset && role == Role::Watched && status::counting();
    let original = match role {
        Role::Shim => next::definition(&function.symbol)?,
        _ => divert::original(program, address, is_watched)?,
    };
    if function.symbol == "GC_malloc_kind" {
        allocator.of_kind.get_or_init(|| original);
    }
    let entry = forever(Entry {
        allocator,
        action: function.action,
        service: regional::Service::of(&function.symbol),
        arguments: function.arguments,
        traits: function.traits,
        original,
        is_linked_in: matches!(role, Role::Watched | Role::Named) || function.named.is_some(),
        named: function.named,
        was_called: Flag::new(false),
        was_misread: Flag::new(false),
    });
    let stub = match function.action {
        // Its callers pass the gate of the function that it wraps.
        Action::Wraps => {
            let wrapped = next::definition(function.symbol.strip_prefix("GC_")?)?;
            natives::entrance(program, wrapped, original)?
        }
        _ => divert::stub(&mut program.modules[number], entry)?,
    };
    let patch = divert::patch(address, stub)?;
    program.allocators.diverted.insert(address, (entry, stub));
    Some(patch)
}
