//! Turns recordings into profiles, verdicts and reports.
//!
//! ```no_run
//! use stackable_reports::{Options, Profile, analyse, render};
//!
//! let profile = Profile::open("jq.stackable")?;
//! let report = analyse(&[profile], &Options::default())?;
//! render::json(&report, std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Data flows one way. The shim's *recording* is *finished* into a [`Profile`], which adds all that
//! needs the program's files: symbols, and facts about its machine code. [`analyse`] works out
//! owners, wrappers and verdicts from profiles alone. The [`render`]ers only lay out a [`Report`].

#![forbid(unsafe_code)]

mod align;
mod analysis;
pub mod apply;
mod code;
pub mod compare;
mod error;
mod finish;
mod intern;
mod merge;
mod profile;
mod recording;
pub mod render;
mod report;
pub mod simulate;
mod symbols;
mod trace;
mod words;

pub use analysis::{Options, analyse, place, warnings};
pub use error::{Defect, Error};
pub use merge::Merger;
pub use profile::{Exit, Launch, Profile};
pub use report::*;
pub use trace::{Trace, Traces};
