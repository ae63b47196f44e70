//! Diverts each function's entry to its translation, so that calls from native code are watched.

use crate::code::emit::{NEAR_JUMP, Template};
use crate::code::hooks::Hook;
use crate::modules::{Module, elf::Segment};
use crate::system::memory;
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};
use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};
use std::borrow::Cow;
use std::ops::Range;

/// The bytes that a patch replaces.
pub const PATCH: usize = NEAR_JUMP;
/// The room for an entry's stub.
const STUB: usize = 16;
const LONGEST_INSTRUCTION: usize = 15;

/// Patches a module none of whose code is running. On failure it is left as it was.
pub fn patch(module: &mut Module) -> Option<()> {
    if module.segments(libc::PT_GNU_EH_FRAME, 0).next().is_none() {
        // Only a module of data is watched without unwind tables.
        return Some(());
    }
    let cfi = module.cfi()?;
    let starts = (0..cfi.function_count()).filter_map(|number| cfi.start_of(number));
    // Pages that are copied before they are read need not be mapped twice.
    let pages = runs_of_pages(starts);
    let _writable = Writable::new(module, &pages)?;
    let patches = entries(module)?;
    divert(module, &patches)?;
    module.cache.patches = patches;
    Some(())
}

/// The entries that can be patched, in address order, with their own bytes.
fn entries(module: &mut Module) -> Option<Vec<(usize, [u8; PATCH])>> {
    const LOOK_AHEAD: usize = 8;
    let count = module.cfi()?.function_count();
    let mut patches = Vec::with_capacity(count);
    for number in 0..count {
        let cfi = module.cfi()?;
        memory::prefetch_at(cfi.start_of(number + LOOK_AHEAD).unwrap_or(0));
        let (Some(function), next) = (cfi.callable(number), cfi.start_of(number + 1)) else {
            continue;
        };
        let Some(&head) = module
            .code_from(function.start)
            .and_then(<[u8]>::first_chunk)
        else {
            continue;
        };
        if has_room(module, &function, next) && !may_start_with_data(module, &function, head) {
            patches.push((function.start, head));
        }
    }
    Some(patches)
}

/// Makes a stub for each entry, and a jump to it. The module's code must be [`Writable`].
fn divert(module: &mut Module, patches: &[(usize, [u8; PATCH])]) -> Option<()> {
    // A large program has a hundred thousand functions, so each piece is encoded only once.
    let area = module.area.as_mut()?;
    let (first, hook) = (area.next(), area.hook(Hook::Link));
    let stub = Template::new(STUB, |emitter| {
        emitter.skip_red_zone();
        emitter.patchable(Code::Call_rel32_64)
    })?;
    let jump = Template::new(PATCH, |emitter| emitter.patchable(Code::Jmp_rel32_64))?;
    let (mut stubs, mut jumps) = (
        Vec::with_capacity(patches.len() * STUB),
        Vec::with_capacity(patches.len() * PATCH),
    );
    for &(entry, _) in patches {
        let address = first + stubs.len();
        jump.append(&mut jumps, entry, address)?;
        stub.append(&mut stubs, address, hook)?;
    }
    area.append(&stubs)?;
    module.cache.entry_stubs = first..area.next();
    for (patch, jump) in patches.iter().zip(jumps.as_chunks::<PATCH>().0) {
        // SAFETY: the entry lies in an executable segment, and is left with a whole instruction.
        unsafe { memory::write(patch.0, *jump) };
    }
    Some(())
}

/// Puts the original entries back, when no more can be translated.
pub fn unpatch(module: &Module) {
    rewrite(module, module.cache.patches.iter().copied());
}

/// A function shorter than a patch needs padding after it.
fn has_room(module: &Module, function: &Range<usize>, next: Option<usize>) -> bool {
    let is_padding = |instruction: Instruction| {
        matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
            && function.start + PATCH <= function.end.next_multiple_of(16)
    };
    next.is_none_or(|next| function.start + PATCH <= next)
        && (function.len() >= PATCH || module.decode(function.end).is_some_and(is_padding))
}

/// Hand-written code may jump over constants that lie within the reach of a patch.
fn may_start_with_data(module: &Module, function: &Range<usize>, head: [u8; PATCH]) -> bool {
    const SHORT_JUMP: u8 = 0xeb;
    let reach = function.start + PATCH.min(function.len());
    let first = head
        .contains(&SHORT_JUMP)
        .then(|| module.decode(function.start))
        .flatten();
    std::iter::successors(first, |each| module.decode(each.next_ip() as usize))
        .take_while(|each| (each.next_ip() as usize) < reach)
        .any(|each| each.is_jmp_short())
}

