//! The shim's one thread-local block.
//!
//! Rust's `thread_local!` calls `__tls_get_addr`, which can call `malloc`. This block uses the
//! initial-exec model instead: it lies at one offset from `fs` in every thread.

use super::cells::{Flag, Link, Word};
use super::kernel;
use crate::code::unwind_table;
use crate::frames::stack::Stack;
use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

/// Only its own thread and that thread's signal handlers touch it. It starts as zeros.
#[repr(C)]
pub struct Local {
    /// The thread is inside a hook. Other hooks do nothing, and signals are deferred.
    busy: Flag,
    /// A hook has faulted, and the program's handler for that is running.
    pub faulted: Flag,
    /// It is inside the real allocator, called by the shim.
    pub forwarding: Flag,
    /// The shadow stack that the thread runs on. It is none, and the thread *lost*, if control may
    /// have left frames without returning, or changed stacks, since that was last checked.
    pub stack: Link<Stack>,
    /// The slot of that stack's innermost frame, when it was last noted. It is only a hint.
    pub next_marked: Word,
    /// The address of the thread's state, or 0.
    pub thread: Word,
    /// Signals that arrived during a hook, and stay blocked and pending until it ends.
    pub deferred: Word,
    /// The unwind table made for this thread's latest question about the middle of a barrier.
    pub unwind_table: Cell<[u8; unwind_table::SMALL]>,
}

std::arch::global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl stackable_local",
    ".hidden stackable_local",
    "stackable_local: .zero {size}",
    ".popsection",
    size = const size_of::<Local>(),
);

/// Where the block lies relative to the base of `fs`.
#[inline(always)]
pub fn offset() -> isize {
    let offset: isize;
    // SAFETY: reads a constant that the loader set.
    unsafe {
        std::arch::asm!(
            "mov {}, [rip + stackable_local@GOTTPOFF]",
            out(reg) offset,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    offset
}

/// The base of `fs`, which is also the address of glibc's control block for the thread.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer: usize;
    // SAFETY: the ABI has the block's first word point to itself.
    unsafe {
        std::arch::asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, preserves_flags));
    }
    pointer
}

/// This thread's block. A fiber can change threads, so do not keep it across the program's code.
#[inline(always)]
pub fn local() -> &'static Local {
    // SAFETY: the block exists in every thread, and zeros are valid for it.
    unsafe { &*(thread_pointer().wrapping_add_signed(offset()) as *const Local) }
}

impl Local {
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.busy.get()
    }

    #[inline(always)]
    pub fn is_lost(&self) -> bool {
        self.stack.get().is_none()
    }

    #[inline(always)]
    pub fn lose(&self) {
        self.stack.set(None);
    }

    /// Starts a hook, unless one is running.
    #[inline(always)]
    pub fn begin(&self) -> bool {
        if self.busy.get() {
            return false;
        }
        self.busy.set(true);
        compiler_fence(SeqCst);
        true
    }

    /// Ends a hook, and lets deferred signals in.
    #[inline(always)]
    pub fn end(&self) {
        compiler_fence(SeqCst);
        self.busy.set(false);
        compiler_fence(SeqCst);
        if self.deferred.get() != 0 {
            self.admit_deferred();
        }
    }

    /// Before a jump or a landing: if that leaves the handler of a hook's fault, the hook is over.
    pub fn leave_faulted_hook(&self) {
        if self.faulted.0.swap(false, SeqCst) {
            self.end();
        }
    }

    #[cold]
    fn admit_deferred(&self) {
        kernel::mask_signals(libc::SIG_UNBLOCK, self.deferred.0.swap(0, SeqCst) as u64);
    }
}
