//! Named emitters for the instructions that the shim generates. None changes a flag unless its
//! name is that of an instruction which does.

use crate::system::local::{self, Local};
use crate::system::memory::{CACHE_LINE, RED_ZONE};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

/// The length of a return marker; see [`Emitter::return_marker`].
pub const RETURN_MARKER: usize = 8;
/// The length of a gate marker; see [`Emitter::gate_marker`].
pub const GATE_MARKER: usize = 7;
/// The length of `jmp` and `call` with a 32-bit displacement.
pub const NEAR_JUMP: usize = 5;

/// Builds code that will run at a known address.
pub struct Emitter {
    encoder: Encoder,
    origin: usize,
    bytes: Vec<u8>,
    /// An instruction could not be encoded, so the code must not be used.
    failed: bool,
}

/// A branch whose target is not emitted yet: where it ends, and the width of its displacement.
#[must_use]
pub struct Forward(usize, usize);

pub fn at(base: Register, displacement: isize) -> MemoryOperand {
    MemoryOperand::with_base_displ_size(base, displacement as i64, u32::from(displacement != 0))
}

/// `fs:[offset]`.
pub fn thread_local(offset: isize) -> MemoryOperand {
    MemoryOperand::new(
        Register::None,
        Register::None,
        1,
        offset as i64,
        8,
        false,
        Register::FS,
    )
}

/// The field at an offset in the thread's [`Local`].
pub fn local_field(offset: usize) -> MemoryOperand {
    thread_local(local::offset() + offset as isize)
}

/// The thread's [`Local::stack`].
pub fn shadow_stack() -> MemoryOperand {
    local_field(std::mem::offset_of!(Local, stack))
}

/// `[table + index * 8]`, for a table in the lowest 2 GiB.
pub fn low_table(table: usize, index: Register) -> MemoryOperand {
    MemoryOperand::with_index_scale_displ_size(index, 8, table as i64, 8)
}

impl Emitter {
    pub fn new(origin: usize) -> Emitter {
        Emitter {
            encoder: Encoder::new(64),
            origin,
            bytes: Vec::with_capacity(512),
            failed: false,
        }
    }

    /// The address of the next instruction.
    pub fn here(&self) -> usize {
        self.origin + self.bytes.len()
    }

    pub fn finish(self) -> Option<Vec<u8>> {
        (!self.failed).then_some(self.bytes)
    }

    /// Encodes any instruction.
    pub fn put(&mut self, instruction: Result<Instruction, IcedError>) {
        let here = self.here() as u64;
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        self.failed |= instruction
            .and_then(|each| self.encoder.encode(&each, here))
            .is_err();
        self.bytes = self.encoder.take_buffer();
    }

