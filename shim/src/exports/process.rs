//! The start and the end of the process.

use super::{Call, with_caller};
use crate::frames::walk;
use crate::lifecycle;
use std::ffi::{c_char, c_int, c_void};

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
    let entries = unsafe { super::exec::entries(environment as usize) };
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

/// glibc's own would end the parent without a word to the shim, unless its `fork` failed.
fn become_daemon(call: Call) -> usize {
    const FAILED: usize = usize::MAX;
    let [keeps_folder, keeps_streams] = [0, 1].map(|at| call.arguments[at] as c_int != 0);
    // SAFETY: these are the steps that daemon(3) promises.
    unsafe {
        match libc::fork() {
            -1 => return FAILED,
            0 => {}
            _ => {
                lifecycle::finish(call.caller);
                libc::_exit(0)
            }
        }
        if libc::setsid() == -1 {
            return FAILED;
        }
        if !keeps_folder {
            libc::chdir(c"/".as_ptr());
        }
        if !keeps_streams {
            let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
            if null == -1 {
                return FAILED;
            }
            (0..3).for_each(|stream| _ = libc::dup2(null, stream));
            if null > 2 {
                libc::close(null);
            }
        }
    }
    0
}

with_caller! {
    _exit => exit_at_once,
    _Exit => exit_at_once,
    daemon => become_daemon,
    _Fork => |call| lifecycle::around_fork(|| call.forward() as libc::pid_t) as usize,
}
