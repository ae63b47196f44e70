//! What native code can reach once it is called: its arguments, and all that they lead to.
//!
//! *Opaque* code is native code other than the runtime's. It may also read globals, call the
//! program back for references, and look again at memory that it was shown before.

use super::gate::{Effect, Gate};
use super::{counts, formats, sharing};
use crate::code::hooks::Saved;
use crate::frames::site::facts;
use crate::frames::stack::Stack;
use crate::frames::walk;
use crate::objects::{shadow, store, witness};
use crate::system::local::local;
use crate::system::memory::{self, RED_ZONE};
use crate::thread::Thread;
use stackable_format::doubt;
use std::ffi::CStr;

/// Past this many words of lent frames, the doubt falls on every object of the stack instead.
const MOST_WORDS: usize = 4096;
/// The size that a structure in a global is taken to have.
const GLOBAL_SIZE: usize = 512;
const HARMLESS_SYSTEM_CALLS: [libc::c_long; 4] = [
    libc::SYS_futex,
    libc::SYS_getrandom,
    libc::SYS_gettid,
    libc::SYS_statx,
];

/// At a call of native code that may keep something.
pub fn hand_over(thread: &mut Thread, gate: &Gate, saved: &Saved) {
    if gate.effect == Effect::SystemCall
        && HARMLESS_SYSTEM_CALLS.contains(&(saved.rdi as libc::c_long))
    {
        return;
    }
    let rsp = saved.slot();
    let shared = u16::from(doubt::SHARED) * u16::from(gate.effect == Effect::StartsThread);
    let doubts = u16::from(doubt::NATIVE_REACH) | shared;
    let arguments = gate
        .format
        .and_then(|position| formatted_arguments(saved, position));
    let stack_words = arguments.map_or(gate.stack_words.into(), |count| count.saturating_sub(6));
    let in_registers = (0..arguments.map_or(6, |count| count.min(6) as u8))
        .filter(|position| gate.kept >> position & 1 != 0)
        .map(|position| saved.argument(position));
    let first = rsp + 8 + RED_ZONE + 8;
    let end = (first + stack_words * 8).min(thread.stack.base_slot.get());
    // SAFETY: between the stack pointer and a running frame.
    let on_stack = unsafe { memory::words(first..end) }.map(|word| word.1);

    let mut lent = Vec::new();
    for value in in_registers
        .chain(on_stack)
        .filter(|&value| shadow::may_be_address(value))
    {
        let object = counts::target(value).filter(|object| !object.is_dead());
        if let Some(object) = object {
            sharing::spread(object, doubts, gate.call);
            if !object.has(doubt::HANDED.into()) {
                object.doubt(doubt::HANDED.into(), gate.call);
                witness::handed(thread, object, gate.call);
            }
        }
        if thread.stack.holds(value, rsp) {
            lent.push(value);
        } else if object.is_none() {
            shadow::each_counted(value..value.saturating_add(GLOBAL_SIZE), |_, slot| {
                store::in_slot(slot)
                    .into_iter()
                    .for_each(|held| sharing::spread(held, doubts, gate.call));
            });
        }
    }

    if !lent.is_empty() {
        // Marking the frames tells them apart, now and at later calls.
        walk::at_gate(thread, local(), saved.call());
        // Another thread may look again at any time.
        sharing::expose_stack(thread.stack, shared, gate.call);
    }
    let stack = thread.stack;
    let mut frames: Vec<u32> = lent
        .iter()
        .map(|&address| stack.frame_holding(address))
        .collect();
    if gate.opaque {
        stack.called_at.set(stack.now());
        stack.called.set(gate.call);
        frames
            .iter()
            .for_each(|&depth| stack.frame(depth).becomes(facts::LENT));
        thread.lent.extend(&frames);
        thread
            .lent
            .retain(|&depth| depth <= stack.depth() && stack.frame(depth).is(facts::LENT));
        thread.lent.sort_unstable();
        thread.lent.dedup();
        frames.clone_from(&thread.lent);
    }
    lend(stack, first, frames, doubts, gate.call);
}

/// How many integer arguments a call has in all, by its `printf` format.
fn formatted_arguments(saved: &Saved, position: u8) -> Option<usize> {
    let address = Some(saved.argument(position)).filter(|&address| address != 0)?;
    // SAFETY: the function is about to read its format.
    let format = unsafe { CStr::from_ptr(address as _) };
    Some(usize::from(position) + 1 + formats::integer_arguments(format.to_bytes())?)
}

/// Gives doubts to whatever some frames refer to, and so on through the frames that they point
/// into. The innermost frame of the stack starts at `rsp`.
fn lend(stack: &Stack, rsp: usize, mut frames: Vec<u32>, doubts: u16, call: u16) {
    let (mut scanned, mut words) = (0, 0);
    while let Some(&depth) = frames.get(scanned) {
        scanned += 1;
        let start = if depth == stack.depth() {
            rsp
        } else {
            stack.frame(depth + 1).slot.get()
        };
        let extent = start.max(rsp)..stack.frame(depth).slot.get();
        words += extent.len() / 8;
        if words > MOST_WORDS {
            return sharing::expose_stack(stack, doubts, call);
        }
        // SAFETY: a running frame of this thread.
        for (_, value) in unsafe { memory::words(extent) } {
            if stack.holds(value, rsp) && !frames.contains(&stack.frame_holding(value)) {
                frames.push(stack.frame_holding(value));
            }
            counts::target(value)
                .into_iter()
                .for_each(|object| sharing::spread(object, doubts, call));
        }
    }
}
