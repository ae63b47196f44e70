//! Runs watched code from translations that have a write barrier.
//!
//! Blocks are translated when first reached, from pristine bytes. Calls and returns stay real, so
//! the stack has its own layout; only the return addresses lead into the translation.

pub mod barriers;
mod block;
pub mod cache;
pub mod entries;
mod epilogue;
pub mod indirect;
mod linkage;
mod liveness;
pub mod provenance;
pub mod registers;
pub mod stores;

use crate::code::area;
use crate::code::emit::reaches;
use crate::code::hooks::Saved;
use crate::program::{self, Program};
use crate::references::natives;
use crate::status;
use cache::Target;
use linkage::Binding;
use stackable_format::{Role, Stop};

/// Where watched code must go in order to reach some address.
#[derive(Clone, Copy)]
struct Destination {
    address: usize,
    /// It will be the same next time.
    settled: bool,
}

/// Stubs that lead to stubs are followed this far.
const MOST_STUBS: u32 = 8;

/// Where to go on from an address that an unwinder or a signal handler chose, if it is watched.
pub fn resumption(address: usize) -> Option<usize> {
    status::counting().then_some(())?;
    program::with(|program| {
        let module = program.known(address)?;
        (program.modules[module].role == Role::Watched)
            .then(|| destination(program, address).address)
    })?
}

/// Where code in the area of the module that holds `from` must branch in order to reach `target`.
pub fn way_from(program: &mut Program, from: usize, target: usize) -> Option<usize> {
    let (module, found) = (program.known(from)?, destination(program, target));
    within_reach(program, module, found.address)
}

fn destination(program: &mut Program, target: usize) -> Destination {
    follow(program, target, MOST_STUBS)
}

fn follow(program: &mut Program, target: usize, stubs_left: u32) -> Destination {
    let made = area::holding(target).map(|_| target);
    if let Some(address) = made.or_else(|| program.allocators.stub(target)) {
        return Destination {
            address,
            settled: true,
        };
    }
    let watched = program
        .find(target)
        .filter(|&number| program.modules[number].role == Role::Watched);
    let address = match watched {
        Some(number) => {
            let module = &mut program.modules[number];
            if let Some(translated) = module.cache.translation(target) {
                Some(translated)
            } else if let Some(slot) = module.stub_slot(target).filter(|_| stubs_left > 0) {
                return through_slot(program, number, slot, Some(target), stubs_left - 1);
            } else if module
                .cfi()
                .is_some_and(|cfi| cfi.function_at(target).is_some())
            {
                block::translate(
                    module,
                    block::Shared {
                        natives: &mut program.natives,
                        targets: &program.targets,
                    },
                    target,
                )
            } else {
                // Code without unwind tables may be generated, or read its return addresses.
                natives::entrance(program, target, target)
            }
        }
        None => natives::entrance(program, target, target),
    };
    or_give_up(program, address, target, true)
}

/// `stub` is the program's own code that jumps through the slot, if the branch went to that.
fn through_slot(
    program: &mut Program,
    module: usize,
    slot: usize,
    stub: Option<usize>,
    stubs_left: u32,
) -> Destination {
    match program.modules[module].binding(slot) {
        Binding::Bound(function) => follow(program, function, stubs_left),
        Binding::Lazy { name, resolver } => {
            let predicted = program.predict(name);
            let (function, only) = (
                predicted.map(|found| found.0),
                predicted.is_some_and(|found| found.1),
            );
            // mold's resolver needs the number that its stub loads; a patched stub would loop.
            let way = stub
                .filter(|&stub| !program.modules[module].is_patched(stub))
                .unwrap_or(resolver);
            // The loader goes on to the function's own code, which is watched only if it is
            // patched.
            let unpatched = function
                .and_then(|function| Some((function, &program.modules[program.known(function)?])))
                .filter(|(function, module)| {
                    program.allocators.stub(*function).is_none()
                        && (!module.is_patched(*function) || program.allocators.holds(*function))
                });
            let address = match unpatched {
                Some((function, module)) if only && module.role == Role::Watched => {
                    return follow(program, function, stubs_left);
                }
                Some((function, _)) => natives::entrance(program, function, way),
                None => Some(way),
            };
            or_give_up(program, address, way, false)
        }
    }
}

/// Without room for more code, the program goes on in its own, and nothing more is recorded.
fn or_give_up(
    program: &mut Program,
    address: Option<usize>,
    original: usize,
    settled: bool,
) -> Destination {
    if address.is_none() {
        status::stop(Stop::Code);
        if let Some(number) = program.known(original) {
            entries::unpatch(&program.modules[number]);
            program.modules[number].role = Role::Untranslatable;
        }
    }
    Destination {
        address: address.unwrap_or(original),
        settled,
    }
}

/// An address that a module's translations can branch to, and that leads to `destination`.
fn within_reach(program: &mut Program, module: usize, destination: usize) -> Option<usize> {
    let module = &mut program.modules[module];
    let area = module.area.as_mut()?;
    if reaches(area.range.start, destination) && reaches(area.range.end, destination) {
        return Some(destination);
    }
    if let Some(&relay) = module.cache.relays.get(&destination) {
        return Some(relay);
    }
    let relay = area.stub(16, |emitter, _| emitter.jump(destination))?;
    module.cache.relays.insert(destination, relay);
    Some(relay)
}

/// A branch or a function's entry has reached its stub. Sends it on, directly from now on.
pub extern "C" fn on_link(_: usize, _: usize, saved: &mut Saved) {
    let stub = saved.return_address;
    saved.return_address = program::with(|program| link(program, stub))
        .flatten()
        .expect("every stub has its link");
}

fn link(program: &mut Program, stub: usize) -> Option<usize> {
    let number = program.known(stub)?;
    let entry = program.modules[number].entry_of_stub(stub);
    let branch = program.modules[number].cache.links.get(&stub).copied();
    let found = match entry
        .map(|entry| Target::Address(entry.1))
        .or(branch.map(|branch| branch.target))?
    {
        Target::Address(target) => destination(program, target),
        Target::Slot(slot) => through_slot(program, number, slot, None, MOST_STUBS),
    };
    if let Some(near) = found
        .settled
        .then(|| within_reach(program, number, found.address))
        .flatten()
    {
        let area = program.modules[number].area.as_mut()?;
        match entry {
            Some((start, _)) => area.replace_with_jump(start, near),
            None => area.redirect(branch?.field, near),
        }
    }
    Some(found.address)
}

/// An indirect branch has found no landing for its target.
pub extern "C" fn on_miss(_: usize, _: usize, saved: &mut Saved) {
    let target = saved.return_address;
    let found = program::with(|program| {
        let found = destination(program, target);
        let mut targets = std::mem::take(&mut program.targets);
        if let Some(area) = program.area_for(found.address).filter(|_| found.settled) {
            targets.add(area, target, found.address);
        }
        targets.has_generated |= program.known(target).is_none();
        program.targets = targets;
        found.address
    });
    saved.return_address = found.unwrap_or(target);
}

#[cfg(test)]
pub mod testing {
    use iced_x86::code_asm::{CodeAssembler, IcedError};

    /// Instructions as they decode from address 0.
    pub fn assembled(
        build: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>,
    ) -> Vec<iced_x86::Instruction> {
        let mut assembler = CodeAssembler::new(64).unwrap();
        build(&mut assembler).unwrap();
        iced_x86::Decoder::new(64, &assembler.assemble(0).unwrap(), 0)
            .into_iter()
            .collect()
    }
}
