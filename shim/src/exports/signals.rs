//! Stands between the kernel and the program's signal handlers.
//!
//! A signal that interrupts a hook waits for the hook's end, so that its handler is watched like
//! any other code and may jump away. One that interrupts a translation is shown the original code.

use super::{Call, with_caller};
use crate::code::area;
use crate::modules::next::Next;
use crate::system::cells::{Flag, Word};
use crate::system::kernel;
use crate::system::local::local;
use crate::translate::cache::Moment;
use crate::{lifecycle, program, status, translate};
use libc::{REG_RIP, REG_RSP, SA_SIGINFO, SIG_DFL, SIG_IGN, c_int, siginfo_t, ucontext_t};
use std::sync::atomic::Ordering::SeqCst;

/// For each signal, the handler that the program last set, and whether it asked for `SA_SIGINFO`.
static HANDLERS: [(Word, Flag); 65] = [const { (Word::new(0), Flag::new(false)) }; 65];

fn wrapper() -> usize {
    deliver as *const () as usize
}

fn real_sigaction(
    signal: c_int,
    new: Option<&libc::sigaction>,
    old: Option<&mut libc::sigaction>,
) -> c_int {
    static REAL: Next = Next::new("sigaction");
    type Real =
        extern "C" fn(c_int, Option<&libc::sigaction>, Option<&mut libc::sigaction>) -> c_int;
    // SAFETY: glibc has it, with this type.
    unsafe { REAL.function::<Real>()(signal, new, old) }
}

fn current_action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are the default action.
    let mut action = unsafe { std::mem::zeroed() };
    real_sigaction(signal, None, Some(&mut action));
    action
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: glibc would read and write the same; `new` is copied first, since they may be one.
    let (mut new, mut old) = unsafe { (new.as_ref().copied(), old.as_mut()) };
    let Some((handler, with_info)) = HANDLERS.get(signal as usize) else {
        return real_sigaction(signal, new.as_ref(), old);
    };
    let former = (handler.get(), with_info.get());
    // A child of `vfork` shares the table, and must leave it alone.
    if let Some(new) = new.as_mut().filter(|new| {
        status::recording()
            && lifecycle::is_recorded_process()
            && ![SIG_DFL, SIG_IGN, wrapper()].contains(&new.sa_sigaction)
    }) {
        handler.set(std::mem::replace(&mut new.sa_sigaction, wrapper()));
        with_info.set(new.sa_flags & SA_SIGINFO != 0);
        new.sa_flags |= SA_SIGINFO;
    }
    let result = real_sigaction(signal, new.as_ref(), old.as_deref_mut());
    if let Some(old) = old.filter(|_| result == 0) {
        // SA_RESETHAND has the kernel forget the wrapper, but not its flags.
        let was_reset =
            old.sa_sigaction == SIG_DFL && old.sa_flags & libc::SA_RESETHAND != 0 && former.0 != 0;
        if !former.1 && (was_reset || old.sa_sigaction == wrapper()) {
            old.sa_flags &= !SA_SIGINFO;
        }
        if old.sa_sigaction == wrapper() {
            old.sa_sigaction = former.0;
        }
    }
    result
}

/// The older ways to set a handler differ in their flags, so the real one chooses those.
fn set_handler(call: Call) -> usize {
    let signal = call.arguments[0] as c_int;
    let former = HANDLERS
        .get(signal as usize)
        .map_or(0, |entry| entry.0.get());
    let result = call.forward();
    if result != libc::SIG_ERR && ![SIG_DFL, SIG_IGN].contains(&call.arguments[1]) {
        // SAFETY: both pointers are valid.
        unsafe { sigaction(signal, &current_action(signal), std::ptr::null_mut()) };
    }
    if result == wrapper() { former } else { result }
}

with_caller! {
    signal => set_handler,
    bsd_signal => set_handler,
    sysv_signal => set_handler,
    __sysv_signal => set_handler,
    sigset => set_handler,
}

/// Whether the interrupted instruction itself raised the signal, so that it cannot wait.
fn is_synchronous(signal: c_int, info: &siginfo_t) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    signal == SIGABRT
        || info.si_code > 0 && [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS].contains(&signal)
}

/// Sends the signal again, blocked until the interrupted hook ends.
unsafe fn defer(signal: c_int, info: *mut siginfo_t, context: *mut ucontext_t) {
    let bit = 1u64 << (signal - 1);
    kernel::mask_signals(libc::SIG_BLOCK, bit);
    let mut action = current_action(signal);
    if action.sa_flags & libc::SA_RESETHAND != 0 && action.sa_sigaction == SIG_DFL {
        action.sa_sigaction = wrapper();
        real_sigaction(signal, Some(&action), None);
    }
    let arguments = [
        kernel::process_id() as usize,
        kernel::thread_id() as usize,
        signal as usize,
        info as usize,
    ];
    // SAFETY: the kernel made both structures, and its signal set is the first word of glibc's.
    unsafe {
        *(&raw mut (*context).uc_sigmask).cast::<u64>() |= bit;
        let _ = kernel::call(libc::SYS_rt_tgsigqueueinfo, arguments);
    }
    local().deferred.0.fetch_or(bit as usize, SeqCst);
}

unsafe extern "C" fn deliver(signal: c_int, info: *mut siginfo_t, context: *mut ucontext_t) {
    let Some((handler, _)) = HANDLERS.get(signal as usize) else {
        return;
    };
    // SAFETY: the kernel made both structures, and the table holds what the program passed as a
    // handler. On x86-64 the kernel gives every handler all three arguments.
    unsafe {
        if local().is_busy() && !is_synchronous(signal, &*info) {
            return defer(signal, info, context);
        }
        let registers = (&raw mut (*context).uc_mcontext.gregs).cast::<usize>();
        let (rip, rsp) = (
            registers.add(REG_RIP as usize),
            registers.add(REG_RSP as usize),
        );
        let interrupted = *rip;
        let point = area::holding(interrupted)
            .and_then(|_| program::with(|program| program.point_at(interrupted))?);
        if let Some(point) = point {
            *rip = point.original;
            // SIGILL, SIGFPE and SIGTRAP name the instruction in the first word after the header.
            let named = info.cast::<usize>().add(2);
            if is_synchronous(signal, &*info) && *named == interrupted {
                *named = point.original;
            }
            *rsp += if let Moment::Lowered(bytes) = point.moment {
                bytes.into()
            } else {
                0
            };
        }
        let shown = *rip;
        local().faulted.set(local().is_busy());

        local().lose();
        std::mem::transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut ucontext_t)>(
            handler.get(),
        )(signal, info, context);
        local().lose();

        local().faulted.set(false);
        if *rip == shown && point.is_none_or(|point| !matches!(point.moment, Moment::Lowered(_))) {
            *rip = interrupted;
        } else if let Some(resumed) = translate::resumption(*rip) {
            *rip = resumed;
        }
    }
}
