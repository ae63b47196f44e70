//! Sees through the procedure linkage table and the global offset table.

use crate::modules::Module;
use crate::modules::next::Next;
use crate::program::Program;
use crate::system::memory;
use iced_x86::{Code, Instruction, Register};
use stackable_format::Role;

/// What a slot leads to.
#[derive(Clone, Copy)]
pub enum Binding {
    Bound(usize),
    /// The loader binds the name on first use, by way of `resolver`.
    Lazy {
        name: &'static [u8],
        resolver: usize,
    },
}

impl Module {
    fn linkage_name(&mut self, slot: usize) -> Option<&'static [u8]> {
        let elf = self.elf;
        self.cache
            .linkage
            .get_or_insert_with(|| elf.linkage_slots().collect())
            .get(&slot)
            .copied()
    }

    /// The slot that an indirect call or jump goes through, if that never changes once bound.
    pub fn fixed_slot(&mut self, branch: &Instruction) -> Option<usize> {
        let is_indirect = matches!(branch.code(), Code::Call_rm64 | Code::Jmp_rm64);
        let is_plain = branch.is_ip_rel_memory_operand()
            && !matches!(branch.memory_segment(), Register::FS | Register::GS);
        let slot = (is_indirect && is_plain).then(|| branch.ip_rel_memory_address() as usize)?;
        let read_only = self
            .segments(libc::PT_GNU_RELRO, 0)
            .any(|segment| segment.range.contains(&slot));
        (read_only || self.linkage_name(slot).is_some()).then_some(slot)
    }

    /// The first instruction at an address other than those that stubs start with.
    fn after_preamble(&self, mut address: usize) -> Option<Instruction> {
        loop {
            let instruction = self.decode(address)?;
            // The mold linker passes a slot's number in r11.
            let numbers_slot = instruction.code() == Code::Mov_r32_imm32
                && instruction.op0_register() == Register::R11D;
            if instruction.code() != Code::Endbr64 && !numbers_slot {
                return Some(instruction);
            }
            address = instruction.next_ip() as usize;
        }
    }

    /// The slot that the code at `address` does nothing but jump through.
    pub fn stub_slot(&mut self, address: usize) -> Option<usize> {
        let jump = self
            .after_preamble(address)
            .filter(|instruction| instruction.code() == Code::Jmp_rm64)?;
        self.fixed_slot(&jump)
    }

    /// Whether a call is of `setjmp` or its like, to which native code may jump back at any time.
    pub fn returns_twice(&mut self, call: &Instruction) -> bool {
        static FUNCTIONS: [Next; 4] = [
            Next::new("setjmp"),
            Next::new("_setjmp"),
            Next::new("__sigsetjmp"),
            Next::new("getcontext"),
        ];
        let slot = self
            .fixed_slot(call)
            .or_else(|| self.stub_slot(call.near_branch_target() as usize));
        slot.is_some_and(|slot| match self.linkage_name(slot) {
            Some(name) => FUNCTIONS
                .iter()
                .any(|function| function.name.as_bytes() == name),
            // SAFETY: fixed slots lie in the module's own data.
            None => FUNCTIONS
                .iter()
                .any(|function| function.address() == unsafe { memory::read(slot) }),
        })
    }

    pub fn binding(&mut self, slot: usize) -> Binding {
        // SAFETY: fixed slots lie in the module's own data.
        let value: usize = unsafe { memory::read(slot) };
        let pushes_number = |first: Instruction| match first.code() {
            Code::Pushq_imm32 => true,
            Code::Push_r64 => first.op0_register() == Register::R11,
            _ => false,
        };
        match self
            .after_preamble(value)
            .is_some_and(pushes_number)
            .then(|| self.linkage_name(slot))
            .flatten()
        {
            None => Binding::Bound(value),
            Some(name) => Binding::Lazy {
                name,
                resolver: value,
            },
        }
    }
}

impl Program {
    /// The function or instruction that a call or jump leads to, unless that is computed.
    pub fn branch_target(&mut self, branch: &Instruction) -> Option<usize> {
        let number = self.known(branch.ip() as usize)?;
        let module = &mut self.modules[number];
        let near = Some(branch.near_branch_target() as usize).filter(|&target| target != 0);
        let slot = module
            .fixed_slot(branch)
            .or_else(|| module.stub_slot(near?));
        match slot.map(|slot| module.binding(slot)) {
            Some(Binding::Bound(function)) => Some(function),
            Some(Binding::Lazy { name, .. }) => self.predict(name).map(|found| found.0),
            None => near,
        }
    }

    /// The function that the loader will most likely bind a name to, and whether it has no other.
    pub fn predict(&self, name: &[u8]) -> Option<(usize, bool)> {
        // The shim is adopted first, but searched after the executable.
        let order = [1, 0]
            .into_iter()
            .chain(2..self.modules.len())
            .map(|number| &self.modules[number]);
        let mut definitions = order
            .filter(|module| module.searchable)
            .filter_map(|module| Some((module.role, module.elf.symbol(name)?)));
        // Only glibc's resolvers are known to be safe to run ahead of time.
        let (_, first) = definitions
            .next()
            .filter(|(role, symbol)| !symbol.is_indirect() || *role == Role::Runtime)?;
        Some((first.address(), definitions.next().is_none()))
    }
}
