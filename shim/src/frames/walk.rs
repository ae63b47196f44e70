//! Brings the shadow stack up to date: unwinds as far as the first marked frame, ends the frames
//! that are gone, and marks the new ones.

use super::context::{CUT, Context, RUN};
use super::rule::Cursor;
use super::site::{self, Found, ReturnSite};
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
    stub: usize,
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
    pub fn site(self) -> Found {
        site::at(read(self.0.slot))
    }

    /// The calls on the stack, innermost first, as far as they can be followed. Nothing is marked.
    pub fn calls(self) -> impl Iterator<Item = Start> {
        std::iter::successors(Some(self), |call| {
            call.site().rule.step(call.0, read).map(Start)
        })
    }
}

/// Calls `action` with the call of this function.
pub fn from_here(mut action: &mut dyn FnMut(Start)) {
    type Action<'a> = &'a mut dyn FnMut(Start);
    extern "C" fn run(action: &mut Action, slot: usize, rbp: usize) {
        action(Start(Cursor { slot, rbp }));
    }
    #[unsafe(naked)]
    extern "C" fn capture(action: &mut Action) {
        std::arch::naked_asm!("mov rsi, rsp", "mov rdx, rbp", "jmp {}", sym run)
    }
    capture(&mut action);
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

/// Collects the unmarked return addresses in `thread.walked`.
#[inline(always)]
fn walk(thread: &mut Thread, start: Start, first: Found) -> End {
    thread.walked.clear();
    let (mut cursor, mut found) = (start.0, first);
    loop {
        let Found {
            site,
            stub,
            rule,
            is_mark,
            ..
        } = found;
        if is_mark {
            let stack = thread.stack;
            if stack.top_slot.get() == cursor.slot && std::ptr::eq(stack.top().site(), site) {
                return End::Marked(stack, stack.depth.get());
            }
            if let Some(end) = find_mark(stack, cursor.slot, site) {
                return end;
            }
        }
        if stub == 0 && !thread.walked.is_empty() {
            return End::Unmarked(kind_of(site));
        }
        thread.walked.push(Walked {
            slot: cursor.slot,
            stub,
            site,
        });
        let Some(next) = rule.step(cursor, read) else {
            return End::Unmarked(kind_of(site));
        };
        cursor = next;
        found = site::at(read(cursor.slot));
    }
}

/// A mark that no stack knows was inherited across a fork, or its stack was abandoned.
#[cold]
fn find_mark(stack: &'static Stack, slot: usize, site: &ReturnSite) -> Option<End> {
    let (stack, depth) = stacks::find(stack, slot)?;
    std::ptr::eq(stack.frame(depth).site(), site).then_some(End::Marked(stack, depth))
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
        stacks::resume(thread, stack, local.is_lost());
    }
    if stack.depth.get() > depth {
        deaths::skip_frames(thread, depth, local.is_lost());
    }
}

/// Walks, and moves the thread to the stack that it is on. If no frame there is marked yet, that
/// stack is opened provided that at least `least` calls were walked.
#[inline(always)]
fn synchronise(thread: &mut Thread, local: &Local, start: Start, first: Found, least: usize) {
    match walk(thread, start, first) {
        End::Marked(stack, depth) => rejoin(thread, local, stack, depth),
        End::Unmarked(kind) if thread.walked.len() >= least => {
            stacks::open(
                thread,
                start.slot()..thread.walked[thread.walked.len() - 1].slot,
                kind,
            );
        }
        End::Unmarked(_) => thread.stack = thread.nowhere,
    }
    local.stack.set(Some(thread.stack));
}

/// Marks the walked calls but the innermost `spared`, and returns the innermost one's context.
#[inline(always)]
fn mark(thread: &mut Thread, spared: usize) -> &'static Context {
    let stack = thread.stack;
    let mut innermost = stack.top().context.get().unwrap_or(&CUT);
    let mut unmarked = thread.walked.len();
    for calls in thread.walked.rchunks(RUN) {
        let contexts = thread
            .contexts
            .run(innermost, calls.iter().rev().map(|call| call.site));
        for (call, &context) in calls.iter().rev().zip(contexts) {
            innermost = context;
            if unmarked > spared {
                unmarked -= 1;
                stack.push(call.slot, call.site, context);
                // SAFETY: the slot is a running frame's, and the stub goes on to the address it replaces.
                unsafe { memory::write(call.slot, call.stub) };
            }
        }
    }
    thread.walked.truncate(spared);
    innermost
}

/// At a birth, marks every running frame. Returns the object's context and its depth.
#[inline(always)]
pub fn at_birth(
    thread: &mut Thread,
    local: &Local,
    start: Start,
    site: Found,
) -> (&'static Context, u32) {
    synchronise(thread, local, start, site, 2);
    // With nothing walked, the innermost frame has jumped to the allocator, and is the allocator's.
    let jumped = thread.walked.is_empty();
    (
        mark(thread, 1),
        thread.stack.depth.get() - u32::from(jumped),
    )
}

/// At any other event, marks frames only where that saves a long walk next time. It spares the
/// innermost, since functions such as `setjmp` and `dlsym` are about to read their return address.
#[inline(always)]
pub fn at_event(thread: &mut Thread, local: &Local, start: Start, site: Found) {
    const LONG_WALK: usize = 12;
    synchronise(thread, local, start, site, LONG_WALK);
    if thread.walked.len() >= LONG_WALK {
        mark_some(thread);
    }
}

/// At a gate before a native call, marks every frame but that call's own.
pub fn at_gate(thread: &mut Thread, local: &Local, start: Start) {
    const SPARED: usize = 2;
    synchronise(thread, local, start, start.site(), SPARED + 1);
    mark(thread, SPARED);
}

#[inline(never)]
fn mark_some(thread: &mut Thread) {
    mark(thread, 4);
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
