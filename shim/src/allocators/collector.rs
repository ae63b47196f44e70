//! What only the Boehm-Demers-Weiser collector has: kinds, batches, finalizers and weak links.

use super::catalogue::Action;
use super::entry::Allocator;
use super::events;
use super::serve::Call;
use super::thunk::Registers;
use crate::frames::walk::{self, Start};
use crate::modules::Module;
use crate::objects::record::traits::{POINTER_FREE, SPACED};
use crate::references::{counts, sharing};
use crate::system::cells::{Link, Word};
use crate::system::memory;
use crate::{objects, recording, status, thread};
use stackable_format::Collected;
use std::sync::atomic::Ordering::Relaxed;

/// The kinds `GC_I_PTRFREE` and `GC_I_NORMAL`.
const POINTER_FREE_KIND: libc::c_int = 0;
const NORMAL_KIND: usize = 1;

/// The addresses of what a collector offers besides its entries; 0 for what it lacks.
#[derive(Clone, Copy, Default)]
pub struct Collector {
    interior: usize,
    collections: usize,
    size: usize,
    total: usize,
    start_clock: usize,
    time: usize,
    add_roots: usize,
}

/// The process's collector.
pub static CURRENT: Link<Collector> = Link::none();
/// The bytes of the blocks that were seen, counted as the collector counts them.
static SEEN: Word = Word::new(0);
/// The kinds that have a disclaim procedure, one bit each.
static DISCLAIMED: Word = Word::new(0);

impl Collector {
    pub fn new(address: impl Fn(&str) -> Option<usize>) -> Collector {
        let address = |name| address(name).unwrap_or(0);
        Collector {
            interior: address("GC_all_interior_pointers"),
            collections: address("GC_gc_no"),
            size: address("GC_size"),
            total: address("GC_get_total_bytes"),
            start_clock: address("GC_start_performance_measurement"),
            time: address("GC_get_full_gc_total_time"),
            add_roots: address("GC_add_roots"),
        }
    }

    pub fn lies_in(&self, module: &Module) -> bool {
        module.range.contains(&self.size)
    }
}

/// How many collections there have been, if there is a collector.
pub fn collections() -> Option<usize> {
    let counter = CURRENT.get().map(|it| it.collections).filter(|&at| at != 0);
    // SAFETY: the collector's public counter, a word.
    counter.map(|at| unsafe { memory::read(at) })
}

/// Calls one of the collector's functions that take no lock and change no object.
#[inline(always)]
fn ask(function: usize, argument: usize) -> Option<usize> {
    // SAFETY: it is there, takes at most that argument, and returns a size.
    let call = || unsafe { std::mem::transmute::<usize, extern "C" fn(usize) -> usize>(function) };
    (function != 0).then(|| call()(argument))
}

/// Adds a new block, unless it is null, to those seen.
#[inline(always)]
pub fn account(call: &Call, start: usize) {
    let size = (start != 0).then(|| ask(call.entry.allocator.collector.size, start));
    if SEEN.get() == 0 {
        ask(call.entry.allocator.collector.start_clock, 0);
    }
    match size.flatten() {
        Some(size) if sharing::has_threads() => _ = SEEN.0.fetch_add(size, Relaxed),
        Some(size) => SEEN.set(SEEN.get() + size),
        None => {}
    }
}

/// At exit, records what was seen beside the collector's own total. A forked child has its parent's
/// in both.
pub fn record_totals() {
    if let Some(total) = CURRENT.get().and_then(|it| ask(it.total, 0)) {
        let (seen, total) = (SEEN.get() as u64, total as u64);
        let time = CURRENT.get().and_then(|it| ask(it.time, 0));
        let record = Collected {
            seen,
            total,
            collections: collections().unwrap_or(0) as u64,
            milliseconds: time.map_or(u64::MAX, |time| time as u64),
        };
        recording::add(record, &[]);
    }
}

/// Makes the collector scan a range, or more of one. It takes the collector's lock, so no hook may
/// be running. None if the collector cannot be told.
pub fn root_adder() -> Option<extern "C" fn(start: usize, end: usize)> {
    // SAFETY: that is the function's type, and null stands for none.
    unsafe { std::mem::transmute(CURRENT.get()?.add_roots) }
}

