//! Which registers one of the shim's own functions can write, read from its machine code. A
//! trampoline saves just those, whatever the compiler made of the function.

use crate::system::{cold, memory};
use iced_x86::Register::{self, *};
use iced_x86::{Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, OpAccess};
use rustc_hash::FxHashSet;

/// The general registers that a function need not keep.
pub const SCRATCH: [Register; 9] = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11];

#[derive(Clone)]
pub struct Footprint {
    pub general: Vec<Register>,
    /// The SSE registers that it writes outside [`cold::aside`].
    pub vectors: Vec<Register>,
    /// It uses no vector register, and needs neither an aligned stack nor the direction flag clear.
    pub is_plain: bool,
}

pub fn of(function: usize) -> Footprint {
    let mut info = InstructionInfoFactory::new();
    let (mut pending, mut seen) = (vec![function], FxHashSet::default());
    let (mut written, mut is_plain, mut followed) = ([false; 256], true, true);
    while let Some(address) = pending.pop().filter(|_| followed) {
        if address == cold::aside_address() {
            is_plain = false;
            continue;
        }
        if !seen.insert(address) {
            continue;
        }
        // SAFETY: the shim's code is followed by more of the shim.
        let code = unsafe { memory::bytes(address..address + 15) };
        let instruction = Decoder::with_ip(64, code, address as u64, DecoderOptions::NONE).decode();
        for used in info.info(&instruction).used_registers() {
            let register = used.register().full_register();
            written[register as usize % 256] |=
                !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            is_plain &= !register.is_zmm();
        }
        is_plain &= !instruction.is_string_instruction();
        let (next, target) = (
            instruction.next_ip() as usize,
            instruction.near_branch_target() as usize,
        );
        match instruction.flow_control() {
            _ if instruction.is_invalid() => followed = false,
            FlowControl::Next => pending.push(next),
            FlowControl::Call if !instruction.is_call_near() => pending.push(next),
            FlowControl::Call | FlowControl::ConditionalBranch => pending.extend([next, target]),
            FlowControl::UnconditionalBranch => pending.push(target),
            FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => {}
            _ => followed = false,
        }
    }
    let is_written =
        |register: &Register| !followed || written[register.full_register() as usize % 256];
    Footprint {
        general: SCRATCH.into_iter().filter(is_written).collect(),
        vectors: (0..16u32)
            .map(|number| XMM0 + number)
            .filter(is_written)
            .collect(),
        is_plain: is_plain && followed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::arch::naked_asm;

    #[unsafe(naked)]
    extern "C" fn branching() {
        naked_asm!(
            "test rdi, rdi",
            "jz 2f",
            "mov ecx, 1",
            "ret",
            "2: call 3f",
            "ret",
            "3: movq xmm5, rsi",
            "ret"
        )
    }

    #[unsafe(naked)]
    extern "C" fn opaque() {
        naked_asm!("jmp rdi")
    }

    #[test]
    fn every_path_and_callee_counts() {
        let found = of(branching as *const () as usize);
        assert_eq!((found.general, found.vectors), (vec![RCX], vec![XMM5]));
    }

    #[test]
    fn what_cannot_be_followed_writes_everything() {
        let found = of(opaque as *const () as usize);
        assert_eq!(
            (found.general.len(), found.vectors.len(), found.is_plain),
            (9, 16, false)
        );
    }
}
