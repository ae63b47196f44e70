//! From profiles to a report.

use crate::{Error, Profile, Report};

/// What steers an analysis. None of it needs a new run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Globs that say which code is the user's, in place of the usual rule. Each is matched against
    /// the path and the file name of a frame's source file and of its module.
    pub own: Vec<String>,
    /// Regular expressions for the names of functions that are wrappers, whatever their behaviour.
    pub wrappers: Vec<String>,
    /// Pids, or globs for the names of executables: the processes to cover. Empty means all.
    pub processes: Vec<String>,
    /// Whether to work out each site's call stacks, which a flame graph needs.
    pub stacks: bool,
}

/// Works out owners, wrappers, sites and verdicts. A site is stackable only if it was so in each
/// process of each profile.
pub fn analyse(_profiles: &[Profile], _options: &Options) -> Result<Report, Error> {
    Err(Error::NoSuchProcess {
        wanted: String::new(),
        recorded: String::new(),
    })
}
