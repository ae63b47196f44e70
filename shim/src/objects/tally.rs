//! Adds objects up by context and fate. A thread writes only to its own rows.

use super::record::{Object, traits};
use crate::frames::context::Context;
use crate::recording::{self, Row, RowCell};
use crate::system::cells::Half;
use rustc_hash::FxHashMap;
use stackable_format::format_1::{Births, SIZE_CLASSES, size_class};
use stackable_format::{Ending, Fate, Place, note};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The running figures of the objects born in one context.
pub struct Tally {
    /// The id of the ledger that the births are entered in, once there are any.
    ledger: Half,
    /// How many ended on other threads; `all` still counts them as alive.
    ended_elsewhere: Half,
    all: Level,
    births: RowCell<Births>,
    /// The next object will most likely end as the last one did.
    last_fate: RowCell<Fate>,
}

impl Tally {
    pub const fn new() -> Tally {
        let all = Level {
            alive: Half::new(0),
            last_birth: Half::new(0),
        };
        Tally {
            ledger: Half::new(0),
            ended_elsewhere: Half::new(0),
            all,
            births: RowCell::none(),
            last_fate: RowCell::none(),
        }
    }
}

/// The objects born in one context at one depth.
#[derive(Default)]
struct Level {
    alive: Half,
    /// The low half of the time.
    last_birth: Half,
}

/// How an object ended.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub ending: Ending,
    /// The depth of its home, or 0.
    pub home: u32,
    pub at: Place,
    pub doubts: u8,
}

/// The words of a [`Fate`] but its count.
type FateKey = [u64; 3];

/// Contexts with gaps have births at many depths. Their levels share a table without tags: a
/// collision can only raise a peak or add a second birth, and both are bounds.
const SHARED_LEVELS: usize = 1 << 15;

pub struct Ledger {
    id: u32,
    fates: FxHashMap<(u64, u64, u64), Row<Fate>>,
    /// Rows for changes to objects that other threads entered, by context.
    amendments: FxHashMap<u32, Row<Births>>,
    levels: Option<Box<[Level; SHARED_LEVELS]>>,
}

fn blank_births(context: &Context) -> Row<Births> {
    let births = Births {
        context: context.id,
        peak_live: 0,
        peak_live_at_depth: 0,
        reserved: 0,
        objects: 0,
        bytes: 0,
        min_size: u64::MAX,
        max_size: 0,
        reallocations: 0,
        revived: 0,
        sizes: [0; SIZE_CLASSES],
    };
    recording::add(births, &[])
}

/// Builds the key in registers: reading back a struct just written field by field would stall.
#[inline(always)]
fn key_of(fate: Fate) -> FateKey {
    let kind = u32::from_le_bytes([fate.ending, fate.escape, fate.doubts, fate.notes]);
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    [
        pair(fate.context, fate.home),
        fate.at.0,
        pair(kind, fate.native_call),
    ]
}

impl Ledger {
    pub fn new() -> Ledger {
        static LAST_ID: AtomicU32 = AtomicU32::new(0);
        Ledger {
            id: LAST_ID.fetch_add(1, Relaxed) + 1,
            fates: FxHashMap::default(),
            amendments: FxHashMap::default(),
            levels: None,
        }
    }

    #[cold]
    fn open(&mut self, context: &Context) -> Row<Births> {
        if context.has_gap() && self.levels.is_none() {
            let levels: Box<[Level]> = (0..SHARED_LEVELS).map(|_| Level::default()).collect();
            self.levels = levels.try_into().ok();
        }
        let births = blank_births(context);
        context.tally.ledger.set(self.id);
        context.tally.births.set(births);
        births
    }

