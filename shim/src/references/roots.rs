//! Where the scan at exit starts, and which memory it may read.

use crate::frames::stacks;
use crate::frames::walk::Start;
use crate::modules::next::Next;
use crate::program;
use crate::system::kernel::{self, File};
use crate::system::memory::{self, PAGE};
use crate::thread::{self, Thread};
use stackable_format::Role;
use std::ops::Range;

/// The private, readable mappings of the process, in address order.
pub struct Readable(Vec<Range<usize>>);

impl Readable {
    pub fn now() -> Option<Readable> {
        let file = File::open(b"/proc/thread-self/maps", libc::O_RDONLY).ok()?;
        let (mut text, mut buffer) = (Vec::new(), vec![0; 16 * PAGE]);
        while let length @ 1.. = file.read(&mut buffer).ok()? {
            text.extend_from_slice(&buffer[..length]);
        }
        Some(Self::parse(&String::from_utf8_lossy(&text)))
    }

    fn parse(maps: &str) -> Readable {
        let mapping = |line: &str| {
            let (start, rest) = line.split_once('-')?;
            let (end, rest) = rest.split_once(' ')?;
            let range =
                usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
            // A shared mapping may reach past its file's end.
            (rest.starts_with('r') && rest.get(3..4) == Some("p")).then_some(range)
        };
        Readable(maps.lines().filter_map(mapping).collect())
    }

    pub fn mappings(&self) -> &[Range<usize>] {
        &self.0
    }

    fn parts(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.0.partition_point(|mapping| mapping.end <= range.start);
        let overlapping = self.0[first..]
            .iter()
            .take_while(move |mapping| mapping.start < range.end);
        overlapping.map(move |mapping| mapping.start.max(range.start)..mapping.end.min(range.end))
    }

    /// Visits the aligned words of a range that can be read, with their addresses.
    pub fn each_word(&self, range: Range<usize>, mut visit: impl FnMut(usize, usize)) {
        for part in self.parts(range.start.next_multiple_of(8)..range.end) {
            each_used_part(part, |used| {
                // SAFETY: it was readable just now, and other threads' frees wait for the scan.
                unsafe { memory::words(used) }.for_each(|(address, value)| visit(address, value));
            });
        }
    }

    pub fn word(&self, address: usize) -> usize {
        let mut word = 0;
        self.each_word(address..address.saturating_add(8), |_, value| word = value);
        word
    }
}

/// Of a huge range, only the pages that are in memory or in swap: the others hold zeros, or what
/// their file holds.
fn each_used_part(range: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
    const HUGE: usize = 1 << 20;
    const PRESENT_OR_SWAPPED: u64 = 3 << 62;
    let pages = memory::pages(&range);
    let states = (range.len() >= HUGE)
        .then(|| kernel::page_states(&pages))
        .flatten();
    let Some(states) = states else {
        return visit(range);
    };
    for (page, state) in pages.step_by(PAGE).zip(states) {
        if state & PRESENT_OR_SWAPPED != 0 {
            visit(page.max(range.start)..(page + PAGE).min(range.end));
        }
    }
}

pub struct Root {
    pub range: Range<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// Frames that are running.
    Frames,
    /// It may hold glibc's pointers to the headers of free chunks.
    NearAllocator,
    /// It may hold the data of an allocator that is linked in, and that allocator's objects.
    WithAllocator,
    /// The first word of a block without a header, which may still be its free list's link.
    Link,
    /// The frames of `exit` itself. They hold the program's saved registers, among much that ended
    /// frames left behind, so they keep only what a running frame may still hold.
    Exiting,
}

/// The call that is ending the process, and the registers beneath it.
pub struct Exit {
    pub call: Start,
    pub registers: [usize; 6],
    pub rsp: usize,
}

/// Globals, thread-locals and running frames; never dead stack, or the shim's or allocator's data.
pub fn all(thread: &Thread, exit: &Exit, readable: &Readable) -> Vec<Root> {
    let mut roots = program::with(|program| {
        let modules = program
            .modules
            .iter()
            .filter(|module| !matches!(module.role, Role::Shim | Role::Allocator));
        let data = modules.flat_map(|module| {
            let kind = if module.role == Role::Runtime {
                Kind::NearAllocator
            } else if program.allocators.lies_in(module) {
                Kind::WithAllocator
            } else {
                Kind::Plain
            };
            module
                .segments(libc::PT_LOAD, libc::PF_W)
                .map(move |data| Root {
                    range: data.range.clone(),
                    kind,
                })
        });
        data.collect::<Vec<Root>>()
    })
    .unwrap_or_default();
    let of_thread_locals = match roots.iter().any(|root| root.kind == Kind::WithAllocator) {
        true => Kind::WithAllocator,
        false => Kind::Plain,
    };
    let mut add = |range, kind| roots.push(Root { range, kind });

    for identity in thread::living() {
        thread_locals(identity.pointer.get(), readable)
            .into_iter()
            .for_each(|range| add(range, of_thread_locals));
    }
    let in_program = |call: &Start| !matches!(call.site().role, Some(Role::Runtime | Role::Shim));
    let outermost = exit.call.calls().last().unwrap_or(exit.call);
    let innermost = exit.call.calls().find(in_program).unwrap_or(outermost);
    add(innermost.slot()..outermost.slot(), Kind::Frames);
    // If `main` has returned, the only such frame is the entry point's.
    if innermost.slot() != outermost.slot() {
        let registers = exit.registers.as_ptr_range();
        add(exit.rsp..innermost.slot(), Kind::Exiting);
        add(
            registers.start as usize..registers.end as usize,
            Kind::Exiting,
        );
    }
    for stack in stacks::all()
        .into_iter()
        .filter(|stack| stack.id != thread.stack.id)
    {
        add(stack.top_slot()..stack.base_slot.get(), Kind::Frames);
    }
    roots
}

/// A thread's static thread-locals with its control block, and its vector of dynamic ones.
fn thread_locals(pointer: usize, readable: &Readable) -> [Range<usize>; 2] {
    static STATIC_INFO: Next = Next::new("_dl_get_tls_static_info");
    static CONTROL_SIZE: Next = Next::new("_thread_db_sizeof_pthread");
    let (mut size, mut alignment, mut control) = (0usize, 0usize, 0);
    if STATIC_INFO.address() != 0 && CONTROL_SIZE.address() != 0 {
        // SAFETY: glibc keeps both, with these types, for debuggers and sanitizers.
        unsafe {
            STATIC_INFO.function::<extern "C" fn(&mut usize, &mut usize)>()(
                &mut size,
                &mut alignment,
            );
            control = memory::read::<u32>(CONTROL_SIZE.address()) as usize;
        }
    }
    // The control block's second word points to a vector of pairs, with its length in the pair
    // before.
    let vector = readable.word(pointer + 8);
    let length = readable.word(vector.saturating_sub(16)).min(1 << 16);
    [
        (pointer + control).saturating_sub(size)..pointer + control,
        vector..vector.saturating_add((length + 1) * 16),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guard_pages_are_stepped_over() {
        let readable = Readable::parse(
            "1000-2000 rw-p 0 0:0 0 [heap]\n2000-3000 ---p 0 0:0 0\n3000-5000 r--p 0 0:0 0 /a-b c\n",
        );
        assert_eq!(
            readable.parts(0x1800..0x4000).collect::<Vec<_>>(),
            [0x1800..0x2000, 0x3000..0x4000]
        );
        assert_eq!(readable.parts(0x2000..0x3000).count(), 0);
    }
}
