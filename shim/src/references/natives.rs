//! Names native functions, and makes the gates through which watched code calls them.

use super::gate::{Effect, Gate};
use super::native_table::{self, Behaviour};
use super::sharing;
use crate::code::emit::{GATE_MARKER, NEAR_JUMP};
use crate::modules::{Module, elf::Symbol, next};
use crate::program::Program;
use crate::recording;
use crate::settings::settings;
use crate::translate::{barriers, registers};
use iced_x86::Register;
use rustc_hash::FxHashMap;
use stackable_format::{NativeCall, Role};

/// The words taken for arguments on the stack where they cannot be counted.
const UNCOUNTED_WORDS: u8 = 8;
const GENERATED: &str = "generated code";

#[derive(Default)]
pub struct Natives {
    /// The id of each name that has been used.
    ids: FxHashMap<String, u16>,
    /// For each module asked about, its exported functions in the order of their addresses.
    exports: FxHashMap<u32, Vec<(usize, Symbol)>>,
    /// The code that leads to a destination which is, or will be bound to, a function.
    entrances: FxHashMap<(usize, usize), usize>,
    numbers: FxHashMap<Gate, u32>,
}

impl Natives {
    fn id(&mut self, name: &str) -> u16 {
        // The last id serves every further name.
        let name = if self.ids.len() < usize::from(u16::MAX) - 1 || self.ids.contains_key(name) {
            name
        } else {
            "native code"
        };
        let next = (self.ids.len() + 1) as u16;
        *self.ids.entry(name.to_owned()).or_insert_with(|| {
            announce(name, next);
            next
        })
    }

    /// Writes the record of every name, for a new process.
    pub fn announce(&self) {
        self.ids.iter().for_each(|(name, &id)| announce(name, id));
    }

    pub fn forget(&mut self, module: &Module) {
        self.exports.remove(&module.id);
        self.entrances.clear();
    }

    /// The number that stands for a gate in its markers.
    pub fn number(&mut self, gate: Gate) -> u32 {
        *self.numbers.entry(gate).or_insert_with(|| gate.register())
    }

    fn export(&mut self, module: &Module, address: usize) -> Option<&'static str> {
        let exports = self.exports.entry(module.id).or_insert_with(|| {
            // Only glibc's resolvers are known to be safe to run again.
            let safe = |indirect: bool| !indirect || module.role == Role::Runtime;
            let symbols = module.elf.symbols();
            let functions = symbols.filter(|it| it.is_function() && safe(it.is_indirect()));
            let mut functions: Vec<_> = functions.map(|it| (it.address(), it)).collect();
            functions.sort_by_key(|function| function.0);
            functions
        });
        let from_there = &exports[exports.partition_point(|function| function.0 < address)..];
        let aliases = (from_there.iter()).take_while(|function| function.0 == address);
        aliases
            .filter_map(|function| str::from_utf8(function.1.name()).ok())
            .min_by_key(|name| native_table::rank(name))
    }
}

fn announce(name: &str, id: u16) {
    if recording::has_process() {
        recording::add(
            NativeCall {
                id: id.into(),
                reserved: 0,
            },
            name.as_bytes(),
        );
    }
}

/// A function's symbol, or else the file that it lies in.
fn name(program: &mut Program, function: usize) -> String {
    let Some(number) = program.known(function) else {
        return GENERATED.to_owned();
    };
    let module = &program.modules[number];
    match program.natives.export(module, function) {
        Some(symbol) => symbol.to_owned(),
        None => format!("code in {}", String::from_utf8_lossy(module.file_name())),
    }
}

/// The native call to blame for a block that a native function allocates or is returned; or 0 if
/// the function only passes it on.
pub fn keeper(program: &mut Program, function: usize) -> u16 {
    let role = program
        .known(function)
        .map(|number| program.modules[number].role);
    let name = name(program, function);
    if role == Some(Role::Shim)
        || role == Some(Role::Runtime) && native_table::passes_block_on(&name)
    {
        return 0;
    }
    program.natives.id(&name)
}

/// Whether a function of the runtime keeps none of the blocks that it allocates.
pub fn keeps_no_block(program: &mut Program, function: usize) -> bool {
    let is_runtime = program
        .known(function)
        .is_some_and(|number| program.modules[number].role == Role::Runtime);
    is_runtime && native_table::keeps_no_block(&name(program, function))
}

