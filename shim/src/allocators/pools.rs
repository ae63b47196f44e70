//! Objects that may lie inside other blocks, packed and unaligned.
//!
//! The shadow has room for one object at an address, and for one start in a cell. An object for
//! which it has none is set *aside*: the shadow keeps it at an address of the shim's, and it is
//! pinned, since no reference leads there. In the quick mode every object is aside.

use super::blocks::{Blocks, Held, Source};
use super::catalogue::Kind;
use super::events;
use super::serve::Call;
use crate::frames::walk;
use crate::objects::life::{self, Block};
use crate::objects::record::traits;
use crate::objects::shadow::{self, Grain};
use crate::objects::store::{self, Known};
use crate::references::{bulk, counts, revival};
use crate::system::cells::Flag;
use crate::system::local::Local;
use crate::system::lock::{Latch, Lock};
use crate::thread::Thread;
use crate::{objects, status};
use std::ops::Range;

/// Where the shadow has a block's object.
enum Place {
    /// The block is an allocator's own, and no object.
    Nowhere,
    AtBlock,
    Aside(Box<[usize; 2]>),
}

impl Place {
    fn aside() -> Place {
        Place::Aside(Box::default())
    }

    fn address(&self, start: usize) -> Option<usize> {
        match self {
            Place::Nowhere => None,
            Place::AtBlock => Some(start),
            Place::Aside(spot) => Some(spot.as_ptr() as usize),
        }
    }
}

static EXIST: Flag = Flag::new(false);
static BLOCKS: Lock<Blocks<Place>> = Lock::new(Blocks::new());

/// Whether the process has pools. That is settled before its first object.
#[inline(always)]
pub fn exist() -> bool {
    EXIST.get()
}

pub fn start() {
    EXIST.set(true);
}

pub fn latch() -> &'static Latch {
    &BLOCKS.latch
}

/// In a forked child: every block so far is the parent's.
pub fn forget_all() {
    BLOCKS.with(|blocks| std::mem::forget(std::mem::replace(blocks, Blocks::new())));
}

/// The record of a block's object, while references are counted.
fn object(held: &Held<Place>) -> Option<Known> {
    let address = held.value.address(held.range.start);
    objects::starting_at(address.filter(|_| status::counting())?)
}

/// The objects that no reference leads to, and the address of each pool.
pub fn for_exit_scan() -> (Vec<Known>, Vec<usize>) {
    BLOCKS.with(|blocks| {
        let aside = (blocks.all()).filter(|held| matches!(held.value, Place::Aside(_)));
        let pools = blocks.all().map(|held| held.source.pool);
        (aside.filter_map(object).collect(), pools.collect())
    })
}

fn set_aside(thread: &mut Thread, held: &mut Held<Place>) {
    if let (Place::AtBlock, Some(object)) = (&held.value, object(held)) {
        held.value = Place::aside();
        life::set_aside(thread, object, held.value.address(0).unwrap_or(0));
    }
}

/// What the slots of a range refer to is no longer followed there.
fn pin_contents(thread: &mut Thread, range: Range<usize>) {
    if status::counting() {
        shadow::each_counted(range, |_, slot| {
            (store::in_slot(slot).into_iter()).for_each(|object| counts::pin(thread, object, 0));
        });
    }
}

/// Ends a block. `by_name` says that the program gave its address, which shows that it was alive.
fn end(thread: &mut Thread, local: &Local, call: &Call, held: Held<Place>, by_name: bool) {
    match (object(&held), held.value.address(held.range.start)) {
        (Some(object), Some(address)) if object.is_dead() && !by_name => {
            life::forget(thread, address)
        }
        (_, Some(address)) => events::death(thread, local, call, address),
        _ => {}
    }
    if status::counting() && !matches!(held.value, Place::AtBlock) {
        walk::at_event(thread, local, call.caller);
        bulk::clear(thread, thread.stack, call.caller.slot(), held.range);
    }
}

