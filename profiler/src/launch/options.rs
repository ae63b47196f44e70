//! How to record, for every command that runs a program.

use clap::Args;
use stackable_format::allocators;
use std::path::PathBuf;

#[derive(Debug, Default, Args)]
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
    /// Also record every birth, death and pointer store, for `stackable simulate`
    #[arg(long, conflicts_with = "quick")]
    pub trace: bool,
    #[command(flatten)]
    pub watching: Watching,
    /// Record only the program, not the processes that it starts
    #[arg(long)]
    pub no_children: bool,
    /// Keep no lines of source in the profile
    #[arg(long)]
    pub no_source: bool,
}

// What decides which objects are seen, and when they die.
#[derive(Clone, Debug, Default, Args)]
pub struct Watching {
    /// Leave modules unwatched whose file name or path matches
    #[arg(long, value_name = "GLOB", value_parser = one_line_glob)]
    pub native: Vec<String>,
    /// Assume that even glibc's functions keep every pointer that they are handed
    #[arg(long)]
    pub strict_native: bool,
    /// See the objects of one of the program's own pools, as in 'alloc=arena_alloc(pool,size) reset=arena_reset(pool)'
    ///
    /// The verbs are alloc, realloc, free and reset. List each function's arguments in order, as
    /// size, count, block, pool, out or _ for any other; size=BYTES gives a fixed size. Join
    /// functions that take the same arguments with |. Give the option once for each allocator.
    #[arg(long, value_name = "FUNCTIONS", value_parser = allocator)]
    pub allocator: Vec<String>,
}

/// The shim gets one allocator a line.
fn allocator(text: &str) -> Result<String, String> {
    let line = text.replace(['\n', '\r'], " ");
    let fault = allocators::parse(&line).err().map(|it| it.to_string());
    fault.map_or(Ok(line), Err)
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