/// Writes over the first bytes of some functions. That is quickest in address order.
pub fn rewrite(
    module: &Module,
    changes: impl Iterator<Item = (usize, [u8; PATCH])> + Clone,
) -> Option<()> {
    let pages = runs_of_pages(changes.clone().map(|change| change.0));
    let _writable = Writable::new(module, &pages)?;
    // SAFETY: each change lies in an executable segment, and leaves a whole instruction at a
    // function's entry.
    changes.for_each(|(address, bytes)| unsafe { memory::write(address, bytes) });
    Some(())
}

/// A module's executable segments, which can be written until this is dropped.
struct Writable(Vec<Segment>);

impl Writable {
    /// `pages` are about to be written. One call is cheaper than a fault for each.
    fn new(module: &Module, pages: &[Range<usize>]) -> Option<Writable> {
        let text = Writable(
            module
                .segments(libc::PT_LOAD, libc::PF_X)
                .cloned()
                .collect(),
        );
        // SAFETY: this only adds a permission, and copies pages.
        unsafe {
            let unlock =
                |it: &Segment| memory::protect(&it.range, PROT_READ | PROT_WRITE | PROT_EXEC);
            text.0.iter().all(unlock).then_some(())?;
            pages
                .iter()
                .for_each(|run| _ = memory::advise(run, libc::MADV_POPULATE_WRITE));
        }
        Some(text)
    }
}

impl Drop for Writable {
    fn drop(&mut self) {
        for segment in self.0.iter().filter(|it| it.flags & libc::PF_W == 0) {
            // SAFETY: the loader gave it these permissions.
            unsafe { memory::protect(&segment.range, PROT_READ | PROT_EXEC) };
        }
    }
}

/// The pages that hold some addresses. Each must be copied, and a segment with
/// code may be half data.
fn runs_of_pages(addresses: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for page in addresses.map(|address| memory::pages(&(address..address + PATCH))) {
        match runs.last_mut() {
            Some(run) if (run.start..=run.end).contains(&page.start) => {
                run.end = run.end.max(page.end)
            }
            _ => runs.push(page),
        }
    }
    runs
}

impl Module {
    /// The stub and function of the patched entry whose stub holds `address`.
    pub fn entry_of_stub(&self, address: usize) -> Option<(usize, usize)> {
        let stubs = &self.cache.entry_stubs;
        let index = stubs
            .contains(&address)
            .then(|| (address - stubs.start) / STUB)?;
        Some((stubs.start + index * STUB, self.cache.patches.get(index)?.0))
    }

    pub fn is_patched(&self, entry: usize) -> bool {
        self.cache
            .patches
            .binary_search_by_key(&entry, |patch| patch.0)
            .is_ok()
    }

    fn code_from(&self, address: usize) -> Option<&'static [u8]> {
        self.segments(libc::PT_LOAD, libc::PF_X)
            .find(|segment| segment.range.contains(&address))?;
        self.bytes_from(address)
    }

    /// Its code as it was before any patch, as far as the range stays in one segment.
    pub fn pristine(&self, range: Range<usize>) -> Option<Cow<'static, [u8]>> {
        let code = self.code_from(range.start)?;
        let mut code = Cow::Borrowed(&code[..range.len().min(code.len())]);
        let patches = &self.cache.patches;
        let is_before = |patch: &(usize, _)| patch.0 + PATCH <= range.start;
        let mut first = self.cache.last_patch.get();
        let is_late = patches[..first].last().is_some_and(|last| !is_before(last));
        if is_late || patches.get(first).is_some_and(is_before) {
            first = patches.partition_point(is_before);
            self.cache.last_patch.set(first);
        }
        for (entry, bytes) in patches[first..]
            .iter()
            .take_while(|patch| patch.0 < range.end)
        {
            for (address, &byte) in (*entry..).zip(bytes) {
                if let Some(place) = code.to_mut().get_mut(address.wrapping_sub(range.start)) {
                    *place = byte;
                }
            }
        }
        Some(code)
    }

    /// The first few instructions that run from an address on, through direct jumps.
    pub fn path_from(&self, address: usize) -> impl Iterator<Item = Instruction> {
        const LOOK_AHEAD: usize = 16;
        let next = |each: &Instruction| match each.flow_control() {
            FlowControl::UnconditionalBranch => self.decode(each.near_branch_target() as usize),
            FlowControl::Next => self.decode(each.next_ip() as usize),
            _ => None,
        };
        std::iter::successors(self.decode(address), next).take(LOOK_AHEAD)
    }

    /// The original instruction at an address, if it is a valid one.
    pub fn decode(&self, address: usize) -> Option<Instruction> {
        let code = self.pristine(address..address + LONGEST_INSTRUCTION)?;
        Some(Decoder::with_ip(64, &code, address as u64, DecoderOptions::NONE).decode())
            .filter(|each| !each.is_invalid())
    }
}
