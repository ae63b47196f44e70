//! The profile: a recording with its symbols, which reads the same anywhere.

use crate::{Defect, Error};
use serde::{Deserialize, Serialize};
use std::io::{self, Write};
use std::path::Path;

/// The objects of one run, with the symbols needed to judge them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub(crate) launch: Option<Launch>,
}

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
        Err(Error::Unusable {
            path: path.as_ref().into(),
            defect: Defect::Foreign,
        })
    }

    /// Writes the profile in the latest format.
    pub fn save(&self, mut writer: impl Write) -> io::Result<()> {
        writer.flush()
    }

    /// Adds what the launcher knows.
    pub fn set_launch(&mut self, launch: Launch) {
        self.launch = Some(launch);
    }
}
