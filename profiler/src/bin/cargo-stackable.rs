//! What Cargo starts for `cargo stackable`. It becomes `stackable cargo`, from its own folder.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let stackable = env::current_exe()
        .unwrap_or_default()
        .with_file_name("stackable");
    let mut arguments = env::args_os().skip(1).peekable();
    // Cargo passes on the subcommand's name.
    arguments.next_if(|first| first == "stackable");
    let error = Command::new(&stackable).arg("cargo").args(arguments).exec();
    eprintln!(
        "cargo-stackable: cannot start {}: {error}\n  Install both programs in one folder.",
        stackable.display()
    );
    ExitCode::from(125)
}
