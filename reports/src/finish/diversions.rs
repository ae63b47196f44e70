//! What the shim found of the allocators that it diverts, and which of their calls it missed.

use super::modules::{Loaded, Modules};
use super::places::Address;
use crate::profile::{Missed, Why};
use crate::recording::Recording;
use crate::symbols::{DebugInfo, DebugSections, demangle};
use crate::{Collected, Defect};
use rustc_hash::FxHashSet;
use stackable_format::Sighting;

/// How the symbols of `operator new` and `operator delete` start.
const OPERATORS: [&str; 2] = ["_Zn", "_Zd"];

/// A [`stackable_format::Diversion`] of any process.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diversion {
    pub address: Option<Address>,
    pub sighting: Sighting,
    pub is_named: bool,
    /// The arguments that set the size, one bit each.
    pub size_arguments: u8,
    pub symbol: String,
}

/// The distinct ones of a run.
pub fn gather(recording: &Recording, loaded: &[Loaded]) -> Result<Vec<Diversion>, Defect> {
    let mut all = FxHashSet::default();
    for (records, loaded) in recording.processes.iter().zip(loaded) {
        for (record, symbol) in &records.diversions {
            let module = loaded.get(&record.place.module());
            let offset = record.place.offset();
            all.insert(Diversion {
                address: module.map(|&module| Address { module, offset }),
                sighting: Sighting::from_code(record.sighting)
                    .ok_or(Defect::Corrupt("a code is unknown"))?,
                is_named: record.named != 0,
                size_arguments: record.size_arguments,
                symbol: symbol.clone(),
            });
        }
    }
    Ok(all.into_iter().collect())
}

/// A forked child's figures include its parent's, and so are left out.
pub fn collected(recording: &Recording) -> Option<Collected> {
    let started = (recording.processes.iter()).filter(|it| it.process.forked == 0);
    Collected::sum(started.map(|records| {
        records.collected.map(|it| Collected {
            bytes_seen: it.seen,
            bytes_total: it.total,
            collections: it.collections,
            collection_milliseconds: Some(it.milliseconds).filter(|&it| it != u64::MAX),
        })
    }))
}

/// The functions some of whose calls were not seen, in order.
pub fn missed(all: &[Diversion], modules: &Modules) -> Vec<Missed> {
    let mut missed = reported(all);
    let diverted = || all.iter().filter(|it| it.sighting == Sighting::Diverted);
    let entries: FxHashSet<Address> = diverted().filter_map(|it| it.address).collect();
    for module in modules.ids() {
        let suspects: Vec<_> = diverted()
            .filter(|it| it.is_named || OPERATORS.iter().any(|at| it.symbol.starts_with(at)))
            .filter_map(|it| Some((it, it.address.filter(|at| at.module == module)?.offset)))
            .collect();
        let Some(image) = suspects.first().and_then(|_| modules.image(module)) else {
            continue;
        };
        let sections = image.debug_file.as_ref().and_then(DebugSections::read);
        let debug = sections.as_ref().and_then(DebugInfo::new);
        // A copy inside another entry is the allocator's own business.
        let is_outside = |&at: &u64| {
            let offset = image.function(at).map_or(at, |range| range.start);
            !entries.contains(&Address { module, offset })
        };
        // The shim may have diverted the function that an operator calls, which has other callers.
        let is_itself = |(it, at): &(&Diversion, u64)| {
            it.is_named || image.name(*at).is_some_and(|name| name == it.symbol)
        };
        for (suspect, offset) in suspects.into_iter().filter(is_itself) {
            let copies = debug.as_ref().and_then(|it| it.inlined_copies(offset));
            if copies.unwrap_or_default().iter().any(is_outside) {
                missed.push(Missed {
                    why: Why::Inlined,
                    name: demangle(&suspect.symbol),
                });
            }
        }
    }
    missed.sort();
    missed.dedup();
    missed
}

/// What the records alone show. A function that one process lacks may be another's.
fn reported(all: &[Diversion]) -> Vec<Missed> {
    let has = |symbol: &str, wanted: &[Sighting]| {
        (all.iter()).any(|it| it.is_named && it.symbol == symbol && wanted.contains(&it.sighting))
    };
    let mut allocating = all.iter().filter(|it| it.sighting == Sighting::WantedAlloc);
    let was_any_called = allocating.any(|it| has(&it.symbol, &[Sighting::Called]));
    let why = |it: &Diversion| {
        use Sighting::*;
        Some(match it.sighting {
            Wanted | WantedAlloc if !has(&it.symbol, &[Diverted, Refused, Cloned]) => Why::NotFound,
            WantedAlloc if !was_any_called && has(&it.symbol, &[Diverted]) => Why::NeverCalled,
            Refused => Why::Refused,
            Inlined | Cloned => Why::Inlined,
            Misread => Why::Misread,
            Unsound => Why::Unsound,
            Wanted | WantedAlloc | Diverted | Called => return None,
        })
    };
    let missed = |it: &Diversion| {
        Some(Missed {
            why: why(it)?,
            name: demangle(&it.symbol),
        })
    };
    all.iter().filter_map(missed).collect()
}
