//! Asks about the use of registers in the loaded code.

use super::linkage::Binding;
use super::liveness::{self, Constants, Listing, Usage};
use crate::modules::cfi::{self, Exit};
use crate::program::Program;
use crate::references::{formats, natives};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};
use rustc_hash::FxHashMap;
use stackable_format::Role;
use std::ffi::CStr;

pub use super::liveness::Registers;

/// Callees are followed this many calls deep.
const DEEPEST: u32 = 12;

/// The usage of each function that has been asked about.
pub type Summaries = FxHashMap<usize, Usage>;

struct Loaded<'a> {
    program: &'a mut Program,
    /// The module that the search is in.
    module: usize,
    depth: u32,
}

impl Listing for Loaded<'_> {
    fn decode(&mut self, address: usize) -> Option<Instruction> {
        self.program.modules[self.module].decode(address)
    }

    fn constant_at(&mut self, address: usize) -> Option<usize> {
        let module = &self.program.modules[self.module];
        module
            .segments(libc::PT_GNU_RELRO, 0)
            .find(|segment| segment.range.contains(&address))?;
        module
            .bytes_from(address)?
            .first_chunk()
            .map(|word| usize::from_le_bytes(*word))
    }

    fn callee(&mut self, branch: &Instruction, constants: Constants) -> Option<Usage> {
        let module = &mut self.program.modules[self.module];
        let target = branch.near_branch_target() as usize;
        let is_call = matches!(
            branch.flow_control(),
            FlowControl::Call | FlowControl::IndirectCall
        );
        let is_short = branch.is_jcc_short() || branch.is_jmp_short();
        let slot = module
            .fixed_slot(branch)
            .or_else(|| (!is_short).then(|| module.stub_slot(target))?);
        let function = match slot.map(|slot| module.binding(slot)) {
            Some(Binding::Bound(function)) => Some(function),
            Some(Binding::Lazy { name, .. }) => self.program.predict(name).map(|found| found.0),
            None if branch.is_call_near_indirect() => constants.of(branch.op0_register()),
            None if is_call || !is_short && module.starts_function(target) => {
                return Some(summary(self.program, target, self.depth + 1));
            }
            None => return None,
        };
        let Some(function) = function else {
            return Some(Usage::OPAQUE);
        };
        let found = match self.formatted_arguments(function, constants) {
            Some(count) => reading(count),
            None => summary(self.program, function, self.depth + 1),
        };
        Some(Usage {
            written: Registers::all(),
            ..found
        })
    }
}

impl Loaded<'_> {
    /// How many arguments a function like `printf` reads, if its format is a constant.
    fn formatted_arguments(&mut self, function: usize, constants: Constants) -> Option<u8> {
        let position = natives::behaviour(self.program, function)?.format?;
        let address = constants.of(*[Register::RDI, Register::RSI].get(usize::from(position))?)?;
        let module = &self.program.modules[self.module];
        let is_constant = !module
            .segments(libc::PT_LOAD, libc::PF_W)
            .any(|segment| segment.range.contains(&address));
        let format =
            CStr::from_bytes_until_nul(module.bytes_from(address).filter(|_| is_constant)?).ok()?;
        Some(
            (usize::from(position) + 1 + formats::integer_arguments(format.to_bytes())?).min(6)
                as u8,
        )
    }
}

/// A native function that reads this many arguments.
fn reading(count: u8) -> Usage {
    Usage {
        read: Registers::arguments(count),
        unknown: Registers::NONE,
        ..Usage::OPAQUE
    }
}

fn summary(program: &mut Program, function: usize, depth: u32) -> Usage {
    if let Some(&known) = program.summaries.get(&function) {
        return known;
    }
    let Some(module) = program.known(function) else {
        return Usage::OPAQUE;
    };
    let found = match natives::behaviour(program, function) {
        Some(known) if known.variadic => Usage {
            unknown: Registers::arguments(6),
            ..reading(0)
        },
        Some(known) => reading(known.arity),
        // The shim's allocator entries take a block only as their first argument.
        None if program.modules[module].role == Role::Shim => reading(1),
        // Nothing shows that it overwrites anything.
        None if depth > DEEPEST => {
            return Usage {
                written: Registers::NONE,
                ..Usage::OPAQUE
            };
        }
        None => {
            // For a call of itself, which must not be followed again.
            program.summaries.insert(
                function,
                Usage {
                    written: Registers::NONE,
                    ..Usage::OPAQUE
                },
            );
            liveness::usage(
                &mut Loaded {
                    program,
                    module,
                    depth,
                },
                function,
                Registers::all(),
            )
        }
    };
    program.summaries.insert(function, found);
    found
}

/// The return registers that the code at a return address may use, and those that it may pass on.
pub fn after_return(program: &mut Program, address: usize) -> (Registers, Registers) {
    let Some(module) = program.known(address) else {
        return (Registers::RETURNED, Registers::NONE);
    };
    // LLVM returns a third value of an internal function in rcx. That is rare, so only a read
    // counts.
    let found = liveness::usage(
        &mut Loaded {
            program,
            module,
            depth: 0,
        },
        address,
        Registers::RETURNED | Registers::RCX,
    );
    (
        found.read | found.unknown & Registers::RETURNED,
        found.passed_on,
    )
}

/// The integer arguments that a function may read, one bit each.
pub fn arguments_read(program: &mut Program, function: usize) -> u8 {
    let found = summary(program, function, 0);
    ((found.read | found.unknown) & Registers::arguments(6)).bits() as u8
}

/// How many words of arguments on the stack a function's own code refers to.
pub fn stack_words_read(program: &mut Program, function: usize) -> u8 {
    /// A structure may be copied from its address, so that counts as reading this far.
    const FROM_ADDRESS: i64 = 128;
    const LONGEST: usize = 1 << 14;
    let bytes = program.known(function).and_then(|number| {
        let module = &mut program.modules[number];
        let (number, extent) = module.cfi()?.function_at(function)?;
        let code = module.pristine(function..extent.end.min(function + LONGEST))?;
        let rows = module.cfi()?.rows(number);
        let reach = |instruction: Instruction| {
            let Exit::By(rule) = cfi::exit_at(rows, instruction.ip() as usize) else {
                return None;
            };
            let is_lea = instruction.mnemonic() == Mnemonic::Lea;
            let size = if is_lea {
                FROM_ADDRESS
            } else {
                instruction.memory_size().size() as i64
            };
            rule.above_frame(&instruction)
                .filter(|&offset| offset >= 0)
                .map(|offset| offset + size)
        };
        Decoder::with_ip(64, &code, function as u64, DecoderOptions::NONE)
            .into_iter()
            .filter_map(reach)
            .max()
    });
    (bytes.unwrap_or(0) as usize)
        .div_ceil(8)
        .min(u8::MAX.into()) as u8
}
