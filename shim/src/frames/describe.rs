//! Learns about a return address that has not been seen before, and makes its stub.

use super::handing_up::hands_up;
use super::rule::Rule;
use super::site::{ReturnSite, UNKNOWN};
use crate::code::emit::{NEAR_JUMP, RETURN_MARKER};
use crate::code::hooks::Hook;
use crate::code::{area, quick_return};
use crate::modules::Module;
use crate::modules::cfi::{self, Exit};
use crate::program::Program;
use crate::translate::{barriers, registers, stores};
use crate::{references, status};
use iced_x86::FlowControl;
use stackable_format::Role;

pub fn return_site(program: &mut Program, address: usize) -> ReturnSite {
    let Some(number) = program.find(address) else {
        let native_call = if status::counting() {
            references::natives::keeper(program, 0)
        } else {
            0
        };
        return ReturnSite {
            native_call,
            ..ReturnSite::unknown()
        };
    };
    let module = &mut program.modules[number];
    if address == module.cache.borrowed_return {
        return borrowed_return(program, number, address);
    }
    let watched = area::holding(address).is_some();
    let original = match area::original_return(address) {
        Some(original) => original,
        None if watched => {
            let store = module.point_before(address).map(|point| point.original);
            return ReturnSite {
                exit: exit_from_hook(module, address),
                place: store.map_or(UNKNOWN.place, |store| module.place(store + 1)),
                function: store
                    .and_then(|store| function_at(module, store))
                    .unwrap_or(0),
                ..ReturnSite::unknown()
            };
        }
        None => address,
    };

    let follows_call = watched || follows_call(module, original);
    let inside = original - 1;
    let function = function_at(module, inside);
    let exit = match exit_at(module, inside) {
        Exit::Signal => Exit::Signal,
        // Such code may read its return addresses, so none may be replaced.
        _ if module.role == Role::Untranslatable || !follows_call => Exit::Unknown,
        exit => exit,
    };
    let described = function.is_some() || function_at(module, original).is_some();
    let markable = described && exit != Exit::Signal && module.role != Role::Untranslatable;
    let mut site = ReturnSite {
        exit,
        stub: if markable {
            stub(module, original, address).unwrap_or(0)
        } else {
            0
        },
        place: module.place(original),
        function: function.unwrap_or(original),
        role: Some(module.role),
        hands_up: module.role == Role::Watched && hands_up(original, |at| module.decode(at)),
        starts_fiber: !follows_call && exit != Exit::Signal,
        ..ReturnSite::unknown()
    };
    if status::counting() {
        (site.live, site.passed_on) = registers::after_return(program, original);
        site.patience.set(references::cycles::PATIENCE);
        if !watched {
            site.native_call = references::natives::keeper(program, site.function);
            site.keeps_no_block = references::natives::keeps_no_block(program, site.function);
        }
    }
    site
}

/// The `ret` that `dlopen` and its like return to. It stands on the stack twice, in what is in
/// effect a frame of the shim's.
fn borrowed_return(program: &mut Program, module: usize, address: usize) -> ReturnSite {
    let function = borrowed_return as *const () as usize;
    ReturnSite {
        exit: Exit::By(Rule::ENTRY.lowered(8)),
        stub: stub(&mut program.modules[module], address, address).unwrap_or(0),
        place: program.known(function).map_or(UNKNOWN.place, |shim| {
            program.modules[shim].place(function + 1)
        }),
        function,
        role: Some(Role::Shim),
        ..ReturnSite::unknown()
    }
}

/// The code that a marked frame returns to. Control never depends on the shadow stack: the stub
/// goes on to its own site, whatever the hook makes of it.
fn stub(module: &mut Module, original: usize, target: usize) -> Option<usize> {
    let flags = stores::flags(&module.path_from(original).collect::<Vec<_>>());
    let pops = !status::counting();
    let size = RETURN_MARKER + 2 * NEAR_JUMP + usize::from(pops) * quick_return::size(flags);
    module.area.as_mut()?.stub(size, |emitter, area| {
        emitter.return_marker(original);
        if pops {
            quick_return::emit(emitter, target, flags);
        }
        emitter.call(area.hook(Hook::Return(flags)));
        emitter.jump(target);
    })
}

fn function_at(module: &mut Module, address: usize) -> Option<usize> {
    Some(module.cfi()?.function_at(address)?.1.start)
}

fn exit_at(module: &mut Module, address: usize) -> Exit {
    let exit = module.cfi().and_then(|cfi| {
        let (number, _) = cfi.function_at(address)?;
        Some(cfi::exit_at(cfi.rows(number), address))
    });
    exit.unwrap_or(Exit::Unknown)
}

/// The way out for a barrier or gate that has called a hook. Outside any translation, it is a gate
/// that stands for the entry of a native function.
fn exit_from_hook(module: &mut Module, address: usize) -> Exit {
    let exit = match module.point_before(address) {
        Some(point) => exit_at(module, point.original),
        None => Exit::By(Rule::ENTRY),
    };
    match exit {
        Exit::By(rule) => Exit::By(rule.lowered(barriers::stack_used_at(address))),
        other => other,
    }
}

fn follows_call(module: &Module, address: usize) -> bool {
    const LONGEST_CALL: usize = 8;
    (2..=LONGEST_CALL)
        .filter_map(|length| module.decode(address - length))
        .any(|instruction| {
            instruction.next_ip() == address as u64
                && matches!(
                    instruction.flow_control(),
                    FlowControl::Call | FlowControl::IndirectCall
                )
        })
}
