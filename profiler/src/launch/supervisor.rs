//! Stands in for the program while it runs: whoever started `stackable` signals and waits for the
//! launcher's pid, and must get what the program alone would give.

use crate::system;
use libc::{c_int, pid_t};
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{fs, io};

const JOB_CONTROL: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// Relays signals until the program ends. Signals must be held already.
pub fn supervise(program: pid_t) -> io::Result<ExitStatus> {
    let mut witness = Witness::start();
    let mut asked_to_stop = None;
    let mut program_stopped = false;
    loop {
        let (signal, sender) = system::next_signal();
        if signal == libc::SIGCHLD {
            while let Some(status) = system::poll_child(program)? {
                if status.code().is_some() || status.signal().is_some() {
                    return Ok(status);
                }
                program_stopped = !status.continued();
            }
        } else {
            // Without a witness, only the terminal is known to signal the whole group.
            let guess = sender.is_none() && signal != libc::SIGHUP;
            let to_group = witness.claim(signal).unwrap_or(guess);
            if sender == Some(program) {
                if !to_group {
                    system::send(parent_id() as pid_t, signal);
                }
            } else if !(to_group && system::shares_group(program)) {
                system::send(program, signal);
            }
            if JOB_CONTROL.contains(&signal) {
                asked_to_stop = Some(signal);
            }
        }
        // The shell takes the terminal back when the launcher stops, so the program goes first.
        // A stop sent to the program alone is not copied: nobody would continue the launcher.
        if program_stopped && let Some(signal) = asked_to_stop.take() {
            system::succumb_to(signal);
            program_stopped = false;
        }
    }
}

/// An idle process in the launcher's group, with every signal blocked.
///
/// A signal does not say whether it was sent to a process or to its group. In the second case the
/// program has it already, and many programs take a second interrupt to mean "quit without
/// saving". The kernel signals a group's newest member first, so by the time that the launcher has
/// a group's signal, it is pending in the witness.
struct Witness {
    process: Option<Child>,
    /// Signals that it has had and the launcher has not come to yet, one bit each.
    unclaimed: u64,
}

impl Witness {
    /// `cat` inherits the launcher's signal mask, and ends with its pipe if the launcher is killed.
    fn start() -> Self {
        let mut cat = Command::new("/bin/cat");
        cat.env_clear().stdin(Stdio::piped());
        cat.stdout(Stdio::null()).stderr(Stdio::null());
        Witness {
            process: cat.spawn().ok(),
            unclaimed: 0,
        }
    }

    /// Whether the launcher's latest `signal` went to the whole group.
    fn claim(&mut self, signal: c_int) -> Option<bool> {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.process.as_ref()?.id())).ok()?;
        let pending = status
            .lines()
            .find_map(|line| line.strip_prefix("ShdPnd:"))?;
        let pending = u64::from_str_radix(pending.trim(), 16).ok()?;
        let (seen, bit) = (self.unclaimed | pending, 1 << (signal - 1));
        if pending != 0 {
            // Nothing clears another process's pending signals, so a fresh one takes over.
            *self = Witness::start();
        }
        self.unclaimed = seen & !bit;
        Some(seen & bit != 0)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
