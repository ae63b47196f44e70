//! What the instructions before a `ret` show of the frame that it ends.

use iced_x86::{Code, FlowControl, Instruction, Mnemonic, Register};

/// `add rsp`, six pops, and what a compiler may schedule among them.
const MOST_INSTRUCTIONS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Epilogue {
    /// It gives up no stack. A function that calls must align that, so this one seldom has a mark.
    Leaf,
    /// The last change to the flags is one to `rsp`, this many instructions back, so they cannot be a
    /// result.
    SpoilsFlags(usize),
    /// Hand-written code may return something in the flags.
    KeepsFlags,
}

/// `before` is the block so far.
pub fn of(before: &[Instruction]) -> Epilogue {
    let straight = |each: &&Instruction| each.flow_control() == FlowControl::Next;
    let mut last = before
        .iter()
        .rev()
        .take(MOST_INSTRUCTIONS)
        .take_while(straight);
    let adds = |each: &Instruction| {
        matches!(each.code(), Code::Add_rm64_imm8 | Code::Add_rm64_imm32)
            && each.op0_register() == Register::RSP
    };
    let mut numbered = (1..).zip(last.clone());
    match numbered.find(|(_, each)| each.rflags_modified() != 0) {
        Some((distance, each)) if adds(each) => Epilogue::SpoilsFlags(distance),
        _ if last
            .any(|it| adds(it) || matches!(it.mnemonic(), Mnemonic::Pop | Mnemonic::Leave)) =>
        {
            Epilogue::KeepsFlags
        }
        _ => Epilogue::Leaf,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::translate::testing::assembled;
    use iced_x86::code_asm::*;

    #[test]
    fn only_a_change_to_rsp_is_taken_to_spoil_the_flags() {
        let usual = assembled(|a| a.add(rsp, 24).and(a.mov(eax, ebx)).and(a.pop(rbx)));
        assert_eq!(of(&usual), Epilogue::SpoilsFlags(3));
        let with_carry = assembled(|a| a.add(rsp, 24).and(a.stc()));
        assert_eq!(of(&with_carry), Epilogue::KeepsFlags);
        let passes_on = assembled(|a| a.add(rsp, 8).and(a.call(0x1000)).and(a.pop(rbx)));
        assert_eq!(of(&passes_on), Epilogue::KeepsFlags);
        assert_eq!(of(&assembled(|a| a.add(rax, 8))), Epilogue::Leaf);
    }
}
