//! Brings the shadow stack up to date: unwinds as far as the first marked frame, ends the frames
//! that are gone, and marks the new ones.

use super::context::{Context, Contexts, RUN, RunKey};
use super::rule::Cursor;
use super::site::{self, Found, ReturnSite};
use super::stack::Stack;
use super::stacks::{self, Kind};
use crate::modules::cfi::Exit;
use crate::references::deaths;
use crate::system::local::Local;
use crate::system::memory;
use crate::thread::Thread;

/// A return address that a walk passed, and its slot.
#[derive(Clone, Copy)]
pub struct Walked {
    slot: usize,
    site: Found,
}

impl Walked {
    pub const NONE: Walked = Walked {
        slot: 0,
        site: site::NONE,
    };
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
            call.site().rule().step(call.0, read).map(Start)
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

/// The usual walk: plain frames, no more than a run of them, up to the innermost marked one.
/// `visit` gets each with its number. Returns how many there were.
#[inline(always)]
fn walk_briefly(
    stack: &Stack,
    start: Start,
    mut visit: impl FnMut(usize, Walked),
) -> Option<usize> {
    let (top_slot, known) = (stack.top_slot.get(), site::known());
    let (mut cursor, mut count) = (start.0, 0);
    while cursor.slot != top_slot {
        let site = known(read(cursor.slot)).filter(|site| site.is_plain() && count < RUN)?;
        visit(
            count,
            Walked {
                slot: cursor.slot,
                site,
            },
        );
        cursor = site.rule().step_up_to(cursor, top_slot, read)?;
        count += 1;
    }
    (read(top_slot) == stack.top().stub.get()).then_some(count)
}

/// Any walk. It collects the unmarked return addresses in `thread.walked`.
fn walk(thread: &mut Thread, start: Start) -> End {
    thread.walked.clear();
    let mut cursor = start.0;
    loop {
        let site = site::at(read(cursor.slot));
        if let Some(end) = site
            .is_mark()
            .then(|| find_mark(thread.stack, cursor.slot, site))
            .flatten()
        {
            return end;
        }
        if site.stub() == 0 && !thread.walked.is_empty() {
            return End::Unmarked(kind_of(site));
        }
        thread.walked.push(Walked {
            slot: cursor.slot,
            site,
        });
        let Some(next) = site.rule().step(cursor, read) else {
            return End::Unmarked(kind_of(site));
        };
        cursor = next;
    }
}

/// A mark that no stack knows was inherited across a fork, or its stack was abandoned.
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
fn synchronise(thread: &mut Thread, local: &Local, start: Start, least: usize) {
    match walk(thread, start) {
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

/// Marks a run of calls, innermost first, but for the first `spared`. They lie below a frame whose
/// callers are `parent`. Returns the innermost call's context.
#[inline(always)]
fn mark_run(
    stack: &Stack,
    contexts: &mut Contexts,
    parent: &'static Context,
    calls: &[Walked],
    key: RunKey,
    spared: usize,
) -> &'static Context {
    let run = contexts.run(parent, key, calls.iter().map(|call| call.site.site()));
    let frames = calls.iter().zip(run).skip(spared).rev();
    stack.push_all(frames.map(|(call, &context)| {
        // SAFETY: the slot is a running frame's, and the stub goes on to the address it replaces.
        unsafe { memory::write(call.slot, call.site.stub()) };
        (call.slot, call.site.stub(), call.site.site(), context)
    }));
    run[0]
}

/// Marks `thread.walked` but for the innermost `spared`, and returns the innermost one's context.
fn mark(thread: &mut Thread, spared: usize) -> &'static Context {
    let mut context = thread.stack.top().context();
    for (number, calls) in thread.walked.chunks(RUN).enumerate().rev() {
        let key = calls
            .iter()
            .fold(RunKey::below(context), |key, call| key.and(call.site));
        context = mark_run(
            thread.stack,
            &mut thread.contexts,
            context,
            calls,
            key,
            if number == 0 { spared } else { 0 },
        );
    }
    context
}

/// At a birth, marks every running frame. Returns the object's context and its depth.
#[inline(always)]
pub fn at_birth(thread: &mut Thread, local: &Local, start: Start) -> (&'static Context, u32) {
    let stack = thread.stack;
    let parent = stack.top().context();
    let (mut key, calls) = (RunKey::below(parent), &mut thread.brief);
    let count = walk_briefly(stack, start, |number, call| {
        (key, calls[number]) = (key.and(call.site), call)
    });
    let Some(count @ 1..) = count else {
        return at_any_birth(thread, local, start);
    };
    local.stack.set(Some(stack));
    (
        mark_run(stack, &mut thread.contexts, parent, &calls[..count], key, 1),
        stack.depth.get(),
    )
}

#[inline(never)]
fn at_any_birth(thread: &mut Thread, local: &Local, start: Start) -> (&'static Context, u32) {
    synchronise(thread, local, start, 2);
    // With nothing walked, the innermost frame has jumped to the allocator, and is the allocator's.
    let jumped = thread.walked.is_empty();
    (
        mark(thread, 1),
        thread.stack.depth.get() - u32::from(jumped),
    )
}

/// At any other event. Returns the return site in the innermost marked frame, if that made a call.
#[inline(always)]
pub fn at_event(thread: &mut Thread, local: &Local, start: Start) -> Found {
    let (stack, mut outermost) = (thread.stack, site::NONE);
    if walk_briefly(stack, start, |_, call| outermost = call.site).is_none() {
        return at_any_event(thread, local, start);
    }
    local.stack.set(Some(stack));
    outermost
}

/// Marks frames only where that saves a long walk next time. It spares the innermost, since
/// functions such as `setjmp` and `dlsym` are about to read their return address.
#[inline(never)]
fn at_any_event(thread: &mut Thread, local: &Local, start: Start) -> Found {
    const SPARED: usize = 4;
    synchronise(thread, local, start, RUN);
    if thread.walked.len() >= RUN {
        mark(thread, SPARED);
        thread.walked.truncate(SPARED);
    }
    thread.walked.last().map_or(site::NONE, |call| call.site)
}

/// At a gate before a native call, marks every frame but that call's own.
pub fn at_gate(thread: &mut Thread, local: &Local, start: Start) {
    const SPARED: usize = 2;
    synchronise(thread, local, start, SPARED + 1);
    mark(thread, SPARED);
}
