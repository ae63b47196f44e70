//! Brings the shadow stack up to date: unwinds as far as the first marked frame, ends the frames
//! that are gone, and marks the new ones.

use super::context::{CUT, Context, RUN, Run, RunKey};
use super::rule::Cursor;
use super::site::{self, Found, ReturnSite, facts};
use super::stack::{Frame, Stack};
use super::stacks::{self, Kind};
use crate::modules::cfi::Exit;
use crate::references::deaths;
use crate::status;
use crate::system::local::Local;
use crate::system::memory;
use crate::thread::Thread;
use stackable_format::Place;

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

/// The usual walk: plain frames, no more than a run of them, up to the innermost marked one. `first`
/// is the site of `start`. `visit` gets each frame with its number. Returns how many there were.
///
/// Most frames are left from `rsp` alone, so `rbp` is followed only `WITH_RBP`.
#[inline(always)]
fn walk_briefly<const WITH_RBP: bool>(
    stack: &Stack,
    start: Start,
    first: Found,
    mut visit: impl FnMut(usize, Walked),
) -> Option<usize> {
    let (top, known) = (stack.top(), site::known());
    let (top_slot, mut cursor, mut site) = (top.slot.get(), start.0, first);
    if cursor.slot == top_slot {
        return is_marked(top).then_some(0);
    }
    for count in 0..RUN {
        site.is_plain().then_some(())?;
        let slot = cursor.slot;
        visit(count, Walked { slot, site });
        if WITH_RBP {
            cursor = site.rule().step_up_to(cursor, top_slot, read)?;
        } else {
            cursor.slot += site.rule().distance()?;
        }
        if cursor.slot >= top_slot {
            return (cursor.slot == top_slot && is_marked(top)).then_some(count + 1);
        }
        site = known(read(cursor.slot))?;
    }
    None
}

/// For a frame whose slot lies in the running stack.
#[inline(always)]
fn is_marked(frame: &Frame) -> bool {
    read(frame.slot.get()) == frame.site().mark()
}

