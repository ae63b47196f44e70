//! `stackable run`.

use crate::failure::Failure;
use crate::launch::{self, Job, Preload};
use clap::Args;
use std::ffi::OsString;
use std::process::{Command, ExitCode};

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable run -- ./app input.txt                      Writes app.PID.stackable
  stackable run --quick -o jq.stackable -- jq . a.json  Faster; only free ends an object
  stackable run --native 'libssl*' -- ./server          Leaves a library unwatched
  stackable run --allocator 'alloc=pool_get(pool,size) reset=pool_clear' -- ./app";

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(flatten)]
    pub options: launch::Options,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

/// Runs the program, and ends as it ended.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let name = &arguments.command[0];
    launch::check(name)?;
    let mut command = Command::new(name);
    command.args(&arguments.command[1..]);
    let job = Job {
        name: name.clone(),
        command,
        preload: Preload::AtOnce,
    };
    launch::run(&arguments.options, job)
}
