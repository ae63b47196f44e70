//! Executable memory within a 32-bit displacement of a module.
//!
//! ```text
//! | unwind table | hook trampolines | translations ->          <- stubs and gates |
//! ```

use super::emit::{self, Emitter};
use super::hooks::{Hook, Trampolines};
use super::unwind_table;
use crate::system::cells::{Half, Word};
use crate::system::memory::{self, PAGE};
use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Release};

const MOST_AREAS: usize = 4096;

/// The start and end of every area, for readers that can take no lock. A free place holds zeros.
static AREAS: [[Word; 2]; MOST_AREAS] = [const { [Word::new(0), Word::new(0)] }; MOST_AREAS];
static PLACES_USED: Half = Half::new(0);

pub fn all() -> impl Iterator<Item = Range<usize>> {
    let used = AREAS.iter().take(PLACES_USED.get() as usize);
    used.map(|[start, end]| start.get()..end.get())
        .filter(|range| range.start != 0 && !range.is_empty())
}

/// The area that holds `address`. It starts with its `.eh_frame_hdr`.
pub fn holding(address: usize) -> Option<Range<usize>> {
    all().find(|range| range.contains(&address))
}

/// The program's own return address, if `address` is a return marker that stands for one.
pub fn original_return(address: usize) -> Option<usize> {
    holding(address).filter(|area| address + emit::RETURN_MARKER <= area.end)?;
    // SAFETY: an area is readable throughout.
    let distance = emit::read_return_marker(unsafe { memory::read(address) })?;
    Some(address.wrapping_add_signed(distance))
}

pub struct Area {
    pub range: Range<usize>,
    room: Range<usize>,
    trampolines: &'static Trampolines,
    place: &'static [Word; 2],
}

impl Area {
    pub fn near(
        module: &Range<usize>,
        size: usize,
        trampolines: &'static Trampolines,
    ) -> Option<Area> {
        let size = size.next_multiple_of(PAGE);
        let number = AREAS.iter().position(|place| place[0].get() == 0)?;
        let start = map_near(module, size)?;
        let range = start..start + size;
        let mut area = Area {
            room: range.clone(),
            range,
            trampolines,
            place: &AREAS[number],
        };
        area.append(&unwind_table::build(size))?;
        area.append(&trampolines.code)?;
        area.place[0].set(start);
        area.place[1].set(start + size);
        PLACES_USED.set(PLACES_USED.get().max(number as u32 + 1));
        Some(area)
    }

    /// The address of this area's trampoline for a hook.
    pub fn hook(&self, hook: Hook) -> usize {
        self.range.start + unwind_table::SIZE + self.trampolines.offset(hook)
    }

    /// Where the next translation goes.
    pub fn next(&self) -> usize {
        self.room.start
    }

    pub fn append(&mut self, code: &[u8]) -> Option<usize> {
        let start = self.room.start;
        self.room.start = Some(start + code.len()).filter(|&end| end <= self.room.end)?;
        self.write(start, code);
        Some(start)
    }

    /// Builds a piece of at most `size` bytes at the far end, and returns its address.
    pub fn stub(&mut self, size: usize, build: impl FnOnce(&mut Emitter, &Area)) -> Option<usize> {
        let start = self
            .room
            .end
            .checked_sub(size.next_multiple_of(8))
            .filter(|&at| at >= self.room.start)?;
        let mut emitter = Emitter::new(start);
        build(&mut emitter, self);
        let code = emitter.finish().filter(|code| code.len() <= size)?;
        self.room.end = start;
        self.write(start, &code);
        Some(start)
    }

    fn write(&mut self, start: usize, code: &[u8]) {
        // SAFETY: callers have just taken these bytes from the room, so nothing runs them yet.
        unsafe { std::ptr::copy_nonoverlapping(code.as_ptr(), start as *mut u8, code.len()) }
    }

    /// Redirects a branch made by [`Emitter::patchable`], which other threads may be running.
    pub fn redirect(&mut self, field: usize, target: usize) {
        assert!(self.range.contains(&field) && emit::reaches(field, target));
        let distance = target.wrapping_sub(field + 4) as u32;
        if field.is_multiple_of(4) {
            // SAFETY: an aligned field inside this area.
            return unsafe { AtomicU32::from_ptr(field as _) }.store(distance, Release);
        }
        // SAFETY: inside this area. One store within a cache line is atomic on x86-64, but Rust's
        // atomics must be aligned.
        unsafe {
            std::arch::asm!("mov [{}], {:e}", in(reg) field, in(reg) distance, options(nostack))
        }
    }

    /// Replaces the start of a stub, which other threads may be running, with a jump. The stub's
    /// first instruction must be as long as the jump.
    pub fn replace_with_jump(&mut self, stub: usize, target: usize) {
        assert!(self.range.contains(&stub) && stub.is_multiple_of(8));
        let mut emitter = Emitter::new(stub);
        emitter.branch(iced_x86::Code::Jmp_rel32_64, target);
        let Some(jump) = emitter.finish() else { return };
        // SAFETY: an aligned word inside this area.
        unsafe {
            let mut word: [u8; 8] = memory::read(stub);
            word[..jump.len()].copy_from_slice(&jump);
            AtomicU64::from_ptr(stub as _).store(u64::from_le_bytes(word), Release);
        }
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        self.place[1].set(0);
        self.place[0].set(0);
        // SAFETY: an area is dropped only once its module is unloaded.
        unsafe { memory::unmap(self.range.clone()) }
    }
}

/// Tries the kernel's own choice, then below the module, then above it. Above, it starts at the far
/// end, because an executable's heap grows upward from its last segment.
fn map_near(module: &Range<usize>, size: usize) -> Option<usize> {
    const REACH: usize = (2 << 30) - (1 << 20);
    const LOWEST: usize = 1 << 20;
    let protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    let window = module.end.saturating_sub(REACH).max(LOWEST)..module.start + REACH;
    let fits = |start: &usize| window.start <= *start && start + size <= window.end;

    let chosen = memory::map(0, size, protection, 0)?;
    if fits(&chosen) {
        return Some(chosen);
    }
    // SAFETY: just mapped, and never used.
    unsafe { memory::unmap(chosen..chosen + size) };
    let downward = |from: usize| {
        let step = size.max(4 << 20);
        std::iter::successors(from.checked_sub(size), move |start| start.checked_sub(step))
            .map(|start| start & !(PAGE - 1))
            .take_while(fits)
    };
    downward(module.start)
        .chain(downward(window.end))
        .find_map(|start| memory::map(start, size, protection, libc::MAP_FIXED_NOREPLACE))
}
