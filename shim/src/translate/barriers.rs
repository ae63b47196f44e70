//! The code that goes before or after an instruction. It changes no register, no live flag and no
//! byte of the red zone.

use crate::code::area::Area;
use crate::code::emit::{self, Emitter, Forward, at, thread_local};
use crate::code::hooks::{Flags, Hook};
use crate::system::local::Local;
use crate::system::memory::{self, RED_ZONE};
use iced_x86::Register::{self, RCX, RDI, RSI, RSP};
use iced_x86::{Code, Instruction, MemoryOperand};
use std::mem::offset_of;

/// How far a barrier lowers `rsp`: the red zone, then `rsi` and `rdi`.
const BARRIER_STACK: usize = RED_ZONE + 16;

/// How far `rsp` was lowered by the barrier or gate that a hook returns to.
pub fn stack_used_at(return_address: usize) -> usize {
    // SAFETY: the address lies in an area, with more code after it.
    match emit::read_gate_marker(unsafe { memory::read(return_address) }) {
        Some(_) => RED_ZONE,
        None => BARRIER_STACK,
    }
}

/// An instruction's memory operand, for when `rsp` is lower by `lowered`. It has no segment.
pub fn operand(instruction: &Instruction, lowered: usize) -> MemoryOperand {
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    let displacement =
        instruction.memory_displacement64() as i64 + if base == RSP { lowered as i64 } else { 0 };
    let size = if base == Register::None && index == Register::None {
        8
    } else {
        u32::from(displacement != 0)
    };
    MemoryOperand::new(
        base,
        index,
        instruction.memory_index_scale(),
        displacement,
        size,
        false,
        Register::None,
    )
}

/// Saves `rsi` and `rdi`, and runs `body` with `rdi` at the address that the instruction stores to.
fn around(emitter: &mut Emitter, instruction: &Instruction, body: impl FnOnce(&mut Emitter)) {
    emitter.skip_red_zone();
    emitter.push(RSI);
    emitter.push(RDI);
    match instruction.code() {
        Code::Mov_moffs64_RAX => {
            emitter.constant(RDI, instruction.memory_displacement64() as usize)
        }
        _ => emitter.lea(RDI, operand(instruction, BARRIER_STACK)),
    }
    if instruction.memory_segment() == Register::FS {
        emitter.load(RSI, thread_local(0));
        emitter.lea(RDI, MemoryOperand::with_base_index(RDI, RSI));
        emitter.load(RSI, at(RSP, 8));
    }
    body(emitter);
    emitter.pop(RDI);
    emitter.pop(RSI);
    emitter.return_to_red_zone();
}

/// A barrier for each of `values`, which go to consecutive words. `None` is a constant.
pub fn registers(
    emitter: &mut Emitter,
    hook: usize,
    instruction: &Instruction,
    values: &[Option<Register>],
) {
    around(emitter, instruction, |emitter| {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                emitter.lea(RDI, at(RDI, 8));
            }
            match value {
                None => {}
                Some(RDI) => emitter.load(RSI, at(RSP, 0)),
                Some(RSP) => emitter.lea(RSI, at(RSP, BARRIER_STACK as isize)),
                Some(register) => emitter.mov(RSI, *register),
            }
            emitter.call(hook);
        }
    });
}

/// A barrier for each of the words that the instruction has just stored.
pub fn stored_words(emitter: &mut Emitter, hook: usize, instruction: &Instruction, words: usize) {
    around(emitter, instruction, |emitter| {
        for index in 0..words {
            if index > 0 {
                emitter.lea(RDI, at(RDI, 8));
            }
            emitter.load(RSI, at(RDI, 0));
            emitter.call(hook);
        }
    });
}

