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

/// Of the store that `rest` starts with. Also returns how many of the instructions `before` it the
/// finding rests on. It holds only if control passes through all of them.
pub fn of(
    rest: &[Instruction],
    before: &[Instruction],
    info: &mut InstructionInfoFactory,
) -> Option<(Provenance, usize)> {
    let store = &rest[0];
    let mut value = store.op1_register().full_register();
    let address = [store.memory_base(), store.memory_index()].map(Register::full_register);
    let is_word = store.code() == Code::Mov_rm64_r64;
    if !is_word && !value.is_zmm() {
        return None;
    }
    let mut step = 0;
    for (distance, each) in (1..=MOST_INSTRUCTIONS).zip(before.iter().rev()) {
        if each.is_call_near() || each.is_call_near_indirect() {
            return None;
        }
        let effects = info.info(each);
        let writes = |register: Register| {
            let mut used = effects.used_registers().iter();
            used.any(|used| used.register().full_register() == register && is_write(used.access()))
        };
        let stores = effects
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
        if each.code() == Code::Mov_r64_rm64 && has_same_operand(each, store) {
            let since = &before[before.len() - distance + 1..];
            let nearby = since.iter().chain(rest.iter().take(MOST_INSTRUCTIONS));
            let may_enter = step > 0 && reaches(value, step, nearby, info);
            return (!may_enter).then_some((Provenance::SameSlot, distance));
        }
        let (source, constant) = as_sum(each)?;
        (value, step) = (source, step + constant);
    }
    None
}

/// The register and the constant whose sum an instruction puts in its first operand.
pub fn as_sum(each: &Instruction) -> Option<(Register, i64)> {
    use Code::*;
    let first = Some(each.op0_register()).filter(|first| first.is_gpr64())?;
    let sum = match each.code() {
        Add_rm64_imm8 | Add_rm64_imm32 | Add_RAX_imm32 => (first, each.immediate(1) as i64),
        Sub_rm64_imm8 | Sub_rm64_imm32 | Sub_RAX_imm32 => (first, -(each.immediate(1) as i64)),
        Inc_rm64 => (first, 1),
        Dec_rm64 => (first, -1),
        Lea_r64_m if each.memory_index() == Register::None => {
            (each.memory_base(), each.memory_displacement64() as i64)
        }
        _ => return None,
    };
    sum.0.is_gpr64().then_some(sum)
}

/// Whether the code uses memory at least `step` bytes past where `cursor` starts, as `*++top` does.
/// Such a cursor may start just before its object, and become a reference only by the step.
fn reaches<'a>(
    cursor: Register,
    step: i64,
    code: impl Iterator<Item = &'a Instruction>,
    info: &mut InstructionInfoFactory,
) -> bool {
    // How far past that start each register points.
    let mut offsets = vec![(cursor, 0)];
    for each in code {
        let offset = |register| offsets.iter().find(|it| it.0 == register).map(|it| it.1);
        let effects = info.info(each);
        let mut accesses = effects.used_memory().iter();
        if accesses
            .any(|it| offset(it.base()).is_some_and(|at| at + it.displacement() as i64 >= step))
        {
            return true;
        }
        let sum = as_sum(each).and_then(|(source, constant)| Some(offset(source)? + constant));
        for used in (effects.used_registers().iter()).filter(|used| is_write(used.access())) {
            offsets.retain(|it| it.0 != used.register().full_register());
        }
        offsets.extend(sum.map(|sum| (each.op0_register(), sum)));
    }
    false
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

    /// Of the last store.
    fn found(
        build: fn(&mut CodeAssembler) -> Result<(), IcedError>,
    ) -> Option<(Provenance, usize)> {
        let code = assembled(build);
        let is_store = |each: &Instruction| each.op0_kind() == OpKind::Memory;
        let (before, rest) = code.split_at(code.iter().rposition(is_store).unwrap());
        of(rest, before, &mut InstructionInfoFactory::new())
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
    fn a_cursor_that_steps_before_it_is_used_may_enter_its_object() {
        fn step(a: &mut CodeAssembler) -> Result<(), IcedError> {
            a.mov(rax, ptr(rdi))
                .and(a.lea(rdx, ptr(rax + 8)))
                .and(a.mov(ptr(rdi), rdx))
        }
        let behind = found(|a| step(a).and(a.mov(rcx, ptr(rax))));
        assert_eq!(behind, Some((SameSlot, 2)));
        assert_eq!(found(|a| step(a).and(a.mov(rcx, ptr(rax + 8)))), None);
        assert_eq!(found(|a| step(a).and(a.mov(rcx, ptr(rdx)))), None);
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
