//! How generated code calls the shim's Rust without the program noticing.
//!
//! A trampoline has up to four stages, each dearer and rarer than the one before: a filter, and one
//! for each [`Pace`](crate::thread::Pace). A stage either returns, or falls through with the stack as
//! it found it.

use super::emit::{Emitter, at};
use super::filter;
use super::footprint::{self, Footprint, SCRATCH};
use super::hooks::{Handler, Hook, Saved};
use crate::system::memory::RED_ZONE;
use iced_x86::Register::{self, *};
use iced_x86::{Code, Instruction};
use rustc_hash::FxHashMap;
use std::mem::offset_of;

pub struct Stages {
    attempts: Vec<(usize, Footprint)>,
    handler: (usize, Footprint),
}

impl Stages {
    /// Only the last of the attempts may be thorough. Hooks share handlers, so `known` keeps the
    /// footprints that have been read.
    pub fn new(
        attempts: &[*const ()],
        handler: Handler,
        known: &mut FxHashMap<usize, Footprint>,
    ) -> Stages {
        let mut measured = |function: usize| {
            let footprint = known
                .entry(function)
                .or_insert_with(|| footprint::of(function));
            (function, footprint.clone())
        };
        Stages {
            attempts: attempts
                .iter()
                .map(|&each| measured(each as usize))
                .collect(),
            handler: measured(handler as usize),
        }
    }

    pub fn emit(&self, emitter: &mut Emitter, hook: Hook) {
        if !self.attempts.is_empty() {
            save_rax(emitter, hook);
            let pass = |emitter: &mut Emitter| finish(emitter, hook);
            let mut past_glance = Vec::new();
            match hook {
                Hook::Store(_) => past_glance = filter::store(emitter, pass),
                Hook::Clear(_) => past_glance = filter::clear(emitter, pass),
                Hook::Merge => filter::merge(emitter, pass),
                _ => {}
            }
            for (number, (function, footprint)) in (1..).zip(&self.attempts) {
                if number == self.attempts.len() {
                    past_glance
                        .drain(..)
                        .for_each(|branch| emitter.bind(branch));
                }
                if footprint.is_plain {
                    attempt(emitter, hook, *function, footprint);
                }
            }
            restore_rax(emitter, hook);
        }
        match hook {
            // The mark is still in place, and leads to the full hook.
            Hook::Leave(_) => emitter.plain(Code::Retnq),
            _ => full(emitter, hook, self.handler.0, &self.handler.1.vectors),
        }
    }
}

/// Saves `rax` and live flags for the first two stages.
fn save_rax(emitter: &mut Emitter, hook: Hook) {
    emitter.push(RAX);
    if hook.keeps_flags() {
        emitter.push_flags();
    }
}

fn restore_rax(emitter: &mut Emitter, hook: Hook) {
    if hook.keeps_flags() {
        emitter.pop_flags();
    }
    emitter.pop(RAX);
}

/// Leaves the first two stages for the program.
fn finish(emitter: &mut Emitter, hook: Hook) {
    restore_rax(emitter, hook);
    emitter.plain(Code::Retnq);
}

