//! `stackable merge`.

use crate::failure::{Failure, say};
use crate::progress::Progress;
use crate::{launch, output, reading};
use clap::Args;
use stackable_reports::{Merger, Profile};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable merge -o suite.stackable profiles/          Every profile in a folder
  stackable merge -o all.stackable all.stackable new/   Adds to an earlier result
  stackable merge -o app.stackable app.recording        Gives a recording its symbols";

#[derive(Debug, Args)]
#[command(override_usage = "stackable merge [OPTIONS] -o <PROFILE> <PROFILE>...")]
pub struct Arguments {
    /// The merged profile; an earlier one becomes PROFILE.old
    #[arg(short, long, value_name = "PROFILE")]
    output: PathBuf,
    /// Keep no lines of source in it
    #[arg(long)]
    no_source: bool,
    /// Profiles, recordings or folders of them; paths and line numbers are those of the first
    #[arg(value_name = "PROFILE", required = true)]
    profiles: Vec<PathBuf>,
}

/// Writes the merged profile.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let shown = arguments.output.display();
    let unwritable = |error| {
        Failure::new(format!("cannot write the profile {shown}: {error}"))
            .cure("Name a file in a folder that you can write to with -o.")
    };
    let path = launch::resolve(&arguments.output).map_err(unwritable)?;
    let progress = Progress::start("finding profiles");
    // The result of the last merge of a folder holds the same runs again.
    let files = reading::find(&arguments.profiles, Some(&path))?;
    let mut profile = reading::merge(&files, Merger::default(), &progress)?;
    if arguments.no_source {
        profile.drop_source();
    }
    replace(&profile, &path).map_err(unwritable)?;
    drop(progress);
    let noun = if files.len() == 1 {
        "profile"
    } else {
        "profiles"
    };
    say(format_args!("merged {} {noun} into {shown}", files.len()));
    Ok(ExitCode::SUCCESS)
}

fn replace(profile: &Profile, path: &Path) -> io::Result<()> {
    if path.exists() {
        fs::copy(path, launch::earlier_name(path))?;
    }
    output::save(profile, None, path)
}
