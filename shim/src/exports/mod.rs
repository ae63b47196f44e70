//! Every symbol that the shim exports. Each hides one of the program's, and calls it in the end.
//!
//! None has a landing pad, so exceptions and cancellation pass through their frames.

mod allocator;
mod exec;
mod glibc;
mod library;
mod loader;
mod process;
mod signals;
mod unwinder;

/// Exports `$name`, of up to three arguments, as a call of `$body` with three arguments and then
/// the caller's return slot and `rbp`.
macro_rules! with_caller {
    ($($name:ident => $body:expr),* $(,)?) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        #[allow(non_snake_case)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc", "mov rcx, rsp", "mov r8, rbp", "jmp {}", ".cfi_endproc",
                sym $name::body,
            )
        }

        #[allow(non_snake_case)]
        mod $name {
            #[allow(unused_imports)]
            use super::*;
            use crate::frames::walk::Start;
            use crate::modules::next::Next;

            pub unsafe extern "C" fn body(first: usize, second: usize, third: usize, slot: usize, rbp: usize) -> crate::exports::Answer {
                static NEXT: Next = Next::new(stringify!($name));
                // SAFETY: the export has just passed its own return slot, and `rbp` untouched.
                let caller = unsafe { Start::new(slot, rbp) };
                let call = crate::exports::Call { next: &NEXT, arguments: [first, second, third], caller };
                let body: fn(crate::exports::Call) -> usize = $body;
                crate::exports::Answer::new(body(call))
            }
        }
    )*};
}
use with_caller;

/// An export's result, with zeros for the other return registers. A block's address left in one
/// could be taken for a result of the function that called the allocator.
#[repr(C)]
pub struct Answer(usize, usize);

impl Answer {
    #[inline(always)]
    fn new(result: usize) -> Answer {
        // SAFETY: it only clears the registers that it names.
        unsafe {
            std::arch::asm!(
                "xorps xmm0, xmm0", "xorps xmm1, xmm1",
                out("xmm0") _, out("xmm1") _, options(nostack, preserves_flags),
            );
        }
        Answer(result, 0)
    }
}

/// A call of an export made by [`with_caller`].
#[derive(Clone, Copy)]
pub struct Call {
    next: &'static crate::modules::next::Next,
    arguments: [usize; 3],
    caller: crate::frames::walk::Start,
}

impl Call {
    /// Forwards to an allocator, which may call other exports in turn.
    #[inline(always)]
    fn allocate(self) -> usize {
        let local = crate::system::local::local();
        let nested = local.forwarding.get();
        local.forwarding.set(true);
        let result = self.forward();
        local.forwarding.set(nested);
        result
    }

    /// Makes the call that the program meant to make.
    #[inline(always)]
    fn forward(self) -> usize {
        let [first, second, third] = self.arguments;
        // SAFETY: the program linked against the symbol, so it exists; these are its arguments, and
        // the ABI ignores those that it does not take.
        unsafe {
            self.next
                .function::<extern "C" fn(usize, usize, usize) -> usize>()(
                first, second, third
            )
        }
    }
}
