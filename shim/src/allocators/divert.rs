//! Patches an entry so that every call of it, from watched or native code, reaches the shim.

use super::entry::Entry;
use super::{code, thunk};
use crate::code::emit::{Emitter, NEAR_JUMP};
use crate::modules::Module;
use crate::program::Program;
use crate::translate;
use iced_x86::{Code, FlowControl, Instruction, Mnemonic};

/// The instructions that a patch at `function` overwrites, if they can run elsewhere.
fn head(program: &mut Program, function: usize) -> Option<Vec<Instruction>> {
    let listing = code::listing(program, function)?;
    (listing.first()?.ip() as usize == function).then_some(())?;
    let patched = function as u64..(function + NEAR_JUMP) as u64;
    let head: Vec<_> = (listing.iter().copied())
        .take_while(|each| patched.contains(&each.ip()))
        .collect();
    // A loop may start at the entry, or within the patch.
    let is_entered = (listing.iter()).any(|each| {
        patched.contains(&each.near_branch_target()) && each.flow_control() != FlowControl::Call
    });
    let end = head.last()?.next_ip() as usize;
    let after = program.modules[program.known(function)?].decode(end);
    let has_room = end >= function + NEAR_JUMP
        || function + NEAR_JUMP <= end.next_multiple_of(16)
            && after.is_some_and(|it| matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3));
    (has_room && !is_entered).then_some(head)
}

/// Makes code that does what `function` did before its patch. If `is_watched`, all but its first
/// instructions run from their translation.
pub fn original(program: &mut Program, function: usize, is_watched: bool) -> Option<usize> {
    const SIZE: usize = 96;
    let head = head(program, function)?;
    let end = head.last()?.next_ip() as usize;
    let falls_through = !matches!(
        head.last()?.flow_control(),
        FlowControl::Return | FlowControl::UnconditionalBranch | FlowControl::IndirectBranch
    );
    let mut way_to = |address: usize| match is_watched {
        true => translate::way_from(program, function, address),
        false => Some(address),
    };
    let targets = (head.iter())
        .map(|each| match each.near_branch_target() as usize {
            0 => Some(0),
            target => way_to(target),
        })
        .collect::<Option<Vec<usize>>>()?;
    let rest = if falls_through { way_to(end)? } else { 0 };
    let number = program.known(function)?;
    let area = program.modules[number].area.as_mut()?;
    area.stub(SIZE, |emitter, _| {
        for (each, target) in head.iter().zip(targets) {
            match target {
                0 => emitter.put(Ok(*each)),
                _ => emitter.branch(each.code().as_near_branch(), target),
            }
            if each.is_call_near() || each.is_call_near_indirect() {
                emitter.return_marker(each.next_ip() as usize);
            }
        }
        if falls_through {
            emitter.jump(rest);
        }
    })
}

/// The code that calls of an entry are sent to.
pub fn stub(module: &mut Module, entry: &'static Entry) -> Option<usize> {
    const SIZE: usize = 32;
    module.area.as_mut()?.stub(SIZE, |emitter, _| {
        emitter.push_constant(std::ptr::from_ref(entry) as usize);
        emitter.jump(thunk::address(entry.is_linked_in));
    })
}

/// The patch that sends `function` to `stub`.
pub fn patch(function: usize, stub: usize) -> Option<(usize, [u8; NEAR_JUMP])> {
    let mut emitter = Emitter::new(function);
    emitter.branch(Code::Jmp_rel32_64, stub);
    Some((function, emitter.finish()?.try_into().ok()?))
}
