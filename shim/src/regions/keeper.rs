//! Does to memory and to the recording what the books decide.
//!
//! Memory that no tenant has is all zeros, but for the rooms of poisoned ones. So every object
//! starts zeroed, and a collector finds no stale pointer.

use super::books::Host;
use super::chunks::{State, Tenant};
use crate::objects::{self, life, shadow};
use crate::recording::{self, Row};
use crate::references::deaths;
use crate::system::memory::{self, PAGE};
use crate::thread::Thread;
use rustc_hash::FxHashMap;
use stackable_format::plan::{Header, NONE, Served};
use std::ops::Range;
use zerocopy::FromZeros;

/// As a pointer it faults, as a length it is absurd, and as text it is not UTF-8.
const POISON: u8 = 0xdb;
/// A target is left to the allocator while it has this many survivors, or this many bytes of them.
const MOST_SURVIVORS: usize = 1024;
const MOST_SURVIVING_BYTES: usize = 8 << 20;
/// More than this is zeroed by giving its pages back.
const MOST_TO_FILL: usize = 256 << 10;

struct Target {
    row: Row<Served>,
    /// Its survivors that are still valid, and their room.
    survivors: usize,
    surviving_bytes: usize,
}

#[derive(Default)]
pub struct Targets(FxHashMap<u32, Target>);

impl Targets {
    /// None for the objects of a forked child's parent.
    fn get(&mut self, target: u32) -> Option<&mut Target> {
        let new = || Target {
            row: recording::add_row(Served {
                target: target.into(),
                ..FromZeros::new_zeroed()
            }),
            survivors: 0,
            surviving_bytes: 0,
        };
        (target != NONE).then(|| self.0.entry(target).or_insert_with(new))
    }

    pub fn count(&mut self, target: u32, change: impl FnOnce(&mut Served)) {
        if let Some(target) = self.get(target) {
            target.row.update(change);
        }
    }

    /// Whether this run has shown that the target's objects belong with the allocator.
    pub fn has_failed(&mut self, target: u32) -> bool {
        self.get(target).is_some_and(|it| {
            it.survivors >= MOST_SURVIVORS
                || it.surviving_bytes >= MOST_SURVIVING_BYTES
                || it.row.update(|row| row.misused != 0)
        })
    }
}

pub struct Keeper<'a> {
    pub thread: &'a mut Thread,
    pub targets: &'a mut Targets,
    pub header: Header,
}

impl Host for Keeper<'_> {
    /// The byte after an object is its own, so that a pointer to its end names it alone.
    fn room(&self, size: usize) -> usize {
        let room = (size | 15).saturating_add(1);
        room.max(shadow::Grain::usual().bytes())
    }

    /// A verdict speaks only of the frame's end, so at any other time a death must be beyond doubt.
    fn is_dead(&self, tenant: &Tenant, ends: bool) -> bool {
        let dead = objects::starting_at(tenant.start).filter(|it| it.is_dead() && !it.is_pinned());
        dead.is_some_and(|object| {
            let is_sure = !tenant.has_revivals && deaths::counted_outcome(object).doubts == 0;
            is_sure || ends && self.header.optimistic != 0
        })
    }

    fn changed(&mut self, tenant: &Tenant, from: State) {
        if !tenant.is_valid() {
            fill(tenant.room(), POISON * u8::from(self.header.poison != 0));
        }
        let Some(target) = self.targets.get(tenant.target) else {
            return;
        };
        if tenant.state == State::Survivor {
            target.survivors += 1;
            target.surviving_bytes += tenant.room().len();
        } else if from == State::Survivor {
            target.survivors -= 1;
            target.surviving_bytes = target.surviving_bytes.saturating_sub(tenant.room().len());
        }
        target.row.update(|row| match (from, tenant.state) {
            (State::Held, State::Survivor) => row.survivors += 1,
            (_, State::Counted) => row.counted += 1,
            _ => {}
        });
    }

    fn reuse(&mut self, tenant: &Tenant) {
        let is_counted = tenant.state == State::Counted;
        if is_counted {
            life::forget(self.thread, tenant.start);
        }
        if self.header.poison != 0 {
            // SAFETY: it lies in a chunk, and those stay mapped.
            let room = unsafe { memory::bytes(tenant.room()) };
            if is_counted && room.iter().any(|&byte| byte != POISON) {
                self.targets.count(tenant.target, |row| row.misused += 1);
            }
            fill(tenant.room(), 0);
        }
    }
}

/// Overwrites part of a chunk that no valid tenant uses.
pub fn fill(range: Range<usize>, byte: u8) {
    let mut pages = range.end..range.end;
    if byte == 0 && range.len() > MOST_TO_FILL {
        let whole = range.start.next_multiple_of(PAGE)..range.end & !(PAGE - 1);
        // SAFETY: nothing needs their contents, and private pages come back as zeros.
        if unsafe { memory::advise(&whole, libc::MADV_DONTNEED) } {
            pages = whole;
        }
    }
    for part in [range.start..pages.start, pages.end..range.end] {
        // SAFETY: chunks stay mapped.
        unsafe { std::ptr::write_bytes(part.start as *mut u8, byte, part.len()) };
    }
}
