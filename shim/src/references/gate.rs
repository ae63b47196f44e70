//! Gates: points at which watched code does more than store a word, such as calling native code.

use super::{barrier, bulk, counts, lending, sharing};
use crate::code::area;
use crate::code::emit::read_gate_marker;
use crate::code::hooks::Saved;
use crate::frames::stacks;
use crate::system::cells::{Growing, Half, Link, forever};
use crate::system::cold::{aside, direction_is_down};
use crate::system::memory::{self, RED_ZONE};
use crate::thread::{self, Thread};
use stackable_format::doubt;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// What happens beyond a gate. Numbers in the first group are positions among a call's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    None,
    Copies {
        to: u8,
        from: u8,
    },
    Clears {
        length: u8,
    },
    /// It stores a pointer into its first argument at this one, unless either is null.
    StoresEnd {
        slot: u8,
    },
    /// It sends away or shuffles a buffer whose size is the product of two arguments, or one.
    Exports {
        buffer: u8,
        size: u8,
        count: Option<u8>,
    },
    /// It keeps its first argument, and gives it back in a way that cannot be followed.
    Pins,
    Throws,
    StartsThread,
    StartsFiber,
    /// Control may come back in another frame, or on another stack.
    Jumps,
    Unmaps,
    /// The first argument is the number of a system call.
    SystemCall,

    /// `movs` or `stos` of this many bytes, `rcx` times if it repeats.
    StringMove {
        size: u8,
        repeats: bool,
    },
    StringFill {
        size: u8,
        repeats: bool,
    },
    /// The `syscall` instruction.
    KernelEntry,
    /// A store whose addresses are not known; its source, this long, lies above the red zone.
    PinsSpilled {
        size: u8,
    },
    /// The word above the red zone is a return address, and must become the program's own.
    RestoresSpilled,
    /// Watched code is moving to another stack, with arguments or an exception in its registers.
    Switches,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Gate {
    pub effect: Effect,
    /// The arguments that may be kept, one bit each; bit 6 stands for those on the stack.
    pub kept: u8,
    /// The id of the native call, or 0.
    pub call: u16,
}

/// The system calls whose second and third arguments are a buffer to send away.
const SENDS: [libc::c_long; 3] = [libc::SYS_write, libc::SYS_pwrite64, libc::SYS_sendto];
/// No more than this can be written at once, and a bogus length must not take long.
const LONGEST_WRITE: usize = 1 << 31;

pub const STACK_ARGUMENTS: u8 = 1 << 6;

static FIRST_GATE: Link<Gate> = Link::none();
static GATES: Growing<Link<Gate>> = Growing::of_one(&FIRST_GATE);
static GATE_COUNT: Half = Half::new(0);

impl Gate {
    pub fn of(effect: Effect) -> Gate {
        Gate {
            effect,
            kept: 0,
            call: 0,
        }
    }

    /// Gives the gate a number for its marker. The cold lock must be held.
    pub fn register(self) -> u32 {
        let (gates, number) = (&GATES, GATE_COUNT.get());
        if number as usize == gates.length() {
            gates.double(|old, new| {
                old.iter()
                    .zip(new)
                    .for_each(|(old, new)| new.set(old.get()))
            });
        }
        gates.at(number as usize).set(Some(forever(self)));
        GATE_COUNT.set(number + 1);
        number
    }
}

pub extern "C" fn on_gate(_: usize, _: usize, saved: &mut Saved) {
    // SAFETY: the hook returns to a gate marker, in an area.
    let number = read_gate_marker(unsafe { memory::read(saved.return_address) });
    let Some(gate) = number.and_then(|number| GATES.at(number as usize).get()) else {
        return;
    };
    if matches!(gate.effect, Effect::RestoresSpilled) {
        let spilled = saved.slot() + 8 + RED_ZONE;
        // SAFETY: the gate has put a word there.
        return aside(|| unsafe {
            area::original_return(memory::read(spilled)).map_or((), |to| memory::write(spilled, to))
        });
    }
    thread::enter(
        #[inline(always)]
        |thread, local| {
            if !matches!(gate.effect, Effect::PinsSpilled { .. }) {
                barrier::find_stack(thread, local, saved);
            }
            if gate.kept != 0 {
                aside(|| hand_over(thread, gate, saved));
            }
            if apply(thread, gate, saved) {
                local.lose();
            }
        },
    );
}

