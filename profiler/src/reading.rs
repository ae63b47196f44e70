//! What the commands that read profiles share.

use crate::failure::{Failure, say};
use crate::progress::Progress;
use clap::Args;
use stackable_reports::{Options, Profile, Report, analyse};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

// What every command that reads profiles takes.
#[derive(Debug, Args)]
pub struct Selection {
    /// Take only matching source files and modules for your own code
    #[arg(long, value_name = "GLOB")]
    pub own: Vec<String>,
    /// Take matching functions for allocator wrappers, so that their callers are the owners
    #[arg(long, value_name = "REGEX")]
    pub wrapper: Vec<String>,
    /// Cover only the processes with this pid or a matching program name
    #[arg(long, value_name = "PID|GLOB")]
    pub process: Vec<String>,
    /// Profiles or recordings; a site is stackable only if it was so in each
    #[arg(value_name = "PROFILE", required = true)]
    pub profiles: Vec<PathBuf>,
}

impl Selection {
    /// Analyses the profiles, for a result that will go to `output`.
    pub fn report(&self, output: Option<&Path>, stacks: bool) -> Result<Report, Failure> {
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        if let Some(output) = output.and_then(identity)
            && let Some(profile) = self
                .profiles
                .iter()
                .find(|path| identity(path) == Some(output))
        {
            let cause = format!(
                "the output would overwrite the profile {}",
                profile.display()
            );
            return Err(Failure::new(cause).cure("Name another file with -o."));
        }
        let progress = Progress::start("reading profiles");
        let profiles: Result<Vec<_>, _> = self.profiles.iter().map(Profile::open).collect();
        progress.set("finding sites".into());
        let options = Options {
            own: self.own.clone(),
            wrappers: self.wrapper.clone(),
            processes: self.process.clone(),
            stacks,
        };
        analyse(&profiles.map_err(Failure::new)?, &options).map_err(Failure::new)
    }
}

/// Puts on stderr what a reader must know before trusting the result.
pub fn say_grave_notes(report: &Report) {
    for note in report.notes.iter().filter(|note| note.kind.is_grave()) {
        say(&note.text);
    }
}
