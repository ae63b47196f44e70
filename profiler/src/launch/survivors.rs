//! Finds processes of the run that outlive the program, such as a daemon, and so still need the
//! recording.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, process, thread};

/// No machine uses up all its pids in this time.
const TOO_SHORT_FOR_PIDS_TO_WRAP: Duration = Duration::from_secs(1);
/// Within `exec`, a process has no environment for about this long.
const EXEC_TIME: Duration = Duration::from_millis(2);

/// Whether any other process maps the recording, or is about to.
pub fn any(recording: &Path, run_time: Duration) -> bool {
    // Reading every process of a large machine would take longer than a short run does.
    let own = process::id();
    let none_wrapped =
        run_time < TOO_SHORT_FOR_PIDS_TO_WRAP && last_pid().is_some_and(|last| last > own);
    let listed = fs::read_dir("/proc").into_iter().flatten().flatten();
    listed
        .filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok())
        .filter(|&pid| if none_wrapped { pid > own } else { pid != own })
        .any(|pid| uses(&PathBuf::from(format!("/proc/{pid}")), recording))
}

fn last_pid() -> Option<u32> {
    fs::read_to_string("/proc/loadavg")
        .ok()?
        .split_whitespace()
        .last()?
        .parse()
        .ok()
}

fn uses(process: &Path, recording: &Path) -> bool {
    // Kernel threads, zombies and other users' processes show no executable.
    if process.join("exe").read_link().is_err() {
        return false;
    }
    let read = |file| fs::read(process.join(file)).unwrap_or_default();
    let names_it = |text: &[u8], separator: u8| {
        text.split(|&byte| byte == separator)
            .any(|entry| entry.ends_with(recording.as_os_str().as_bytes()))
    };
    let mut environment = read("environ");
    if environment.is_empty() {
        thread::sleep(EXEC_TIME);
        environment = read("environ");
    }
    // Servers overwrite their environment with a title, so the mappings count too.
    names_it(&environment, 0) || names_it(&read("maps"), b'\n')
}
