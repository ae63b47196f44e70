//! Commands that cannot hang a test or outlive it.

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(50);

/// Polls until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    wait_within(DEADLINE, what, condition);
}

#[track_caller]
fn wait_within(deadline: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < deadline, "timed out waiting for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A command in a process group of its own, which is killed when this is dropped.
pub struct Running {
    child: Child,
    description: String,
    stdout: File,
    stderr: File,
}

impl Running {
    /// Starts the command with no input.
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdin(Stdio::null()).process_group(0);
        command
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        let description = format!("{command:?}");
        let child = command.spawn().unwrap_or_else(|error| {
            panic!(
                "cannot start {description}: {error}; `./dev setup` installs what the tests need"
            )
        });
        Running {
            child,
            description,
            stdout,
            stderr,
        }
    }

    /// Its pid, which is also its group's.
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// Signals the command alone, as `kill` does.
    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Signals its whole group, as a terminal does.
    pub fn signal_group(&self, signal: Signal) {
        killpg(self.pid(), signal).unwrap();
    }

    /// Waits for the command itself to end.
    pub fn finish(&mut self) -> Outcome {
        self.finish_within(DEADLINE)
    }

    /// The same, for a command that may take longer than most.
    pub fn finish_within(&mut self, deadline: Duration) -> Outcome {
        wait_within(deadline, &self.description, || {
            self.child.try_wait().unwrap().is_some()
        });
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .unwrap();
            bytes
        });
        let stderr = String::from_utf8_lossy(&stderr).into_owned();
        Outcome {
            status: self.child.wait().unwrap(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = killpg(self.pid(), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}

/// How a command ended, and what it printed.
pub struct Outcome {
    /// Its status or signal.
    pub status: ExitStatus,
    /// Its output.
    pub stdout: Vec<u8>,
    /// Its messages.
    pub stderr: String,
}

impl Outcome {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).finish()
    }

    /// Its output as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Fails the test unless the command succeeded.
    #[track_caller]
    pub fn success(self) -> Self {
        self.exited(0)
    }

    /// Fails the test unless the command exited with `status`.
    #[track_caller]
    pub fn exited(self, status: i32) -> Self {
        assert_eq!(
            self.status.code(),
            Some(status),
            "{}\n{}{}",
            self.status,
            self.text(),
            self.stderr
        );
        self
    }

    /// Fails the test unless its messages hold `words`.
    #[track_caller]
    pub fn said(self, words: &str) -> Self {
        assert!(
            self.stderr.contains(words),
            "{words:?} is not in:\n{}",
            self.stderr
        );
        self
    }
}
