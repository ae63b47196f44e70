//! What the commands that read profiles share.

use crate::failure::{Failure, say};
use crate::progress::Progress;
use clap::Args;
use stackable_reports::{Error, Merger, Options, Profile, Report, analyse};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

// What every command that analyses profiles takes.
#[derive(Clone, Debug, Args)]
pub struct Scope {
    /// Take only matching source files and modules for your own code
    #[arg(long, value_name = "GLOB")]
    own: Vec<String>,
    /// Take matching functions for allocator wrappers, so that their callers are the owners
    #[arg(long, value_name = "REGEX")]
    wrapper: Vec<String>,
    /// Cover only the processes with this pid or a matching program name
    #[arg(long, value_name = "PID|GLOB")]
    pub process: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Selection {
    #[command(flatten)]
    pub scope: Scope,
    /// Profiles, recordings or folders of them; a site is stackable only if it was so in each
    #[arg(value_name = "PROFILE", required = true)]
    pub profiles: Vec<PathBuf>,
}

impl Selection {
    /// Analyses the profiles, for a result that will go to `output`.
    pub fn report(&self, output: Option<&Path>, stacks: bool) -> Result<Report, Failure> {
        self.scope.report(&self.profiles, output, stacks)
    }
}

impl Scope {
    /// Analyses profiles and folders as one, for a result that will go to `output`.
    pub fn report(
        &self,
        named: &[PathBuf],
        output: Option<&Path>,
        stacks: bool,
    ) -> Result<Report, Failure> {
        let wanted = Options {
            stacks,
            ..Options::default()
        };
        self.study(named, output, wanted, analyse)
    }

    /// The same with further options, and with any analysis.
    pub fn study<T>(
        &self,
        named: &[PathBuf],
        output: Option<&Path>,
        wanted: Options,
        analysis: fn(&[Profile], &Options) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let progress = Progress::start("finding profiles");
        let files = find(named, None)?;
        spare(&files, output)?;
        let pids = self.process.iter().filter_map(|it| it.parse().ok());
        let profile = merge(&files, Merger::keeping_apart(pids.collect()), &progress)?;
        progress.set("finding sites".into());
        let options = Options {
            own: self.own.clone(),
            wrappers: self.wrapper.clone(),
            processes: self.process.clone(),
            ..wanted
        };
        analysis(&[profile], &options).map_err(Failure::new)
    }
}

/// Refuses an output that is one of the inputs.
pub fn spare(inputs: &[PathBuf], output: Option<&Path>) -> Result<(), Failure> {
    match output.and_then(|output| inputs.iter().find(|it| is_same_file(it, output))) {
        Some(input) => {
            let cause = format!("the output would overwrite {}", input.display());
            Err(Failure::new(cause).cure("Name another file for it."))
        }
        None => Ok(()),
    }
}

fn is_same_file(left: &Path, right: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(right).is_some_and(|right| identity(left) == Some(right))
}

/// The files that are named, and the profiles at any depth in the folders, except `passed_over`.
/// What cannot be read is an error: it may hold the one run in which an object escapes.
pub fn find(named: &[PathBuf], passed_over: Option<&Path>) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for path in named {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let file = entry.map_err(Failure::new)?.into_path();
            if is_profile(&file)? && passed_over.is_none_or(|it| !is_same_file(&file, it)) {
                files.push(file);
            }
        }
        if files.len() == before {
            return Err(
                Failure::new(format!("there is no profile in {}", path.display()))
                    .cure("`stackable run -o FOLDER` writes them there."),
            );
        }
    }
    Ok(files)
}

fn is_profile(path: &Path) -> Result<bool, Failure> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    // A run leaves the profile before it, and a second name of its recording.
    if !path.is_file() || extension == "old" || extension.starts_with("recording-") {
        return Ok(false);
    }
    let unreadable = |error| Failure::new(format!("cannot read {}: {error}", path.display()));
    Ok(extension == "stackable" || Profile::is_at(path).map_err(unreadable)?)
}

/// Reads the files one at a time, and adds them up.
pub fn merge(
    files: &[PathBuf],
    mut merger: Merger,
    progress: &Progress,
) -> Result<Profile, Failure> {
    for (index, path) in files.iter().enumerate() {
        progress.set(format!("reading profile {} of {}", index + 1, files.len()));
        let profile = Profile::open(path).map_err(Failure::new)?;
        // Among others, it would leave no trace.
        if profile.is_empty() && files.len() > 1 {
            return Err(
                Failure::new(format!("{} recorded no process", path.display()))
                    .cure("Run the program again, or leave the file out."),
            );
        }
        merger.add(profile);
    }
    merger.finish().map_err(Failure::new)
}

/// Puts on stderr what a reader must know before trusting the result.
pub fn say_grave_notes(report: &Report) {
    for note in report.notes.iter().filter(|note| note.kind.is_grave()) {
        say(&note.text);
    }
}