/// Taints the arguments that native code may keep.
fn hand_over(thread: &mut Thread, gate: &Gate, saved: &Saved) {
    /// Arguments on the stack cannot be counted, so this many words are taken for them.
    const STACK_WORDS: usize = 8;
    let (stack, rsp) = (thread.stack, saved.slot());
    let harmless = [
        libc::SYS_futex,
        libc::SYS_getrandom,
        libc::SYS_gettid,
        libc::SYS_statx,
    ];
    if gate.effect == Effect::SystemCall && harmless.contains(&(saved.rdi as libc::c_long)) {
        return;
    }
    let mut doubts = doubt::NATIVE_REACH;
    if gate.effect == Effect::StartsThread {
        doubts |= doubt::SHARED;
    }
    let in_registers = saved
        .arguments()
        .into_iter()
        .enumerate()
        .filter(|(index, _)| gate.kept >> index & 1 != 0);
    let first = rsp + 8 + RED_ZONE + 8;
    let end = if gate.kept & STACK_ARGUMENTS != 0 {
        (first + STACK_WORDS * 8).min(stack.base_slot.get())
    } else {
        first
    };
    // SAFETY: between the stack pointer and a running frame.
    for (_, value) in in_registers.chain(unsafe { memory::words(first..end) }) {
        if let Some(object) = counts::target(value).filter(|object| !object.is_dead()) {
            sharing::spread(object, doubts, gate.call);
            if object.doubts.0.fetch_or(doubt::HANDED, Relaxed) & doubt::HANDED == 0 {
                object.native_call.set(gate.call);
            }
        }
        if stack.holds(value, rsp) {
            lending::lend(stack, rsp, value, doubts, gate.call);
        }
    }
}

#[inline(always)]
fn span(start: usize, length: usize) -> Range<usize> {
    start..start.saturating_add(length)
}

/// How far below its pointer a string instruction starts, and how many bytes it covers.
#[inline(always)]
fn string_extent(saved: &Saved, size: u8, repeats: bool) -> (usize, usize) {
    let length = usize::from(size).saturating_mul(if repeats { saved.rcx } else { 1 });
    (
        if direction_is_down() {
            length.saturating_sub(size.into())
        } else {
            0
        },
        length,
    )
}

/// Models the gate's effect. Returns whether control may go on somewhere unexpected.
#[inline(always)]
fn apply(thread: &mut Thread, gate: &Gate, saved: &Saved) -> bool {
    let rsp = saved.slot();
    let argument = |position: u8| saved.argument(position);
    let mut copy = None;
    match gate.effect {
        Effect::Copies { to, from } => copy = Some((argument(to), argument(from), saved.rdx)),
        Effect::StringMove { size, repeats } => {
            let (below, length) = string_extent(saved, size, repeats);
            copy = Some((
                saved.rdi.wrapping_sub(below),
                saved.rsi.wrapping_sub(below),
                length,
            ));
        }
        Effect::Clears { length } => bulk::clear(thread, rsp, span(saved.rdi, argument(length))),
        Effect::KernelEntry if !SENDS.contains(&(saved.rax as libc::c_long)) => {}
        Effect::None | Effect::SystemCall => {}
        _ => return aside(|| apply_rare(thread, gate, saved)),
    }
    if let Some((to, from, length)) = copy {
        // SAFETY: the program is about to copy just that.
        unsafe { bulk::copy(thread, rsp, to, from, length) };
    }
    false
}

fn apply_rare(thread: &mut Thread, gate: &Gate, saved: &Saved) -> bool {
    let rsp = saved.slot();
    let argument = |position: u8| saved.argument(position);
    let mut pin = |value| {
        counts::target(value)
            .into_iter()
            .for_each(|object| counts::pin(thread, object, gate.call))
    };
    match gate.effect {
        Effect::Pins | Effect::Throws => pin(saved.rdi),
        Effect::Switches => {
            pin(saved.rax);
            saved
                .arguments()
                .into_iter()
                .filter_map(counts::target)
                .for_each(|object| sharing::spread(object, doubt::SHARED, 0));
        }
        Effect::StoresEnd { slot } if argument(slot) != 0 && saved.rdi != 0 => {
            bulk::store(thread, rsp, argument(slot), saved.rdi);
        }
        Effect::Exports {
            buffer,
            size,
            count,
        } => {
            let length = argument(size).saturating_mul(count.map_or(1, argument));
            bulk::export(
                thread,
                rsp,
                span(argument(buffer), length.min(LONGEST_WRITE)),
                gate.call,
            );
        }
        Effect::KernelEntry => bulk::export(
            thread,
            rsp,
            span(saved.rsi, saved.rdx.min(LONGEST_WRITE)),
            0,
        ),
        Effect::StringFill { size, repeats } => {
            let (below, length) = string_extent(saved, size, repeats);
            bulk::fill(
                thread,
                rsp,
                span(saved.rdi.wrapping_sub(below), length),
                if size == 8 { saved.rax } else { 0 },
            );
        }
        // SAFETY: the gate has put that many bytes there.
        Effect::PinsSpilled { size } => unsafe {
            bulk::pin_values(thread, span(rsp + 8 + RED_ZONE, size.into()), 0)
        },
        Effect::Unmaps if saved.rsi <= 1 << 31 => {
            stacks::abandon_within(span(saved.rdi, saved.rsi));
            bulk::clear(thread, rsp, span(saved.rdi, saved.rsi));
        }
        Effect::StartsThread => sharing::note_thread(),
        Effect::StartsFiber => sharing::note_fiber(),
        _ => {}
    }
    matches!(gate.effect, Effect::Jumps | Effect::Throws)
}
