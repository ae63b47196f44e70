//! The avoidable allocations that a project has accepted, as a small file to commit.

use super::FORMAT;
use super::entry::{Entry, entries};
use crate::Report;
use crate::align::{distinguishing_parts, split_path};
use crate::profile::file_name;
use serde::{Deserialize, Serialize};

/// The sites of a report that have avoidable objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// The version of the file.
    #[serde(rename = "stackable_baseline")]
    format: u32,
    /// Whether it was recorded without reference counts.
    pub(super) quick: bool,
    /// Whether only conservative advice was counted.
    pub(super) conservative: bool,
    pub(super) sites: Vec<Entry>,
}

/// Why a file is no baseline. The message continues a sentence that starts with the file's name.
#[derive(Debug, thiserror::Error)]
pub enum BadBaseline {
    /// It does not parse.
    #[error(
        "is neither a profile nor a baseline ({0}); correct it, or write it again with --write-baseline"
    )]
    Malformed(#[from] serde_json::Error),
    /// Another release wrote it.
    #[error("has format {0}, and this release reads {FORMAT}; update stackable")]
    Format(u32),
}

impl Baseline {
    /// It holds no checkout's path, and its order changes little from one build to the next.
    pub fn of(report: &Report, conservative: bool) -> Baseline {
        let files = report
            .sites
            .iter()
            .filter_map(|it| Some(((), it.file.as_deref()?)));
        let parts = distinguishing_parts(files);
        let mut sites = entries(report, conservative);
        sites.retain(|it| it.avoidable > 0);
        for file in sites.iter_mut().filter_map(|it| it.file.as_mut()) {
            *file = split_path(file, parts[&((), file_name(file))]).1.into();
        }
        sites.sort_by_cached_key(|it| {
            (
                it.file.clone(),
                it.line,
                it.module.clone(),
                it.offset,
                it.function.clone(),
            )
        });
        Baseline {
            format: FORMAT,
            quick: report.summary.conservative.is_none(),
            conservative,
            sites,
        }
    }

    /// Reads what [`json`](super::json) wrote, and a person may have edited.
    pub fn parse(bytes: &[u8]) -> Result<Baseline, BadBaseline> {
        #[derive(Deserialize)]
        struct Head {
            stackable_baseline: u32,
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        match serde_json::from_slice::<Head>(bytes)?.stackable_baseline {
            FORMAT => Ok(serde_json::from_slice(bytes)?),
            other => Err(BadBaseline::Format(other)),
        }
    }

    /// How many avoidable objects it accepts.
    pub fn avoidable(&self) -> u64 {
        self.sites
            .iter()
            .fold(0, |sum, it| sum.saturating_add(it.avoidable))
    }
}
