//! Lets regions stand in for the diverted entries of heaps and collectors. A program's own pools
//! are part of its logic, and always run.

use super::catalogue::{Action, Kind};
use super::entry::Entry;
use super::serve::{self, Call};
use super::thunk::Registers;
use super::{collector, events};
use crate::frames::walk::Start;
use crate::objects::record::traits::{POINTER_FREE, SPACED};
use crate::regions::{self, calls};
use crate::system::memory;
use crate::thread;

/// What must be known of an entry besides its [`Action`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    None,
    /// Its blocks have the usual alignment, and no type, flags or heap of the caller's choice.
    Plain,
    /// The same if the kind in its second argument is one of the collector's own two.
    OfKind,
    /// The same as `Plain`, but for the alignment in its second argument.
    Aligned(Alignment),
    /// It reallocates, to the alignment in its third argument.
    Realigns(Alignment),
    /// It reallocates, and takes null for a block.
    Moves,
    /// It reallocates in place, or returns null.
    Expands,
    /// It makes a weak link to the object in this argument.
    Links(u8),
    /// These only answer: with a block's size, with its start, that it is one, or with the argument.
    Size,
    Base,
    Owns,
    Checks,
    /// It returns a block's kind, and stores its size at its second argument unless that is null.
    Describes,
    /// It reads or changes a mark bit. To a collector, all of a region is marked for good.
    Marks,
}

/// How an argument gives an alignment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alignment {
    Bytes,
    /// As jemalloc's flags do: its logarithm is in the low bits.
    Flags,
}

/// Those bits, and the one that asks for zeros. The others choose an arena or a cache.
const ALIGNMENT_FLAGS: usize = 0x3f;
const ZERO_FLAG: usize = 0x40;

impl Alignment {
    fn of(self, argument: usize) -> usize {
        match self {
            Alignment::Bytes => argument,
            Alignment::Flags => 1 << (argument & ALIGNMENT_FLAGS),
        }
    }
}

impl Service {
    pub fn of(symbol: &str) -> Service {
        let prefixes = ["GC_", "je_", "_rjem_", "mi_", "tc_"];
        let name = prefixes.iter().find_map(|it| symbol.strip_prefix(it));
        match name.unwrap_or(symbol).trim_end_matches("_ignore_off_page") {
            "malloc" | "calloc" | "zalloc" | "malloc_atomic" | "malloc_many" => Service::Plain,
            "new" | "newarray" | "_Znwm" | "_Znam" => Service::Plain,
            "malloc_aligned" | "zalloc_aligned" => Service::Aligned(Alignment::Bytes),
            "mallocx" => Service::Aligned(Alignment::Flags),
            "realloc_aligned" | "rezalloc_aligned" => Service::Realigns(Alignment::Bytes),
            "rallocx" => Service::Realigns(Alignment::Flags),
            "malloc_kind" | "malloc_kind_global" => Service::OfKind,
            "generic_malloc" | "generic_malloc_many" => Service::OfKind,
            "realloc" | "reallocarray" => Service::Moves,
            "expand" | "_expand" => Service::Expands,
            "register_disappearing_link" | "toggleref_add" => Service::Links(0),
            "general_register_disappearing_link" | "register_long_link" => Service::Links(1),
            "size" | "sallocx" | "usable_size" | "malloc_size" | "malloc_usable_size" => {
                Service::Size
            }
            "base" => Service::Base,
            "is_heap_ptr" => Service::Owns,
            "is_visible" => Service::Checks,
            "get_kind_and_size" => Service::Describes,
            "is_marked" | "set_mark_bit" | "clear_mark_bit" => Service::Marks,
            _ => Service::None,
        }
    }
}

/// Returns whether the call has been dealt with. The allocator is never shown an object in a region,
/// even after the recording has ended.
#[inline(never)]
pub fn serve(entry: &Entry, registers: &mut Registers, caller: Start) -> bool {
    if entry.action == Action::DropsRoots {
        registers.call(entry, entry.original, caller);
        regions::show_collector_again();
        return true;
    }
    let call = Call {
        entry,
        caller,
        arguments: registers.arguments,
        is_inner: false,
    };
    let before = registers.other_results(entry);
    let result = match entry.allocator.kind {
        Kind::Pool => None,
        _ => with_object(&call, registers).or_else(|| allocate(&call)),
    };
    if let Some(result) = result {
        registers.rax = result;
        registers.clear_changed(entry, before);
    } else if entry.action == Action::Asks {
        registers.call(entry, entry.original, caller);
    }
    result.is_some() || entry.action == Action::Asks
}

