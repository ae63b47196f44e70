//! What the instructions before a store show of the value that it stores.

use iced_x86::{Code, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

/// How far back a value is followed.
const MOST_INSTRUCTIONS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provenance {
    /// It is the slot's own value, plus a constant. As with `add [slot], 8`, a reference stays one
    /// to the same object.
    SameSlot,
    /// It is a vector of zeros.
    Zeros,
    /// It is the result of floating-point arithmetic.
    Float,
}

/// Also returns how many of the instructions `before` the store the finding rests on. It holds only
/// if control passes through all of them.
pub fn of(
    store: &Instruction,
    before: &[Instruction],
    info: &mut InstructionInfoFactory,
) -> Option<(Provenance, usize)> {
    let mut value = store.op1_register().full_register();
    let address = [store.memory_base(), store.memory_index()].map(Register::full_register);
    let is_word = store.code() == Code::Mov_rm64_r64;
    if !is_word && !value.is_zmm() {
        return None;
    }
    for (distance, each) in (1..=MOST_INSTRUCTIONS).zip(before.iter().rev()) {
        if each.is_call_near() || each.is_call_near_indirect() {
            return None;
        }
        let info = info.info(each);
        let writes = |register: Register| {
            let mut used = info.used_registers().iter();
            used.any(|used| used.register().full_register() == register && is_write(used.access()))
        };
        let stores = info
            .used_memory()
            .iter()
            .any(|used| is_write(used.access()));
        if is_word && (stores || address.into_iter().any(writes)) {
            return None;
        }
        if !writes(value) {
            continue;
        }
        if !is_word {
            return of_vector(each, store).map(|found| (found, distance));
        }
        use Code::*;
        match each.code() {
            Mov_r64_rm64 if has_same_operand(each, store) => {
                return Some((Provenance::SameSlot, distance));
            }
            Add_rm64_imm8 | Add_rm64_imm32 | Sub_rm64_imm8 | Sub_rm64_imm32 | Inc_rm64
            | Dec_rm64 => {}
            Lea_r64_m if each.memory_index() == Register::None && each.memory_base().is_gpr64() => {
                value = each.memory_base()
            }
            _ => return None,
        }
    }
    None
}

fn is_write(access: OpAccess) -> bool {
    !matches!(
        access,
        OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
    )
}

fn has_same_operand(load: &Instruction, store: &Instruction) -> bool {
    let operand = |each: &Instruction| {
        (
            (
                each.memory_segment(),
                each.memory_base(),
                each.memory_index(),
            ),
            (each.memory_index_scale(), each.memory_displacement64()),
        )
    };
    load.op1_kind() == OpKind::Memory && operand(load) == operand(store)
}

/// What `last`, the last instruction to write the vector that is stored, leaves in all of it.
fn of_vector(last: &Instruction, store: &Instruction) -> Option<Provenance> {
    use Mnemonic::*;
    let is_wider = store.op1_register().size() > last.op0_register().size();
    if last.op_mask() != Register::None {
        return None;
    }
    let [left, right] = [2, 1].map(|back| last.op_register(last.op_count().saturating_sub(back)));
    let is_low_lane = matches!(store.mnemonic(), Movsd | Vmovsd | Movq | Vmovq);
    match last.mnemonic() {
        // Only these leave the upper half of an AVX register as it was.
        Pxor | Xorps | Xorpd if left == right && !is_wider => Some(Provenance::Zeros),
        Vpxor | Vxorps | Vxorpd if left == right => Some(Provenance::Zeros),
        Addsd | Subsd | Mulsd | Divsd | Sqrtsd | Cvtsi2sd | Cvtss2sd | Vaddsd | Vsubsd | Vmulsd
        | Vdivsd | Vsqrtsd | Vcvtsi2sd | Vfmadd132sd | Vfmadd213sd | Vfmadd231sd
            if is_low_lane =>
        {
            Some(Provenance::Float)
        }
        Addpd | Subpd | Mulpd | Divpd | Sqrtpd | Addps | Subps | Mulps | Divps | Sqrtps
        | Vaddpd | Vsubpd | Vmulpd | Vdivpd | Vsqrtpd | Vaddps | Vsubps | Vmulps | Vdivps
        | Vsqrtps | Vfmadd132pd | Vfmadd213pd | Vfmadd231pd | Vfmadd132ps | Vfmadd213ps
        | Vfmadd231ps
            if !is_wider =>
        {
            Some(Provenance::Float)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{Provenance::*, *};
    use crate::translate::testing::assembled;
    use iced_x86::code_asm::*;

    /// Of the last instruction.
    fn found(
        build: fn(&mut CodeAssembler) -> Result<(), IcedError>,
    ) -> Option<(Provenance, usize)> {
        let code = assembled(build);
        let (store, before) = code.split_last().unwrap();
        of(store, before, &mut InstructionInfoFactory::new())
    }

    #[test]
    fn a_cursor_that_steps_stays_in_its_object() {
        let stepped = found(|a| {
            a.mov(rax, ptr(rdi + 8))
                .and(a.cmp(rax, rsi))
                .and(a.lea(rdx, ptr(rax + 1)))?;
            a.mov(ptr(rdi + 8), rdx)
        });
        assert_eq!(stepped, Some((SameSlot, 3)));
    }

    #[test]
    fn anything_that_may_change_the_slot_or_its_address_spoils_that() {
        let other_slot = found(|a| a.mov(rax, ptr(rdi)).and(a.mov(ptr(rdi + 8), rax)));
        let moved = found(|a| {
            a.mov(rax, ptr(rdi))
                .and(a.add(rdi, 8))
                .and(a.mov(ptr(rdi), rax))
        });
        let followed = found(|a| a.mov(rdi, ptr(rdi)).and(a.mov(ptr(rdi), rdi)));
        let swapped = found(|a| {
            a.mov(rax, ptr(rdi))
                .and(a.mov(ptr(rsi), rcx))
                .and(a.mov(ptr(rdi), rax))
        });
        let added = found(|a| {
            a.mov(rax, ptr(rdi))
                .and(a.add(rax, rsi))
                .and(a.mov(ptr(rdi), rax))
        });
        let called = found(|a| {
            a.mov(rbx, ptr(rbp))
                .and(a.call(rax))
                .and(a.mov(ptr(rbp), rbx))
        });
        assert_eq!(
            [other_slot, moved, followed, swapped, added, called],
            [None; 6]
        );
    }

    #[test]
    fn a_vector_is_known_only_in_the_lanes_that_were_written() {
        let zeros = found(|a| a.pxor(xmm1, xmm1).and(a.movups(ptr(rdi), xmm1)));
        let sums = found(|a| a.vaddpd(ymm1, ymm2, ymm3).and(a.vmovupd(ptr(rdi), ymm1)));
        let sum = found(|a| a.addsd(xmm1, xmm2).and(a.movsd_2(ptr(rdi), xmm1)));
        assert_eq!(
            [zeros, sums, sum],
            [Some((Zeros, 1)), Some((Float, 1)), Some((Float, 1))]
        );

        let high_lane = found(|a| a.addsd(xmm1, xmm2).and(a.movups(ptr(rdi), xmm1)));
        let high_half = found(|a| a.pxor(xmm1, xmm1).and(a.vmovups(ptr(rdi), ymm1)));
        let mixed = found(|a| a.pxor(xmm1, xmm2).and(a.movups(ptr(rdi), xmm1)));
        let pointers = found(|a| a.paddq(xmm1, xmm2).and(a.movups(ptr(rdi), xmm1)));
        assert_eq!([high_lane, high_half, mixed, pointers], [None; 4]);
    }
}
