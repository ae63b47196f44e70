//! Asks about the use of registers in the loaded code.

use super::linkage::Binding;
use super::liveness::{self, Listing, Usage};
use crate::program::Program;
use crate::references::natives;
use iced_x86::{FlowControl, Instruction};
use rustc_hash::FxHashMap;
use stackable_format::Role;

pub use super::liveness::Registers;

/// Callees are followed this many calls deep.
const DEEPEST: u32 = 4;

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

    fn callee(&mut self, branch: &Instruction) -> Option<Usage> {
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
        Some(match slot.map(|slot| module.binding(slot)) {
            Some(
                Binding::Bound(function)
                | Binding::Lazy {
                    function: Some(function),
                    ..
                },
            ) => Usage {
                written: Registers::all(),
                ..summary(self.program, function, self.depth + 1)
            },
            Some(_) => Usage::OPAQUE,
            None if is_call || !is_short && module.starts_function(target) => {
                summary(self.program, target, self.depth + 1)
            }
            None => return None,
        })
    }
}

fn summary(program: &mut Program, function: usize, depth: u32) -> Usage {
    if let Some(&known) = program.summaries.get(&function) {
        return known;
    }
    let Some(module) = program.known(function) else {
        return Usage::OPAQUE;
    };
    let arity = |count| Usage {
        read: Registers::arguments(count),
        unknown: Registers::NONE,
        ..Usage::OPAQUE
    };
    let found = match natives::behaviour(program, function) {
        Some(known) => arity(known.arity),
        // The shim's allocator entries take a block only as their first argument.
        None if program.modules[module].role == Role::Shim => arity(1),
        // Nothing shows that it overwrites anything.
        None if depth > DEEPEST => {
            return Usage {
                written: Registers::NONE,
                ..Usage::OPAQUE
            };
        }
        None => liveness::usage(
            &mut Loaded {
                program,
                module,
                depth,
            },
            function,
            Registers::all(),
        ),
    };
    program.summaries.insert(function, found);
    found
}

/// The return registers that the code at a return address may use, and those that it may pass on.
pub fn after_return(program: &mut Program, address: usize) -> (Registers, Registers) {
    let Some(module) = program.known(address) else {
        return (Registers::RETURNED, Registers::NONE);
    };
    // LLVM returns a third value of an internal function in rcx. That is rare, so only a read counts.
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
