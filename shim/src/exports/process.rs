//! The start and the end of the process.

use super::{Call, with_caller};
use crate::frames::walk;
use crate::lifecycle;
use std::ffi::{CStr, c_char, c_int, c_void};

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, *const *const c_char, *const *const c_char) = construct;

unsafe extern "C" {
    fn __cxa_at_quick_exit(function: unsafe extern "C" fn(), module: *mut c_void) -> c_int;
    fn __cxa_atexit(
        function: unsafe extern "C" fn(),
        argument: *mut c_void,
        module: *mut c_void,
    ) -> c_int;
}

/// It runs before glibc's own constructor, so `environ` is not set yet.
extern "C" fn construct(_: c_int, _: *const *const c_char, environment: *const *const c_char) {
    // SAFETY: the loader passes the environment, a null-terminated array of strings.
    let entries = (0..).map_while(|index| unsafe {
        let entry = *environment.add(index);
        (!entry.is_null()).then(|| CStr::from_ptr(entry).to_bytes())
    });
    if lifecycle::start(entries) {
        // SAFETY: registered first and for no module, so it runs once, after every other handler.
        unsafe {
            __cxa_atexit(at_exit, std::ptr::null_mut(), std::ptr::null_mut());
            __cxa_at_quick_exit(at_exit, std::ptr::null_mut());
        }
    }
}

extern "C" fn at_exit() {
    walk::from_here(&mut lifecycle::finish);
}

fn exit_at_once(call: Call) -> usize {
    lifecycle::finish(call.caller);
    call.forward()
}

with_caller! {
    _exit => exit_at_once,
    _Exit => exit_at_once,
    // The parent calls `_exit` within glibc. The child starts a recording of its own.
    daemon => exit_at_once,
    _Fork => |call| lifecycle::around_fork(|| call.forward() as libc::pid_t) as usize,
}
