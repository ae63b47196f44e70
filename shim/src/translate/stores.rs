//! Decides what an instruction needs besides being copied.

use super::provenance::Provenance;
use crate::code::hooks::Flags;
use crate::frames::rule::{Base, Rule};
use crate::references::gate::Effect;
use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
    RflagsBits,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Nothing,
    /// A barrier before it, for a word from this register, or a constant.
    Word(Option<Register>),
    /// A barrier before it, for a register that is added into a word.
    Merge(Register),
    /// If the exchange succeeds, a barrier after it for each of these consecutive words.
    Exchange(Register, Option<Register>),
    /// A barrier after it for each of this many words, read back from memory.
    Words(usize),
    /// A barrier before it for each of this many words, none of which is a reference.
    Numbers(usize),
    /// A barrier after it for the word that it ends, if it copies the last byte of one.
    LastByte,
    /// It stores some lanes of this register, who knows where.
    Scatter(Register),
    Gate(Effect),
    /// It loads the function's own return address into this register.
    ReturnAddress(Register),
    /// It sets `rsp` to something that may belong to another frame; `leaves` if it then goes there.
    NewStack {
        leaves: bool,
    },
}

impl Need {
    /// What is left of it once the value is known. A vector of floats goes to an array of them,
    /// where no reference is overwritten; a single one may go to a union.
    pub fn knowing(self, provenance: Provenance) -> Need {
        match (self, provenance) {
            (Need::Word(_), Provenance::SameSlot) => Need::Nothing,
            (Need::Words(2..), Provenance::Float) => Need::Nothing,
            (Need::Words(words), Provenance::Float | Provenance::Zeros) => Need::Numbers(words),
            _ => self,
        }
    }
}

/// `following` is the rest of the block, and `rule` the unwind rule at the instruction.
pub fn need(
    instruction: &Instruction,
    following: &[Instruction],
    rule: Option<Rule>,
    info: &mut InstructionInfoFactory,
) -> Need {
    if instruction.is_string_instruction() {
        return string_need(instruction);
    }
    if instruction.code() == Code::Syscall {
        return Need::Gate(Effect::KernelEntry);
    }
    if sets_stack_pointer(instruction) {
        return Need::NewStack {
            leaves: leaves_frame(following),
        };
    }
    if rule.is_some_and(|rule| loads_return_address(instruction, rule)) {
        return Need::ReturnAddress(instruction.op0_register());
    }
    if instruction.op_count() == 0
        || instruction.op0_kind() != OpKind::Memory
        || instruction.memory_segment() == Register::GS
    {
        return Need::Nothing;
    }
    let has_frame_pointer = rule.is_some_and(|rule| rule.base != Base::Rsp);
    let base = instruction.memory_base();
    // A reference in a packed local must be seen, since a copy of that may carry it in pieces.
    let is_packed = instruction.code() == Code::Mov_rm64_r64
        && !instruction.memory_displacement64().is_multiple_of(8);
    if !is_packed
        && instruction.memory_index() == Register::None
        && (base == Register::RSP || base == Register::RBP && has_frame_pointer)
    {
        return Need::Nothing;
    }

    let source = instruction.op1_register();
    match instruction.code() {
        Code::Mov_rm64_r64 | Code::Movnti_m64_r64 | Code::Xchg_rm64_r64 | Code::Mov_moffs64_RAX => {
            Need::Word(Some(source))
        }
        Code::Mov_rm64_imm32 => Need::Word(None),
        Code::And_rm64_imm8 if instruction.immediate(1) == 0 => Need::Word(None),
        Code::Add_rm64_r64 | Code::Or_rm64_r64 | Code::Xor_rm64_r64 | Code::Xadd_rm64_r64 => {
            Need::Merge(source)
        }
        Code::Cmpxchg_rm64_r64 => Need::Exchange(source, None),
        Code::Cmpxchg16b_m128 => Need::Exchange(Register::RBX, Some(Register::RCX)),
        Code::Pop_rm64 => Need::Words(1),
        _ => {
            let last = instruction.op_register(instruction.op_count() - 1);
            let vector = [source, last]
                .into_iter()
                .rfind(|each| each.is_vector_register() || each.is_mm());
            let is_written = matches!(
                info.info(instruction).op0_access(),
                OpAccess::Write | OpAccess::CondWrite
            );
            let is_masked = instruction.op_mask() != Register::None
                || instruction.op_count() == 3 && last.is_vector_register();
            match (
                vector.filter(|_| is_written),
                instruction.memory_size().size() / 8,
            ) {
                (Some(vector), _) if is_masked => Need::Scatter(vector),
                (Some(_), words @ 1..) => Need::Words(words),
                _ => Need::Nothing,
            }
        }
    }
}