/// A barrier for the aligned word whose last byte the instruction has just stored, if there is one.
pub fn completed_word(emitter: &mut Emitter, hook: usize, instruction: &Instruction) {
    let mut past = operand(instruction, RED_ZONE + 8);
    past.displacement += 1;
    past.displ_size = past.displ_size.max(1);
    emitter.skip_red_zone();
    emitter.push(RCX);
    // Of the address after the byte, times 32, the low byte is zero just at the end of a word.
    emitter.lea(RCX, past);
    emitter.lea(
        RCX,
        MemoryOperand::with_base_index_scale(Register::None, RCX, 8),
    );
    emitter.lea(
        RCX,
        MemoryOperand::with_base_index_scale(Register::None, RCX, 4),
    );
    emitter.put(Instruction::with2(
        Code::Movzx_r32_rm8,
        Register::ECX,
        Register::CL,
    ));
    let completed = emitter.forward(Code::Jrcxz_rel8_64);
    let restore = |emitter: &mut Emitter| {
        emitter.pop(RCX);
        emitter.return_to_red_zone();
    };
    restore(emitter);
    let done = emitter.forward(Code::Jmp_rel8_64);
    emitter.bind(completed);
    restore(emitter);
    around(emitter, instruction, |emitter| {
        emitter.lea(RDI, at(RDI, -7));
        emitter.load(RSI, at(RDI, 0));
        emitter.call(hook);
    });
    emitter.bind(done);
}

pub fn gate(emitter: &mut Emitter, area: &Area, hook: Hook, number: u32) {
    emitter.skip_red_zone();
    emitter.call(area.hook(hook));
    emitter.gate_marker(number);
    emitter.return_to_red_zone();
}

/// At a call, where the flags are dead: branches if `length` bytes cannot hold a reference.
pub fn unless_a_word(emitter: &mut Emitter, length: Register) -> Forward {
    emitter.put(Instruction::with2(Code::Cmp_rm64_imm8, length, 8));
    emitter.forward(Code::Jb_rel8_64)
}

/// A gate that finds a register's value above its red zone. A general register is reloaded after.
pub fn gate_with_spill(emitter: &mut Emitter, area: &Area, number: u32, register: Register) {
    let room = (RED_ZONE + register.size()) as isize;
    let spill = match register.size() {
        8 => Code::Mov_rm64_r64,
        16 => Code::VEX_Vmovups_xmmm128_xmm,
        32 => Code::VEX_Vmovups_ymmm256_ymm,
        _ => Code::EVEX_Vmovups_zmmm512_k1z_zmm,
    };
    emitter.move_stack(-room);
    emitter.put(Instruction::with2(spill, at(RSP, 0), register));
    gate(emitter, area, Hook::Gate, number);
    if register.is_gpr64() {
        emitter.load(register, at(RSP, 0));
    }
    emitter.move_stack(room);
}

/// A `ret`, which goes by the hook if the frame seems to be marked. The return to a mark would always
/// be mispredicted, while this branch can be learnt.
pub fn leave(emitter: &mut Emitter, area: &Area, flags: Flags) {
    let next_marked = emit::local_field(offset_of!(Local, next_marked));
    let hook = area.hook(Hook::Leave(flags));
    if flags == Flags::Dead {
        emitter.put(Instruction::with2(Code::Cmp_r64_rm64, RSP, next_marked));
        emitter.branch(Code::Je_rel32_64, hook);
        return emitter.plain(Code::Retnq);
    }
    // The frame has ended, and its red zone with it. `!slot + 1` is `-slot`.
    emitter.push(RCX);
    emitter.load(RCX, next_marked);
    emitter.put(Instruction::with1(Code::Not_rm64, RCX));
    let distance = MemoryOperand::with_base_index_scale_displ_size(RSP, RCX, 1, 8 + 1, 1);
    emitter.lea(RCX, distance);
    let marked = emitter.forward(Code::Jrcxz_rel8_64);
    emitter.pop(RCX);
    emitter.plain(Code::Retnq);
    emitter.bind(marked);
    emitter.pop(RCX);
    emitter.jump(hook);
}

/// Tells the next hook to compare the shadow stack with the real one.
pub fn mark_lost(emitter: &mut Emitter) {
    emitter.put(Instruction::with2(
        Code::Mov_rm64_imm32,
        emit::shadow_stack(),
        0,
    ));
}