/// Whether nothing suggests that the shadow stack is out of step with a hook called at `start`.
#[inline(always)]
pub fn is_in_step(local: &Local, start: Start) -> bool {
    let top = local.stack.get().map(Stack::top);
    top.is_some_and(|top| start.slot() <= top.slot.get() && is_marked(top))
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
        if site.stub == 0 && !thread.walked.is_empty() {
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
    std::ptr::eq(stack.frame(depth).site().site(), site).then_some(End::Marked(stack, depth))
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
    if stack.depth() > depth {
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

/// Marks a run of calls, innermost first, but for the first `spared`.
#[inline(always)]
fn mark_run<const COUNTING: bool>(stack: &Stack, run: &Run, calls: &[Walked], spared: usize) {
    let frames = (spared..calls.len().min(RUN)).rev().map(|number| {
        let Walked { slot, site } = calls[number];
        // SAFETY: the slot is a running frame's, and the stub goes on to the address it replaces.
        unsafe { memory::write(slot, site.mark()) };
        (slot, site, run.context(number))
    });
    stack.push_all::<COUNTING>(frames);
}

#[inline(always)]
fn sites(
    calls: &[Walked],
) -> impl ExactSizeIterator<Item = &'static ReturnSite> + DoubleEndedIterator + Clone {
    calls.iter().map(|call| call.site.site())
}

/// Marks `thread.walked` but for the innermost `spared`, and returns the innermost one's context.
fn mark(thread: &mut Thread, spared: usize) -> &'static Context {
    let stack = thread.stack;
    let mut context = stack.top().context.get();
    let mark_run = match status::counting() {
        true => mark_run::<true>,
        false => mark_run::<false>,
    };
    for (number, calls) in thread.walked.chunks(RUN).enumerate().rev() {
        let key = calls
            .iter()
            .fold(RunKey::below(context), |key, call| key.and(call.site));
        let spared = if number == 0 { spared } else { 0 };
        let run = thread.contexts.run(context, key, sites(calls));
        mark_run(stack, run, calls, spared);
        context = run.context(0);
    }
    stack.frame(1).becomes(facts::OUTERMOST);
    context
}

/// At a birth, marks every running frame but those that only hand the block up. Returns the object's
/// context and its depth, which counts those too.
#[inline(always)]
pub fn at_birth<const COUNTING: bool>(
    thread: &mut Thread,
    local: &Local,
    start: Start,
    first: Found,
) -> (&'static Context, u32) {
    let found = at_brief_birth::<COUNTING, false>(thread, start, first);
    let found = found.unwrap_or_else(|| at_any_birth::<COUNTING>(thread, local, start, first));
    local.stack.set(Some(thread.stack));
    if COUNTING {
        local.next_marked.set(thread.stack.top_slot());
    }
    found
}

#[inline(always)]
fn at_brief_birth<const COUNTING: bool, const WITH_RBP: bool>(
    thread: &mut Thread,
    start: Start,
    first: Found,
) -> Option<(&'static Context, u32)> {
    let stack = thread.stack;
    let parent = stack.top().context.get();
    let (mut key, calls) = (RunKey::below(parent), &mut thread.brief);
    let count = walk_briefly::<WITH_RBP>(stack, start, first, |number, call| {
        (key, calls[number]) = (key.and(call.site), call)
    });
    let calls = &calls[..count.filter(|&count| count > 0)?];
    let run = thread.contexts.run(parent, key, sites(calls));
    mark_run::<COUNTING>(stack, run, calls, 1 + run.handing_up as usize);
    Some((run.context(0), stack.depth() + run.handing_up))
}

#[inline(never)]
fn at_any_birth<const COUNTING: bool>(
    thread: &mut Thread,
    local: &Local,
    start: Start,
    first: Found,
) -> (&'static Context, u32) {
    at_brief_birth::<COUNTING, true>(thread, start, first).unwrap_or_else(|| {
        synchronise(thread, local, start, 2);
        // With nothing walked, the innermost frame has jumped to the allocator, and is the
        // allocator's.
        let jumped = thread.walked.is_empty();
        (mark(thread, 1), thread.stack.depth() - u32::from(jumped))
    })
}

/// At any other event. Returns the return site in the innermost marked frame, if that made a call.
#[inline(always)]
pub fn at_event(thread: &mut Thread, local: &Local, start: Start) -> Found {
    let found = at_brief_event::<false>(thread, local, start);
    found.unwrap_or_else(|| at_any_event(thread, local, start))
}

#[inline(always)]
fn at_brief_event<const WITH_RBP: bool>(
    thread: &Thread,
    local: &Local,
    start: Start,
) -> Option<Found> {
    let (first, mut outermost) = (site::known()(read(start.slot()))?, site::NONE);
    walk_briefly::<WITH_RBP>(thread.stack, start, first, |_, call| outermost = call.site)?;
    local.stack.set(Some(thread.stack));
    Some(outermost)
}

/// Marks frames only where that saves a long walk next time. It spares the innermost, since
/// functions such as `setjmp` and `dlsym` are about to read their return address.
#[inline(never)]
fn at_any_event(thread: &mut Thread, local: &Local, start: Start) -> Found {
    const SPARED: usize = 4;
    if let Some(site) = at_brief_event::<true>(thread, local, start) {
        return site;
    }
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

/// The chain of the program's calls at a hook. Nothing is marked.
pub fn chain(thread: &mut Thread, start: Start) -> &'static Context {
    const MOST_UNMARKED: usize = 64;
    let top = thread.stack.top();
    let (mut outer, mut sites) = (&CUT, Vec::new());
    for call in start.calls().take(MOST_UNMARKED) {
        if call.slot() == top.slot.get() {
            outer = top.context.get();
            break;
        }
        // A gate that stands for a native function has no place.
        sites.extend(Some(call.site().site()).filter(|site| site.place != Place::UNKNOWN));
    }
    let child = |parent, site| thread.contexts.child(parent, site);
    sites.into_iter().rev().fold(outer, child)
}