/// What is known of a function in glibc, libgcc, the allocator or the shim.
pub fn behaviour(program: &mut Program, function: usize) -> Option<Behaviour> {
    if let Some(arity) = program.allocators.arity(function) {
        return Some(native_table::plain(arity));
    }
    let module = &program.modules[program.known(function)?];
    let listed = matches!(module.role, Role::Runtime | Role::Allocator | Role::Shim);
    native_table::behaviour(listed.then(|| program.natives.export(module, function))??)
}

/// What a call of a native function does, if anything that matters.
fn gate(program: &mut Program, function: usize) -> Option<Gate> {
    let module = program
        .known(function)
        .map(|number| &program.modules[number]);
    let role = module.map(|module| module.role);
    let is_maths = module.is_some_and(|module| {
        module.role == Role::Runtime && module.file_name().starts_with(b"libm.")
    });
    let strict = settings().strict_native;
    let gate = match (behaviour(program, function), role) {
        (Some(known), Some(Role::Allocator)) => Gate::of(known.effect),
        (None, Some(Role::Allocator | Role::Shim)) => return None,
        (None, _) if is_maths && !strict => return None,
        (Some(known), _) if strict => Gate {
            kept: (1 << known.arity) - 1,
            format: known.format,
            stack_words: if known.variadic { UNCOUNTED_WORDS } else { 0 },
            ..Gate::of(if known.effect == Effect::SystemCall {
                Effect::None
            } else {
                known.effect
            })
        },
        (Some(known), _) => Gate {
            kept: known.kept,
            stack_words: if known.variadic && known.kept != 0 {
                UNCOUNTED_WORDS
            } else {
                0
            },
            ..Gate::of(known.effect)
        },
        (None, _) => {
            let kept = registers::arguments_read(program, function);
            // One that reads every register may be variadic, or hand its arguments on.
            let least = if kept & 1 << 5 != 0 {
                UNCOUNTED_WORDS
            } else {
                0
            };
            let stack_words = registers::stack_words_read(program, function).max(least);
            Gate {
                kept,
                stack_words,
                opaque: role != Some(Role::Runtime),
                ..Gate::of(Effect::Jumps)
            }
        }
    };
    if gate.opaque {
        sharing::note_opaque_code();
    }
    if gate == Gate::of(Effect::None) {
        return None;
    }
    let name = name(program, function);
    Some(Gate {
        call: program.natives.id(&name),
        ..gate
    })
}

/// The shim's export that stands for a function. A module loaded with `RTLD_DEEPBIND`, or one that
/// calls `__libc_malloc`, is bound past it.
fn stand_in(program: &mut Program, function: usize) -> Option<usize> {
    let module = &program.modules[program.known(function)?];
    let name =
        (module.role == Role::Runtime).then(|| program.natives.export(module, function))??;
    let export = program.modules[0].elf.symbol(name.as_bytes())?;
    (next::definition(name) == Some(function)).then(|| export.address())
}

/// Where watched code must go in order to reach `destination`, which is the native `function` or
/// the loader's way of binding it. None if there is no room for a gate.
pub fn entrance(program: &mut Program, function: usize, destination: usize) -> Option<usize> {
    if let Some(&known) = program.natives.entrances.get(&(function, destination)) {
        return Some(known);
    }
    if let Some(export) = stand_in(program, function) {
        return entrance(program, export, export);
    }
    let entrance = match gate(program, function) {
        None => destination,
        Some(gate) => {
            let number = program.natives.number(gate);
            const SIZE: usize = 6 + 5 + NEAR_JUMP + GATE_MARKER + 8 + 14;
            program.area_for(destination)?.stub(SIZE, |emitter, area| {
                let length = match gate.effect {
                    Effect::Copies { .. } | Effect::Clears { length: 2 } if gate.kept == 0 => {
                        Some(Register::RDX)
                    }
                    _ => None,
                };
                let too_short = length.map(|length| barriers::unless_a_word(emitter, length));
                barriers::gate(emitter, area, gate.hook(), number);
                too_short.into_iter().for_each(|skip| emitter.bind(skip));
                emitter.jump(destination);
            })?
        }
    };
    program
        .natives
        .entrances
        .insert((function, destination), entrance);
    Some(entrance)
}
