//! The start of a return stub in the quick mode, which does [`Stack::pop`] without a call. Every
//! marked return is mispredicted, so each further branch here is paid for in full.

use super::emit::{Emitter, at};
use super::hooks::Flags;
use crate::frames::site::facts;
use crate::frames::stack::{Frame, Stack};
use iced_x86::Register::{RAX, RCX, RSP};
use iced_x86::{Code, Instruction};
use std::mem::offset_of;

/// The most bytes that [`emit`] takes.
pub fn size(flags: Flags) -> usize {
    match flags {
        Flags::Dead => 78,
        Flags::Live => 78 + 25,
    }
}

/// Goes on to `target` if the frame that has returned is the innermost, and not the last; else falls
/// through.
pub fn emit(emitter: &mut Emitter, target: usize, flags: Flags) {
    let top = at(RAX, offset_of!(Stack, top) as isize);
    let frame = |offset: usize| at(RCX, offset as isize);
    // Signals spare the red zone, and the frame that had it has ended.
    let (saved_rcx, saved_flags) = (at(RSP, -8), at(RSP, -16));
    let restore = |emitter: &mut Emitter| {
        if flags == Flags::Live {
            emitter.load(RAX, saved_flags);
            emitter.flags_from_rax();
        }
        emitter.load(RCX, saved_rcx);
        emitter.pop(RAX);
    };

    // This leaves `rsp` at the frame's slot.
    emitter.push(RAX);
    emitter.store(saved_rcx, RCX);
    if flags == Flags::Live {
        emitter.flags_to_rax();
        emitter.store(saved_flags, RAX);
    }
    emitter.load_shadow_stack(RAX);
    let lost = emitter.forward(Code::Je_rel8_64);
    emitter.load(RCX, top);
    let (slot, serial) = (offset_of!(Frame, slot), offset_of!(Frame, serial));
    emitter.put(Instruction::with2(Code::Cmp_r64_rm64, RSP, frame(slot)));
    let elsewhere = emitter.forward(Code::Jne_rel8_64);
    let high_facts = frame(offset_of!(Frame, facts) + 1);
    let outermost = u32::from(facts::OUTERMOST >> 8);
    emitter.put(Instruction::with2(
        Code::Test_rm8_imm8,
        high_facts,
        outermost,
    ));
    let last = emitter.forward(Code::Jne_rel8_64);
    emitter.put(Instruction::with2(Code::Mov_rm64_imm32, frame(serial), -1));
    emitter.lea(RCX, at(RCX, -(size_of::<Frame>() as isize)));
    emitter.store(top, RCX);
    restore(emitter);
    emitter.jump(target);

    [lost, elsewhere, last]
        .into_iter()
        .for_each(|branch| emitter.bind(branch));
    restore(emitter);
}