fn string_need(instruction: &Instruction) -> Need {
    let (size, repeats) = (
        instruction.memory_size().size() as u8,
        instruction.has_rep_prefix(),
    );
    match instruction.op1_kind() {
        _ if instruction.op0_kind() != OpKind::MemoryESRDI || size < 8 && !repeats => Need::Nothing,
        OpKind::MemorySegRSI => Need::Gate(Effect::StringMove { size, repeats }),
        _ => Need::Gate(Effect::StringFill { size, repeats }),
    }
}

fn sets_stack_pointer(instruction: &Instruction) -> bool {
    let (first, second) = (instruction.op0_register(), instruction.op1_register());
    match instruction.mnemonic() {
        Mnemonic::Mov => first == Register::RSP && second != Register::RBP,
        Mnemonic::Pop => first == Register::RSP,
        Mnemonic::Xchg => first == Register::RSP || second == Register::RSP,
        _ => false,
    }
}

/// Tells a switch of stacks from the end of a variable-length array, after which the function
/// goes on, or restores `rsp` from its frame pointer.
fn leaves_frame(following: &[Instruction]) -> bool {
    let restores = |each: &Instruction| {
        each.mnemonic() == Mnemonic::Leave
            || each.op0_register() == Register::RSP && each.mnemonic() != Mnemonic::Add
    };
    let next = following
        .iter()
        .find(|each| each.flow_control() != FlowControl::Next || restores(each));
    next.is_some_and(|each| {
        matches!(
            each.flow_control(),
            FlowControl::Return | FlowControl::IndirectBranch
        )
    })
}

/// In a function without a frame, such a load is more often hand-written code that will return
/// through the address, and must stay in the translation.
fn loads_return_address(instruction: &Instruction, rule: Rule) -> bool {
    instruction.code() == Code::Mov_r64_rm64
        && rule != Rule::ENTRY
        && rule.above_frame(instruction) == Some(-8)
}

impl Rule {
    /// Where an instruction's memory operand lies relative to the CFA, if the rule tells.
    pub fn above_frame(self, instruction: &Instruction) -> Option<i64> {
        let base = match self.base {
            Base::Rsp => Register::RSP,
            Base::Rbp => Register::RBP,
            Base::LoadedFromRbp => return None,
        };
        let is_direct =
            instruction.memory_base() == base && instruction.memory_index() == Register::None;
        is_direct.then(|| instruction.memory_displacement64() as i64 - i64::from(self.offset))
    }
}

/// Whether a store of a byte looks like a step of a loop that copies or swaps memory: through a
/// plain pointer, from a register that one of the instructions `before` it loaded.
pub fn copies_byte(store: &Instruction, before: &[Instruction]) -> bool {
    if store.code() != Code::Mov_rm8_r8 {
        return false;
    }
    let source = store.op1_register().full_register();
    let last_write = before.iter().rev().take(16).find(|each| {
        each.op0_register().full_register() == source
            && !matches!(each.mnemonic(), Mnemonic::Cmp | Mnemonic::Test)
    });
    matches!(store.memory_displacement64() as i64, 0 | -1)
        && (store.memory_base() != Register::RSP
            && !store.is_ip_rel_memory_operand()
            && store.segment_prefix() == Register::None)
        && last_write
            .is_some_and(|load| load.op1_kind() == OpKind::Memory && load.memory_size().size() == 1)
}

/// Whether a path of instructions may read an arithmetic flag before writing it. A callee is taken
/// not to.
pub fn flags(code: &[Instruction]) -> Flags {
    if flags_are_live(code) {
        Flags::Live
    } else {
        Flags::Dead
    }
}

