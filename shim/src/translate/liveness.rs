//! Which registers a piece of code may use before it overwrites them.

use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register,
};
use rustc_hash::FxHashMap;

/// The instructions that one search may look at. What it has not settled by then is unknown.
const BUDGET: usize = 600;

bitflags::bitflags! {
    /// The registers that pass arguments and results. The six integer arguments come first.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Registers: u16 {
        const RDI = 1;
        const RSI = 1 << 1;
        const RDX = 1 << 2;
        const RCX = 1 << 3;
        const R8 = 1 << 4;
        const R9 = 1 << 5;
        const RAX = 1 << 6;
        const XMM0 = 1 << 7;
        const XMM1 = 1 << 8;
    }
}

impl Registers {
    pub const NONE: Self = Self::empty();
    pub const VECTORS: Self = Self::XMM0.union(Self::XMM1);
    /// Those in which the ABI returns values.
    pub const RETURNED: Self = Self::RAX.union(Self::RDX).union(Self::VECTORS);

    /// The first `count` integer arguments.
    pub fn arguments(count: u8) -> Self {
        Self::from_bits_truncate((1 << count) - 1)
    }

    fn of(register: Register) -> Self {
        use Register::*;
        let position = [RDI, RSI, RDX, RCX, R8, R9, RAX, ZMM0, ZMM1]
            .iter()
            .position(|&each| each == register.full_register());
        position.map_or(Self::NONE, |position| {
            Self::from_bits_truncate(1 << position)
        })
    }
}

/// What becomes of the values that some registers have at the start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Some path reads all 64 bits.
    pub read: Registers,
    /// Some path could not be followed.
    pub unknown: Registers,
    /// Some path returns with the value.
    pub passed_on: Registers,
    /// Some path overwrites it. No caller then expects it back, even with `-fipa-ra`.
    pub written: Registers,
}

impl Usage {
    /// A function about which nothing is known but the ABI.
    pub const OPAQUE: Usage = Usage {
        read: Registers::NONE,
        unknown: Registers::all(),
        passed_on: Registers::NONE,
        written: Registers::all(),
    };
}

/// The code to search.
pub trait Listing {
    fn decode(&mut self, address: usize) -> Option<Instruction>;
    /// The usage of the function that a call or jump enters; none for a jump within a function.
    fn callee(&mut self, branch: &Instruction, constants: Constants) -> Option<Usage>;
    /// The word at an address, if it never changes.
    fn constant_at(&mut self, address: usize) -> Option<usize>;
}

/// What a path has put in the registers that pass formats, and in `rax`, through which unoptimised
/// code moves those and makes its calls. 0 is unknown.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Constants([usize; 3]);

impl Constants {
    const TRACKED: [Registers; 3] = [Registers::RDI, Registers::RSI, Registers::RAX];

    pub fn of(self, register: Register) -> Option<usize> {
        let index = Self::TRACKED
            .iter()
            .position(|&each| each == Registers::of(register))?;
        Some(self.0[index]).filter(|&value| value != 0)
    }

    fn after(
        mut self,
        instruction: &Instruction,
        changed: Registers,
        listing: &mut impl Listing,
    ) -> Self {
        let address = instruction
            .is_ip_rel_memory_operand()
            .then(|| instruction.ip_rel_memory_address() as usize);
        if let Some(index) = Self::TRACKED.iter().position(|&each| each == changed) {
            let value = match instruction.code() {
                Code::Lea_r64_m => address,
                Code::Mov_r64_rm64 if address.is_some() => {
                    address.and_then(|address| listing.constant_at(address))
                }
                Code::Mov_r64_rm64 | Code::Mov_rm64_r64 => self.of(instruction.op1_register()),
                Code::Mov_r32_imm32 => Some(instruction.immediate32() as usize),
                _ => None,
            };
            self.0[index] = value.unwrap_or(0);
        } else if Self::TRACKED.iter().any(|&each| changed.contains(each)) {
            self = Self::default();
        }
        self
    }
}

