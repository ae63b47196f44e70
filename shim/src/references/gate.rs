//! Gates: points at which watched code does more than store a word, such as calling native code.

use super::{barrier, bulk, counts, lending, sharing};
use crate::code::area;
use crate::code::emit::read_gate_marker;
use crate::code::hooks::{Hook, Saved};
use crate::frames::stacks;
use crate::objects::{shadow, witness};
use crate::system::cells::{Growing, Half, Link, forever};
use crate::system::cold::{aside, direction_is_down};
use crate::system::memory::{self, ADDRESS_BITS, RED_ZONE};
use crate::thread::{self, Thread};
use stackable_format::doubt;
use std::ops::Range;

/// What happens beyond a gate. Numbers in the first group are positions among a call's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    None,
    Copies {
        to: u8,
        from: u8,
    },
    /// The same as `memcpy`, in units of 4 bytes.
    CopiesWide,
    Clears {
        length: u8,
    },
    /// It stores a pointer into its first argument at this one, unless either is null.
    StoresEnd {
        slot: u8,
    },
    /// It sends away a buffer whose size is the product of two arguments, or one.
    Exports {
        buffer: u8,
        size: u8,
        count: Option<u8>,
    },
    Throws,
    /// A thread will be unwound, and then jump back to its start.
    EndsThread,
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
    /// The arguments that may be kept, one bit each; and the words of those on the stack.
    pub kept: u8,
    pub stack_words: u8,
    /// The position of a `printf` format, which tells how many of those arguments there are.
    pub format: Option<u8>,
    /// It leads to native code other than the runtime's.
    pub opaque: bool,
    /// The id of the native call, or 0.
    pub call: u16,
}

/// The system calls whose second and third arguments are a buffer to send away.
const SENDS: [libc::c_long; 3] = [libc::SYS_write, libc::SYS_pwrite64, libc::SYS_sendto];
/// No more than this can be written at once, and a bogus length must not take long.
const LONGEST_WRITE: usize = 1 << 31;

static FIRST_GATE: Link<Gate> = Link::none();
static GATES: Growing<Link<Gate>> = Growing::of_one(&FIRST_GATE);
static GATE_COUNT: Half = Half::new(0);

impl Gate {
    pub fn of(effect: Effect) -> Gate {
        Gate {
            effect,
            kept: 0,
            stack_words: 0,
            opaque: false,
            format: None,
            call: 0,
        }
    }

    /// The hook that it calls. Those of the commonest gates start with a glance.
    pub fn hook(self) -> Hook {
        match self.effect {
            _ if self.kept | self.stack_words != 0 || self.opaque => Hook::Gate,
            Effect::Copies { to: 0, from: 1 } => Hook::Copy,
            Effect::Clears { length: 2 } => Hook::Fill,
            Effect::StringMove {
                size: 8,
                repeats: true,
            } => Hook::CopyWords,
            Effect::StringFill {
                size: 8,
                repeats: true,
            } => Hook::FillWords,
            _ => Hook::Gate,
        }
    }

    /// Gives the gate a number for its marker. The cold lock must be held.
    pub fn register(self) -> u32 {
        let number = GATE_COUNT.get();
        GATES.put(number as usize, forever(self));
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
            if gate.kept | gate.stack_words != 0 || gate.opaque {
                aside(|| lending::hand_over(thread, gate, saved));
            }
            let is_lost = apply(thread, gate, saved);
            witness::record(thread, saved.call());
            if is_lost {
                local.lose();
            }
        },
    );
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
        Effect::CopiesWide => copy = Some((saved.rdi, saved.rsi, saved.rdx.saturating_mul(4))),
        Effect::StringMove { size, repeats } => {
            let (below, length) = string_extent(saved, size, repeats);
            copy = Some((
                saved.rdi.wrapping_sub(below),
                saved.rsi.wrapping_sub(below),
                length,
            ));
        }
        Effect::Clears { length } => {
            _ = bulk::clear(thread, thread.stack, rsp, span(saved.rdi, argument(length)))
        }
        Effect::StringFill { size, repeats } => {
            let (below, length) = string_extent(saved, size, repeats);
            let value = if size == 8 { saved.rax } else { 0 };
            bulk::fill(
                thread,
                rsp,
                span(saved.rdi.wrapping_sub(below), length),
                value,
            );
        }
        Effect::KernelEntry if !SENDS.contains(&(saved.rax as libc::c_long)) => {}
        Effect::None | Effect::SystemCall => {}
        _ => return aside(|| apply_rare(thread, gate, saved)),
    }
    if let Some((to, from, length)) = copy {
        // SAFETY: the program is about to copy just that.
        unsafe { bulk::copy(thread, thread.stack, rsp, to, from, length) };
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
        Effect::Throws => pin(saved.rdi),
        Effect::Switches => {
            pin(saved.rax);
            saved
                .arguments()
                .into_iter()
                .filter_map(counts::target)
                .for_each(|object| sharing::spread(object, doubt::SHARED.into(), 0));
        }
        Effect::StoresEnd { slot } if argument(slot) != 0 && saved.rdi != 0 => {
            barrier::store_slowly(thread, thread.stack, rsp, argument(slot), saved.rdi);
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
        // SAFETY: the gate has put that many bytes there.
        Effect::PinsSpilled { size } => unsafe {
            bulk::pin_values(thread, span(rsp + 8 + RED_ZONE, size.into()), 0)
        },
        Effect::Unmaps if saved.rsi <= 1 << ADDRESS_BITS => {
            stacks::abandon_within(span(saved.rdi, saved.rsi));
            shadow::shadowed_parts(&span(saved.rdi, saved.rsi))
                .for_each(|part| _ = bulk::clear(thread, thread.stack, rsp, part));
        }
        Effect::EndsThread => {
            if gate.kept != 0 {
                pin(saved.rdi);
            }
            sharing::note_unseen_jumps();
        }
        Effect::StartsThread => {
            // The new thread has its argument in a register, for who knows how long.
            let kept = (0..6).filter(|position| gate.kept >> position & 1 != 0);
            kept.map(argument).for_each(pin);
            sharing::note_thread();
        }
        Effect::StartsFiber => {
            let at = saved.rdi + std::mem::offset_of!(libc::ucontext_t, uc_stack);
            // SAFETY: `makecontext` is about to read it.
            let stack: libc::stack_t = unsafe { memory::read(at) };
            stacks::note_fiber_memory(span(stack.ss_sp as usize, stack.ss_size));
            sharing::note_fiber();
        }
        _ => {}
    }
    matches!(
        gate.effect,
        Effect::Jumps | Effect::Throws | Effect::EndsThread
    )
}
