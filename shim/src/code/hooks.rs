//! Trampolines: how generated code calls the shim's Rust without the program noticing.

use super::emit::{Emitter, at, low_table};
use crate::objects::shadow;
use crate::system::memory::{ADDRESS_BITS, RED_ZONE};
use crate::translate::registers;
use crate::{frames, references, status, translate};
use iced_x86::Register::{self, *};
use iced_x86::{Code, Instruction, MemoryOperand};
use std::mem::offset_of;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Hook {
    /// A marked frame has returned.
    Return,
    /// `rsi` is being stored at `rdi`. The flags are lost.
    Store,
    /// The same, where the flags are live.
    StoreKeepingFlags,
    /// `rsi` is being added into the word at `rdi`. The flags are lost.
    Merge,
    /// Something that a gate marker after the call describes.
    Gate,
    /// A branch to code that is not translated yet. It goes on to that code.
    Link,
    /// The same for an indirect branch: its target stands where the return address would.
    Miss,
}

/// The program's registers, as a trampoline pushed them. It restores them from here.
#[repr(C)]
pub struct Saved {
    /// `xmm0` and `xmm1`, for [`Hook::Return`] only.
    pub vectors: [usize; 4],
    pub r11: usize,
    pub r10: usize,
    pub r9: usize,
    pub r8: usize,
    pub rdi: usize,
    pub rsi: usize,
    pub rdx: usize,
    pub rcx: usize,
    flags: usize,
    pub rax: usize,
    pub rbp: usize,
    pub return_address: usize,
}

/// The scratch registers below [`Saved::flags`], in the order in which they are pushed.
const PUSHED: [Register; 8] = [RCX, RDX, RSI, RDI, R8, R9, R10, R11];

impl Saved {
    /// The address of the trampoline's return address.
    #[inline(always)]
    pub fn slot(&self) -> usize {
        &raw const self.return_address as usize
    }

    /// One of the six integer arguments of a call.
    #[inline(always)]
    pub fn argument(&self, position: u8) -> usize {
        self.arguments()
            .get(usize::from(position))
            .copied()
            .unwrap_or(0)
    }

    /// All of them.
    #[inline(always)]
    pub fn arguments(&self) -> [usize; 6] {
        [self.rdi, self.rsi, self.rdx, self.rcx, self.r8, self.r9]
    }
}

/// A hook gets `rdi`, `rsi` and the saved registers.
pub type Handler = extern "C" fn(usize, usize, &mut Saved);

/// Position-independent code for every hook. Each area has a copy.
pub struct Trampolines {
    pub code: Vec<u8>,
    offsets: [usize; 7],
}

impl Trampolines {
    pub fn build() -> Option<Trampolines> {
        let mut all: Vec<(Hook, Handler)> = vec![(Hook::Return, frames::on_return)];
        if status::counting() {
            all.extend([
                (Hook::Store, references::barrier::on_store as Handler),
                (Hook::StoreKeepingFlags, references::barrier::on_store),
                (Hook::Merge, references::barrier::on_merge),
                (Hook::Gate, references::gate::on_gate),
                (Hook::Link, translate::on_link),
                (Hook::Miss, translate::on_miss),
            ]);
        }
        let (mut emitter, mut offsets) = (Emitter::new(0), [0; 7]);
        for (hook, handler) in all {
            emitter.align(64);
            offsets[hook as usize] = emitter.here();
            if matches!(hook, Hook::Store | Hook::StoreKeepingFlags | Hook::Merge) {
                filter(&mut emitter, hook);
            }
            trampoline(&mut emitter, hook, handler);
        }
        emitter.align(64);
        Some(Trampolines {
            code: emitter.finish()?,
            offsets,
        })
    }

    pub fn offset(&self, hook: Hook) -> usize {
        self.offsets[hook as usize]
    }
}

