//! What a call of a diverted entry does. The original always runs outside a hook.

use super::catalogue::{Action, Kind};
use super::entry::Entry;
use super::thunk::Registers;
use super::{collector, events, findings, regional};
use crate::frames::walk::Start;
use crate::objects::life::Block;
use crate::system::local::local;
use crate::system::memory::{self, PAGE};
use crate::{lifecycle, regions, status};
use stackable_format::{Role, Sighting};
use std::ffi::CStr;

/// An allocator's own calls are looked for this many frames below its entry.
const DEEPEST: usize = 48;
/// No pool hands out this much at once, and most pointers are larger.
const IMPOSSIBLE_SIZE: usize = 1 << 36;

pub struct Call<'a> {
    pub entry: &'a Entry,
    pub caller: Start,
    /// As the caller passed them.
    pub arguments: [usize; 6],
    /// An allocator makes it for itself, so its block is no object.
    pub is_inner: bool,
}

pub fn serve(entry: &Entry, registers: &mut Registers, caller: Start) {
    // Translation goes on when recording has stopped.
    if entry.action == Action::Free {
        lifecycle::notice_unloading(caller, registers.arguments[0]);
    }
    if regions::exist() && regional::serve(entry, registers, caller) {
        return;
    }
    if !status::recording() || local().is_busy() {
        lifecycle::wait_for_exit_scan();
        return registers.call(entry, entry.original, caller);
    }
    let call = Call {
        entry,
        caller,
        arguments: registers.arguments,
        is_inner: entry.action != Action::Free && is_inner(entry, caller),
    };
    if entry.named.is_some() {
        findings::note_once(entry, &entry.was_called, Sighting::Called);
    }
    let before = registers.other_results(entry);
    let old = call.argument(entry.arguments.block);
    match entry.action {
        _ if call.is_inner && entry.allocator.kind == Kind::Collector => call.forward(registers),
        Action::Free => {
            events::free(&call, old);
            call.forward(registers);
        }
        Action::Reset => {
            // Its own stores would revive the pool's objects; and it may run the program's code.
            events::reset(&call);
            registers.call(entry, entry.original, caller);
        }
        Action::Realloc | Action::Resize if old != 0 => call.reallocate(registers, old),
        Action::Batch => collector::batch(&call, registers),
        Action::Keeps(arguments) => {
            collector::keep_arguments(&call, arguments);
            call.forward(registers);
        }
        Action::Disclaims => {
            collector::disclaim(call.arguments[0]);
            call.forward(registers);
        }
        Action::Stores => {
            events::store(&call, call.arguments[0], call.arguments[1]);
            call.forward(registers);
        }
        Action::Collects | Action::Resize => call.forward(registers),
        _ => call.allocate(registers),
    }
    // What the user's functions return is not known.
    if entry.named.is_none() {
        registers.clear_changed(entry, before);
    }
}

/// A collector calls finalizers, which may allocate, so its own calls are told by where they are.
#[inline(always)]
pub fn is_inner(entry: &Entry, caller: Start) -> bool {
    let allocator = entry.allocator;
    if allocator.kind == Kind::Collector {
        let site = caller.site();
        let is_own = |code: &Vec<usize>| code.binary_search(&site.function).is_ok();
        return matches!(site.role, Some(Role::Shim | Role::Allocator))
            || entry.is_linked_in && allocator.code.get().is_some_and(is_own);
    }
    if !local().forwarding.get() {
        return false;
    }
    // An exception may have left an allocator without clearing the flag.
    let mut callers = caller.calls().take(DEEPEST);
    let is_inner = callers.any(|call| call.site().role == Some(Role::Shim));
    local().forwarding.set(is_inner);
    is_inner
}

impl Call<'_> {
    #[inline(always)]
    pub fn argument(&self, position: Option<u8>) -> usize {
        position.map_or(0, |position| self.arguments[usize::from(position) % 6])
    }

    pub fn pool(&self) -> usize {
        self.argument(self.entry.arguments.pool)
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        let given = self.entry.arguments;
        let size = given.fixed_size.unwrap_or(self.argument(given.size));
        match given.count {
            Some(_) => size.saturating_mul(self.argument(given.count)),
            None => size,
        }
    }

    #[inline(always)]
    pub fn forward(&self, registers: &mut Registers) {
        let inside = local().forwarding.get();
        let is_collector = self.entry.allocator.kind == Kind::Collector;
        local().forwarding.set(inside || !is_collector);
        registers.call(self.entry, self.entry.original, self.caller);
        local().forwarding.set(inside);
    }

    /// A block of this call's; null if its size shows that the user's description is wrong.
    #[inline(always)]
    pub fn block(&self, start: usize, size: usize) -> Block {
        let entry = self.entry;
        let is_misread =
            size >= IMPOSSIBLE_SIZE && start != 0 && entry.allocator.kind == Kind::Pool;
        if is_misread {
            findings::note_once(entry, &entry.was_misread, Sighting::Misread);
        }
        Block {
            start: if is_misread { 0 } else { start },
            size,
            traits: entry.traits | entry.allocator.traits | collector::traits(self),
        }
    }

    #[inline(always)]
    fn allocate(&self, registers: &mut Registers) {
        let out = self.argument(self.entry.arguments.out);
        self.forward(registers);
        let start = match out {
            0 => registers.rax,
            _ if registers.rax as libc::c_int != 0 => 0,
            // SAFETY: the allocator has just written it.
            _ => unsafe { memory::read(out) },
        };
        let size = match self.entry.action {
            _ if start == 0 => return,
            // SAFETY: the allocator has just copied a string there.
            Action::Text => unsafe { CStr::from_ptr(start as _) }.count_bytes() + 1,
            Action::AllocPages => self.size().next_multiple_of(PAGE),
            _ => self.size(),
        };
        events::born(self, self.block(start, size), out);
        collector::allocated(self, start);
    }

    fn reallocate(&self, registers: &mut Registers, old: usize) {
        let size = self.size();
        if size == 0 && self.entry.action == Action::Realloc {
            // That frees the block; some allocators return another.
            events::free(self, old);
            return self.allocate(registers);
        }
        let moving = events::begin_move(self, old);
        self.forward(registers);
        let block = match self.entry.action {
            Action::Resize => self.block(old, registers.rax),
            _ => self.block(registers.rax, size),
        };
        events::finish_move(self, moving, old, block);
        if block.start != old {
            collector::account(self, block.start);
        }
    }
}
