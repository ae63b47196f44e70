//! The profile: a recording with its symbols, which reads the same anywhere.

mod data;
mod file;
mod format_1;
#[cfg(test)]
mod tests;
mod validate;

pub(crate) use data::*;
pub(crate) use validate::validate;

use crate::recording::Recording;
use crate::{Defect, Error, finish};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// The objects of one run, with the symbols needed to judge them.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile(pub(crate) Run);

/// What the launcher knows about a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The program's name, without arguments: they may hold secrets.
    pub command: String,
    /// The pid of the process that the launcher started.
    pub pid: u32,
    /// How that process ended.
    pub exit: Exit,
}

/// How the launched process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// With this status.
    Status(i32),
    /// By this signal.
    Signal(i32),
}

impl Profile {
    /// Opens a profile, or finishes a recording in memory, even one that is still growing.
    pub fn open(path: impl AsRef<Path>) -> Result<Profile, Error> {
        let path = path.as_ref();
        let load = || {
            read(path).map_err(|cause| Error::Read {
                path: path.into(),
                cause,
            })
        };
        let (mut bytes, mut written) = load()?;
        if file::is_short_recording(&bytes) && path.is_file() {
            // A running process reserves a chunk a moment before it makes the file longer.
            std::thread::sleep(Duration::from_millis(20));
            (bytes, written) = load()?;
        }
        Profile::from_bytes(bytes, written).map_err(|defect| Error::Unusable {
            path: path.into(),
            defect,
        })
    }

    /// Whether a file starts as a profile or a recording does.
    pub fn is_at(path: &Path) -> io::Result<bool> {
        Ok(file::Kind::of(&start(&mut File::open(path)?)?).is_ok())
    }

    /// Whether it holds no process at all.
    pub fn is_empty(&self) -> bool {
        self.0.processes.is_empty() && self.0.lost_processes == 0
    }

    /// `written` is when the bytes last changed: a module that is newer is not the one that ran.
    pub(crate) fn from_bytes(
        bytes: Vec<u8>,
        written: Option<SystemTime>,
    ) -> Result<Profile, Defect> {
        let run = match file::Kind::of(&bytes)? {
            file::Kind::Profile => file::decode(&bytes)?,
            file::Kind::Recording => {
                let recording = Recording::parse(&bytes)?;
                drop(bytes);
                finish::finish(recording, written)?
            }
        };
        validate(&run)?;
        Ok(Profile(run))
    }

    /// Writes the profile in the latest format.
    pub fn save(&self, writer: impl Write) -> io::Result<()> {
        file::encode(&self.0, writer)
    }

    /// Removes the lines of source that finishing copied in. Paths and names stay.
    pub fn drop_source(&mut self) {
        self.0.sources.clear();
    }

    /// Adds what the launcher knows.
    pub fn set_launch(&mut self, launch: Launch) {
        self.0.launch = Some(launch);
    }
}

/// Reads no more of a foreign file than it takes to tell, and no trace.
fn read(path: &Path) -> io::Result<(Vec<u8>, Option<SystemTime>)> {
    let mut file = File::open(path)?;
    let mut bytes = start(&mut file)?;
    if file::Kind::of(&bytes).is_ok() {
        bytes = crate::trace::without_traces(bytes, &mut file)?;
    }
    Ok((bytes, file.metadata()?.modified().ok()))
}

fn start(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(file::MAGIC.len() as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
