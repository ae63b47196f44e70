//! How to unwind from the middle of the shim's generated code, where a signal may land.
//!
//! No table describes that code. But it is straight and restores what it changes, so following it
//! forward to the program's next instruction, or to a `ret`, shows where `rsp` and `rbp` will be.

use super::area;
use super::emit::NEAR_JUMP;
use crate::program::Program;
use crate::system::memory;
use crate::translate::cache::Moment;
use crate::translate::indirect::LOOKUP_STACK;
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, Register};

const MOST_INSTRUCTIONS: usize = 200;

/// Where the code goes on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// To this instruction of the program's.
    Program(usize),
    /// To the return address just below the new `rsp`.
    Caller,
}

/// The state in which it does, relative to a register's value at the start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Way {
    pub next: Next,
    pub from_rbp: bool,
    pub rsp: isize,
    /// Where `rbp` is restored from, if it is.
    pub saved_rbp: Option<isize>,
}

/// What is at an address.
pub enum Found {
    Generated(Instruction),
    /// The program's state is its own here, at this original address.
    Program(usize),
}

/// `lookup` gives the indirect jump whose look-up ends at some address; none if it is a call's.
pub fn way_out(
    mut address: usize,
    mut at: impl FnMut(usize) -> Option<Found>,
    lookup: impl FnOnce(usize) -> Option<usize>,
) -> Option<Way> {
    let mut way = Way {
        next: Next::Caller,
        from_rbp: false,
        rsp: 0,
        saved_rbp: None,
    };
    // Where `rbp` points, once it is known to be the frame's; and whether this path has pushed it.
    let (mut rbp, mut pushed_rbp) = (None, false);
    for _ in 0..MOST_INSTRUCTIONS {
        let instruction = match at(address)? {
            Found::Generated(instruction) => instruction,
            Found::Program(original) => {
                return Some(Way {
                    next: Next::Program(original),
                    ..way
                });
            }
        };
        let (first, displacement) = (
            instruction.op0_register(),
            instruction.memory_displacement64() as isize,
        );
        match instruction.code() {
            Code::Push_r64 | Code::Pushq_imm32 => {
                (way.rsp, pushed_rbp) = (way.rsp - 8, pushed_rbp || first == Register::RBP)
            }
            Code::Pop_r64 => {
                if first == Register::RBP && !pushed_rbp {
                    way.saved_rbp = Some(way.rsp);
                }
                way.rsp += 8;
            }
            Code::Mov_r64_rm64 if first == Register::RBP => rbp = Some(way.rsp),
            Code::Lea_r64_m
                if first == Register::RSP && instruction.memory_base() == Register::RSP =>
            {
                way.rsp += displacement
            }
            Code::Lea_r64_m if first == Register::RSP => {
                (way.from_rbp, way.rsp) = (rbp.is_none(), rbp.unwrap_or(0) + displacement)
            }
            // Zeros: the end of a stub that leads to code which is not translated yet.
            Code::Add_rm8_r8 => return None,
            Code::Retnq => {
                return Some(Way {
                    rsp: way.rsp + 8,
                    ..way
                });
            }
            Code::Jmp_rm64 if instruction.memory_index() != Register::None => {
                let rsp = way.rsp + LOOKUP_STACK as isize;
                return Some(match lookup(address) {
                    Some(branch) => Way {
                        next: Next::Program(branch),
                        rsp,
                        ..way
                    },
                    None => Way {
                        rsp: rsp + 8,
                        ..way
                    },
                });
            }
            _ => {}
        }
        address = match instruction.flow_control() {
            // A landing that does not match would lead through the whole bucket.
            _ if instruction.code() == Code::Jrcxz_rel8_64 => instruction.near_branch_target(),
            FlowControl::UnconditionalBranch => instruction.near_branch_target(),
            FlowControl::Next
            | FlowControl::ConditionalBranch
            | FlowControl::Call
            | FlowControl::IndirectCall => instruction.next_ip(),
            _ => return None,
        } as usize;
    }
    None
}

