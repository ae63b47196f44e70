//! The `stackable` command: arguments, launching and output. It analyses nothing itself.

#![deny(unsafe_code)]

mod commands;
mod comparing;
mod failure;
mod launch;
mod output;
mod progress;
mod reading;
mod shim;
mod system;

use commands::Arguments;
use std::process::ExitCode;

fn main() -> ExitCode {
    Arguments::read().command.run().unwrap_or_else(|failure| {
        failure::say(&failure);
        ExitCode::from(failure.status)
    })
}
