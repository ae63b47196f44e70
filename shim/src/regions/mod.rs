//! Serves the objects that a plan names from regions, for `stackable apply`.
//!
//! They are ordinary objects otherwise, so one is *known to be dead* by its `free` or its counted
//! death. Any other stays valid when its frame ends: it is a *survivor*.

mod books;
pub mod calls;
mod chunks;
mod keeper;
mod plan;
pub mod releases;

use crate::allocators::collector;
use crate::objects::record::traits::{COLLECTED, POINTER_FREE};
use crate::recording::{self, Row};
use crate::settings::settings;
use crate::status;
use crate::system::cells::Word;
use crate::system::local::local;
use crate::system::lock::{Latch, Lock};
use crate::system::memory;
use crate::thread::Thread;
use books::Books;
use chunks::Tenant;
use keeper::{Keeper, Targets};
use plan::Plan;
use stackable_format::plan::Peaks;
use std::sync::atomic::Ordering::Relaxed;
use zerocopy::FromZeros;

/// Under poison, this much of each size of chunk rests, so that a late use still meets the poison.
const QUARANTINE: usize = 1 << 20;

/// Where all regions lie. The upper half has the objects that a collector must scan.
static START: Word = Word::new(0);
static LENGTH: Word = Word::new(0);
/// How far the collector scans it.
static SHOWN: Word = Word::new(0);
static REGIONS: Lock<Option<Regions>> = Lock::new(None);

struct Regions {
    plan: Plan,
    /// Of the two halves.
    books: [Books; 2],
    targets: Targets,
    peaks: Option<Row<Peaks>>,
}

pub fn latch() -> &'static Latch {
    &REGIONS.latch
}

/// Reads the plan, if there is one, and reserves up to `length` bytes for regions.
pub fn start(length: usize) -> Option<()> {
    if settings().plan.is_empty() || !status::counting() {
        return Some(());
    }
    let plan = Plan::read(&settings().plan)?;
    let half = (length / 2).min(16 << 30) & !(memory::PAGE - 1);
    let start = memory::map_table(2 * half)?;
    let quarantine = QUARANTINE * usize::from(plan.header.poison);
    let regions = Regions {
        plan,
        books: [start, start + half].map(|start| Books::new(start..start + half, quarantine)),
        targets: Targets::default(),
        peaks: None,
    };
    REGIONS.with(|all| *all = Some(regions));
    START.set(start);
    LENGTH.set(2 * half);
    Some(())
}

/// Whether there is a plan.
#[inline(always)]
pub fn exist() -> bool {
    LENGTH.get() != 0
}

/// Whether an address is one that no allocator may be shown.
#[inline(always)]
pub fn hold(address: usize) -> bool {
    address.wrapping_sub(START.get()) < LENGTH.get()
}

/// The start of the half that a collector must scan.
fn scanned() -> usize {
    START.get() + LENGTH.get() / 2
}

/// Whether an address in a region lies in that half.
pub fn is_scanned(address: usize) -> bool {
    address >= scanned()
}

fn half_of(address: usize) -> usize {
    is_scanned(address).into()
}

fn half_for(traits: u8) -> usize {
    usize::from(traits & (COLLECTED | POINTER_FREE) == COLLECTED)
}

/// Makes sure that a collector scans an object, if it must. No hook may be running.
fn show_collector(start: usize, size: usize) {
    const STEP: usize = 64 << 10;
    let end = (start + size)
        .next_multiple_of(STEP)
        .min(START.get() + LENGTH.get());
    if is_scanned(start)
        && end > SHOWN.get()
        && let Some(add_roots) = collector::root_adder()
    {
        add_roots(scanned(), end);
        SHOWN.0.fetch_max(end, Relaxed);
    }
}

/// The program has taken roots from its collector, and the regions may have been among them.
pub fn show_collector_again() {
    if let Some(add_roots) = collector::root_adder().filter(|_| SHOWN.get() != 0) {
        add_roots(scanned(), SHOWN.get());
    }
}

/// The valid tenant whose room holds an address. This works after the recording has ended too.
pub fn tenant(address: usize) -> Option<Tenant> {
    // As in a hook, no signal may stop the thread that has the lock.
    let began = local().begin();
    let tenant = REGIONS.with(|all| all.as_ref()?.books[half_of(address)].tenant(address));
    if began {
        local().end();
    }
    tenant.filter(Tenant::is_valid)
}

/// Works on the regions, inside a hook.
fn with<R>(
    thread: &mut Thread,
    action: impl FnOnce(&mut Plan, &mut [Books; 2], &mut Keeper) -> Option<R>,
) -> Option<R> {
    REGIONS.with(|regions| {
        let Regions {
            plan,
            books,
            targets,
            peaks,
        } = regions.as_mut()?;
        let header = plan.header;
        let result = action(
            plan,
            books,
            &mut Keeper {
                thread,
                targets,
                header,
            },
        );
        if recording::has_process() {
            let row = peaks.get_or_insert_with(|| recording::add_row(FromZeros::new_zeroed()));
            row.update(|peaks| books::raise(peaks, books));
        }
        result
    })
}

/// In a forked child.
pub fn forget_all() {
    REGIONS.with(|regions| {
        if let Some(regions) = regions {
            regions.books.iter_mut().for_each(Books::disown_all);
            (regions.targets, regions.peaks) = Default::default();
        }
    });
}