fn flags_are_live(code: &[Instruction]) -> bool {
    let mut unwritten = RflagsBits::OF
        | RflagsBits::SF
        | RflagsBits::ZF
        | RflagsBits::AF
        | RflagsBits::CF
        | RflagsBits::PF;
    for instruction in code {
        if instruction.rflags_read() & unwritten != 0 {
            return true;
        }
        // A count of zero leaves the flags alone.
        let may_do_nothing = instruction.is_string_instruction()
            || (1..instruction.op_count())
                .any(|operand| instruction.op_register(operand) == Register::CL);
        if !may_do_nothing {
            unwritten &= !instruction.rflags_modified();
        }
        match instruction.flow_control() {
            _ if unwritten == 0 => return false,
            FlowControl::Next | FlowControl::UnconditionalBranch => {}
            _ => return !instruction.is_call_near() && !instruction.is_call_near_indirect(),
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frames::rule::SavedRbp;
    use crate::translate::testing::assembled;
    use iced_x86::code_asm::*;

    const FRAME_POINTER: Rule = Rule {
        base: Base::Rbp,
        rbp: SavedRbp::FromCfa,
        offset: 16,
        rbp_offset: -16,
    };

    fn need_of(
        rule: Rule,
        build: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>,
    ) -> Need {
        let code = assembled(build);
        need(
            &code[0],
            &code[1..],
            Some(rule),
            &mut InstructionInfoFactory::new(),
        )
    }

    #[test]
    fn only_stores_that_can_hold_a_reference_get_a_barrier() {
        let plain =
            |build: fn(&mut CodeAssembler) -> Result<(), IcedError>| need_of(Rule::ENTRY, build);
        assert_eq!(
            plain(|a| a.mov(qword_ptr(rdi), rsi)),
            Need::Word(Some(Register::RSI))
        );
        assert_eq!(plain(|a| a.mov(qword_ptr(rdi), 0)), Need::Word(None));
        assert_eq!(plain(|a| a.mov(dword_ptr(rdi), esi)), Need::Nothing);
        assert_eq!(plain(|a| a.cmp(qword_ptr(rdi), rsi)), Need::Nothing);
        assert_eq!(plain(|a| a.movups(xmmword_ptr(rdi), xmm3)), Need::Words(2));
        assert_eq!(plain(|a| a.movhps(qword_ptr(rdi), xmm3)), Need::Words(1));
        assert_eq!(
            plain(|a| a.vextracti128(xmmword_ptr(rdi), ymm3, 1)),
            Need::Words(2)
        );
        assert_eq!(plain(|a| a.movss(dword_ptr(rdi), xmm3)), Need::Nothing);
        assert_eq!(
            plain(|a| a.vpmaskmovq(ymmword_ptr(rdi), ymm1, ymm2)),
            Need::Scatter(Register::YMM2)
        );
        assert_eq!(
            plain(|a| a.vpscatterqq(qword_ptr(rdi + zmm1).k1(), zmm2)),
            Need::Scatter(Register::ZMM2)
        );
        assert_eq!(
            plain(|a| a.rep().movsq()),
            Need::Gate(Effect::StringMove {
                size: 8,
                repeats: true
            })
        );
        assert_eq!(plain(|a| a.repe().cmpsb()), Need::Nothing);
    }

    #[test]
    fn rbp_is_the_frame_only_where_the_unwind_table_says_so() {
        assert_eq!(
            need_of(FRAME_POINTER, |a| a.mov(qword_ptr(rbp - 8), rax)),
            Need::Nothing
        );
        assert_eq!(
            need_of(Rule::ENTRY, |a| a.mov(qword_ptr(rbp - 8), rax)),
            Need::Word(Some(Register::RAX))
        );
        assert_eq!(
            need_of(FRAME_POINTER, |a| a.mov(rax, qword_ptr(rbp + 8))),
            Need::ReturnAddress(Register::RAX)
        );
    }

    #[test]
    fn the_end_of_an_array_is_no_switch_of_stacks() {
        let array = need_of(FRAME_POINTER, |a| {
            a.mov(rsp, rbx).and(a.leave()).and(a.ret())
        });
        let switch = need_of(FRAME_POINTER, |a| {
            a.mov(rsp, rsi).and(a.pop(rbx)).and(a.ret())
        });
        assert_eq!(
            (array, switch),
            (
                Need::NewStack { leaves: false },
                Need::NewStack { leaves: true }
            )
        );
    }

    #[test]
    fn flags_are_dead_only_once_all_are_written() {
        assert!(!flags_are_live(&assembled(|a| a
            .cmp(rax, rbx)
            .and(a.ret()))));
        assert!(flags_are_live(&assembled(|a| a
            .inc(rax)
            .and(a.adc(rax, rbx)))));
        assert!(flags_are_live(&assembled(|a| a
            .shl(rax, cl)
            .and(a.sete(al)))));
        assert!(flags_are_live(&assembled(|a| a.ret())));
    }
}
