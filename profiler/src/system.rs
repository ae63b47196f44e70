//! The launcher's system calls. This is the command's only unsafe code.

#![allow(unsafe_code)]

use libc::{c_int, pid_t, sigset_t};
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::{fs, io, mem, ptr};

/// What the command was started with, before Rust's runtime ignored `SIGPIPE` and opened
/// `/dev/null` on closed standard descriptors.
#[derive(Clone, Copy)]
struct Inherited {
    handlers: [(c_int, libc::sighandler_t); 2],
    mask: sigset_t,
    closed: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
// SAFETY: the loader calls each entry of this section as a C function, before `main`.
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED: extern "C" fn() = note_inherited;

extern "C" fn note_inherited() {
    // SAFETY: these calls only read the process's state into zeroed structs of the right types.
    INHERITED.get_or_init(|| unsafe {
        let mut mask = mem::zeroed();
        libc::sigprocmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        let handlers = [libc::SIGPIPE, libc::SIGCHLD].map(|signal| {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            (signal, action.sa_sigaction)
        });
        let closed = [0, 1, 2].map(|descriptor| libc::fcntl(descriptor, libc::F_GETFD) < 0);
        Inherited {
            handlers,
            mask,
            closed,
        }
    });
}

/// Makes `command` start with the signal state and standard descriptors that the launcher got.
pub fn pass_on_inherited_state(command: &mut Command) {
    let inherited = *INHERITED.get().expect("it is noted before main");
    // SAFETY: the closure makes only async-signal-safe calls, and a handler inherited across
    // `exec` is always SIG_DFL or SIG_IGN.
    unsafe {
        command.pre_exec(move || {
            for (signal, handler) in inherited.handlers {
                libc::signal(signal, handler);
            }
            for descriptor in (0..3).filter(|&each| inherited.closed[each]) {
                libc::close(descriptor as c_int);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &inherited.mask, ptr::null_mut());
            Ok(())
        });
    }
}

/// Changes the launcher's own environment. `Command::env` would sort the program's variables.
pub fn set_variable(name: &str, value: Option<&OsStr>) {
    // SAFETY: the launcher starts no thread before the program has ended.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// Lets go of every inherited descriptor but stderr, so that a pipe or lock ends when the program
/// closes it.
pub fn release_inherited_descriptors() {
    let listed = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let open: Vec<c_int> = listed
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    // SAFETY: Rust opens everything close-on-exec, so no value owns a descriptor without that
    // flag. Descriptors 0 and 1 stay open, on /dev/null.
    unsafe {
        let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
        if null > 2 {
            libc::dup2(null, 0);
            libc::dup2(null, 1);
            libc::close(null);
        }
        for descriptor in open {
            if descriptor > 2 && libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
}

fn signal_set(only: Option<c_int>) -> sigset_t {
    // SAFETY: all zeros is the empty set, and the calls write only to it.
    unsafe {
        let mut set = mem::zeroed();
        match only {
            Some(signal) => libc::sigaddset(&mut set, signal),
            None => libc::sigfillset(&mut set),
        };
        set
    }
}

/// From now on signals wait for [`next_signal`], and children wait to be reaped.
pub fn hold_signals() {
    // SAFETY: the set is valid, and the default action runs no code.
    unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &signal_set(None), ptr::null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
}

/// Waits for a held signal. Returns it with its sender, unless the kernel raised it.
pub fn next_signal() -> (c_int, Option<pid_t>) {
    loop {
        // SAFETY: both structs are valid, and `si_pid` is set whenever a process is the sender.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal = libc::sigwaitinfo(&signal_set(None), &mut info);
            if signal > 0 {
                return (
                    signal,
                    (info.si_code <= libc::SI_USER).then(|| info.si_pid()),
                );
            }
        }
    }
}

/// Sends a signal to one process, if it is still there.
pub fn send(process: pid_t, signal: c_int) {
    // 0 and below name groups. A parent outside the pid namespace reads as 0.
    if process > 0 {
        // SAFETY: no memory is involved.
        unsafe { libc::kill(process, signal) };
    }
}

/// Whether `process` is in the launcher's process group.
pub fn shares_group(process: pid_t) -> bool {
    // SAFETY: no memory is involved.
    unsafe { libc::getpgid(process) == libc::getpgrp() }
}

/// The news of a child, if it has ended, stopped or continued.
pub fn poll_child(child: pid_t) -> io::Result<Option<ExitStatus>> {
    let mut status = 0;
    // SAFETY: `status` is valid for writing.
    match unsafe {
        libc::waitpid(
            child,
            &mut status,
            libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED,
        )
    } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some(ExitStatus::from_raw(status))),
    }
}

/// Suffers a signal's default action. A core of the launcher would overwrite the program's, so
/// none is dumped.
pub fn succumb_to(signal: c_int) {
    let set = signal_set(Some(signal));
    // SAFETY: the set is valid, and the default action runs no code.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
        libc::kill(libc::getpid(), signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::sigprocmask(libc::SIG_BLOCK, &set, ptr::null_mut());
        libc::prctl(libc::PR_SET_DUMPABLE, 1 as libc::c_ulong);
    }
}

/// Makes the launcher's heap keep what is freed. Finishing a profile would otherwise spend much of
/// its time on page faults.
pub fn prepare_heap() {
    /// The most that glibc will serve from its heap rather than from a mapping of its own.
    const LARGEST: c_int = 32 << 20;
    // SAFETY: these only tune the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGEST);
    }
}

/// The effective user and group.
pub fn identity() -> (u32, u32) {
    // SAFETY: no memory is involved.
    unsafe { (libc::geteuid(), libc::getegid()) }
}

/// Whether this user may execute the file. It is false on a `noexec` mount.
pub fn is_executable(path: &Path) -> bool {
    CString::new(path.as_os_str().as_bytes()).is_ok_and(|path| {
        // SAFETY: the string is terminated, and outlives the call.
        unsafe { libc::access(path.as_ptr(), libc::X_OK) == 0 }
    })
}
