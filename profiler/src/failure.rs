//! Expected errors: one message, a cure and an exit status.

use std::fmt::{self, Display};
use std::io::{self, Write};

/// `run` could not do its own part. This and the next two are the statuses of `env` and `timeout`.
pub const LAUNCHER_FAILED: u8 = 125;
/// The program exists, but cannot be started or profiled.
pub const CANNOT_RUN: u8 = 126;
/// There is no such program.
pub const NOT_FOUND: u8 = 127;

/// Why a command could not do its job.
#[derive(Debug)]
pub struct Failure {
    cause: String,
    cure: Option<String>,
    /// What the command exits with.
    pub status: u8,
}

impl Failure {
    /// A failure with status 1.
    pub fn new(cause: impl Display) -> Self {
        Failure {
            cause: cause.to_string(),
            cure: None,
            status: 1,
        }
    }

    /// Adds what the user can do about it.
    pub fn cure(self, cure: impl Display) -> Self {
        Failure {
            cure: Some(cure.to_string()),
            ..self
        }
    }

    /// Sets the exit status.
    pub fn status(self, status: u8) -> Self {
        Failure { status, ..self }
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.cause)?;
        match &self.cure {
            Some(cure) => write!(formatter, "\n  {cure}"),
            None => Ok(()),
        }
    }
}

/// Prints a message on stderr. Paths and names in it may come from the program, so control
/// characters are made visible. A closed stderr must not change how the command ends.
pub fn say(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message
        .lines()
        .map(stackable_reports::render::text::printable)
        .collect();
    let _ = writeln!(io::stderr(), "stackable: {}", lines.join("\n"));
}
