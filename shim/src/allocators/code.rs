//! What an allocator's machine code tells about it.

use crate::program::Program;
use crate::translate::registers;
use iced_x86::{Code, FlowControl, Instruction, Mnemonic, Register};
use rustc_hash::FxHashSet;
use stackable_format::allocators::Arguments;
use std::collections::VecDeque;

/// The most functions that are taken for one module's allocators.
const MOST_FUNCTIONS: usize = 2048;
/// The most instructions that one question looks at.
const MOST_STEPS: u32 = 20_000;
const DEEPEST: u32 = 8;

const ARGUMENTS: [Register; 6] = {
    use Register::*;
    [RDI, RSI, RDX, RCX, R8, R9]
};

/// The instructions of the function that holds `address`.
pub fn listing(program: &mut Program, address: usize) -> Option<Vec<Instruction>> {
    let number = program.known(address)?;
    let module = &mut program.modules[number];
    let (_, extent) = module.cfi()?.function_at(address)?;
    let code = module.pristine(extent.clone())?;
    let decoder = iced_x86::Decoder::with_ip(64, &code, extent.start as u64, 0);
    Some(decoder.into_iter().collect())
}

/// The starts of some functions, and of all that they reach in their module by direct branches;
/// sorted. What they call through a pointer may be the program's.
pub fn reached_from(program: &mut Program, entries: &[usize]) -> Vec<usize> {
    let mut pending = VecDeque::from(entries.to_vec());
    let (mut seen, mut starts) = (FxHashSet::from_iter(entries.iter().copied()), Vec::new());
    while let Some(address) = pending
        .pop_front()
        .filter(|_| starts.len() < MOST_FUNCTIONS)
    {
        let listing = listing(program, address).unwrap_or_default();
        let (Some(first), Some(last)) = (listing.first(), listing.last()) else {
            continue;
        };
        starts.push(first.ip() as usize);
        for branch in &listing {
            if let Some(target) = program.branch_target(branch)
                && !(first.ip()..=last.ip()).contains(&(target as u64))
                && program.known(target) == program.known(address)
                && seen.insert(target)
            {
                pending.push_back(target);
            }
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts
}

/// Whether a function cannot return without a call of one that `is_entry` accepts. It is then only
/// a wrapper, each of whose blocks is seen as it is.
pub fn always_forwards(
    program: &mut Program,
    function: usize,
    is_entry: &dyn Fn(&Program, usize) -> bool,
) -> bool {
    let mut search = Search {
        program,
        is_entry,
        steps: 0,
    };
    search.forwards(function, 0).is_some()
}

struct Search<'a> {
    program: &'a mut Program,
    is_entry: &'a dyn Fn(&Program, usize) -> bool,
    steps: u32,
}

impl Search<'_> {
    fn forwards(&mut self, function: usize, depth: u32) -> Option<()> {
        if (self.is_entry)(self.program, function) {
            return Some(());
        }
        let number = self.program.known(function).filter(|_| depth < DEEPEST)?;
        let (_, extent) = self.program.modules[number].cfi()?.function_at(function)?;
        let (mut pending, mut seen) = (vec![function], FxHashSet::default());
        while let Some(address) = pending.pop() {
            // Only a call that never returns runs off a function's end.
            if address == extent.end || !seen.insert(address) {
                continue;
            }
            self.steps += 1;
            (self.steps < MOST_STEPS).then_some(())?;
            let instruction = self.program.modules[number].decode(address)?;
            let target = self.program.branch_target(&instruction);
            let next = instruction.next_ip() as usize;
            match instruction.flow_control() {
                FlowControl::Return => return None,
                FlowControl::Exception | FlowControl::Interrupt => {}
                FlowControl::Call | FlowControl::IndirectCall => {
                    // Other modules' functions matter only if they are entries.
                    let is_near = target.and_then(|it| self.program.known(it)) == Some(number);
                    let depth = if is_near { depth + 1 } else { DEEPEST };
                    if target.and_then(|it| self.forwards(it, depth)).is_none() {
                        pending.push(next);
                    }
                }
                FlowControl::Next | FlowControl::XbeginXabortXend => pending.push(next),
                flow => {
                    pending.extend((flow == FlowControl::ConditionalBranch).then_some(next));
                    match target? {
                        inside if extent.contains(&inside) => pending.push(inside),
                        outside => self.forwards(outside, depth + 1)?,
                    }
                }
            }
        }
        Some(())
    }
}

