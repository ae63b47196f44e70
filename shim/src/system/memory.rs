//! Mappings of the shim's own, and access to the program's memory.

use super::kernel::{self, File};
use libc::{MAP_ANONYMOUS, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const PAGE: usize = 4096;
pub const CACHE_LINE: usize = 64;
/// User addresses fit in this many bits.
pub const ADDRESS_BITS: u32 = 47;
/// Bytes below `rsp` that a function may use without moving `rsp`.
pub const RED_ZONE: usize = 128;

/// Tables go far from the libraries, whose neighbourhood is needed for code.
static NEXT_TABLE: AtomicUsize = AtomicUsize::new(0x2000_0000_0000);
/// Address space that tables may still take. It is finite only under `ulimit -v`.
static ALLOWANCE: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Under `ulimit -v`, a mapping that is given up bit by bit to make room for the shim's small
/// needs, once the program has taken all the rest: its start, and what is left of it.
static BALLAST: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];
const BALLAST_SIZE: usize = 32 << 20;

/// Tries `map`, and again after dropping ballast. Recording stops while there is still enough of
/// that for the program to go on being translated.
fn with_ballast(length: usize, map: impl Fn() -> Option<usize>) -> Option<usize> {
    map().or_else(|| {
        let left = BALLAST[1]
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(length))
            .ok()?;
        let end = BALLAST[0].load(Relaxed) + left;
        // SAFETY: the ballast is never used, and this part of it is now this thread's.
        unsafe { unmap(end - length..end) };
        if left - length < BALLAST_SIZE / 2 {
            crate::status::stop(stackable_format::Stop::Memory);
        }
        map()
    })
}

/// Maps zeroed, private memory that takes no room until it is written.
pub fn map(hint: usize, length: usize, protection: i32, flags: i32) -> Option<usize> {
    debug_assert_eq!(flags & libc::MAP_FIXED, 0);
    let flags = flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    let arguments = [
        hint,
        length,
        protection as usize,
        flags as usize,
        usize::MAX,
        0,
    ];
    // SAFETY: without MAP_FIXED nothing is replaced.
    unsafe { kernel::call(libc::SYS_mmap, arguments) }.ok()
}

/// Maps part of a file, shared and writable.
pub fn map_file(file: &File, offset: usize, length: usize) -> Option<usize> {
    let (protection, flags) = ((PROT_READ | PROT_WRITE) as usize, libc::MAP_SHARED as usize);
    let arguments = [0, length, protection, flags, file.descriptor(), offset];
    with_ballast(length, || {
        // SAFETY: without MAP_FIXED nothing is replaced.
        unsafe { kernel::call(libc::SYS_mmap, arguments) }.ok()
    })
}

/// Maps writable memory for the shim's bookkeeping.
pub fn map_private(length: usize) -> Option<usize> {
    with_ballast(length, || map_far(length))
}

fn map_far(length: usize) -> Option<usize> {
    let hint = NEXT_TABLE.fetch_add(length.next_multiple_of(2 << 20), Relaxed);
    map(hint, length, PROT_READ | PROT_WRITE, 0)
}

/// Moves the pages of a mapping made by [`map_private`] into one of another length.
///
/// # Safety
/// If it succeeds, nothing may use the old range again.
pub unsafe fn remap(old: Range<usize>, length: usize) -> Option<usize> {
    let new = map_far(length)?;
    let flags = (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) as usize;
    // SAFETY: the caller's promise; and what it replaces was just mapped for that.
    unsafe {
        let moved = kernel::call(libc::SYS_mremap, [old.start, old.len(), length, flags, new]);
        moved.inspect_err(|_| unmap(new..new + length)).ok()
    }
}

/// Like [`map_private`], but within the allowance that leaves the program most of its limit.
pub fn map_table(length: usize) -> Option<usize> {
    ALLOWANCE
        .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(length))
        .ok()?;
    map_far(length)
}

/// The same at exactly `start`.
pub fn map_table_at(start: usize, length: usize) -> Option<usize> {
    let start = map(
        start,
        length,
        PROT_READ | PROT_WRITE,
        libc::MAP_FIXED_NOREPLACE,
    )?;
    ALLOWANCE.fetch_sub(length, Relaxed);
    Some(start)
}

