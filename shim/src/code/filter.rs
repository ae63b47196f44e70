//! The first stage of a barrier, which lets through the stores that change nothing. Each piece has
//! the slot's address in `rdi` and the value in `rsi`, and may change `rax` and the flags. `pass`
//! emits the way back to the program.

use super::emit::{Emitter, Forward, at, low_table};
use crate::frames::stack::{Frame, Stack};
use crate::objects::record::{Object, TAG_BITS};
use crate::objects::shadow;
use crate::system::memory::ADDRESS_BITS;
use iced_x86::Register::*;
use iced_x86::{Code, Instruction, MemoryOperand};
use std::mem::offset_of;

/// Passes if the slot counts for the object that the value points into, or if it counts for none
/// and the value is no address. Then as [`unless_young`].
pub fn store(emitter: &mut Emitter, pass: impl Fn(&mut Emitter)) -> Vec<Forward> {
    emitter.put(Instruction::with2(Code::Test_rm8_imm8, DIL, 7));
    let unaligned = emitter.forward(Code::Jne_rel32_64);
    let counted = unless_blank(emitter);
    let large = unless_small(emitter);
    let passed = emitter.here();
    emitter.pop(RDX);
    pass(emitter);

    emitter.bind(large);
    compare_zone_flag(emitter);
    emitter.branch(Code::Je_rel8_64, passed);
    let address = emitter.forward(Code::Jmp_rel8_64);
    emitter.bind(counted);
    compare_with_reach(emitter);
    emitter.branch(Code::Jb_rel8_64, passed);
    emitter.bind(address);
    emitter.pop(RDX);
    let mut others = unless_young(emitter, pass);
    others.push(unaligned);
    others
}

/// The same for a constant, which it puts in `rsi` as 0.
pub fn clear(emitter: &mut Emitter, pass: impl Fn(&mut Emitter)) -> Vec<Forward> {
    let counted = unless_blank(emitter);
    emitter.pop(RDX);
    pass(emitter);
    emitter.bind(counted);
    emitter.pop(RDX);
    emitter.constant(RSI, 0);
    emitter.put(Instruction::with2(Code::Test_rm8_imm8, DIL, 7));
    let unaligned = emitter.forward(Code::Jne_rel32_64);
    let mut others = unless_young(emitter, pass);
    others.push(unaligned);
    others
}

/// Passes if the value is no address.
pub fn merge(emitter: &mut Emitter, pass: impl Fn(&mut Emitter)) {
    let large = unless_small(emitter);
    let passed = emitter.here();
    pass(emitter);
    emitter.bind(large);
    compare_zone_flag(emitter);
    emitter.branch(Code::Je_rel8_64, passed);
}

/// Pushes `rdx`, and branches if the slot counts for an object, with its id in `rax`.
fn unless_blank(emitter: &mut Emitter) -> Forward {
    emitter.push(RDX);
    // A wild address must fault at the program's own instruction, not here.
    let unused = (usize::BITS - ADDRESS_BITS) as i32;
    emitter.mov(RDX, RDI);
    emitter.shift(RDX, unused);
    emitter.shift(RDX, -(unused + shadow::REGION_BITS as i32));
    emitter.load(RDX, low_table(shadow::regions(), RDX));
    emitter.mov(RAX, RDI);
    let in_region = shadow::REGION as u32 - 8;
    emitter.put(Instruction::with2(Code::And_EAX_imm32, EAX, in_region));
    emitter.put(Instruction::with2(Code::Shr_rm32_1, EAX, 1));
    let slots = shadow::blank_slots() as i64;
    let slot = MemoryOperand::with_base_index_scale_displ_size(RDX, RAX, 1, slots, 8);
    emitter.put(Instruction::with2(Code::Mov_r32_rm32, EAX, slot));
    // As in `store::by_id`. A parent's record may describe memory that a child has used again.
    let first_id = MemoryOperand::with_displ(std::ptr::from_ref(shadow::first_id()) as u64, 8);
    emitter.put(Instruction::with2(Code::Cmp_r32_rm32, EAX, first_id));
    emitter.forward(Code::Jge_rel8_64)
}

fn unless_small(emitter: &mut Emitter) -> Forward {
    let lowest = shadow::LOWEST_OBJECT as i32;
    emitter.put(Instruction::with2(Code::Cmp_rm64_imm32, RSI, lowest));
    emitter.forward(Code::Jae_rel8_64)
}

/// Compares the flag of the value's zone with 0.
fn compare_zone_flag(emitter: &mut Emitter) {
    emitter.mov(RAX, RSI);
    emitter.shift(RAX, -(shadow::ZONE_BITS as i32));
    emitter.put(Instruction::with2(Code::Movzx_r32_rm16, EAX, AX));
    let flag = at(RAX, shadow::zones() as isize);
    emitter.put(Instruction::with2(Code::Cmp_rm8_imm8, flag, 0));
}

/// Makes "below" mean [`Object::contains`], for the id in `rax`. Cursors and stack pointers are
/// stored far more often than other references, and stay within one object.
fn compare_with_reach(emitter: &mut Emitter) {
    let field = |offset: usize| at(RAX, offset as isize);
    let (place, reach) = (offset_of!(Object, place), offset_of!(Object, reach));
    emitter.shift(RAX, size_of::<Object>().ilog2() as i32);
    emitter.mov(RDX, RSI);
    emitter.put(Instruction::with2(Code::Sub_r64_rm64, RDX, field(place)));
    emitter.put(Instruction::with2(Code::Mov_r32_rm32, EAX, field(reach)));
    emitter.shift(RDX, TAG_BITS as i32);
    emitter.shift(RAX, TAG_BITS as i32);
    emitter.put(Instruction::with2(Code::Cmp_r64_rm64, RDX, RAX));
}

/// Passes if the slot [is young](Stack::is_young). It falls through only for an aligned slot outside
/// the stack, as a glance takes for granted; the branches returned are for all others.
fn unless_young(emitter: &mut Emitter, pass: impl Fn(&mut Emitter)) -> Vec<Forward> {
    let compare = |emitter: &mut Emitter, field: usize| {
        emitter.put(Instruction::with2(
            Code::Cmp_r64_rm64,
            RDI,
            at(RAX, field as isize),
        ))
    };
    emitter.put(Instruction::with2(Code::Cmp_r64_rm64, RDI, RSP));
    let below = emitter.forward(Code::Jb_rel8_64);
    emitter.load_shadow_stack(RAX);
    let lost = emitter.forward(Code::Je_rel32_64);
    compare(emitter, offset_of!(Stack, base_slot));
    let above = emitter.forward(Code::Jae_rel8_64);
    emitter.load(RAX, at(RAX, offset_of!(Stack, top) as isize));
    compare(emitter, offset_of!(Frame, slot));
    let older = emitter.forward(Code::Jae_rel32_64);
    pass(emitter);
    emitter.bind(below);
    emitter.bind(above);
    vec![lost, older]
}
