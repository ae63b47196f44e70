//! What can go wrong, each with its cause and its cure.

use std::io;
use std::path::PathBuf;

/// A failure to open or analyse a profile. Its message is complete: it needs no context.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read.
    #[error("cannot read {}: {cause}; name a file that `stackable run` wrote", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file holds nothing that this release can use.
    #[error("{} {defect}", path.display())]
    Unusable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        defect: Defect,
    },
    /// An option holds a bad glob or regular expression.
    #[error("`{pattern}` is no valid pattern for {option}: {cause}")]
    Pattern {
        /// The option, as the command line spells it.
        option: &'static str,
        /// What it was given.
        pattern: String,
        /// What is wrong with that.
        cause: String,
    },
    /// No site is where one was asked for.
    #[error("no site is at `{wanted}`; {nearest}")]
    NoSuchSite {
        /// What was asked for.
        wanted: String,
        /// A phrase, and then some sites that there are, each on a line.
        nearest: String,
    },
    /// Nothing was born during a function that was asked for.
    #[error("nothing was allocated during a call of `{wanted}`; name a function such as: {known}")]
    NoSuchFunction {
        /// What was asked for.
        wanted: String,
        /// Some functions that there are.
        known: String,
    },
    /// A process filter chose nothing.
    #[error("no process matches `{wanted}`; give a pid or a name from these: {recorded}")]
    NoSuchProcess {
        /// The filter.
        wanted: String,
        /// The processes that there are.
        recorded: String,
    },
}

/// What is wrong with a file. The message continues a sentence that starts with the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Defect {
    /// It has no bytes.
    #[error("is empty: nothing was recorded; run the program with `stackable run` again")]
    Empty,
    /// It is some other kind of file.
    #[error("is not a stackable profile; name a file that `stackable run` wrote")]
    Foreign,
    /// A later release wrote it.
    #[error("has format {found}, and this release reads up to {known}; update stackable")]
    Newer {
        /// The file's format.
        found: u32,
        /// The latest that this release reads.
        known: u32,
    },
    /// Its end is missing.
    #[error("is truncated; copy it again, or run the program again")]
    Truncated,
    /// Its contents contradict themselves.
    #[error("is corrupt ({0}); copy it again, or run the program again")]
    Corrupt(&'static str),
}

impl Defect {
    /// Accepts the formats from 1 to `known`.
    pub(crate) fn check_version(found: u32, known: u32) -> Result<(), Defect> {
        match found {
            0 => Err(Defect::Corrupt("its format is 0")),
            _ if found > known => Err(Defect::Newer { found, known }),
            _ => Ok(()),
        }
    }
}