/// The collector adds a byte to each object if, and only if, it honours interior pointers.
#[inline(always)]
fn adds_byte(allocator: &Allocator) -> bool {
    let setting = allocator.collector.interior;
    // SAFETY: the collector's public setting, an int.
    setting != 0 && unsafe { memory::read::<libc::c_int>(setting) } != 0
}

/// The kind that a call asks for, if it takes one.
#[inline(always)]
fn kind(call: &Call) -> Option<libc::c_int> {
    let has_kind = match call.entry.action {
        Action::AllocKind => true,
        Action::Batch => call.entry.arguments.out.is_some(),
        _ => false,
    };
    has_kind.then_some(call.arguments[1] as libc::c_int)
}

/// The traits that a block has from the collector's settings and from its kind.
#[inline(always)]
pub fn traits(call: &Call) -> u8 {
    let is_pointer_free = kind(call) == Some(POINTER_FREE_KIND);
    (SPACED * u8::from(adds_byte(call.entry.allocator)))
        | (POINTER_FREE * u8::from(is_pointer_free))
}

/// Serves a batch of one, as the collector itself may. The program then comes back for each object
/// when it needs it, which gives the object its true birth.
pub fn batch(call: &Call, registers: &mut Registers) {
    let (entry, out) = (call.entry, call.argument(call.entry.arguments.out));
    let Some(&of_kind) = entry.allocator.of_kind.get() else {
        return registers.call(entry, entry.original, call.caller);
    };
    let mut size = call.arguments[0];
    if out == 0 {
        registers.arguments[1] = NORMAL_KIND;
    } else {
        // This size is the whole block's.
        size = size.saturating_sub(adds_byte(entry.allocator).into());
    }
    // The link must fit.
    registers.arguments[0] = size.max(size_of::<usize>());
    registers.call(entry, of_kind, call.caller);
    let start = registers.rax;
    // SAFETY: the new block's first word is its link, and the caller passed a place for the list.
    unsafe {
        if start != 0 {
            memory::write(start, 0usize);
        }
        if out != 0 {
            memory::write(out, start);
        }
    }
    let mut block = call.block(start, call.arguments[0]);
    if out != 0 {
        // The program may use all of it.
        block.traits &= !SPACED;
    }
    events::born(call, block, out);
    allocated(call, start);
}

/// A call has made an object. The collector may keep that, or an argument.
#[inline(always)]
pub fn allocated(call: &Call, start: usize) {
    account(call, start);
    match call.entry.action {
        Action::AllocTyped => keep(call.caller, [call.arguments[1]]),
        Action::AllocFinalized => keep(call.caller, [start, call.arguments[1]]),
        _ if kind(call).is_some_and(|it| DISCLAIMED.get() & kind_bit(it) != 0) => {
            keep(call.caller, [start])
        }
        _ => {}
    }
}

/// From now on, each object of a kind has a finalizer.
pub fn disclaim(kind: usize) {
    DISCLAIMED
        .0
        .fetch_or(kind_bit(kind as libc::c_int), Relaxed);
}

/// The collector has fewer kinds than a word has bits.
#[inline(always)]
fn kind_bit(kind: libc::c_int) -> usize {
    1usize.wrapping_shl(kind as u32)
}

/// `arguments` has a bit for each. A null finalizer only takes one away.
pub fn keep_arguments(call: &Call, arguments: u8) {
    let is_finalizer = arguments & 0b10 == 0 && arguments != 1;
    if !(is_finalizer && call.arguments[1] == 0) {
        let kept = (0..6).filter(|position| arguments >> position & 1 != 0);
        keep(call.caller, kept.map(|position| call.arguments[position]));
    }
}

/// The collector will use these objects after the program has let go of them, so no frame can be
/// their home.
fn keep(caller: Start, values: impl IntoIterator<Item = usize>) {
    if !status::counting() {
        return;
    }
    thread::enter(|thread, local| {
        walk::at_event(thread, local, caller);
        for object in values.into_iter().filter_map(objects::at) {
            counts::pin(thread, object, 0);
            if object.belongs_to(thread.stack) {
                object.stamp.set(0);
            }
        }
    });
}