    /// Changes the number of this ledger's objects that are alive in a context, and returns the
    /// level that stands for those born at `depth`.
    #[inline(always)]
    fn change_alive<'a>(&'a self, context: &'a Context, depth: u32, by: i32) -> &'a Level {
        let change = |level: &'a Level| {
            level.alive.set(level.alive.get().wrapping_add_signed(by));
            level
        };
        let all = change(&context.tally.all);
        let index = (context.id.wrapping_mul(0x9e37_79b9) >> 16).wrapping_add(depth) as usize;
        match &self.levels {
            Some(levels) if context.has_gap() => change(&levels[index % SHARED_LEVELS]),
            _ => all,
        }
    }

    /// Enters a newborn object, whose size, birth and depth are set.
    #[inline(always)]
    pub fn birth(&mut self, context: &'static Context, object: &Object) {
        let tally = &context.tally;
        let births = tally.births.get().unwrap_or_else(|| self.open(context));
        object.context.set(Some(context));
        let level = self.change_alive(context, object.birth_depth.get(), 1);
        level.last_birth.set(object.birth.get() as u32);
        let all = tally
            .all
            .alive
            .get()
            .wrapping_sub(tally.ended_elsewhere.get());
        let (size, at_depth) = (object.size.get() as u64, level.alive.get().min(all));
        births.update(|births| {
            births.objects += 1;
            births.sizes[size_class(size)] = births.sizes[size_class(size)].wrapping_add(1);
            births.bytes = births.bytes.wrapping_add(size);
            births.min_size = births.min_size.min(size);
            births.max_size = births.max_size.max(size);
            births.peak_live = births.peak_live.max(all);
            births.peak_live_at_depth = births.peak_live_at_depth.max(at_depth);
        });
    }

    fn births_of(&mut self, context: &Context) -> Row<Births> {
        let own = context
            .tally
            .births
            .get()
            .filter(|_| context.tally.ledger.get() == self.id);
        own.unwrap_or_else(|| {
            *self
                .amendments
                .entry(context.id)
                .or_insert_with(|| blank_births(context))
        })
    }

    /// Enters a `realloc`, before the object takes its new size.
    pub fn resize(&mut self, object: &Object, size: usize) {
        let Some(context) = object.context.get() else {
            return;
        };
        let (before, after) = (
            object.largest_size() as u64,
            object.largest_size().max(size) as u64,
        );
        self.births_of(context).update(|births| {
            births.reallocations += 1;
            births.bytes = births.bytes.wrapping_add(after - before);
            births.max_size = births.max_size.max(after);
            births.sizes[size_class(before)] = births.sizes[size_class(before)].wrapping_sub(1);
            births.sizes[size_class(after)] = births.sizes[size_class(after)].wrapping_add(1);
        });
    }

    #[inline(always)]
    pub fn end(&mut self, object: &Object, outcome: Outcome) {
        self.enter_fate(object, outcome, 1);
    }

    /// Takes back a death that was entered with this outcome.
    pub fn revive(&mut self, object: &Object, outcome: Outcome) {
        self.enter_fate(object, outcome, -1);
        let Some(context) = object.context.get() else {
            return;
        };
        self.births_of(context).update(|births| {
            births.revived += 1;
            // It was alive all along, while the peaks were taken without it.
            births.peak_live = births.peak_live.saturating_add(1);
            births.peak_live_at_depth = births.peak_live_at_depth.saturating_add(1);
        });
    }

    #[inline(always)]
    fn enter_fate(&mut self, object: &Object, outcome: Outcome, objects: i32) {
        let Some(context) = object.context.get() else {
            return;
        };
        let (tally, depth) = (&context.tally, object.birth_depth.get());
        let is_own = tally.ledger.get() == self.id;
        let mut latest = false;
        if is_own {
            latest = self.change_alive(context, depth, -objects).last_birth.get()
                == object.birth.get() as u32;
        } else {
            tally.ended_elsewhere.0.fetch_add(objects as u32, Relaxed);
        }
        let (home, folded) = context.index_of(depth, outcome.home);
        // Only a `free` can prove an inlined home; and a counted death must keep its key.
        let second_birth = outcome.ending == Ending::Freed && !latest;
        let with_result = outcome.ending == Ending::Counted && object.is(traits::WITH_RESULT);
        let key = key_of(Fate {
            context: context.id,
            home,
            at: outcome.at,
            ending: outcome.ending as u8,
            escape: object.escape.get(),
            doubts: outcome.doubts,
            notes: u8::from(folded) * note::FOLDED_HOME
                + u8::from(second_birth) * note::SECOND_BIRTH
                + u8::from(with_result) * note::WITH_RESULT,
            native_call: if outcome.doubts != 0 {
                object.native_call.get().into()
            } else {
                0
            },
            objects: 0,
        });
        let matches = |row: &Row<Fate>| {
            let known = row.update(|fate| key_of(*fate));
            (known[0] ^ key[0]) | (known[1] ^ key[1]) | (known[2] ^ key[2]) == 0
        };
        let last = tally.last_fate.get().filter(|_| is_own).filter(matches);
        let row = last.unwrap_or_else(|| self.find_row(tally, key[0], key[1], key[2]));
        row.update(|row| row.objects = row.objects.wrapping_add_signed(objects.into()));
    }

    #[inline(never)]
    fn find_row(&mut self, tally: &Tally, first: u64, second: u64, third: u64) -> Row<Fate> {
        let key = (first, second, third);
        let row = self.fates.get(&key).copied().unwrap_or_else(|| {
            let fate: Fate = zerocopy::transmute!([first, second, third, 0]);
            *self.fates.entry(key).or_insert(recording::add(fate, &[]))
        });
        if tally.ledger.get() == self.id {
            tally.last_fate.set(row);
        }
        row
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_key_is_the_start_of_its_record(words: [u64; 4]) {
            proptest::prop_assert_eq!(&key_of(zerocopy::transmute!(words))[..], &words[..3]);
        }
    }
}
