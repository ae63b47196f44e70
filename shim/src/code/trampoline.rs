//! How generated code calls the shim's Rust without the program noticing.
//!
//! A trampoline has up to three stages, each dearer and rarer than the one before: a filter, an
//! [`Attempt`](crate::thread::Attempt), and the full hook. A stage either returns, or falls through
//! with the stack as it found it.

use super::emit::{Emitter, Forward, at, low_table, thread_local};
use super::footprint::{self, Footprint, SCRATCH};
use super::hooks::{Handler, Hook, Saved};
use crate::objects::record::{Object, TAG_BITS};
use crate::objects::shadow;
use crate::system::local::{self, Local};
use crate::system::memory::{ADDRESS_BITS, RED_ZONE};
use iced_x86::Register::{self, *};
use iced_x86::{Code, Instruction, MemoryOperand};
use std::mem::offset_of;

pub struct Stages {
    attempts: Vec<(usize, Footprint)>,
    handler: (usize, Footprint),
}

impl Stages {
    /// Only the last of the attempts may be thorough.
    pub fn new(attempts: &[*const ()], handler: Handler) -> Stages {
        let measured = |function: usize| (function, footprint::of(function));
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
            if matches!(hook, Hook::Store(_) | Hook::Clear(_) | Hook::Merge) {
                filter(emitter, hook);
            }
            for (number, (function, footprint)) in (1..).zip(&self.attempts) {
                if footprint.is_plain {
                    attempt(
                        emitter,
                        hook,
                        *function,
                        footprint,
                        number == self.attempts.len(),
                    );
                }
            }
            restore_rax(emitter, hook);
        }
        full(emitter, hook, self.handler.0, &self.handler.1.vectors);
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

/// Returns if the store changes nothing: the slot counts for the object that the value points into,
/// or it counts for none and the value is no address.
fn filter(emitter: &mut Emitter, hook: Hook) {
    let mut matters: Vec<Forward> = Vec::new();
    if hook != Hook::Merge {
        if let Hook::Store(_) = hook {
            emitter.put(Instruction::with2(Code::Test_rm8_imm8, DIL, 7));
            matters.push(emitter.forward(Code::Jne_rel32_64));
        }
        // A wild address must fault at the program's own instruction, not here.
        let unused = (usize::BITS - ADDRESS_BITS) as i32;
        emitter.mov(RAX, RDI);
        emitter.shift(RAX, unused);
        emitter.shift(RAX, -(unused + shadow::REGION_BITS as i32));
        emitter.load(RAX, low_table(shadow::regions(), RAX));
        emitter.test(RAX);
        let no_shadow = emitter.forward(Code::Je_rel8_64);
        emitter.push(RDX);
        emitter.put(Instruction::with2(Code::Mov_r32_rm32, EDX, EDI));
        let in_region = shadow::REGION as u32 - 8;
        emitter.put(Instruction::with2(Code::And_rm32_imm32, EDX, in_region));
        emitter.shift(RDX, -1);
        let slot = MemoryOperand::with_base_index(RAX, RDX);
        emitter.put(Instruction::with2(Code::Mov_r32_rm32, EDX, slot));
        // A released slot is negative.
        emitter.test(EDX);
        let counted = emitter.forward(Code::Jg_rel8_64);
        emitter.pop(RDX);
        emitter.bind(no_shadow);
        if let Hook::Store(_) = hook {
            matters.push(unless_number(emitter));
        }
        finish(emitter, hook);
        emitter.bind(counted);
        match hook {
            Hook::Store(_) => finish_if_same_object(emitter, hook),
            _ => emitter.constant(RSI, 0),
        }
        emitter.pop(RDX);
    } else {
        matters.push(unless_number(emitter));
        finish(emitter, hook);
    }
    matters.into_iter().for_each(|branch| emitter.bind(branch));
}

/// Branches if the value may be an address.
fn unless_number(emitter: &mut Emitter) -> Forward {
    emitter.put(Instruction::with2(
        Code::Cmp_rm64_imm32,
        RSI,
        shadow::LOWEST_OBJECT as i32,
    ));
    let small = emitter.forward(Code::Jb_rel8_64);
    emitter.mov(RAX, RSI);
    emitter.put(Instruction::with2(
        Code::Shr_rm64_imm8,
        RAX,
        shadow::ZONE_BITS,
    ));
    emitter.put(Instruction::with2(Code::Movzx_r32_rm16, EAX, AX));
    emitter.put(Instruction::with2(
        Code::Cmp_rm8_imm8,
        at(RAX, shadow::zones() as isize),
        0,
    ));
    let address = emitter.forward(Code::Jne_rel8_64);
    emitter.bind(small);
    address
}

/// [`Object::contains`], for the id in `rdx`, which has been pushed. Cursors and stack pointers are
/// stored far more often than anything else, and stay within one object.
fn finish_if_same_object(emitter: &mut Emitter, hook: Hook) {
    let field = |offset: usize| at(RDX, offset as isize);
    let (place, reach) = (offset_of!(Object, place), offset_of!(Object, reach));
    emitter.shift(RDX, size_of::<Object>().ilog2() as i32);
    emitter.mov(RAX, RSI);
    emitter.put(Instruction::with2(Code::Sub_r64_rm64, RAX, field(place)));
    emitter.put(Instruction::with2(Code::Mov_r32_rm32, EDX, field(reach)));
    emitter.shift(RAX, TAG_BITS as i32);
    emitter.shift(RDX, TAG_BITS as i32);
    emitter.put(Instruction::with2(Code::Cmp_r64_rm64, RAX, RDX));
    let outside = emitter.forward(Code::Jae_rel8_64);
    emitter.pop(RDX);
    finish(emitter, hook);
    emitter.bind(outside);
}

/// Returns if the thread is not lost and the function says that it has done all.
fn attempt(
    emitter: &mut Emitter,
    hook: Hook,
    function: usize,
    footprint: &Footprint,
    thorough: bool,
) {
    // The function's parameters are the program's own registers, but for these.
    let is_return = matches!(hook, Hook::Return(_));
    let (stack, slot, more): (_, _, &[Register]) = match is_return {
        true if thorough => (R8, RSI, &[RDI, R9]),
        true => (R8, RSI, &[RDI]),
        false => (RCX, RDX, &[]),
    };
    let is_changed = |register: &Register| {
        [&footprint.general[..], &[stack, slot], more]
            .concat()
            .contains(register)
    };
    let saved: Vec<Register> = SCRATCH[1..].iter().copied().filter(is_changed).collect();
    let pushed = (saved.len() + 1 + usize::from(hook.keeps_flags())) as isize * 8;

    emitter.load(
        RAX,
        thread_local(local::offset() + offset_of!(Local, stack) as isize),
    );
    emitter.test(RAX);
    let lost = emitter.forward(Code::Je_rel8_64);
    saved.iter().for_each(|&register| emitter.push(register));
    emitter.mov(stack, RAX);
    emitter.lea(slot, at(RSP, pushed));
    if is_return {
        emitter.load(RDI, at(RSP, pushed - 8));
    }
    if is_return && thorough {
        emitter.move_stack(-VECTORS);
        emitter.mov(R9, RSP);
        spill_vectors(emitter, R9);
    }
    call(emitter, function);
    if is_return && thorough {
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
