//! Writes the trace. Every function here but [`is_on`] is called only if that is true.
//!
//! Returns are not hooked. The trace's clock moves only at births, so it is enough that each birth
//! says which frames have ended since the one before.

mod lane;
pub mod stores;

pub use lane::Lane;

use crate::frames::stack::Stack;
use crate::frames::stacks;
use crate::objects::birth::{Birth, TICK};
use crate::objects::store::Known;
use crate::system::cells::Flag;
use crate::thread::Thread;
use stackable_format::trace::{Event, Object, Serial};

/// A thread starts a new epoch at least this often, in births, so that lanes interleave about as
/// they ran.
const BIRTHS_PER_EPOCH: usize = 256;

static ON: Flag = Flag::new(false);

#[inline(always)]
pub fn is_on() -> bool {
    ON.get()
}

/// Before any hook is made.
pub fn choose(on: bool) {
    ON.set(on);
}

#[inline(always)]
fn name(object: Known) -> Object {
    object.index() as Object + 1
}

fn serial(object: Known) -> Serial {
    let birth = object.born();
    Serial {
        stack: birth.stack,
        births: birth.number() as u64 - 1,
    }
}

/// The deepest frame that has been running since the stack's latest birth.
#[inline(always)]
fn kept_depth(stack: &Stack) -> u32 {
    stack.home(stack.now(), stack.depth())
}

/// `record` is about to be filled, and the stack's clock to move.
#[inline(never)]
pub fn birth(thread: &mut Thread, record: Known, birth: Birth, size: usize) {
    let (stack, lane) = (thread.stack, &mut thread.lane);
    // The record's last object may have died in another lane.
    let is_shared = record.start() != 0 && !record.belongs_to(stack);
    lane.reserve();
    lane.begin(
        stack,
        is_shared || birth.number().is_multiple_of(BIRTHS_PER_EPOCH),
    );
    lane.exit(kept_depth(stack));
    lane.put(Event::Birth {
        object: name(record),
        context: (birth.time % TICK) as u32,
        depth: birth.depth,
        size: size as u64,
    });
    lane.count_birth(birth.depth);
}

#[inline(always)]
fn tell(thread: &mut Thread, object: Known, event: Event) {
    let stack = thread.stack;
    thread.lane.reserve();
    thread.lane.begin(stack, !object.belongs_to(stack));
    thread.lane.put(event);
}

#[inline(never)]
pub fn free(thread: &mut Thread, freed: Known) {
    let object = name(freed);
    tell(thread, freed, Event::Death { object });
}

/// An object has been declared dead, with its stamp as its home.
#[inline(never)]
pub fn counted_death(thread: &mut Thread, dead: Known) {
    let (object, home) = (name(dead), dead.stamp.get());
    let has_ended =
        |stack: &Stack| home > stack.depth() || !stack.has_run_since(home, dead.birth.get());
    let event = match stacks::by_id(dead.stack_id()) {
        Some(stack) if home > 0 && has_ended(stack) => Event::LateDeath {
            object,
            serial: serial(dead),
            home,
        },
        _ => Event::Death { object },
    };
    tell(thread, dead, event);
}

#[inline(never)]
pub fn revival(thread: &mut Thread, object: Known) {
    tell(thread, object, Event::Revival(serial(object)));
}

#[inline(never)]
pub fn resize(thread: &mut Thread, resized: Known, size: usize) {
    let (object, size) = (name(resized), size as u64);
    tell(thread, resized, Event::Resize { object, size });
}

/// No birth will follow to say that the thread's frames have ended.
pub fn thread_ends(thread: &mut Thread) {
    thread.lane.end_thread();
}