/// `rax = ` the shadow's entry for the region that `address` points into, tags ignored.
fn load_region(emitter: &mut Emitter, address: Register) {
    let unused = usize::BITS - ADDRESS_BITS;
    emitter.mov(RAX, address);
    emitter.put(Instruction::with2(Code::Shl_rm64_imm8, RAX, unused));
    emitter.put(Instruction::with2(
        Code::Shr_rm64_imm8,
        RAX,
        unused + shadow::region_bits(),
    ));
    emitter.load(RAX, low_table(shadow::regions(), RAX));
    emitter.put(Instruction::with2(Code::Test_rm64_r64, RAX, RAX));
}

/// Returns at once if the value cannot be a reference and the slot is not counted; else falls
/// through with every register as it came.
fn filter(emitter: &mut Emitter, hook: Hook) {
    let restore = |emitter: &mut Emitter| {
        if hook == Hook::StoreKeepingFlags {
            emitter.pop_flags();
        }
        emitter.pop(RAX);
    };
    emitter.push(RAX);
    if hook == Hook::StoreKeepingFlags {
        emitter.push_flags();
    }
    emitter.put(Instruction::with2(
        Code::Cmp_rm64_imm32,
        RSI,
        shadow::LOWEST_OBJECT as i32,
    ));
    let small = emitter.forward(Code::Jb_rel8_64);
    load_region(emitter, RSI);
    let mut matters = vec![emitter.forward(Code::Jne_rel8_64)];
    emitter.bind(small);
    if hook != Hook::Merge {
        load_region(emitter, RDI);
        let no_shadow = emitter.forward(Code::Je_rel8_64);
        emitter.put(Instruction::with2(
            Code::Cmp_rm64_imm8,
            MemoryOperand::with_base_index(RAX, RDI),
            0,
        ));
        matters.push(emitter.forward(Code::Jne_rel8_64));
        emitter.bind(no_shadow);
    }
    restore(emitter);
    emitter.plain(Code::Retnq);
    matters.into_iter().for_each(|branch| emitter.bind(branch));
    restore(emitter);
}

/// Fills a [`Saved`], calls the handler and restores everything. Of the vector registers it saves
/// only those that the handler's machine code can write, which for the frequent hooks is none.
fn trampoline(emitter: &mut Emitter, hook: Hook, handler: Handler) {
    let keeps_flags = !matches!(hook, Hook::Store | Hook::Merge);
    let vectors = registers::vectors_written_by(handler as usize);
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
    if keeps_flags {
        emitter.push_flags()
    } else {
        emitter.push(RAX)
    }
    PUSHED
        .into_iter()
        .for_each(|register| emitter.push(register));
    emitter.lea(RDX, below_rbp(0));
    emitter.move_stack(-((offset_of!(Saved, r11) + vectors.len() * 16) as isize));
    emitter.put(Instruction::with2(Code::And_rm64_imm8, RSP, -16));
    if hook == Hook::Return {
        emitter.put(Instruction::with2(
            Code::Movups_xmmm128_xmm,
            at(RDX, 0),
            XMM0,
        ));
        emitter.put(Instruction::with2(
            Code::Movups_xmmm128_xmm,
            at(RDX, 16),
            XMM1,
        ));
    }
    move_vectors(emitter, true);
    emitter.constant(RAX, handler as usize);
    emitter.put(Instruction::with1(Code::Call_rm64, RAX));
    move_vectors(emitter, false);
    emitter.lea(RSP, below_rbp(offset_of!(Saved, r11)));
    PUSHED
        .into_iter()
        .rev()
        .for_each(|register| emitter.pop(register));
    if keeps_flags {
        emitter.pop_flags()
    } else {
        emitter.pop(RAX)
    }
    emitter.pop(RAX);
    emitter.pop(RBP);
    match hook {
        Hook::Link | Hook::Miss => {
            emitter.put(Instruction::with1(Code::Retnq_imm16, RED_ZONE as u32))
        }
        _ => emitter.plain(Code::Retnq),
    }
}
