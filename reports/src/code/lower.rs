//! Works out which value an x86-64 instruction writes, and from what.

use super::step::{
    Cell, FIRST_VECTOR, Flow, Input, RDI, REACH_BYTES, RSI, Register, Registers, Step, Write,
};
use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register as X86};

/// Keeps slots named from the frame pointer apart from those named from the stack pointer.
const FRAME_POINTER_SLOTS: i64 = 1 << 40;

pub struct Lowering<F> {
    factory: InstructionInfoFactory,
    has_frame_pointer: bool,
    is_read_only: F,
}

impl<F: Fn(u64) -> bool> Lowering<F> {
    pub fn new(function: &[Instruction], is_read_only: F) -> Self {
        let has_frame_pointer = function.windows(2).any(|pair| {
            let (push, set) = (&pair[0], &pair[1]);
            push.mnemonic() == Mnemonic::Push
                && set.mnemonic() == Mnemonic::Mov
                && (set.op0_register(), set.op1_register()) == (X86::RBP, X86::RSP)
        });
        Lowering {
            factory: InstructionInfoFactory::new(),
            has_frame_pointer,
            is_read_only,
        }
    }

    /// The instruction as a step.
    pub fn step(&mut self, instruction: &Instruction, flow: Flow) -> Step {
        let info = self.factory.info(instruction);
        let access = if instruction.op_count() > 0 {
            info.op0_access()
        } else {
            OpAccess::None
        };
        let [clobbers, uses] = [writes, reads].map(|is_wanted| {
            (info.used_registers().iter())
                .filter(|used| is_wanted(used.access()))
                .filter_map(|used| number(used.register()))
                .fold(Registers::default(), Registers::with)
        });
        let target = writes(access).then(|| self.target(instruction)).flatten();
        let (mut write, mut store) = (None, None);
        match target.map(|(base, to)| (base, self.write(instruction, to, access))) {
            Some((Some(base), written)) => store = Some((base, written)),
            direct => write = direct.map(|it| it.1),
        }
        if is_block_copy(instruction) {
            store = Some((RDI, unknown(Cell::Slot(0), u8::MAX)));
        }
        Step {
            address: instruction.ip(),
            end: instruction.next_ip(),
            flow,
            write,
            store,
            sends: writes(access).then(|| self.sent(instruction)).flatten(),
            is_arithmetic: is_arithmetic(instruction),
            uses,
            clobbers,
        }
    }

    fn sent(&self, store: &Instruction) -> Option<Register> {
        if is_block_copy(store) {
            return Some(RSI);
        }
        let is_word = store.op0_kind() == OpKind::Memory && store.memory_size().size() >= 8;
        let is_sent = is_word && self.slot(store).is_none() && !is_arithmetic(store);
        number(store.op1_register()).filter(|_| is_sent)
    }

    /// What the first operand names, and the register that this is relative to, if any.
    fn target(&self, instruction: &Instruction) -> Option<(Option<Register>, Cell)> {
        match self.operand(instruction, 0)? {
            Input::Cell(cell) => Some((None, cell)),
            _ if instruction.op0_kind() != OpKind::Memory => None,
            Input::Through(base) => {
                let offset = instruction.memory_displacement64() as i64;
                Some((Some(base), Cell::Slot(offset)))
            }
            _ => Some((None, Cell::Slot(self.array(instruction)?))),
        }
    }

    fn write(&self, instruction: &Instruction, to: Cell, access: OpAccess) -> Write {
        use Mnemonic::*;
        // A store to an array may change any of its elements.
        if matches!(to, Cell::Slot(_)) && instruction.memory_index() != X86::None {
            return unknown(to, REACH_BYTES);
        }
        let bytes = match to {
            Cell::Register(_) => instruction.op0_register().size(),
            Cell::Slot(_) => instruction.memory_size().size(),
        };
        let operand = |index| self.operand(instruction, index);
        let old = (access != OpAccess::Write).then_some(Input::Cell(to));
        let (mut offset, mut is_copy) = (None, false);
        let inputs = match instruction.mnemonic() {
            Lea => match self.slot(instruction) {
                Some(slot) => [Some(Input::Address(slot)), None],
                None if instruction.is_ip_rel_memory_operand() => [operand(1), None],
                None => {
                    let [base, mut index] = [instruction.memory_base(), instruction.memory_index()]
                        .map(|each| number(each).map(|each| Input::Cell(Cell::Register(each))));
                    offset = index.take_if(|_| instruction.memory_index_scale() > 1);
                    [base, index]
                }
            },
            Xor | Sub | Pxor | Xorps | Xorpd if operand(0) == operand(1) => [None, None],
            Vpxor | Vxorps | Vxorpd if operand(1) == operand(2) => [None, None],
            Sub | Shl | Shr | Sar => {
                offset = operand(1);
                [old, None]
            }
            Mov | Movups | Movaps | Movdqu | Movdqa | Vmovups | Vmovaps | Vmovdqu | Vmovdqa => {
                is_copy = true;
                [operand(1), None]
            }
            // `pop` and `set` write a value that no operand names.
            _ if instruction.op_count() == 1 && old.is_none() => [Some(Input::Opaque), None],
            _ if old.is_some() && operand(2).is_some() => [Some(Input::Opaque), None],
            _ => [old.or_else(|| operand(2)), operand(1)],
        };
        Write {
            to,
            bytes: bytes as u8,
            inputs,
            offset,
            is_copy,
        }
    }

