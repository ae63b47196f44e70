//! `stackable completions`.

use crate::failure::Failure;
use crate::output;
use clap::{Args, CommandFactory};
use clap_complete::Shell;
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable completions bash > ~/.local/share/bash-completion/completions/stackable
  stackable completions zsh > ~/.zfunc/_stackable       For a folder in $fpath
  stackable completions fish > ~/.config/fish/completions/stackable.fish";

#[derive(Debug, Args)]
pub struct Arguments {
    /// The shell that will read the script
    #[arg(value_enum)]
    shell: Shell,
}

/// Prints the script.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let mut script = Vec::new();
    let mut command = super::Arguments::command();
    clap_complete::generate(arguments.shell, &mut command, "stackable", &mut script);
    output::write(None, &script)?;
    Ok(ExitCode::SUCCESS)
}
