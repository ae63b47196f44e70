//! How to record, for every command that runs a program.

use clap::Args;
use std::path::PathBuf;

#[derive(Debug, Args)]
pub struct Options {
    /// The profile, or a folder for it; an earlier one becomes PROFILE.old [default: PROGRAM.PID.stackable]
    #[arg(short, long, value_name = "PROFILE")]
    pub output: Option<PathBuf>,
    /// Print no summary
    #[arg(short, long)]
    pub quiet: bool,
    /// Count no references: only free ends an object, and there is no conservative verdict
    #[arg(long, conflicts_with_all = ["native", "strict_native"])]
    pub quick: bool,
    /// Leave modules unwatched whose file name or path matches
    #[arg(long, value_name = "GLOB", value_parser = one_line_glob)]
    pub native: Vec<String>,
    /// Assume that even glibc's functions keep every pointer that they are handed
    #[arg(long)]
    pub strict_native: bool,
    /// Record only the program, not the processes that it starts
    #[arg(long)]
    pub no_children: bool,
    /// Keep no lines of source in the profile
    #[arg(long)]
    pub no_source: bool,
}

/// The shim gets its globs one a line, and has no way to complain of a bad one.
fn one_line_glob(text: &str) -> Result<String, String> {
    if text.contains('\n') {
        return Err("a glob cannot hold a line break".into());
    }
    glob::Pattern::new(text)
        .map(|_| text.to_owned())
        .map_err(|error| error.to_string())
}