/// Sets the allowance of [`map_table`], and returns how much of it one table may reserve up front.
pub fn allow_for_limits() -> usize {
    const AMPLE: usize = 1 << 36;
    if let Some(limit) = kernel::limit(libc::RLIMIT_AS) {
        ALLOWANCE.store(limit / 3, Relaxed);
        if let Some(start) = map_far(BALLAST_SIZE) {
            BALLAST[0].store(start, Relaxed);
            BALLAST[1].store(BALLAST_SIZE, Relaxed);
        }
        return (limit / 32).min(AMPLE);
    }
    // Where the kernel does not overcommit, even untouched memory is charged for.
    // SAFETY: the probe was just mapped and is never used.
    let probe = map(0, AMPLE, PROT_READ | PROT_WRITE, 0).map(|at| unsafe { unmap(at..at + AMPLE) });
    if probe.is_some() { AMPLE } else { 256 << 20 }
}

/// # Safety
/// Nothing may use the range again.
pub unsafe fn unmap(range: Range<usize>) {
    // SAFETY: the caller's promise.
    let _ = unsafe { kernel::call(libc::SYS_munmap, [range.start, range.len()]) };
}

/// The whole pages around a range.
pub fn pages(range: &Range<usize>) -> Range<usize> {
    range.start & !(PAGE - 1)..range.end.next_multiple_of(PAGE)
}

/// # Safety
/// The protection must allow every use that is still made of the range's pages.
pub unsafe fn protect(range: &Range<usize>, protection: i32) -> bool {
    let range = pages(range);
    let arguments = [range.start, range.len(), protection as usize];
    // SAFETY: the caller's promise.
    unsafe { kernel::call(libc::SYS_mprotect, arguments) }.is_ok()
}

/// # Safety
/// The advice must not discard contents that are still needed.
pub unsafe fn advise(range: &Range<usize>, advice: i32) -> bool {
    let range = pages(range);
    // SAFETY: the caller's promise.
    unsafe {
        kernel::call(
            libc::SYS_madvise,
            [range.start, range.len(), advice as usize],
        )
    }
    .is_ok()
}

/// # Safety
/// The address must be readable, and hold a `T`.
#[inline(always)]
pub unsafe fn read<T: Copy>(address: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address as *const T).read_unaligned() }
}

/// # Safety
/// The address must be writable, and the value right for whoever reads it.
#[inline(always)]
pub unsafe fn write<T: Copy>(address: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { (address as *mut T).write_unaligned(value) }
}

/// # Safety
/// The range must stay readable for as long as the slice is used.
pub unsafe fn bytes(range: Range<usize>) -> &'static [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) }
}

/// Each whole word of a range, counted from its start, with its address.
///
/// # Safety
/// The range must stay readable for as long as the iterator is used.
#[inline(always)]
pub unsafe fn words(range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    (0..range.len() / 8).map(move |index| {
        let address = range.start + index * 8;
        // SAFETY: the caller's promise.
        (address, unsafe { read(address) })
    })
}

/// This thread's callee-saved registers, and its stack pointer. A caller's values are in those
/// registers or in the frames above that pointer.
#[inline(always)]
pub fn callee_saved() -> ([usize; 6], usize) {
    let mut registers = [0usize; 6];
    let rsp: usize;
    // SAFETY: only fills the array.
    unsafe {
        std::arch::asm!(
            "mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12",
            "mov [rax + 24], r13", "mov [rax + 32], r14", "mov [rax + 40], r15",
            "mov rcx, rsp",
            in("rax") &mut registers, out("rcx") rsp,
            options(nostack, preserves_flags),
        );
    }
    (registers, rsp)
}

/// Starts to fetch something that will soon be needed.
#[inline(always)]
pub fn prefetch<T>(item: &T) {
    prefetch_at(std::ptr::from_ref(item).addr())
}

/// The same for any address.
#[inline(always)]
pub fn prefetch_at(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch has no effect but on the cache.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}
