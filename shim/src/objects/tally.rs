//! Adds objects up by context and fate. A thread writes only to its own rows.

use super::birth::{Birth, TICK};
use super::spans::Spans;
use crate::frames::context::Context;
use crate::frames::stacks;
use crate::recording::{self, Row, RowCell};
use crate::system::cells::{Half, zeroed};
use crate::system::cold::cold;
use rustc_hash::FxHashMap;
use stackable_format::{Births, Ending, Escape, Fate, Place, Sizes, note};
use stackable_format::{lifetime_class, size_class};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use zerocopy::FromZeros;

/// The running figures of the objects born in one context.
pub struct Tally {
    /// The id of the ledger that the births are entered in, once there are any.
    ledger: Half,
    /// How many ended on other threads; `all` still counts them as alive.
    ended_elsewhere: Half,
    all: Level,
    rows: Rows,
    /// The next object will most likely end as the last one did.
    last_fate: RowCell<Fate>,
}

/// One ledger's records of a context.
struct Rows {
    births: RowCell<Births>,
    sizes: RowCell<Sizes>,
}

impl Rows {
    const fn none() -> Rows {
        Rows {
            births: RowCell::none(),
            sizes: RowCell::none(),
        }
    }

    /// Counts or, with `by` -1, takes back an object of an unusual size.
    #[inline(always)]
    fn count_size(&self, context: &Context, size: u64, by: i64) -> Row<Sizes> {
        let sizes = self.sizes.get().unwrap_or_else(|| self.open_sizes(context));
        sizes.update(
            #[inline(always)]
            |sizes| {
                let objects = &mut sizes.objects[size_class(size)];
                *objects = objects.wrapping_add_signed(by);
                sizes.bytes = sizes.bytes.wrapping_add(size.wrapping_mul(by as u64));
                sizes.max_size = sizes.max_size.max(size);
            },
        );
        sizes
    }

    #[cold]
    fn open_sizes(&self, context: &Context) -> Row<Sizes> {
        let sizes = Sizes {
            context: context.id,
            min_size: u64::MAX,
            ..Sizes::new_zeroed()
        };
        let row = recording::add_row(sizes);
        self.sizes.set(row);
        row
    }

    #[inline(always)]
    fn update<R>(&self, context: &Context, change: impl FnOnce(&mut Births) -> R) -> R {
        let births = self.births.get();
        births.unwrap_or_else(|| self.open(context)).update(change)
    }

    #[cold]
    fn open(&self, context: &Context) -> Row<Births> {
        let births = Births {
            context: context.id,
            ..Births::new_zeroed()
        };
        let row = recording::add_row(births);
        self.births.set(row);
        row
    }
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
            rows: Rows::none(),
            last_fate: RowCell::none(),
        }
    }
}

/// The objects born in one context at one depth.
#[derive(Default)]
struct Level {
    alive: Half,
    /// The low half of the latest [`Birth::number`].
    last_birth: Half,
}

/// How an object ended.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub ending: Ending,
    /// The depth of its home, or 0.
    pub home: u32,
    pub at: Place,
    pub escape: Escape,
    pub doubts: u8,
    pub native_call: u16,
    /// The [`note`]s that only a counted death can have.
    pub notes: u8,
}