/// The way out from an address that an unwinder asks about: an interrupted instruction, or the last
/// byte of a call of a hook.
pub fn from(program: &Program, address: usize) -> Option<Way> {
    let area = area::holding(address)?;
    let decode = |address: usize| {
        let area = area::holding(address)?;
        // SAFETY: an area is readable throughout.
        let code = unsafe { memory::bytes(address..area.end.min(address + 15)) };
        Some(Decoder::with_ip(64, code, address as u64, DecoderOptions::NONE).decode())
    };
    let ends_call = [2, NEAR_JUMP]
        .into_iter()
        .filter_map(|length| decode(address + 1 - length))
        .any(|call| {
            let is_of_hook = area.contains(&(call.near_branch_target() as usize))
                || call.op0_register() == Register::RAX;
            call.next_ip() as usize == address + 1
                && is_of_hook
                && matches!(call.code(), Code::Call_rel32_64 | Code::Call_rm64)
        });
    let at = |address: usize| {
        let point = program
            .point_at(address)
            .filter(|point| !matches!(point.moment, Moment::Lowered(_)));
        let original = point
            .map(|point| point.original)
            .or_else(|| area::original_return(address));
        Some(match (original, decode(address)) {
            (Some(original), _) => Found::Program(original),
            (None, None) => Found::Program(address),
            (None, Some(jump))
                if jump.code() == Code::Jmp_rm64 && jump.is_ip_rel_memory_operand() =>
            {
                // SAFETY: a far jump is followed by its target.
                let target = unsafe { memory::read(jump.next_ip() as usize) };
                Found::Generated(Instruction::with_branch(Code::Jmp_rel32_64, target).ok()?)
            }
            (None, Some(instruction)) => Found::Generated(instruction),
        })
    };
    let lookup = |address: usize| {
        let point = program.modules[program.known(address)?].point_before(address)?;
        (point.moment == Moment::Lowered(LOOKUP_STACK as u8)).then_some(point.original)
    };
    way_out(address + usize::from(ends_call), at, lookup)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::translate::testing::assembled;
    use iced_x86::code_asm::*;

    fn ways(build: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>) -> Vec<Way> {
        let code = assembled(build);
        let at = |address| {
            Some(
                code.iter()
                    .find(|each| each.ip() == address as u64)
                    .map_or(Found::Program(7), |&each| Found::Generated(each)),
            )
        };
        code.iter()
            .map(|each| way_out(each.ip() as usize, at, |_| None).unwrap())
            .collect()
    }

    #[test]
    fn a_barrier_is_left_with_the_program_s_stack_pointer() {
        let found = ways(|a| {
            a.lea(rsp, rsp - 128)
                .and(a.push(rdi))
                .and(a.call(0x1000))
                .and(a.pop(rdi))
                .and(a.lea(rsp, rsp + 128))
        });
        assert!(found.iter().all(|way| way.next == Next::Program(7)));
        assert_eq!(
            found.iter().map(|way| way.rsp).collect::<Vec<_>>(),
            [0, 128, 136, 136, 128]
        );
    }

    #[test]
    fn a_realigned_trampoline_is_left_through_rbp() {
        let found = ways(|a| {
            a.push(rbp)?;
            a.add_instruction(Instruction::with2(
                Code::Mov_r64_rm64,
                Register::RBP,
                Register::RSP,
            )?)?;
            a.and(rsp, -16)
                .and(a.lea(rsp, ptr(rbp)))
                .and(a.pop(rbp))
                .and(a.ret())
        });
        let states: Vec<_> = found
            .iter()
            .map(|way| (way.from_rbp, way.rsp, way.saved_rbp))
            .collect();
        assert_eq!(
            states,
            [
                (false, 8, None),
                (false, 16, Some(0)),
                (true, 16, Some(0)),
                (true, 16, Some(0)),
                (false, 16, Some(0)),
                (false, 8, None)
            ]
        );
    }
}
