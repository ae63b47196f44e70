//! Indirect branches, which find their translation through a hash table without touching a flag.
//!
//! A branch saves `rcx` and `rax`, puts its target in `rax`, and jumps to the bucket for the low 16
//! bits. A bucket is a chain of *landings*: each compares `rax` with its own target, and either
//! restores the registers and goes on or passes to the next. The last passes to the miss hook.

use super::barriers::operand;
use crate::code::area::Area;
use crate::code::emit::{Emitter, at, low_table};
use crate::code::hooks::Hook;
use crate::status;
use crate::system::cells::Word;
use crate::system::memory::{self, RED_ZONE};
use iced_x86::Register::{AX, ECX, RAX, RCX, RSP};
use iced_x86::{Code, Instruction, MemoryOperand, OpKind};

const BUCKETS: usize = 1 << 16;
/// How far a lookup lowers `rsp`.
pub const LOOKUP_STACK: usize = RED_ZONE + 16;

#[derive(Default)]
pub struct Targets {
    buckets: &'static [Word],
    miss: usize,
    /// Some landing is for an address outside every module.
    pub has_generated: bool,
}

impl Targets {
    /// `area` must outlast every translation.
    pub fn new(area: &mut Area) -> Option<Targets> {
        debug_assert!(status::counting());
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let table = memory::map(
            0,
            BUCKETS * 8,
            protection,
            libc::MAP_32BIT | libc::MAP_POPULATE,
        )?;
        let miss = area.stub(24, |emitter, area| {
            // Leaves the target alone below the red zone, as if it were a return address.
            emitter.load(RCX, at(RSP, 8));
            emitter.store(at(RSP, 8), RAX);
            emitter.pop(RAX);
            emitter.jump(area.hook(Hook::Miss));
        })?;
        // SAFETY: just mapped, and never unmapped.
        let buckets = unsafe { std::slice::from_raw_parts(table as *const Word, BUCKETS) };
        let mut targets = Targets {
            buckets,
            miss,
            has_generated: false,
        };
        targets.forget_all();
        Some(targets)
    }

    pub fn forget_all(&mut self) {
        self.buckets.iter().for_each(|bucket| bucket.set(self.miss));
        self.has_generated = false;
    }

    /// Emits the lookup for an indirect branch, given that `rsp` is already lower by `lowered`.
    /// Returns the address of the load of the target, which may fault.
    pub fn emit_lookup(
        &self,
        emitter: &mut Emitter,
        branch: &Instruction,
        lowered: usize,
    ) -> usize {
        emitter.skip_red_zone();
        emitter.push(RCX);
        emitter.push(RAX);
        let load = emitter.here();
        match branch.op0_kind() {
            OpKind::Register => emitter.mov(RAX, branch.op0_register()),
            _ => {
                // A DS prefix on a branch is `notrack`, and means nothing to the load.
                let source = operand(branch, lowered + LOOKUP_STACK);
                emitter.load(
                    RAX,
                    MemoryOperand {
                        segment_prefix: branch.segment_prefix(),
                        ..source
                    },
                );
            }
        }
        emitter.put(Instruction::with2(Code::Movzx_r32_rm16, ECX, AX));
        emitter.put(Instruction::with1(
            Code::Jmp_rm64,
            low_table(self.buckets.as_ptr() as usize, RCX),
        ));
        load
    }

    /// Makes branches to `target` go to `destination`.
    pub fn add(&self, area: &mut Area, target: usize, destination: usize) -> Option<()> {
        let bucket = &self.buckets[target % BUCKETS];
        let landing = area.stub(56, |emitter, _| {
            emitter.constant(RCX, target.wrapping_neg());
            emitter.lea(RCX, MemoryOperand::with_base_index(RCX, RAX));
            let found = emitter.forward(Code::Jrcxz_rel8_64);
            emitter.jump(bucket.get());
            emitter.bind(found);
            emitter.pop(RAX);
            emitter.pop(RCX);
            emitter.return_to_red_zone();
            emitter.jump(destination);
        })?;
        bucket.set(landing);
        Some(())
    }
}