pub fn usage(listing: &mut impl Listing, start: usize, wanted: Registers) -> Usage {
    let mut found = Usage::default();
    let mut info = InstructionInfoFactory::new();
    let mut searched = FxHashMap::<(usize, Constants), Registers>::default();
    let (mut pending, mut budget) = (vec![(start, wanted, Constants::default())], BUDGET);
    while let Some((address, held, constants)) = pending.pop() {
        let before = searched.entry((address, constants)).or_default();
        let mut held = held - *before - (found.read & found.written);
        *before |= held;
        if held.is_empty() {
            continue;
        }
        let Some(instruction) = listing.decode(address).filter(|_| budget > 0) else {
            found.unknown |= held;
            continue;
        };
        budget -= 1;
        let (read, written, changed) = accesses(&instruction, &mut info);
        let constants = constants.after(&instruction, changed, listing);
        found.read |= held & read;
        found.written |= held & written;
        held -= written;

        let (next, flow) = (instruction.next_ip() as usize, instruction.flow_control());
        let is_branch = !matches!(
            flow,
            FlowControl::Next
                | FlowControl::Return
                | FlowControl::Exception
                | FlowControl::Interrupt
        );
        let callee = (is_branch && !held.is_empty())
            .then(|| listing.callee(&instruction, constants))
            .flatten();
        let mut kept = held;
        if let Some(callee) = callee {
            // No function takes an argument in rax, though many push it to align their stack.
            found.read |= (held & callee.read) - Registers::RAX;
            found.unknown |= (held & callee.unknown) - Registers::RAX;
            found.written |= held & callee.written;
            kept -= callee.written;
        }
        match (flow, callee) {
            (FlowControl::Next | FlowControl::Interrupt, _) => {
                pending.push((next, held, constants))
            }
            (FlowControl::Call | FlowControl::IndirectCall, Some(_)) => {
                pending.push((next, kept, Constants::default()))
            }
            (FlowControl::Return, _) => found.passed_on |= held,
            (FlowControl::Exception, _) => {}
            (FlowControl::ConditionalBranch, Some(_)) => {
                found.passed_on |= kept;
                pending.push((next, held, constants));
            }
            (_, Some(_)) => found.passed_on |= kept,
            (FlowControl::ConditionalBranch, None) => pending.extend([
                (instruction.near_branch_target() as usize, held, constants),
                (next, held, constants),
            ]),
            (FlowControl::UnconditionalBranch, None) => {
                pending.push((instruction.near_branch_target() as usize, held, constants))
            }
            (_, None) => found.unknown |= held,
        }
    }
    found
}

/// The registers of which an instruction reads enough for a pointer, those that it replaces, and
/// those that it may change at all.
fn accesses(
    instruction: &Instruction,
    info: &mut InstructionInfoFactory,
) -> (Registers, Registers, Registers) {
    let [mut read, mut written, mut changed] = [Registers::NONE; 3];
    if instruction.mnemonic() == Mnemonic::Vzeroupper {
        return (read, written, changed);
    }
    for used in info.info(instruction).used_registers() {
        let (register, size) = (Registers::of(used.register()), used.register().size());
        if size >= 8 && !matches!(used.access(), OpAccess::Write | OpAccess::CondWrite) {
            read |= register;
        }
        if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
            changed |= register;
        }
        // Writing the low 8 or 16 bits may only be tagging a pointer.
        if size >= 4 && matches!(used.access(), OpAccess::Write | OpAccess::ReadWrite) {
            written |= register;
        }
    }
    (read, written, changed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::translate::testing::assembled;
    use iced_x86::code_asm::*;

    /// Code in which every call is of a function with this usage.
    struct Plain(Vec<Instruction>, Usage);

    impl Listing for Plain {
        fn decode(&mut self, address: usize) -> Option<Instruction> {
            self.0
                .iter()
                .find(|each| each.ip() == address as u64)
                .copied()
        }
        fn constant_at(&mut self, _: usize) -> Option<usize> {
            None
        }
        fn callee(&mut self, branch: &Instruction, _: Constants) -> Option<Usage> {
            branch.is_call_near().then_some(self.1)
        }
    }

    fn after(
        callee: Usage,
        build: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>,
    ) -> (Registers, Registers) {
        let found = usage(
            &mut Plain(assembled(build), callee),
            0,
            Registers::RAX | Registers::RDX,
        );
        (found.read | found.unknown, found.passed_on)
    }

    #[test]
    fn a_narrow_read_is_no_use_of_a_pointer() {
        assert_eq!(
            after(Usage::OPAQUE, |a| a
                .add(ebx, eax)
                .and(a.xor(edx, edx))
                .and(a.ret())),
            (Registers::NONE, Registers::RAX)
        );
        assert_eq!(
            after(Usage::OPAQUE, |a| a
                .or(al, 1)
                .and(a.mov(edx, dword_ptr(rax)))
                .and(a.ud2())),
            (Registers::RAX, Registers::NONE)
        );
    }

    #[test]
    fn either_side_of_a_branch_may_use_it() {
        let found = after(Usage::OPAQUE, |a| {
            let mut other = a.create_label();
            a.je(other)?;
            a.mov(eax, 1)?;
            a.ud2()?;
            a.set_label(&mut other)?;
            a.push(rax)?;
            a.ud2()
        });
        assert_eq!(found, (Registers::RAX, Registers::NONE));
    }

    #[test]
    fn a_call_takes_rdx_and_only_a_known_leaf_keeps_rax() {
        let code = |a: &mut CodeAssembler| a.call(0x1000).and(a.push(rax)).and(a.ud2());
        assert_eq!(after(Usage::OPAQUE, code).0, Registers::RDX);
        assert_eq!(after(Usage::default(), code).0, Registers::RAX);
    }

    #[test]
    fn what_cannot_be_followed_is_live() {
        assert_eq!(
            after(Usage::OPAQUE, |a| a.jmp(rbx)).0,
            Registers::RAX | Registers::RDX
        );
    }
}
