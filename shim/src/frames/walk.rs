//! Brings the shadow stack up to date: unwinds as far as the first marked frame, ends the frames
//! that are gone, and marks the new ones.

use super::context::{CUT, Context};
use super::rule::Cursor;
use super::site::{self, ReturnSite};
use super::stack::Stack;
use super::stacks::{self, Kind};
use crate::modules::cfi::Exit;
use crate::references::deaths;
use crate::system::local::Local;
use crate::system::memory;
use crate::thread::Thread;
use stackable_format::Place;

/// A return address that a walk passed, and its slot.
#[derive(Clone, Copy)]
pub struct Walked {
    slot: usize,
    site: &'static ReturnSite,
}

/// The innermost call on this thread's real stack, as a hook found it.
#[derive(Clone, Copy)]
pub struct Start(Cursor);

impl Start {
    /// # Safety
    /// `slot` must hold the return address of a running call of this thread, made with this `rbp`.
    #[inline(always)]
    pub unsafe fn new(slot: usize, rbp: usize) -> Start {
        Start(Cursor { slot, rbp })
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        self.0.slot
    }

    #[inline(always)]
    pub fn site(self) -> &'static ReturnSite {
        site::at(read(self.0.slot))
    }

    /// The calls on the stack, innermost first, as far as they can be followed. Nothing is marked.
    pub fn calls(self) -> impl Iterator<Item = Start> {
        std::iter::successors(Some(self), |call| match call.site().exit {
            Exit::By(rule) => rule.step(call.0, read).map(Start),
            _ => None,
        })
    }
}

#[inline(always)]
fn read(address: usize) -> usize {
    // SAFETY: addresses come from a `Start` and the program's unwind tables, and so lie in running
    // frames of this thread.
    unsafe { memory::read(address) }
}

/// Where a walk stopped.
enum End {
    Marked(&'static Stack, u32),
    Unmarked(Kind),
}

/// Collects the unmarked return addresses in `thread.walked`. `first` is the site of `start`.
#[inline(always)]
fn walk(thread: &mut Thread, start: Start, first: &'static ReturnSite) -> End {
    thread.walked.clear();
    let (mut cursor, mut site) = (start.0, first);
    let mut address = read(cursor.slot);
    loop {
        if address == site.stub && address != 0 {
            let here = thread
                .stack
                .frame_at(cursor.slot)
                .map(|depth| (thread.stack, depth));
            // A mark that no stack knows was inherited across a fork, or its stack was abandoned.
            if let Some((stack, depth)) = here.or_else(|| stacks::find(cursor.slot))
                && std::ptr::eq(stack.frame(depth).site(), site)
            {
                return End::Marked(stack, depth);
            }
        }
        if site.stub != 0 || thread.walked.is_empty() {
            thread.walked.push(Walked {
                slot: cursor.slot,
                site,
            });
        } else {
            return End::Unmarked(kind_of(site));
        }
        let Exit::By(rule) = site.exit else {
            return End::Unmarked(kind_of(site));
        };
        let Some(next) = rule.step(cursor, read) else {
            return End::Unmarked(Kind::Nested);
        };
        cursor = next;
        address = read(cursor.slot);
        site = site::at(address);
    }
}

/// The kind of a stack whose outermost return address is `site`.
fn kind_of(site: &ReturnSite) -> Kind {
    match site.exit {
        Exit::Outermost => Kind::Thread,
        Exit::Signal => Kind::Signal,
        _ if site.starts_fiber => Kind::Fiber,
        _ => Kind::Nested,
    }
}

/// Makes the frame at `depth` of `stack` the thread's innermost marked one.
#[inline(always)]
pub fn rejoin(thread: &mut Thread, local: &Local, stack: &'static Stack, depth: u32) {
    if !std::ptr::eq(thread.stack, stack) {
        stacks::resume(thread, stack);
    }
    while stack.depth.get() > depth {
        deaths::skip_frame(thread, local.lost.get());
    }
}

/// Walks, then marks all but the innermost `spared` calls if there are at least `least` of them.
#[inline(always)]
fn synchronise(
    thread: &mut Thread,
    local: &Local,
    start: Start,
    first: &'static ReturnSite,
    least: usize,
    spared: usize,
) {
    let end = walk(thread, start, first);
    let marking = thread.walked.len() >= least && thread.walked.len() > spared;
    match end {
        End::Marked(stack, depth) => rejoin(thread, local, stack, depth),
        End::Unmarked(kind) if marking => {
            stacks::open(
                thread,
                start.slot()..thread.walked[thread.walked.len() - 1].slot,
                kind,
            );
        }
        End::Unmarked(_) => thread.stack = thread.nowhere,
    }
    local.lost.set(false);
    if marking {
        let stack = thread.stack;
        let mut context = stack.top().context.get().unwrap_or(&CUT);
        for &Walked { slot, site } in thread.walked[spared..].iter().rev() {
            context = thread.contexts.child(context, site);
            stack.push(slot, site, context);
            // SAFETY: the slot is a running frame's, and the stub goes on to the address it replaces.
            unsafe { memory::write(slot, site.stub) };
        }
        thread.walked.truncate(spared);
    }
}

/// At a birth, marks every running frame. Returns the object's context and its depth.
#[inline(always)]
pub fn at_birth(
    thread: &mut Thread,
    local: &Local,
    start: Start,
    site: &'static ReturnSite,
) -> (&'static Context, u32) {
    synchronise(thread, local, start, site, 0, 1);
    let stack = thread.stack;
    // With nothing walked, the innermost frame has jumped to the allocator, and is the allocator's.
    let depth = stack.depth.get() - u32::from(thread.walked.is_empty());
    (
        thread
            .contexts
            .child(stack.frame(depth).context.get().unwrap_or(&CUT), site),
        depth,
    )
}

/// At any other event, marks frames only where that saves a long walk next time. It spares the
/// innermost, since functions such as `setjmp` and `dlsym` are about to read their return address.
#[inline(always)]
pub fn at_event(thread: &mut Thread, local: &Local, start: Start, site: &'static ReturnSite) {
    synchronise(thread, local, start, site, 12, 4);
}

/// After [`at_event`]: the return address in the thread's frame at `depth`.
#[inline(always)]
pub fn place_in(thread: &Thread, depth: u32) -> Place {
    match depth < thread.stack.depth.get() {
        true => thread.stack.frame(depth + 1).site().place,
        false => thread
            .walked
            .last()
            .map_or(Place::UNKNOWN, |call| call.site.place),
    }
}