    /// Copies an instruction of the program's, or data.
    pub fn copy(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Makes the 32-bit displacement at `field` lead from `from` to `target`.
    pub fn aim(&mut self, field: usize, from: usize, target: usize) {
        let distance = displacement(from, target);
        self.failed |= distance.is_none();
        self.bytes[field - self.origin..][..4]
            .copy_from_slice(&distance.unwrap_or(0).to_le_bytes());
    }

    /// An instruction without operands.
    pub fn plain(&mut self, code: Code) {
        self.put(Ok(Instruction::with(code)));
    }

    pub fn push(&mut self, register: Register) {
        self.put(Instruction::with1(Code::Push_r64, register));
    }

    pub fn push_constant(&mut self, value: usize) {
        self.put(Instruction::with1(Code::Pushq_imm32, value as i32));
        self.put(Instruction::with2(
            Code::Mov_rm32_imm32,
            at(Register::RSP, 4),
            (value >> 32) as u32,
        ));
    }

    pub fn pop(&mut self, register: Register) {
        self.put(Instruction::with1(Code::Pop_r64, register));
    }

    /// `mov to, from`, unless they are the same.
    pub fn mov(&mut self, to: Register, from: Register) {
        if to != from {
            self.put(Instruction::with2(Code::Mov_r64_rm64, to, from));
        }
    }

    pub fn constant(&mut self, to: Register, value: usize) {
        self.put(match u32::try_from(value) {
            Ok(small) => Instruction::with2(Code::Mov_r32_imm32, to.full_register32(), small),
            Err(_) => Instruction::with2(Code::Mov_r64_imm64, to, value as u64),
        });
    }

    pub fn load(&mut self, to: Register, from: MemoryOperand) {
        self.put(Instruction::with2(Code::Mov_r64_rm64, to, from));
    }

    pub fn store(&mut self, to: MemoryOperand, from: Register) {
        self.put(Instruction::with2(Code::Mov_rm64_r64, to, from));
    }

    pub fn lea(&mut self, to: Register, address: MemoryOperand) {
        self.put(Instruction::with2(Code::Lea_r64_m, to, address));
    }

    /// `test register, register`.
    pub fn test(&mut self, register: Register) {
        self.put(Instruction::with2(Code::Test_rm64_r64, register, register));
    }

    /// Loads and tests the thread's shadow stack, which is null if the thread is lost.
    pub fn load_shadow_stack(&mut self, to: Register) {
        self.load(to, shadow_stack());
        self.test(to);
    }

    /// `shl`, or `shr` if `bits` is negative.
    pub fn shift(&mut self, register: Register, bits: i32) {
        let code = if bits < 0 {
            Code::Shr_rm64_imm8
        } else {
            Code::Shl_rm64_imm8
        };
        self.put(Instruction::with2(code, register, bits.unsigned_abs()));
    }

    /// Adds to `rsp`.
    pub fn move_stack(&mut self, bytes: isize) {
        self.lea(Register::RSP, at(Register::RSP, bytes));
    }

    /// Steps below the red zone, so that what follows may push.
    pub fn skip_red_zone(&mut self) {
        self.move_stack(-(RED_ZONE as isize));
    }

    pub fn return_to_red_zone(&mut self) {
        self.move_stack(RED_ZONE as isize);
    }

    /// Copies the six arithmetic flags to `rax`.
    pub fn flags_to_rax(&mut self) {
        self.plain(Code::Lahf);
        self.put(Instruction::with1(Code::Seto_rm8, Register::AL));
    }

    /// Undoes [`Self::flags_to_rax`]: adding 127 overflows exactly if `seto` gave 1.
    pub fn flags_from_rax(&mut self) {
        self.put(Instruction::with2(Code::Add_AL_imm8, Register::AL, 127));
        self.plain(Code::Sahf);
    }

    /// Pushes those flags, through `rax`, which is lost.
    pub fn push_flags(&mut self) {
        self.flags_to_rax();
        self.push(Register::RAX);
    }

    pub fn pop_flags(&mut self) {
        self.pop(Register::RAX);
        self.flags_from_rax();
    }

    /// A branch with a 32-bit displacement, or a short one to a target that is near enough.
    pub fn branch(&mut self, code: Code, target: usize) {
        self.put(Instruction::with_branch(code, target as u64));
    }

    pub fn call(&mut self, target: usize) {
        self.branch(Code::Call_rel32_64, target);
    }

    /// Jumps anywhere: directly if that reaches, else through an address that follows the jump.
    pub fn jump(&mut self, target: usize) {
        if reaches(self.here(), target) {
            return self.branch(Code::Jmp_rel32_64, target);
        }
        const THROUGH_NEXT_WORD: usize = 6;
        let word = at(Register::RIP, (self.here() + THROUGH_NEXT_WORD) as isize);
        self.put(Instruction::with1(Code::Jmp_rm64, word));
        self.copy(&target.to_le_bytes());
    }

    /// A branch to the matching [`Self::bind`].
    pub fn forward(&mut self, code: Code) -> Forward {
        let start = self.here();
        self.branch(code, start);
        Forward(
            self.here(),
            if self.here() - start < NEAR_JUMP {
                1
            } else {
                4
            },
        )
    }

    pub fn bind(&mut self, Forward(end, width): Forward) {
        let distance = self.here() - end;
        self.failed |= width == 1 && distance > i8::MAX as usize;
        self.bytes[end - width - self.origin..][..width]
            .copy_from_slice(&distance.to_le_bytes()[..width]);
    }

    /// A branch whose displacement, the last four bytes, will be rewritten while other threads may
    /// run it. That is atomic within a cache line, so this pads as needed. Returns the field.
    pub fn patchable(&mut self, code: Code) -> usize {
        let opcode = if matches!(code, Code::Jmp_rel32_64 | Code::Call_rel32_64) {
            1
        } else {
            2
        };
        while (self.here() + opcode) % CACHE_LINE > CACHE_LINE - 4 {
            self.plain(Code::Nopd);
        }
        self.put(match code {
            Code::Xbegin_rel32 => Instruction::with_xbegin(64, self.here() as u64),
            _ => Instruction::with_branch(code, self.here() as u64),
        });
        self.here() - 4
    }

    pub fn align(&mut self, boundary: usize) {
        while !self.here().is_multiple_of(boundary) {
            self.plain(Code::Int3);
        }
    }

    fn marker(&mut self, index: Register, value: i32) {
        let operand = MemoryOperand::with_base_index_scale_displ_size(
            Register::RAX,
            index,
            1,
            value.into(),
            8,
        );
        self.put(Instruction::with1(Code::Nop_rm32, operand));
    }

    /// `nop [rax + rax + distance]`, which stands wherever a return address points into the shim's
    /// code. The distance leads to the original return address; unwinders read it from here.
    pub fn return_marker(&mut self, original: usize) {
        let distance = displacement(self.here(), original);
        self.failed |= distance.is_none();
        self.marker(Register::RAX, distance.unwrap_or(0));
    }

    /// `nop [rax + number]`, which follows a call of the gate hook and tells it which gate this is.
    pub fn gate_marker(&mut self, number: u32) {
        self.marker(Register::None, number as i32);
    }
}

/// A piece of code with one branch, to be copied many times.
pub struct Template {
    bytes: Vec<u8>,
    field: usize,
}

impl Template {
    /// `build` returns the branch's field. The piece is padded to `size`.
    pub fn new(size: usize, build: impl FnOnce(&mut Emitter) -> usize) -> Option<Template> {
        let mut emitter = Emitter::new(0);
        let field = build(&mut emitter);
        emitter.align(size);
        Some(Template {
            bytes: emitter.finish()?,
            field,
        })
    }

