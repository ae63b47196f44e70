//! `cargo stackable`. Cargo itself runs the programs, with this command as its runner, so that they
//! get the folder, the variables and the library path that they always get.

mod build;
mod target;

use crate::failure::{Failure, LAUNCHER_FAILED};
use crate::launch::{self, Job, Preload};
use crate::system;
use build::Build;
use clap::Args;
use std::ffi::OsString;
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  cargo stackable -- input.txt                          The package's binary
  cargo stackable -p parser --example json              An example of one package
  cargo stackable --test logs -- long_lines             Some tests of one file
  cargo stackable --workspace --tests -o all.stackable  Every test, as one profile";

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(flatten)]
    options: launch::Options,
    /// Arguments for the program or the test harness
    #[arg(value_name = "ARGUMENT", last = true)]
    arguments: Vec<OsString>,
    /// Act as Cargo's runner for this program and its arguments
    #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true)]
    runner: Vec<OsString>,
    #[command(
        flatten,
        next_help_heading = "What to run (by default, the only binary, or default-run)"
    )]
    wanted: target::Wanted,
    #[command(flatten, next_help_heading = "How to build it")]
    build: build::Options,
}

/// Builds the target and profiles it. Ends as Cargo ends.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    if let [program, rest @ ..] = &arguments.runner[..] {
        // The program may run Cargo in its turn.
        for variable in build::RUNNERS {
            system::set_variable(variable, None);
        }
        return Err(launch::enter(program, rest));
    }
    let job = prepare(arguments).map_err(|failure| failure.status(LAUNCHER_FAILED))?;
    launch::run(&arguments.options, job)
}

fn prepare(arguments: &Arguments) -> Result<Job, Failure> {
    let packages = arguments.build.packages()?;
    let choice = arguments.wanted.choose(&packages)?;
    let build = Build::new(&arguments.build, &choice);
    build.compile()?;
    let mut command = build.runner();
    command.arg("--").args(&arguments.arguments);
    Ok(Job {
        name: choice.name.into(),
        command,
        preload: Preload::Later,
    })
}
