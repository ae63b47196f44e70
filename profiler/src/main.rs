//! The `stackable` command: arguments, launching and output. It analyses nothing itself.

#![deny(unsafe_code)]

mod arguments;
mod failure;
mod launch;
mod output;
mod shim;
mod show;
mod system;

use arguments::{Arguments, Command};
use clap::Parser;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Run(run) => launch::run(&run),
        Command::Report(report) => show::report(&report),
        Command::Flamegraph(flamegraph) => show::flamegraph(&flamegraph),
        Command::Shim => shim::unpack().and_then(|path| {
            output::write(None, &[path.as_os_str().as_bytes(), b"\n"].concat())?;
            Ok(ExitCode::SUCCESS)
        }),
    };
    result.unwrap_or_else(|failure| {
        failure::say(&failure);
        ExitCode::from(failure.status)
    })
}
