//! Stands between a diverted entry's caller and its original, unnoticed by either.
//!
//! A stub pushes the [`Entry`] above the caller's return address and jumps here. With `VECTORS`,
//! the original gets every register as the caller set it, and the caller as the original left it.

use super::entry::Entry;
use super::serve::serve;
use crate::frames::walk::Start;
use std::arch::naked_asm;
use std::mem::MaybeUninit;

#[repr(C, align(16))]
pub struct Registers {
    vectors: [MaybeUninit<u128>; 16],
    /// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
    pub arguments: [usize; 6],
    pub rax: usize,
    others: [usize; 2],
}

/// The words of arguments on the stack that an original is given.
pub const STACK_WORDS: u8 = 2;

/// Moves every register to or from the [`Registers`] at `$base`.
macro_rules! transfer {
    (store $base:literal) => {
        concat!(
            transfer!(@general "mov [", $base, " + 256 + 8 * .Lat], \\register"),
            transfer!(@vectors "movaps [", $base, " + 16 * \\n], xmm\\n"),
        )
    };
    (load $base:literal) => {
        concat!(
            transfer!(@general "mov \\register, [", $base, " + 256 + 8 * .Lat]"),
            transfer!(@vectors "movaps xmm\\n, [", $base, " + 16 * \\n]"),
        )
    };
    (@general $($text:literal),*) => {
        concat!(
            ".set .Lat, 0\n.irp register, rdi,rsi,rdx,rcx,r8,r9,rax,r10,r11\n",
            $($text,)*
            "\n.set .Lat, .Lat + 1\n.endr\n",
        )
    };
    (@vectors $($text:literal),*) => {
        concat!(
            ".if {vectors}\n.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n",
            $($text,)*
            "\n.endr\n.endif\n",
        )
    };
}

pub fn address(is_linked_in: bool) -> usize {
    match is_linked_in {
        true => enter::<1> as *const () as usize,
        false => enter::<0> as *const () as usize,
    }
}

#[unsafe(naked)]
unsafe extern "C" fn enter<const VECTORS: u8>() {
    extern "C" fn entered(registers: &mut Registers, entry: &Entry, slot: usize, rbp: usize) {
        // SAFETY: they are the return slot and the `rbp` of the call of the entry.
        serve(entry, registers, unsafe { Start::new(slot, rbp) });
    }
    naked_asm!(
        ".cfi_startproc",
        ".cfi_def_cfa_offset 16",
        "push rbp",
        ".cfi_def_cfa_offset 24",
        ".cfi_offset rbp, -24",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, {size}",
        "and rsp, -16",
        transfer!(store "rsp"),
        "mov rdi, rsp",
        "mov rsi, [rbp + 8]",
        "lea rdx, [rbp + 16]",
        "mov rcx, [rbp]",
        "call {entered}",
        "xorps xmm0, xmm0",
        "xorps xmm1, xmm1",
        transfer!(load "rsp"),
        "leave",
        ".cfi_def_cfa rsp, 16",
        ".cfi_restore rbp",
        "add rsp, 8",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        size = const size_of::<Registers>(),
        vectors = const VECTORS,
        entered = sym entered,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn resume<const VECTORS: u8>(_: &mut Registers, function: usize, slot: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbx",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_offset rbx, -16",
        "sub rsp, 32",
        ".cfi_adjust_cfa_offset 32",
        "mov rbx, rdi",
        "mov [rsp + 16], rsi",
        "movups xmm0, [rdx + 8]",
        "movups [rsp], xmm0",
        transfer!(load "rbx"),
        "call [rsp + 16]",
        transfer!(store "rbx"),
        "add rsp, 32",
        ".cfi_adjust_cfa_offset -32",
        "pop rbx",
        ".cfi_adjust_cfa_offset -8",
        ".cfi_restore rbx",
        "ret",
        ".cfi_endproc",
        vectors = const VECTORS,
    )
}

impl Registers {
    /// `rdx`, `xmm0` and `xmm1`, in which a function may return a reference as it may in `rax`.
    #[inline(always)]
    pub fn other_results(&self, entry: &Entry) -> (usize, [u128; 2]) {
        // SAFETY: the vectors have been stored if the entry is linked in.
        let vector = |number: usize| unsafe { self.vectors[number].assume_init() };
        let vectors = entry.is_linked_in.then(|| [vector(0), vector(1)]);
        (self.arguments[2], vectors.unwrap_or_default())
    }

    /// Clears those that the original has changed, and so cannot be relied on. An address left
    /// there could be taken for a result of the function that called.
    #[inline(always)]
    pub fn clear_changed(&mut self, entry: &Entry, before: (usize, [u128; 2])) {
        let now = self.other_results(entry);
        if now.0 != before.0 {
            self.arguments[2] = 0;
        }
        for number in (0..2).filter(|&number| now.1[number] != before.1[number]) {
            self.vectors[number].write(0);
        }
    }

    /// Calls one of the allocator's functions with these, and takes what it leaves.
    #[inline(always)]
    pub fn call(&mut self, entry: &Entry, function: usize, caller: Start) {
        // SAFETY: it is the call that the program meant to make, or one with the same effect. The
        // caller's frame is at least two words long.
        unsafe {
            match entry.is_linked_in {
                true => resume::<1>(self, function, caller.slot()),
                false => resume::<0>(self, function, caller.slot()),
            }
        }
    }
}
