//! What a command costs.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

pub type Fallible<T> = Result<T, Box<dyn Error>>;

/// The words that a measured command must start with. GNU time notes the peak in a file.
pub const METER: [&str; 3] = ["time", "--format=%M", "--output=peak"];

#[derive(Clone, Copy)]
pub struct Cost {
    /// User and system time, child processes included.
    pub cpu_seconds: f64,
    pub elapsed_seconds: f64,
    /// The peak memory of the largest process.
    pub mebibytes: f64,
}

impl Cost {
    pub const UNKNOWN: Cost = Cost {
        cpu_seconds: f64::INFINITY,
        elapsed_seconds: f64::INFINITY,
        mebibytes: f64::INFINITY,
    };

    pub fn least(self, other: Cost) -> Cost {
        Cost {
            cpu_seconds: self.cpu_seconds.min(other.cpu_seconds),
            elapsed_seconds: self.elapsed_seconds.min(other.elapsed_seconds),
            mebibytes: self.mebibytes.min(other.mebibytes),
        }
    }
}

/// Runs a command in a folder. Returns its cost and its standard output.
pub fn run(command: &mut Command, folder: &Path) -> Fallible<(Cost, Vec<u8>)> {
    let cpu_seconds = || {
        getrusage(UsageWho::RUSAGE_CHILDREN)
            .map(|usage| (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
    };
    let (before, start) = (cpu_seconds()?, Instant::now());
    let output = command.current_dir(folder).output();
    let output = output.map_err(|error| format!("cannot start GNU time: {error}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?}: {}\n{errors}", output.status).into());
    }
    let kibibytes: f64 = std::fs::read_to_string(folder.join("peak"))?
        .trim()
        .parse()?;
    let cost = Cost {
        cpu_seconds: cpu_seconds()? - before,
        elapsed_seconds: start.elapsed().as_secs_f64(),
        mebibytes: kibibytes / 1024.0,
    };
    Ok((cost, output.stdout))
}
