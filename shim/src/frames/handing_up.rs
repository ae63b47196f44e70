//! Tells the code that does nothing with a new block but hand it up: `operator new`, `xmalloc`, a
//! constructor. Its frame ends before any other event and can be no home, so it needs no mark.

use crate::translate::provenance::as_sum;
use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfoFactory, OpAccess, OpKind, Register, RflagsBits,
};
use std::ops::Range;

/// The instructions that may be looked at, on all paths together.
const BUDGET: usize = 96;
/// The sizes of the headers that such code may step over.
const HEADER: Range<i64> = 0..128;

/// What is known at a point of a path.
#[derive(Clone, Copy, PartialEq)]
struct State {
    address: usize,
    /// The general registers that point into the block, by number.
    holders: u16,
    /// The zero flag is from a test of one of them.
    not_zero: bool,
}

fn bit(register: Register) -> u16 {
    if register.is_gpr() {
        1 << register.full_register().number()
    } else {
        0
    }
}

impl State {
    fn holds(self, register: Register) -> bool {
        register.is_gpr64() && self.holders & bit(register) != 0
    }

    fn after(self, instruction: &Instruction, info: &mut InstructionInfoFactory) -> State {
        use Code::*;
        let (first, second) = (instruction.op0_register(), instruction.op1_register());
        let copies = match instruction.code() {
            Mov_r64_rm64 | Mov_rm64_r64 => self.holds(second),
            _ => as_sum(instruction)
                .is_some_and(|(source, step)| self.holds(source) && HEADER.contains(&step)),
        };
        let used = info.info(instruction).used_registers().iter();
        let written =
            used.filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
        let written = written.fold(0, |all, used| all | bit(used.register()));
        let tests = instruction.code() == Test_rm64_r64 && first == second && self.holds(first);
        let is_to_register = instruction.op0_kind() == OpKind::Register;
        State {
            address: instruction.next_ip() as usize,
            holders: self.holders & !written
                | if copies && is_to_register {
                    bit(first)
                } else {
                    0
                },
            not_zero: tests || self.not_zero && instruction.rflags_modified() & RflagsBits::ZF == 0,
        }
    }
}

/// Whether the code at `start`, given a block in `rax`, always returns it without making a call.
pub fn hands_up(start: usize, decode: impl Fn(usize) -> Option<Instruction>) -> bool {
    let mut info = InstructionInfoFactory::new();
    let mut seen = Vec::with_capacity(BUDGET);
    let mut pending = vec![State {
        address: start,
        holders: bit(Register::RAX),
        not_zero: false,
    }];
    while let Some(state) = pending.pop() {
        if seen.contains(&state) {
            continue;
        }
        seen.push(state);
        let instruction = decode(state.address);
        let Some(instruction) = instruction.filter(|_| state.holders != 0 && seen.len() < BUDGET)
        else {
            return false;
        };
        let next = state.after(&instruction, &mut info);
        let taken = State {
            address: instruction.near_branch_target() as usize,
            ..next
        };
        match (
            instruction.flow_control(),
            instruction.code().as_near_branch(),
        ) {
            (FlowControl::Next, _) => pending.push(next),
            (_, Code::Je_rel32_64) if state.not_zero => pending.push(next),
            (_, Code::Jne_rel32_64) if state.not_zero => pending.push(taken),
            (FlowControl::ConditionalBranch, _) => pending.extend([taken, next]),
            (FlowControl::UnconditionalBranch, _) => pending.push(taken),
            (FlowControl::Return, _) if state.holds(Register::RAX) => {}
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use crate::translate::testing::assembled;
    use iced_x86::code_asm::*;

    fn hands_up(build: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>) -> bool {
        let code = assembled(build);
        super::hands_up(0, |at| {
            code.iter().copied().find(|each| each.ip() == at as u64)
        })
    }

    /// Tests a register, returns if it is not zero, and else makes a call.
    fn checking(a: &mut CodeAssembler, tested: AsmRegister64) -> Result<(), IcedError> {
        let mut failed = a.create_label();
        a.test(tested, tested).and(a.je(failed)).and(a.ret())?;
        a.set_label(&mut failed).and(a.call(0x1000))
    }

    #[test]
    fn only_a_path_for_a_null_block_may_make_a_call() {
        assert!(hands_up(|a| checking(a, rax)));
        assert!(hands_up(|a| a.mov(rbx, rax).and(checking(a, rbx))));
        assert!(!hands_up(|a| checking(a, rbx)));
    }

    #[test]
    fn the_result_must_be_the_block() {
        assert!(hands_up(|a| a
            .mov(ptr(rax), rbx)
            .and(a.add(rax, 8))
            .and(a.ret())));
        assert!(hands_up(|a| a
            .lea(rdx, ptr(rax + 16))
            .and(a.mov(rax, rdx))
            .and(a.ret())));
        assert!(!hands_up(|a| a
            .mov(rbx, rax)
            .and(a.xor(eax, eax))
            .and(a.ret())));
        assert!(!hands_up(|a| a.mov(rax, ptr(rax)).and(a.ret())));
        assert!(!hands_up(|a| a.jmp(qword_ptr(rax))));
    }
}
