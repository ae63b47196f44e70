//! Keeps up with the dynamic loader, and keeps it from noticing the shim.

use super::with_caller;
use crate::code::area;
use crate::modules::next::Next;
use crate::program;
use std::arch::naked_asm;

/// Every module's `_init` calls this profiling hook if it exists, before its constructors run.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn __gmon_start__() {
    naked_asm!(".cfi_startproc", "mov rdi, [rsp]", "jmp {}", ".cfi_endproc", sym module_starts)
}

extern "C" fn module_starts(address: usize) {
    program::with(|program| program.adopt(address, true));
}

with_caller! {
    // A module's last destructor calls this with an address of its own, before it is unmapped.
    __cxa_finalize => |call| {
        let result = call.forward();
        program::with(|program| program.known(call.arguments[0]).map(|number| program.modules[number].searchable = false));
        result
    },
}

/// The real function, and a return address for it or 0.
#[repr(C)]
struct Route(usize, usize);

extern "C" fn route(return_address: usize, next: &Next) -> Route {
    let borrowed = area::original_return(return_address).and_then(|original| {
        program::with(|program| {
            let number = program.known(original)?;
            program.modules[number].borrow_return()
        })?
    });
    Route(next.address(), borrowed.unwrap_or(0))
}

/// These tell their caller's module from their return address. If that is in the shim's code, they
/// get the address of a `ret` in the module instead; twice, which keeps the stack aligned.
macro_rules! from_calling_module {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            static NEXT: Next = Next::new(stringify!($name));
            naked_asm!(
                "push rdi", "push rsi", "push rdx",
                "mov rdi, [rsp + 24]",
                "lea rsi, [rip + {next}]",
                "call {route}",
                "mov r11, rdx",
                "pop rdx", "pop rsi", "pop rdi",
                "test r11, r11",
                "jz 2f",
                "push r11", "push r11",
                "2: jmp rax",
                next = sym NEXT,
                route = sym route,
            )
        }
    )*};
}

from_calling_module!(dlopen dlmopen dlsym dlvsym);
