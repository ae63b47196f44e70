//! The cold state: everything known about the program's code. One thread at a time works on it,
//! on a stack of the shim's and with signals blocked.

use crate::allocators::{self, Allocators};
use crate::code::area::Area;
use crate::code::hooks::Trampolines;
use crate::modules::next::{self, FoundObject};
use crate::modules::{Module, elf::Elf};
use crate::references::{natives::Natives, sharing};
use crate::settings::settings;
use crate::system::cold::{aside, on_stack};
use crate::system::kernel;
use crate::system::lock::{Latch, Lock};
use crate::system::memory;
use crate::translate::{self, cache::Point, indirect::Targets, registers::Summaries};
use crate::{frames, recording, status};
use stackable_format::{Process, Role, Stop};

const STACK_SIZE: usize = 1 << 20;

pub struct Program {
    pub modules: Vec<Module>,
    pub allocators: Allocators,
    pub natives: Natives,
    pub targets: Targets,
    pub summaries: Summaries,
    /// They depend on the allocators, and so are built once the first modules are known.
    trampolines: Option<&'static Trampolines>,
    last_module: u32,
}

/// The top of the cold stack, and the state.
static PROGRAM: Lock<Option<(usize, Program)>> = Lock::new(None);

pub fn latch() -> &'static Latch {
    &PROGRAM.latch
}

/// Works on the cold state, if the shim has started. Any hook may call this, but not from within.
#[inline(always)]
pub fn with<R>(action: impl FnOnce(&mut Program) -> R) -> Option<R> {
    aside(|| {
        // A handler that ran now could need a translation, and so this lock.
        let signals = kernel::mask_signals(libc::SIG_SETMASK, u64::MAX);
        let result = PROGRAM.with(|state| {
            let (stack, program) = state.as_mut()?;
            // SAFETY: the lock gives this thread the stack.
            Some(unsafe { on_stack(*stack, || action(program)) })
        });
        kernel::mask_signals(libc::SIG_SETMASK, signals);
        result
    })
}

/// Makes the cold state, and adopts the modules that the program starts with.
pub fn start() -> Option<()> {
    let stack = memory::map_private(STACK_SIZE)? + STACK_SIZE;
    let program = Program {
        modules: Vec::new(),
        allocators: Allocators::default(),
        natives: Natives::default(),
        targets: Targets::default(),
        summaries: Summaries::default(),
        trampolines: None,
        last_module: 0,
    };
    PROGRAM.with(|state| *state = Some((stack, program)));
    with(|program| {
        let shim = program.list(start as *const () as usize, true)?;
        for elf in Elf::all() {
            if program.known(elf.dynamic()).is_none() {
                program.list(elf.dynamic(), true);
            }
        }
        let found = allocators::survey(program);
        program.trampolines = Some(Box::leak(Box::new(Trampolines::build()?)));
        (0..program.modules.len()).for_each(|number| program.equip(number));
        if status::counting() {
            program.targets = Targets::new(program.modules[shim].area.as_mut()?)?;
        }
        allocators::start(program, found);
        Some(())
    })?
}

impl Program {
    /// The number of the known module that holds `address`, or whose area does.
    pub fn known(&self, address: usize) -> Option<usize> {
        let in_area = |module: &Module| {
            module
                .area
                .as_ref()
                .is_some_and(|area| area.range.contains(&address))
        };
        // An area may lie in a hole between a module's segments.
        self.modules.iter().position(in_area).or_else(|| {
            self.modules
                .iter()
                .position(|each| each.range.contains(&address))
        })
    }

    /// The area for code that leads to `address`: its module's, or else the shim's, which is first.
    pub fn area_for(&mut self, address: usize) -> Option<&mut Area> {
        let number = self
            .known(address)
            .filter(|&number| self.modules[number].area.is_some());
        self.modules[number.unwrap_or(0)].area.as_mut()
    }

    /// The point of a translation that lies exactly at `address`.
    pub fn point_at(&self, address: usize) -> Option<Point> {
        self.modules[self.known(address)?]
            .point_before(address)
            .filter(|point| point.translated == address)
    }

    /// Like [`Self::known`], but adopts a module that was loaded unannounced.
    pub fn find(&mut self, address: usize) -> Option<usize> {
        self.adopt(address, !sharing::has_threads())
    }

    /// `unused` says that no other thread can be running the module's code.
    pub fn adopt(&mut self, address: usize, unused: bool) -> Option<usize> {
        if let Some(number) = self.known(address) {
            return Some(number);
        }
        let number = self.list(address, unused)?;
        self.equip(number);
        if unused {
            allocators::adopt(self, number);
        }
        Some(number)
    }

    /// Adds the module that holds `address` to those known.
    fn list(&mut self, address: usize, unused: bool) -> Option<usize> {
        let mut found = FoundObject::default();
        next::find_object(address, &mut found).then_some(())?;
        self.last_module += 1;
        (self.modules).push(Module::new(self.last_module, &found, unused));
        Some(self.modules.len() - 1)
    }

    /// Gives a module its area and its patches.
    fn equip(&mut self, number: usize) {
        let module = &mut self.modules[number];
        let text: usize = module
            .segments(libc::PT_LOAD, libc::PF_X)
            .map(|each| each.range.len())
            .sum();
        let translated = status::counting() && module.role == Role::Watched;
        let size = match module.role {
            _ if translated => (text * 8).min(384 << 20) + (128 << 10),
            // Gates to generated code are kept beside the shim.
            Role::Shim if status::counting() => 8 << 20,
            _ => (text / 2).min(64 << 20) + (64 << 10),
        };
        module.area = (self.trampolines).and_then(|it| Area::near(&module.range, size, it));
        if translated && translate::entries::patch(module).is_none() {
            module.role = Role::Untranslatable;
        }
        if matches!(module.role, Role::Named | Role::Untranslatable) {
            sharing::note_opaque_code();
        }
        if recording::has_process() {
            module.announce();
        }
        frames::site::forget(|address| module.range.contains(&address));
        if self.targets.has_generated {
            self.targets.forget_all();
        }
    }

    /// Forgets the module that had this link map, if there is one: the loader has unloaded it.
    pub fn retire(&mut self, link_map: usize) {
        let Some(number) = self
            .modules
            .iter()
            .position(|each| each.elf.link_map() == link_map)
        else {
            return;
        };
        let module = self.modules.remove(number);
        let area = module.area.as_ref().map_or(0..0, |area| area.range.clone());
        frames::site::forget(|address| module.range.contains(&address) || area.contains(&address));
        self.targets.forget_all();
        self.natives.forget(&module);
        self.allocators.forget(&module);
        self.summaries = Summaries::default();
    }

    /// Writes the records that must precede any object's, unless they are written.
    pub fn announce(&mut self, forked: bool) {
        if recording::has_process() {
            return;
        }
        let Some(executable) = self.modules.iter().find(|module| module.is_program()) else {
            return;
        };
        let process = Process {
            pid: kernel::process_id(),
            parent: kernel::parent_id(),
            quick: settings().quick.into(),
            strict_native: settings().strict_native.into(),
            finished: 0,
            stop: Stop::None as u8,
            own_malloc: (executable.elf.symbol(b"malloc"))
                .is_some_and(|it| self.allocators.stub(it.address()).is_none())
                .into(),
            forked: forked.into(),
            out_of_shadow: 0,
            reserved: 0,
        };
        recording::add_process(process, &executable.path);
        self.modules.iter().for_each(Module::announce);
        self.natives.announce();
        self.allocators.announce();
    }
}
