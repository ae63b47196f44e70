//! Tells the recording which entries were diverted, and what stood in the way of others.

use super::entry::Entry;
use super::search::Function;
use crate::system::cells::Flag;
use crate::{recording, thread};
use stackable_format::{Diversion, Place, Sighting};

pub struct Finding {
    pub place: Place,
    pub sighting: Sighting,
    pub is_named: bool,
    pub size_arguments: u8,
    pub symbol: String,
}

impl Finding {
    /// About a name that the user gave.
    pub fn of_name(name: &str, sighting: Sighting) -> Finding {
        Finding {
            place: Place::UNKNOWN,
            sighting,
            is_named: true,
            size_arguments: 0,
            symbol: name.to_owned(),
        }
    }

    pub fn of_function(function: &Function, place: Place, sighting: Sighting) -> Finding {
        let positions = [function.arguments.size, function.arguments.count];
        Finding {
            place,
            is_named: function.named.is_some(),
            size_arguments: positions.into_iter().flatten().map(|at| 1 << at).sum(),
            ..Finding::of_name(&function.symbol, sighting)
        }
    }

    /// Writes its record.
    pub fn announce(&self) {
        let record = Diversion {
            place: self.place,
            sighting: self.sighting as u8,
            named: self.is_named.into(),
            size_arguments: self.size_arguments,
            reserved: [0; 5],
        };
        recording::add(record, self.symbol.as_bytes());
    }
}

/// Records something about an entry that the user named, unless `noted` says that it has been.
#[inline(always)]
pub fn note_once(entry: &Entry, noted: &Flag, sighting: Sighting) {
    if let Some(symbol) = entry.named.filter(|_| !noted.get()) {
        note(symbol, noted, sighting);
    }
}

#[cold]
fn note(symbol: &str, noted: &Flag, sighting: Sighting) {
    thread::enter(|_, _| {
        crate::program::with(|program| program.announce(true));
        noted.set(true);
        Finding::of_name(symbol, sighting).announce();
    });
}