/// Makes room for a block in the table and in the shadow. Returns its level and its place.
fn make_room(
    blocks: &mut Blocks<Place>,
    thread: &mut Thread,
    range: &Range<usize>,
    source: Source,
) -> (usize, Place) {
    let (level, replaced) = blocks.make_room(range, source, |host| {
        if let (Place::AtBlock, Some(object)) = (&host.value, object(host)) {
            revival::if_dead(thread, object);
            set_aside(thread, host);
        }
    });
    // Their end was not seen, unless by their counts.
    for held in replaced {
        pin_contents(thread, held.range.clone());
        if let Some(address) = held.value.address(held.range.start) {
            life::forget(thread, address);
        }
    }
    if !status::counting() {
        return (level, Place::aside());
    }
    // The table has no part in a collector's blocks, so such a host stays aside for good.
    if let Some(host) = objects::at(range.start).filter(|host| host.is(traits::COLLECTED)) {
        revival::if_dead(thread, host);
        life::set_aside(thread, host, Box::into_raw(Box::new([0usize; 2])) as usize);
    }
    let cell = range.start & !(Grain::PACKED.bytes() - 1);
    if let Some(before) = blocks.at_or_before(level, range.start)
        && before.range.start >= cell
    {
        set_aside(thread, before);
    }
    match blocks.first_in(level, range.start..cell + Grain::PACKED.bytes()) {
        Some(_) => (level, Place::aside()),
        None => (level, Place::AtBlock),
    }
}

/// Puts a block in the table, and has `enter` make or move its object, given where.
fn settle(thread: &mut Thread, source: Source, block: Block, enter: Option<Enter>) {
    let range = block.start..block.start + block.size.max(1);
    BLOCKS.with(|blocks| {
        let (level, place) = make_room(blocks, thread, &range, source);
        let held = Held {
            range,
            source,
            value: if enter.is_some() {
                place
            } else {
                Place::Nowhere
            },
        };
        if let (Some(enter), Some(start)) = (enter, held.value.address(block.start)) {
            enter(thread, Block { start, ..block });
            if start != block.start {
                object(&held).inspect(|object| object.pin());
            }
        }
        blocks.insert(level, held);
    });
}

type Enter<'a> = &'a dyn Fn(&mut Thread, Block);

fn source(call: &Call) -> Source {
    Source {
        layer: call.entry.allocator.layer,
        pool: call.pool(),
    }
}

pub fn add(thread: &mut Thread, local: &Local, call: &Call, block: Block) {
    // A pool's empty block may be the start of its next.
    if block.size == 0 && call.entry.allocator.kind == Kind::Pool {
        return;
    }
    if status::counting() && local.is_lost() {
        walk::at_event(thread, local, call.caller);
    }
    let birth = |thread: &mut Thread, block| events::birth(thread, local, call, block);
    let enter = (!call.is_inner).then_some(&birth as Enter);
    settle(thread, source(call), block, enter);
}

/// The end of a block is also that of the blocks inside it.
pub fn free(thread: &mut Thread, local: &Local, call: &Call, start: usize) {
    BLOCKS.with(|blocks| {
        if let Some((level, held)) = blocks.take(call.entry.allocator.layer, start) {
            for inside in blocks.take_within(level + 1, &held.range) {
                end(thread, local, call, inside, false);
            }
            end(thread, local, call, held, true);
        }
    });
}

pub fn reset(thread: &mut Thread, local: &Local, call: &Call) {
    let pool = call.entry.arguments.pool.map(|_| call.pool());
    BLOCKS.with(|blocks| {
        for held in blocks.take_pool(call.entry.allocator.layer, pool) {
            end(thread, local, call, held, false);
        }
    });
}

/// A block inside `realloc`, which is out of the table meanwhile.
pub struct Moving {
    // The program may jump out of the allocator, and nothing may be left to drop.
    held: std::mem::ManuallyDrop<Held<Place>>,
    object: Option<life::Moving>,
}

pub fn begin_move(thread: &mut Thread, local: &Local, call: &Call, old: usize) -> Option<Moving> {
    let (_, held) = BLOCKS.with(|blocks| blocks.take(call.entry.allocator.layer, old))?;
    if !matches!(held.value, Place::AtBlock) && !call.is_inner {
        // Its slots are not carried along.
        pin_contents(thread, held.range.clone());
    }
    let (caller, site) = (call.caller, call.caller.site());
    let address = held.value.address(old);
    Some(Moving {
        object: address.and_then(|at| life::begin_move(thread, local, caller, site, at)),
        held: std::mem::ManuallyDrop::new(held),
    })
}

pub fn finish_move(thread: &mut Thread, local: &Local, call: &Call, moving: Moving, block: Block) {
    let held = std::mem::ManuallyDrop::into_inner(moving.held);
    let old = held.value.address(held.range.start).unwrap_or(0);
    match (moving.object, block.start) {
        (object, 0) => {
            object.inspect(|&object| life::finish_move(thread, object, old, block));
            BLOCKS.with(|blocks| {
                let (level, _) = blocks.make_room(&held.range, held.source, |_| {});
                blocks.insert(level, held);
            });
        }
        (None, _) => add(thread, local, call, block),
        (Some(object), _) => {
            let enter = |thread: &mut Thread, block| life::finish_move(thread, object, old, block);
            settle(thread, held.source, block, Some(&enter));
        }
    }
}
