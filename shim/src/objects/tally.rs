//! Adds objects up by context and fate. A thread writes only to its own rows.

use super::record::Object;
use crate::frames::context::Context;
use crate::recording::{self, Row};
use crate::system::cells::{Half, Word, forever};
use rustc_hash::FxHashMap;
use stackable_format::{Births, Ending, Fate, Place, SIZE_CLASSES, note, size_class};
use std::sync::atomic::Ordering::Relaxed;
use zerocopy::IntoBytes;

/// The running figures of the objects born in one context.
pub struct Tally {
    context: &'static Context,
    /// The address of the ledger that the births are entered in.
    ledger: usize,
    births: Row<Births>,
    /// All of them; and those that ended on other threads, which `all` still counts as alive.
    all: Level,
    ended_elsewhere: Half,
}

/// The objects born in one context at one depth.
#[derive(Default)]
struct Level {
    alive: Half,
    last_birth: Word,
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

/// A [`Fate`] without its count.
type FateKey = [u64; 3];

/// Contexts with gaps have births at many depths. Their levels share a table without tags: a
/// collision can only raise a peak or add a second birth, and both are bounds.
const SHARED_LEVELS: usize = 1 << 16;
const RECENT_FATES: usize = 1 << 12;

#[derive(Default)]
pub struct Ledger {
    fates: FxHashMap<FateKey, Row<Fate>>,
    /// A direct-mapped cache of `fates`.
    recent: Vec<Option<(FateKey, Row<Fate>)>>,
    /// Rows for changes to objects that other threads entered, by context.
    amendments: FxHashMap<u32, Row<Births>>,
    levels: Vec<Level>,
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

impl Ledger {
    fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    #[cold]
    fn open(&mut self, context: &'static Context) -> &'static Tally {
        if context.has_gap() && self.levels.is_empty() {
            self.levels.resize_with(SHARED_LEVELS, Level::default);
        }
        let (ledger, births) = (self.address(), blank_births(context));
        let tally = forever(Tally {
            context,
            ledger,
            births,
            all: Level::default(),
            ended_elsewhere: Half::new(0),
        });
        context.tally.set(Some(tally));
        tally
    }

    #[inline(always)]
    fn level(&self, tally: &Tally, depth: u32) -> Option<&Level> {
        let index = (tally.context.id.wrapping_mul(0x9e37_79b9) >> 16).wrapping_add(depth);
        self.levels
            .get(index as usize % SHARED_LEVELS)
            .filter(|_| tally.context.has_gap())
    }

    /// Changes the number of this ledger's objects that are alive, and returns the new numbers in
    /// the whole context and at the object's depth.
    #[inline(always)]
    fn change_alive(&self, tally: &Tally, depth: u32, by: i32) -> (u32, u32) {
        let change = |level: &Level| {
            level.alive.set(level.alive.get().wrapping_add_signed(by));
            level.alive.get()
        };
        let all = change(&tally.all).wrapping_sub(tally.ended_elsewhere.get());
        (all, self.level(tally, depth).map_or(all, change).min(all))
    }

    /// Enters a newborn object, whose size, birth and depth are set.
    #[inline(always)]
    pub fn birth(&mut self, context: &'static Context, object: &Object) {
        let tally = context.tally.get().unwrap_or_else(|| self.open(context));
        object.tally.set(Some(tally));
        let (size, depth) = (object.size.get() as u64, object.birth_depth.get());
        self.level(tally, depth)
            .unwrap_or(&tally.all)
            .last_birth
            .set(object.birth.get());
        let (all, at_depth) = self.change_alive(tally, depth, 1);
        tally.births.update(|births| {
            births.objects += 1;
            births.bytes = births.bytes.wrapping_add(size);
            births.sizes[size_class(size)] = births.sizes[size_class(size)].wrapping_add(1);
            births.min_size = births.min_size.min(size);
            births.max_size = births.max_size.max(size);
            births.peak_live = births.peak_live.max(all);
            births.peak_live_at_depth = births.peak_live_at_depth.max(at_depth);
        });
    }

    fn births_of(&mut self, tally: &Tally) -> Row<Births> {
        if tally.ledger == self.address() {
            return tally.births;
        }
        *self
            .amendments
            .entry(tally.context.id)
            .or_insert_with(|| blank_births(tally.context))
    }

    /// Enters a `realloc`, before the object takes its new size.
    pub fn resize(&mut self, object: &Object, size: usize) {
        let Some(tally) = object.tally.get() else {
            return;
        };
        let (before, after) = (
            object.largest_size() as u64,
            object.largest_size().max(size) as u64,
        );
        self.births_of(tally).update(|births| {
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
        if let Some(tally) = object.tally.get() {
            self.births_of(tally).update(|births| births.revived += 1);
            // It was alive all along, while the peaks were taken without it.
            self.births_of(tally).update(|births| {
                births.peak_live = births.peak_live.saturating_add(1);
                births.peak_live_at_depth = births.peak_live_at_depth.saturating_add(1);
            });
        }
    }

    #[inline(always)]
    fn enter_fate(&mut self, object: &Object, outcome: Outcome, objects: i32) {
        let Some(tally) = object.tally.get() else {
            return;
        };
        let depth = object.birth_depth.get();
        let mut latest = false;
        if tally.ledger == self.address() {
            self.change_alive(tally, depth, -objects);
            latest = self
                .level(tally, depth)
                .unwrap_or(&tally.all)
                .last_birth
                .get()
                == object.birth.get();
        } else {
            tally.ended_elsewhere.0.fetch_add(objects as u32, Relaxed);
        }
        let (home, folded) = tally.context.index_of(depth, outcome.home);
        // Only a `free` can prove an inlined home; and a counted death must keep its key.
        let second_birth = outcome.ending == Ending::Freed && !latest;
        let fate = Fate {
            context: tally.context.id,
            home,
            at: outcome.at,
            ending: outcome.ending as u8,
            escape: object.escape.get(),
            doubts: outcome.doubts,
            notes: u8::from(folded) * note::FOLDED_HOME
                + u8::from(second_birth) * note::SECOND_BIRTH,
            native_call: if outcome.doubts != 0 {
                object.native_call.get().into()
            } else {
                0
            },
            objects: 0,
        };
        self.row(fate)
            .update(|row| row.objects = row.objects.wrapping_add_signed(objects.into()));
    }

    #[inline(always)]
    fn row(&mut self, fate: Fate) -> Row<Fate> {
        let [first, second, third, _]: [u64; 4] = zerocopy::transmute!(fate);
        let key = [first, second, third];
        let mixed = (first ^ second.rotate_left(17) ^ third.rotate_left(29))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let index = (mixed >> 40) as usize % RECENT_FATES;
        match self.recent.get(index) {
            Some(Some((known, row)))
                if (known[0] ^ first) | (known[1] ^ second) | (known[2] ^ third) == 0 =>
            {
                *row
            }
            _ => self.find_row(fate, key, index),
        }
    }

    #[inline(never)]
    fn find_row(&mut self, fate: Fate, key: FateKey, index: usize) -> Row<Fate> {
        debug_assert!(fate.as_bytes().starts_with(key.as_bytes()));
        let row = *self
            .fates
            .entry(key)
            .or_insert_with(|| recording::add(fate, &[]));
        self.recent.resize(RECENT_FATES, None);
        self.recent[index] = Some((key, row));
        row
    }
}
