//! Ties witnesses to the contexts of the profile, and names the globals that they saw stores to.

use super::jumps::Reached;
use super::modules::Modules;
use super::places::{Address, Places};
use super::tree::Tree;
use crate::Defect;
use crate::intern::Interner;
use crate::profile::Witness;
use crate::recording::Recording;
use crate::symbols::{demangle, globals};
use rustc_hash::FxHashMap;
use stackable_format::{self as format, Event};
use std::collections::{BTreeMap, BTreeSet};

/// The names of variables, by the addresses in them that were stored to.
pub type Globals = FxHashMap<Address, u32>;

/// Reads each module's symbols once, however many processes loaded it.
pub fn name_globals(
    recording: &Recording,
    loaded: &[super::modules::Loaded],
    modules: &Modules,
    names: &mut Interner<String>,
) -> Globals {
    let mut wanted = BTreeMap::<u32, BTreeSet<u64>>::new();
    for (records, loaded) in recording.processes.iter().zip(loaded) {
        for slot in records.witnesses.iter().map(|it| it.global) {
            if let Some(&module) = loaded.get(&slot.module()) {
                wanted.entry(module).or_default().insert(slot.offset());
            }
        }
    }
    let mut named = Globals::default();
    for (module, offsets) in wanted {
        let Some(image) = modules.image(module) else {
            continue;
        };
        let path = (image.debug_file.as_ref()).map_or(modules.path(module), |file| &file.path);
        for (offset, symbol) in globals(path, &Vec::from_iter(offsets)).unwrap_or_default() {
            named.insert(Address { module, offset }, names.id(demangle(&symbol)));
        }
    }
    named
}

/// `None` if a reader of a growing file missed the witness's chain. `native_call` is the name of
/// the function that it names.
pub fn witness(
    recorded: &format::Witness,
    native_call: Option<u32>,
    globals: &Globals,
    tree: &mut Tree<'_>,
    places: &mut Places<'_>,
) -> Result<Option<Witness>, Defect> {
    let event = Event::from_code(recorded.event).ok_or(Defect::Corrupt("a code is unknown"))?;
    let global = (tree.address(recorded.global)).and_then(|slot| globals.get(&slot).copied());
    let holder = (tree.context(recorded.holder)).map(|_| tree.birth(recorded.holder, places));
    Ok(tree.context(recorded.chain).map(|context| Witness {
        event,
        context: match event {
            Event::Freed => tree.at_entry(recorded.chain, Reached::Deallocator, places),
            _ => context,
        },
        holder,
        home: (tree.home(recorded.context, recorded.home)).map(|home| home.context),
        name: global.or(native_call),
    }))
}