    /// Appends a copy that will run at `origin` and branch to `target`.
    pub fn append(&self, code: &mut Vec<u8>, origin: usize, target: usize) -> Option<()> {
        let field = code.len() + self.field;
        code.extend_from_slice(&self.bytes);
        code[field..][..4]
            .copy_from_slice(&displacement(origin + self.field + 4, target)?.to_le_bytes());
        Some(())
    }
}

fn displacement(from: usize, target: usize) -> Option<i32> {
    i32::try_from(target.wrapping_sub(from) as isize).ok()
}

/// Whether a 32-bit displacement near `from` can lead to `target`.
pub fn reaches(from: usize, target: usize) -> bool {
    from.abs_diff(target) < i32::MAX as usize - 64
}

/// The distance in a return marker, if these bytes are one.
pub fn read_return_marker(bytes: [u8; RETURN_MARKER]) -> Option<isize> {
    // The multi-byte NOP, with a ModRM and SIB for `[rax + rax + disp32]`.
    let [0x0f, 0x1f, 0x84, 0x00, distance @ ..] = bytes else {
        return None;
    };
    Some(i32::from_le_bytes(distance) as isize)
}

/// The number in a gate marker, if these bytes are one.
#[inline(always)]
pub fn read_gate_marker(bytes: [u8; GATE_MARKER]) -> Option<u32> {
    // The multi-byte NOP, with a ModRM for `[rax + disp32]`.
    let [0x0f, 0x1f, 0x80, number @ ..] = bytes else {
        return None;
    };
    Some(u32::from_le_bytes(number))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn emitted(origin: usize, build: impl FnOnce(&mut Emitter)) -> Option<Vec<u8>> {
        let mut emitter = Emitter::new(origin);
        build(&mut emitter);
        emitter.finish()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn markers_read_back(distance: i32, number in 0..i32::MAX as u32) {
            let origin = 1usize << 40;
            let bytes = emitted(origin, |e| e.return_marker(origin.wrapping_add_signed(distance as isize)));
            prop_assert_eq!(read_return_marker(bytes.unwrap().try_into().unwrap()), Some(distance as isize));
            let bytes = emitted(origin, |e| e.gate_marker(number));
            prop_assert_eq!(read_gate_marker(bytes.unwrap().try_into().unwrap()), Some(number));
        }
    }

    #[test]
    fn a_patchable_field_never_crosses_a_cache_line() {
        for origin in 0..CACHE_LINE {
            for code in [Code::Jmp_rel32_64, Code::Call_rel32_64, Code::Jne_rel32_64] {
                let field = Emitter::new(origin).patchable(code);
                assert_eq!(field / CACHE_LINE, (field + 3) / CACHE_LINE);
            }
        }
    }

    #[test]
    fn a_target_out_of_reach_spoils_a_call_but_not_a_jump() {
        assert_eq!(emitted(0, |e| e.call(1 << 40)), None);
        assert!(
            emitted(0, |e| e.jump(1 << 40))
                .unwrap()
                .ends_with(&(1usize << 40).to_le_bytes())
        );
    }
}