fn is_collectors_own(call: &Call) -> bool {
    call.entry.allocator.kind == Kind::Collector && serve::is_inner(call.entry, call.caller)
}

/// The result of a call that is about an object in a region.
fn with_object(call: &Call, registers: &mut Registers) -> Option<usize> {
    let entry = call.entry;
    let address = match entry.service {
        Service::Links(position) => call.argument(Some(position)),
        _ => call.argument(entry.arguments.block),
    };
    // To the collector itself, regions are static data. It asks nothing else about those, so
    // another call that returns to it is the tail call of one of the program's callbacks.
    let takes_any = matches!(
        entry.service,
        Service::Base | Service::Owns | Service::Checks
    );
    if !regions::hold(address) || takes_any && is_collectors_own(call) {
        return None;
    }
    let (size, tenant) = (call.size(), || regions::tenant(address));
    Some(match (entry.action, entry.service) {
        // It is never collected, so the link never has to go.
        (Action::Keeps(arguments), _) => {
            collector::keep_arguments(call, arguments);
            0
        }
        (Action::Resize, _) | (_, Service::Size) => calls::size(address),
        (_, Service::Base) => tenant().map_or(0, |object| object.start),
        (_, Service::Owns | Service::Marks) => 1,
        (_, Service::Describes) => {
            if call.arguments[1] != 0 {
                // SAFETY: the caller passed a place for the size.
                unsafe { memory::write(call.arguments[1], calls::size(address)) };
            }
            // The normal kind is 1, and the pointer-free one 0.
            regions::is_scanned(address).into()
        }
        (_, Service::Checks) => address,
        (_, Service::Expands) => 0,
        (Action::Realloc, service) if size != 0 => {
            let mut elsewhere = || {
                let block = entry.arguments.block.map(usize::from);
                block.inspect(|&position| registers.arguments[position] = 0);
                call.forward(registers);
                registers.rax
            };
            let elsewhere = (service == Service::Moves).then_some(&mut elsewhere as _);
            match service {
                Service::Realigns(given) => {
                    calls::realign(call.caller, address, size, given.of(call.arguments[2]))
                }
                _ => calls::reallocate(call.caller, address, size, elsewhere),
            }
        }
        _ => {
            calls::free(call.caller, address);
            0
        }
    })
}

fn allocate(call: &Call) -> Option<usize> {
    let entry = call.entry;
    let is_plain = match entry.service {
        Service::Plain | Service::Aligned(Alignment::Bytes) => true,
        Service::Aligned(Alignment::Flags) => {
            call.arguments[1] as u32 as usize & !(ALIGNMENT_FLAGS | ZERO_FLAG) == 0
        }
        Service::OfKind => matches!(call.arguments[1] as libc::c_int, 0 | 1),
        Service::Moves => call.argument(entry.arguments.block) == 0,
        _ => false,
    };
    (is_plain && !is_collectors_own(call)).then_some(())?;
    let (mut block, out) = (
        call.block(0, call.size()),
        call.argument(entry.arguments.out),
    );
    if entry.allocator.kind == Kind::Collector && block.traits & POINTER_FREE == 0 {
        collector::root_adder()?;
    }
    if out != 0 {
        // It is a batch of one, whose size is the whole block's.
        block.traits &= !SPACED;
    }
    let alignment = match entry.service {
        Service::Aligned(given) => given.of(call.arguments[1]),
        _ => calls::ALIGNMENT,
    };
    let start = calls::allocate(call.caller, block.size, alignment, block.traits)?;
    if out != 0 {
        // SAFETY: the caller passed a place for the list.
        unsafe { memory::write(out, start) };
        thread::enter(|thread, local| events::stored(thread, local, call, out, start));
    }
    Some(start)
}
