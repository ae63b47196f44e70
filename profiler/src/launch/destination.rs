//! The files of a run.
//!
//! The shim writes to a path that is this run's alone, since it reopens the file by path. The
//! profile's name is a second link to that recording until the finished profile replaces it, so
//! `report` finds this run under the expected name at any moment and after any death.

use crate::failure::Failure;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::process;

/// Where one run's recording and profile go.
pub struct Destination {
    /// The profile's path as the user would write it.
    pub shown: PathBuf,
    /// The absolute path of the profile.
    pub profile: PathBuf,
    /// The absolute path of the recording.
    pub recording: PathBuf,
    earlier: Option<PathBuf>,
}

impl Destination {
    /// Makes an empty recording, which shows that the folder can be written to.
    pub fn reserve(output: Option<&Path>, program: &OsStr) -> Result<Self, Failure> {
        let shown = match output {
            Some(path) if !path.is_dir() => path.to_owned(),
            folder => default_name(folder.unwrap_or(Path::new("")), program),
        };
        let (profile, recording) = resolve(&shown)
            .and_then(|profile| create_recording(&profile).map(|recording| (profile, recording)))
            .map_err(|error| {
                Failure::new(format!(
                    "cannot write the profile {}: {error}",
                    shown.display()
                ))
                .cure("Name a file in a folder that you can write to with -o.")
            })?;
        Ok(Destination {
            shown,
            profile,
            recording,
            earlier: None,
        })
    }

    /// Gives the recording the profile's name. A file that had it becomes `NAME.old`.
    pub fn publish(&mut self) {
        if fs::metadata(&self.profile).is_ok_and(|file| file.len() > 0) {
            let earlier = earlier_name(&self.profile);
            self.earlier = fs::rename(&self.profile, &earlier)
                .is_ok()
                .then_some(earlier);
        } else {
            let _ = fs::remove_file(&self.profile);
        }
        // Where the file system has no links, the profile appears only when it is finished.
        let _ = fs::hard_link(&self.recording, &self.profile)
            .or_else(|_| symlink(&self.recording, &self.profile));
    }

    /// Whether any process began to record.
    pub fn has_recorded(&self) -> bool {
        fs::metadata(&self.recording).is_ok_and(|file| file.len() > 0)
    }

    /// Undoes [`publish`](Self::publish), for a run that recorded nothing.
    pub fn withdraw(&self) {
        let _ = match &self.earlier {
            Some(earlier) => fs::rename(earlier, &self.profile),
            None => fs::remove_file(&self.profile),
        };
    }

    /// Leaves the recording in the profile's place, for a run that could not be finished.
    pub fn keep_unfinished(&self) {
        // Renaming one link of a file over another succeeds and leaves both.
        if fs::rename(&self.recording, &self.profile).is_ok() {
            self.remove_recording();
        }
    }

    /// Removes the recording's own name.
    pub fn remove_recording(&self) {
        let _ = fs::remove_file(&self.recording);
    }
}

/// `PROGRAM.PID.stackable`, or the next number that is free: containers repeat pids.
fn default_name(folder: &Path, program: &OsStr) -> PathBuf {
    let stem = folder.join(Path::new(program).file_name().unwrap_or(program));
    (process::id()..)
        .map(|number| with_suffix(&stem, &format!(".{number}.stackable")))
        .find(|path| !path.exists())
        .expect("a folder holds fewer files than there are numbers")
}

/// Where a file is kept when a new profile takes its name.
pub fn earlier_name(profile: &Path) -> PathBuf {
    with_suffix(profile, ".old")
}

/// Follows links, so that renaming replaces the file meant, and never a device.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(file) if file.is_file() => path.canonicalize(),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(_) => {
            let path = path::absolute(path)?;
            let (folder, name) = path
                .parent()
                .zip(path.file_name())
                .ok_or(ErrorKind::NotFound)?;
            Ok(folder.canonicalize()?.join(name))
        }
    }
}

fn create_recording(profile: &Path) -> io::Result<PathBuf> {
    let mut number = process::id();
    loop {
        let path = with_suffix(profile, &format!(".recording-{number}"));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            result => return result.map(|_| path),
        }
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