/// Follows a function that only shuffles its arguments and calls another in its module. A compiler
/// inlines such a function, so the other is the one that all callers reach.
pub fn see_through(
    program: &mut Program,
    function: usize,
    arguments: Arguments,
) -> (usize, Arguments) {
    let inner = listing(program, function).and_then(|listing| {
        let (branch, arguments) = passed_on(&listing, arguments)?;
        let target = program.branch_target(branch)?;
        (target != function && program.known(target) == program.known(function))
            .then_some((target, arguments))
    });
    inner.unwrap_or((function, arguments))
}

/// The one branch of a thin function, and where the arguments are by then.
fn passed_on(listing: &[Instruction], arguments: Arguments) -> Option<(&Instruction, Arguments)> {
    // The argument that each general register holds.
    let mut holds = [None; 16];
    (ARGUMENTS.iter().zip(0..)).for_each(|(register, at)| holds[register.number()] = Some(at));
    let keeps_frame = |each: &Instruction| {
        matches!(each.mnemonic(), Mnemonic::Push | Mnemonic::Endbr64)
            || each.op0_register() == Register::RSP
    };
    let at = (listing.iter()).position(|each| each.flow_control() != FlowControl::Next)?;
    for each in listing[..at].iter().filter(|each| !keeps_frame(each)) {
        let to = Some(each.op0_register()).filter(|register| register.is_gpr())?;
        let from = each.op1_register();
        holds[to.full_register().number()] = match each.mnemonic() {
            Mnemonic::Mov if from.is_gpr64() => holds[from.number()],
            Mnemonic::Mov | Mnemonic::Lea | Mnemonic::Xor => None,
            _ => return None,
        };
    }
    let only_returns = |each: &Instruction| {
        let pops = each.mnemonic() == Mnemonic::Pop && each.op0_register() != Register::RAX;
        keeps_frame(each) || pops || each.code() == Code::Retnq
    };
    let is_plain = listing[at].flow_control() != FlowControl::ConditionalBranch;
    (is_plain && listing[at + 1..].iter().all(only_returns)).then_some(())?;
    let moved = |position: Option<u8>| match position {
        None => Some(None),
        // A register that the callee does not take may still hold a copy, but comes later.
        _ => (ARGUMENTS
            .iter()
            .position(|it| holds[it.number()] == position))
        .map(|at| Some(at as u8)),
    };
    let arguments = Arguments {
        size: moved(arguments.size)?,
        block: moved(arguments.block)?,
        ..arguments
    };
    Some((&listing[at], arguments))
}

/// Whether a function reads the argument that is said to be its size. An optimiser that sees all
/// the callers drops unused arguments, and the others move up.
pub fn reads_size(program: &mut Program, function: usize, arguments: Arguments) -> bool {
    (arguments.size).is_none_or(|at| registers::arguments_read(program, function) >> at & 1 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::translate::testing::assembled;
    use iced_x86::code_asm::*;

    #[test]
    fn arguments_are_followed_only_through_a_thin_function() {
        let arguments = Arguments {
            size: Some(0),
            ..Arguments::default()
        };
        let thin = assembled(|code| {
            code.mov(rdx, rdi)?;
            code.lea(rdi, ptr(0x1000))?;
            code.jmp(0x2000)
        });
        assert_eq!(passed_on(&thin, arguments).unwrap().1.size, Some(2));
        let rounding = assembled(|code| {
            code.add(rdi, 15)?;
            code.jmp(0x2000)
        });
        assert!(passed_on(&rounding, arguments).is_none());
        let with_header = assembled(|code| {
            code.call(0x2000)?;
            code.add(rax, 16)?;
            code.ret()
        });
        assert!(passed_on(&with_header, arguments).is_none());
    }
}
