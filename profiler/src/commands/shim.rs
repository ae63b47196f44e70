//! `stackable shim`.

use crate::failure::Failure;
use crate::{output, shim};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  LD_PRELOAD=$(stackable shim) STACKABLE_OUTPUT=$PWD/app.stackable ./app
  stackable report app.stackable";

/// Prints the shim's path.
pub fn run() -> Result<ExitCode, Failure> {
    let path = shim::unpack()?;
    output::write(None, &[path.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}