    /// `None` for a constant, or an operand that the instruction lacks.
    fn operand(&self, instruction: &Instruction, index: u32) -> Option<Input> {
        if index >= instruction.op_count() {
            return None;
        }
        match instruction.op_kind(index) {
            OpKind::Register => Some(match instruction.op_register(index) {
                X86::RSP => Input::Address(0),
                other => number(other).map_or(Input::Opaque, |n| Input::Cell(Cell::Register(n))),
            }),
            OpKind::Memory if instruction.is_ip_rel_memory_operand() => {
                (!(self.is_read_only)(instruction.ip_rel_memory_address())).then_some(Input::Opaque)
            }
            OpKind::Memory => Some(match (self.slot(instruction), instruction.memory_base()) {
                (Some(slot), _) => Input::Cell(Cell::Slot(slot)),
                (None, base) if self.is_stack(base) || instruction.has_segment_prefix() => {
                    Input::Opaque
                }
                (None, base) => number(base).map_or(Input::Opaque, Input::Through),
            }),
            _ => instruction
                .try_immediate(index)
                .is_err()
                .then_some(Input::Opaque),
        }
    }

    fn is_stack(&self, base: X86) -> bool {
        base == X86::RSP || (base == X86::RBP && self.has_frame_pointer)
    }

    fn slot(&self, instruction: &Instruction) -> Option<i64> {
        (self.array(instruction)).filter(|_| instruction.memory_index() == X86::None)
    }

    /// The slot that a memory operand would name if its index were 0.
    fn array(&self, instruction: &Instruction) -> Option<i64> {
        let base = instruction.memory_base();
        let origin = if base == X86::RBP {
            FRAME_POINTER_SLOTS
        } else {
            0
        };
        self.is_stack(base)
            .then(|| origin + instruction.memory_displacement64() as i64)
    }
}

fn unknown(to: Cell, bytes: u8) -> Write {
    Write {
        to,
        bytes,
        inputs: [Some(Input::Opaque), None],
        offset: None,
        is_copy: false,
    }
}

/// Whether it is a `movs`, which copies from where `rsi` points to where `rdi` does.
fn is_block_copy(instruction: &Instruction) -> bool {
    [instruction.op0_kind(), instruction.op1_kind()] == [OpKind::MemoryESRDI, OpKind::MemorySegRSI]
}

/// Adding a constant is not, since that leads from an object to its fields and back.
fn is_arithmetic(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    match instruction.mnemonic() {
        Add | Sub => instruction.try_immediate(1).is_err(),
        Lea => instruction.memory_index() != X86::None,
        Adc | Sbb | Imul | Mul | Shl | Shr | Sar | Xadd | Paddd | Paddq | Vpaddd | Vpaddq => true,
        _ => false,
    }
}

fn reads(access: OpAccess) -> bool {
    access != OpAccess::Write
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn number(register: X86) -> Option<Register> {
    if register.is_gpr() {
        Some(register.full_register().number() as u8)
    } else {
        register
            .is_vector_register()
            .then(|| FIRST_VECTOR + register.number() as u8)
    }
}

#[cfg(test)]
mod tests {
    use super::super::step::RAX;
    use super::*;
    use iced_x86::Decoder;

    fn write(bytes: &[u8]) -> Option<(Cell, [Option<Input>; 2])> {
        let instruction = Decoder::new(64, bytes, 0).decode();
        let write = Lowering::new(&[], |_| false)
            .step(&instruction, Flow::Next)
            .write?;
        Some((write.to, write.inputs))
    }

    #[test]
    fn values_are_traced_to_their_operands() {
        let (rax, rdi) = (Cell::Register(RAX), Cell::Register(RDI));
        let cases: [(&[u8], _); 8] = [
            // mov [rsp+rax*8+8], rdx
            (
                &[0x48, 0x89, 0x54, 0xc4, 8],
                Some((Cell::Slot(8), [Some(Input::Opaque), None])),
            ),
            // xor edi, edi
            (&[0x31, 0xff], Some((rdi, [None, None]))),
            // mov [rsp+8], rax
            (
                &[0x48, 0x89, 0x44, 0x24, 8],
                Some((Cell::Slot(8), [Some(Input::Cell(rax)), None])),
            ),
            // lea rdi, [rsp+8]
            (
                &[0x48, 0x8d, 0x7c, 0x24, 8],
                Some((rdi, [Some(Input::Address(8)), None])),
            ),
            // mov rdi, [rax]
            (
                &[0x48, 0x8b, 0x38],
                Some((rdi, [Some(Input::Through(RAX)), None])),
            ),
            // mov rdi, [rip]
            (
                &[0x48, 0x8b, 0x3d, 0, 0, 0, 0],
                Some((rdi, [Some(Input::Opaque), None])),
            ),
            // cmove rdi, rax
            (
                &[0x48, 0x0f, 0x44, 0xf8],
                Some((rdi, [rdi, rax].map(|c| Some(Input::Cell(c))))),
            ),
            // test rdi, rdi
            (&[0x48, 0x85, 0xff], None),
        ];
        for (bytes, expected) in cases {
            assert_eq!(write(bytes), expected, "{bytes:x?}");
        }
    }
}
