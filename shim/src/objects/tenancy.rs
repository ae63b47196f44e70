//! Gives memory to objects and takes it from them, while references are counted.

use super::birth::Birth;
use super::life::Block;
use super::record::{marks, traits};
use super::store::{self, Known, SpareIds};
use super::{claims, shadow};
use crate::frames::context::Context;
use crate::frames::site::{Found, ReturnSite};
use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::references::{counts, cycles, deaths, sharing};
use crate::thread::Thread;
use stackable_format::doubt;
use std::ops::Range;

const BIRTHS_PER_GATHERING: usize = 128;

#[inline(always)]
pub fn move_in(thread: &mut Thread, birth: Birth, context: &Context, site: Found, block: Block) {
    let stack = thread.stack;
    if birth.number().is_multiple_of(BIRTHS_PER_GATHERING) {
        gather_records(thread, stack);
    }
    let Some(object) = thread.spare_ids.take(&stack.spent) else {
        return;
    };
    let traits = block.traits | (traits::BORN_ALONE * u8::from(!sharing::is_shared()));
    let memory = block.start..block.start + block.size;
    if crate::trace::is_on() {
        crate::trace::birth(thread, object, birth, block.size);
    }
    object.begin(birth, context, stack, memory, traits);
    if !site.is_ordinary() {
        born_in_native_code(stack, site, object.stamp.get(), object);
    }
    claim(thread, object, block.extent(), block.traits);
    stack.candidates.set_newest(object);
}

#[cold]
#[inline(never)]
fn gather_records(thread: &mut Thread, stack: &Stack) {
    SpareIds::relieve(&stack.spent);
    (stack.inbox.take_all()).for_each(|object| let_go(thread, object));
}

/// Takes away the 1 that a gone object's count has for no slot.
#[inline(always)]
fn let_go(thread: &mut Thread, object: Known) {
    if counts::release(object) == 0 {
        thread.spare_ids.give(object);
    }
}

/// Native code stores what it allocates where the shim cannot see. The call to blame is the one
/// that watched code made.
#[inline(never)]
fn born_in_native_code(stack: &Stack, site: &ReturnSite, depth: u32, object: Known) {
    const MOST_FRAMES: usize = 32;
    let callers = (1..=depth)
        .rev()
        .map(|depth| stack.frame(depth).site().site());
    let native = std::iter::once(site)
        .chain(callers)
        .take_while(|site| site.is_native());
    if let Some(call) = native
        .take(MOST_FRAMES)
        .filter(|site| site.native_call != 0)
        .last()
    {
        let handed = u8::from(!call.keeps_no_block) * doubt::HANDED;
        let doubts = u16::from(doubt::NATIVE_REACH | handed);
        object.doubt(doubts | marks::PINNED, call.native_call);
    }
}

/// Claims all or the end of the object's extent.
#[inline(always)]
fn claim(thread: &mut Thread, object: Known, range: Range<usize>, traits: u8) {
    // Every free of glibc's blocks is seen.
    let thorough = traits & (traits::SPACED | traits::COLLECTED) != traits::SPACED;
    let grain = shadow::Grain::of(traits & traits::COLLECTED != 0);
    let earlier = |id| displace(thread, id, object);
    if claims::claim(range, grain, object.id(), thorough, earlier).is_none() {
        object.pin();
    }
}

/// If an object's memory has been handed out again, it was collected or freed unseen. That settles
/// a counted death; and one not noticed yet happened no later than now.
#[inline(never)]
fn displace(thread: &mut Thread, id: u32, newcomer: Known) {
    let Some(object) = store::by_id(id).filter(|object| {
        object.marks.get() & (marks::ALLOCATED | marks::MOVING) == marks::ALLOCATED
            && object.start() < newcomer.extent().end
            && newcomer.start() < object.extent().end
    }) else {
        return;
    };
    if !object.is_dead() && object.is(traits::COLLECTED) {
        cycles::after_collection(thread, object);
    }
    if !object.is_dead() {
        deaths::died_by_now(thread, object);
    }
    remove(thread, object);
}

#[inline(always)]
pub fn move_out(thread: &mut Thread, object: Known) {
    claims::disclaim_start(object.start(), object.grain());
    remove(thread, object);
}

#[inline(always)]
fn remove(thread: &mut Thread, object: Known) {
    if object.has(marks::STACK | marks::HOLDS_COUNTED_SLOTS) {
        empty(thread, object);
        object.undate();
    }
    // Another thread may mark it meanwhile, to no purpose now; or pin it, as `release` allows for.
    object.marks.set(object.marks.get() & !marks::STATE);
    object.reach.set(0);
    if object.belongs_to(thread.stack) || !counts::send_home(object) {
        let_go(thread, object);
    }
}

#[inline(never)]
fn empty(thread: &mut Thread, object: Known) {
    if object.has(marks::STACK) {
        stacks::abandon_within(object.extent());
    }
    object.each_slot(
        #[inline(always)]
        |_, slot| counts::clear(thread, slot),
    );
}

/// Moves an object's record to an address of the shim's, so that other objects can lie in its
/// memory. Its slots go on counting, as those of memory that the program mapped itself.
pub fn set_aside(thread: &mut Thread, object: Known, address: usize) {
    object.pin();
    claims::disclaim_start(object.start(), object.grain());
    object.move_to(address..address + 1);
    claim(thread, object, object.extent(), object.traits.get());
}

/// After a `realloc` that succeeded: the object continues in `block`, with its counted slots.
pub fn relocate(thread: &mut Thread, object: Known, block: Block) {
    let (old, old_size) = (object.extent(), object.size());
    let moved = block.start != old.start;
    let mut carried = std::mem::take(&mut thread.carried);
    if object.has(marks::HOLDS_COUNTED_SLOTS) && (moved || block.size < old_size) {
        let kept = old.start + (block.size.min(old_size) & !7);
        let changed = if moved { old.start } else { kept }..old.end;
        shadow::each_counted(changed, |address, slot| {
            if address < kept {
                carried.push((address - old.start, slot.get()));
                slot.set(0);
            } else {
                counts::clear(thread, slot);
            }
        });
    }

    object.move_to(block.start..block.start + block.size);
    let new = object.extent();
    // In place, only the tail changes hands; a block that grows step by step must stay cheap.
    let same = if moved {
        0
    } else {
        claims::common_pages(&old, &new)
    };
    claim(
        thread,
        object,
        new.start + same..new.end,
        object.traits.get(),
    );
    for (offset, id) in carried.drain(..) {
        if let Some(spot) = shadow::spot(block.start + offset) {
            spot.will_count();
            spot.slot().set(id);
        }
    }
    thread.carried = carried;
    if crate::trace::is_on() {
        crate::trace::resize(thread, object, block.size);
    }
    object.unmark(marks::MOVING);
    counts::held_in_registers(thread, object);
}