impl Outcome {
    /// With no home, and nothing else to say.
    #[inline(always)]
    pub fn of(ending: Ending) -> Outcome {
        Outcome {
            ending,
            home: 0,
            at: Place::UNKNOWN,
            escape: Escape::Unknown,
            doubts: 0,
            native_call: 0,
            notes: 0,
        }
    }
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
    amendments: FxHashMap<u32, Rows>,
    levels: Box<[Level; SHARED_LEVELS]>,
    spans: Spans,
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
            // SAFETY: zeros are an empty level.
            levels: unsafe { zeroed() },
            spans: Spans::default(),
        }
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
        if !context.has_gap() {
            return all;
        }
        let index = (context.id.wrapping_mul(0x9e37_79b9) >> 16).wrapping_add(depth) as usize;
        change(&self.levels[index % SHARED_LEVELS])
    }

    /// Enters a newborn object. `room` gives the bytes left on its stack.
    #[inline(always)]
    pub fn birth(
        &mut self,
        context: &'static Context,
        birth: Birth,
        size: usize,
        room: impl FnOnce() -> usize,
    ) {
        let (tally, size) = (&context.tally, size as u64);
        let level = self.change_alive(context, birth.depth, 1);
        level.last_birth.set(birth.number() as u32);
        let all = (tally.all.alive.get()).wrapping_sub(tally.ended_elsewhere.get());
        let at_depth = level.alive.get().min(all);
        let usual_size = tally.rows.update(
            context,
            #[inline(always)]
            |births| {
                // The first birth comes here too.
                if births.deepest <= birth.depth {
                    cold();
                    if births.objects == 0 {
                        tally.ledger.set(self.id);
                        births.usual_size = size;
                    }
                    (births.deepest, births.stack_room) = (birth.depth + 1, room() as u64);
                }
                births.objects += 1;
                if births.peak_live_at_depth < all {
                    births.peak_live = births.peak_live.max(all);
                    births.peak_live_at_depth = births.peak_live_at_depth.max(at_depth);
                }
                births.usual_size
            },
        );
        if size != usual_size {
            let sizes = tally.rows.count_size(context, size, 1);
            sizes.update(|sizes| sizes.min_size = sizes.min_size.min(size));
        }
        self.spans.count(birth);
    }

    #[inline(always)]
    fn rows<'a>(&'a mut self, context: &'a Context) -> &'a Rows {
        if context.tally.ledger.get() == self.id {
            &context.tally.rows
        } else {
            self.amendments(context)
        }
    }

    #[inline(never)]
    fn amendments(&mut self, context: &Context) -> &Rows {
        self.amendments.entry(context.id).or_insert(Rows::none())
    }

    /// Enters a `realloc` of an object whose largest size was `before`.
    pub fn resize(&mut self, context: &Context, before: usize, size: usize) {
        let usual = context
            .tally
            .rows
            .update(context, |births| births.usual_size);
        let rows = self.rows(context);
        rows.update(context, |births| births.reallocations += 1);
        if size > before {
            for (size, by) in [(before as u64, -1), (size as u64, 1)] {
                if size != usual {
                    rows.count_size(context, size, by);
                }
            }
        }
    }

    /// Enters an end at time `now` of the object's stack, which is looked up if it is not given.
    /// Returns whether no object of its context had ended so before.
    #[inline(always)]
    pub fn end(&mut self, birth: Birth, now: Option<usize>, outcome: Outcome) -> bool {
        let context = birth.context();
        if outcome.ending != Ending::Alive {
            let clock = || stacks::by_id(birth.stack).map_or(0, |stack| stack.clock.get());
            let now = now.unwrap_or_else(clock) / TICK;
            let lifetime = now.saturating_sub(birth.number());
            self.rows(context).update(
                context,
                #[inline(always)]
                |births| {
                    births.lifetimes[lifetime_class(lifetime as u64)] += 1;
                    births.last_death = now as u64;
                },
            );
        }
        self.enter_fate(context, birth, outcome, 1)
    }

    /// Takes back a death that was entered with this outcome.
    pub fn revive(&mut self, birth: Birth, outcome: Outcome) {
        let context = birth.context();
        self.enter_fate(context, birth, outcome, -1);
        self.rows(context).update(context, |births| {
            births.revived += 1;
            // It was alive all along, while the peaks were taken without it.
            births.peak_live = births.peak_live.saturating_add(1);
            births.peak_live_at_depth = births.peak_live_at_depth.saturating_add(1);
        });
    }

    #[inline(always)]
    fn enter_fate(&mut self, context: &Context, birth: Birth, outcome: Outcome, by: i32) -> bool {
        let tally = &context.tally;
        let (mut latest, mut last_fate) = (false, None);
        if tally.ledger.get() == self.id {
            last_fate = tally.last_fate.get();
            let level = self.change_alive(context, birth.depth, -by);
            latest = level.last_birth.get() == birth.number() as u32;
        } else {
            tally.ended_elsewhere.0.fetch_add(by as u32, Relaxed);
        }
        let (home, folded) = context.index_of(birth.depth, outcome.home);
        // Only a `free` can prove an inlined home; and a counted death must keep its key.
        let second_birth = outcome.ending == Ending::Freed && !latest;
        let key = key_of(Fate {
            context: context.id,
            home,
            at: outcome.at,
            ending: outcome.ending as u8,
            escape: outcome.escape as u8,
            doubts: outcome.doubts,
            notes: u8::from(folded) * note::FOLDED_HOME
                + u8::from(second_birth) * note::SECOND_BIRTH
                + outcome.notes,
            native_call: outcome.native_call.into(),
            objects: 0,
        });
        let matches = |row: &Row<Fate>| {
            let known = row.update(|fate| key_of(*fate));
            (known[0] ^ key[0]) | (known[1] ^ key[1]) | (known[2] ^ key[2]) == 0
        };
        let (row, is_new) = match last_fate.filter(matches) {
            Some(row) => (row, false),
            None => self.find_row(tally, key[0], key[1], key[2]),
        };
        row.update(|row| row.objects = row.objects.wrapping_add_signed(by.into()));
        is_new
    }

    #[inline(never)]
    fn find_row(
        &mut self,
        tally: &Tally,
        first: u64,
        second: u64,
        third: u64,
    ) -> (Row<Fate>, bool) {
        let known = self.fates.len();
        let row = *self.fates.entry((first, second, third)).or_insert_with(|| {
            let fate: Fate = zerocopy::transmute!([first, second, third, 0]);
            recording::add_row(fate)
        });
        if tally.ledger.get() == self.id {
            tally.last_fate.set(row);
        }
        (row, self.fates.len() > known)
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