/// Returns if the thread is not lost and the function says that it has done all.
fn attempt(emitter: &mut Emitter, hook: Hook, function: usize, footprint: &Footprint) {
    // The function's parameters are the program's own registers, but for these.
    let is_return = matches!(hook, Hook::Return(_) | Hook::Leave(_));
    let (stack, slot, more): (_, _, &[Register]) = match hook {
        _ if is_return => (R8, RSI, &[RDI, R9]),
        Hook::Copy | Hook::Fill => (R8, RCX, &[]),
        Hook::CopyWords | Hook::FillWords => (R8, RCX, &[RDX, RSI]),
        _ => (RCX, RDX, &[]),
    };
    let is_changed = |register: &Register| {
        [&footprint.general[..], &[stack, slot], more]
            .concat()
            .contains(register)
    };
    let saved: Vec<Register> = SCRATCH[1..].iter().copied().filter(is_changed).collect();
    let pushed = (saved.len() + 1 + usize::from(hook.keeps_flags())) as isize * 8;

    emitter.load_shadow_stack(RAX);
    let lost = emitter.forward(Code::Je_rel8_64);
    saved.iter().for_each(|&register| emitter.push(register));
    let saved_rax = at(RSP, pushed - 8);
    if let Hook::CopyWords | Hook::FillWords = hook {
        emitter.mov(RDX, RCX);
    }
    if hook == Hook::FillWords {
        emitter.load(RSI, saved_rax);
    }
    emitter.mov(stack, RAX);
    emitter.lea(slot, at(RSP, pushed));
    if is_return {
        emitter.load(RDI, saved_rax);
        emitter.move_stack(-VECTORS);
        emitter.mov(R9, RSP);
        spill_vectors(emitter, R9);
    }
    call(emitter, function);
    if is_return {
        emitter.move_stack(VECTORS);
    }
    saved
        .iter()
        .rev()
        .for_each(|&register| emitter.pop(register));
    emitter.put(Instruction::with2(Code::Test_rm8_r8, AL, AL));
    let gave_up = emitter.forward(Code::Je_rel8_64);
    finish(emitter, hook);
    emitter.bind(lost);
    emitter.bind(gave_up);
}

/// The room that [`spill_vectors`] needs.
const VECTORS: isize = 32;

fn spill_vectors(emitter: &mut Emitter, to: Register) {
    emitter.put(Instruction::with2(
        Code::Movups_xmmm128_xmm,
        at(to, 0),
        XMM0,
    ));
    emitter.put(Instruction::with2(
        Code::Movups_xmmm128_xmm,
        at(to, 16),
        XMM1,
    ));
}

fn call(emitter: &mut Emitter, function: usize) {
    emitter.constant(RAX, function);
    emitter.put(Instruction::with1(Code::Call_rm64, RAX));
}

/// Fills a [`Saved`], calls the handler and restores everything.
fn full(emitter: &mut Emitter, hook: Hook, handler: usize, vectors: &[Register]) {
    let below_rbp = |field: usize| at(RBP, field as isize - offset_of!(Saved, rbp) as isize);
    let move_vectors = |emitter: &mut Emitter, saving: bool| {
        for (index, &vector) in vectors.iter().enumerate() {
            emitter.put(match at(RSP, index as isize * 16) {
                place if saving => Instruction::with2(Code::Movaps_xmmm128_xmm, place, vector),
                place => Instruction::with2(Code::Movaps_xmm_xmmm128, vector, place),
            });
        }
    };

    emitter.push(RBP);
    emitter.mov(RBP, RSP);
    emitter.push(RAX);
    emitter.push_flags();
    SCRATCH[1..]
        .iter()
        .for_each(|&register| emitter.push(register));
    emitter.lea(RDX, below_rbp(0));
    emitter.move_stack(-((offset_of!(Saved, r11) + vectors.len() * 16) as isize));
    emitter.put(Instruction::with2(Code::And_rm64_imm8, RSP, -16));
    if let Hook::Return(_) = hook {
        spill_vectors(emitter, RDX);
    }
    move_vectors(emitter, true);
    call(emitter, handler);
    move_vectors(emitter, false);
    emitter.lea(RSP, below_rbp(offset_of!(Saved, r11)));
    SCRATCH[1..]
        .iter()
        .rev()
        .for_each(|&register| emitter.pop(register));
    emitter.pop_flags();
    emitter.pop(RAX);
    emitter.pop(RBP);
    match hook {
        Hook::Link | Hook::Miss => {
            emitter.put(Instruction::with1(Code::Retnq_imm16, RED_ZONE as u32))
        }
        _ => emitter.plain(Code::Retnq),
    }
}
