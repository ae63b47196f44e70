//! Ways off a hook's fast path.

use std::arch::naked_asm;
use std::mem::{ManuallyDrop, MaybeUninit};

/// A closure and its result, in a form that can pass through assembly.
struct Job<F, R>(ManuallyDrop<F>, MaybeUninit<R>);

type Runner = unsafe extern "C" fn(*mut u8);

impl<F: FnOnce() -> R, R> Job<F, R> {
    /// # Safety
    /// `job` must point to a `Self` that has not run.
    unsafe extern "C" fn run(job: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            let job = &mut *job.cast::<Self>();
            job.1.write(ManuallyDrop::take(&mut job.0)());
        }
    }

    /// # Safety
    /// `call` must pass its first argument to its second exactly once.
    #[inline(always)]
    unsafe fn through(action: F, call: impl FnOnce(*mut u8, Runner)) -> R {
        let mut job = Self(ManuallyDrop::new(action), MaybeUninit::uninit());
        call((&raw mut job).cast(), Self::run);
        // SAFETY: the job has run.
        unsafe { job.1.assume_init() }
    }
}

/// Runs `action` with the SSE registers and the direction flag saved around it. A hook that does
/// all its rare work in here leaves its trampoline no vector register to save.
#[inline(always)]
pub fn aside<R>(action: impl FnOnce() -> R) -> R {
    // SAFETY: `keeping_vectors` runs the job once.
    unsafe { Job::through(action, |job, run| keeping_vectors(job, run)) }
}

/// The address that [`aside`] calls.
pub fn aside_address() -> usize {
    keeping_vectors as *const () as usize
}

/// The shim is compiled for SSE2, whose instructions leave the upper lanes of AVX registers alone.
#[unsafe(naked)]
unsafe extern "C" fn keeping_vectors(job: *mut u8, run: Runner) {
    naked_asm!(
        ".cfi_startproc",
        "pushfq",
        ".cfi_adjust_cfa_offset 8",
        "sub rsp, 256",
        ".cfi_adjust_cfa_offset 256",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "movaps [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "cld",
        "call rsi",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "movaps xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "add rsp, 256",
        ".cfi_adjust_cfa_offset -256",
        "pop rax",
        ".cfi_adjust_cfa_offset -8",
        "test eax, {direction}",
        "jz 2f",
        "std",
        "2: ret",
        ".cfi_endproc",
        direction = const DIRECTION_FLAG,
    )
}

const DIRECTION_FLAG: usize = 1 << 10;

/// Whether string instructions run downwards.
#[inline(always)]
pub fn direction_is_down() -> bool {
    let flags: usize;
    // SAFETY: only reads the flags.
    unsafe { std::arch::asm!("pushfq", "pop {}", out(reg) flags, options(preserves_flags)) };
    flags & DIRECTION_FLAG != 0
}

/// Runs `action` on another stack.
///
/// # Safety
/// `top` must be the aligned end of a large enough stack that nothing else is using.
pub unsafe fn on_stack<R>(top: usize, action: impl FnOnce() -> R) -> R {
    // SAFETY: `switching` runs the job once, and the stack is the caller's promise.
    unsafe { Job::through(action, |job, run| switching(job, run, top)) }
}

#[unsafe(naked)]
unsafe extern "C" fn switching(job: *mut u8, run: Runner, top: usize) {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        "ret"
    )
}

/// Tells the compiler that the path which calls this is seldom taken.
#[cold]
#[inline(always)]
pub fn cold() {}
