//! As much of a site as it takes to find it again, and to see how it has changed.

use crate::align::module_name;
use crate::profile::file_name;
use crate::{Report, Site, Verdict};
use serde::{Deserialize, Serialize};

/// A site. Fields that [`Site`] has mean the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The owner.
    pub function: String,
    /// Its source file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The text of that line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// What all builds of its module are called, if it has no line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// Its offset in that module, if it has no line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// What it calls to allocate, if that has a name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Its verdict.
    pub verdict: Verdict,
    /// The least size of an object.
    pub min_size: u64,
    /// The largest.
    pub max_size: u64,
    /// How many objects were born here.
    pub objects: u64,
    /// How many of them its advice would keep from the allocator.
    pub avoidable: u64,
}

/// The report's sites, in its order. With `conservative`, only advice that holds whatever native
/// code keeps makes an object avoidable.
pub fn entries(report: &Report, conservative: bool) -> Vec<Entry> {
    let entry = |site: &Site| Entry {
        function: site.function.clone(),
        file: site.file.clone(),
        line: site.line,
        source: site.source.clone(),
        module: site
            .line
            .is_none()
            .then(|| module_name(&site.module).into()),
        offset: site.line.is_none().then_some(site.offset),
        call: site.call.clone().filter(|it| start_of(it).is_none()),
        verdict: site.verdict,
        min_size: site.min_size,
        max_size: site.max_size,
        objects: site.objects,
        avoidable: if conservative && !site.advice.conservative {
            0
        } else {
            site.advice.objects_saved
        },
    };
    report.sites.iter().map(entry).collect()
}

/// Where a function starts, if it has no symbol and so is named by that.
pub fn start_of(function: &str) -> Option<u64> {
    u64::from_str_radix(function.rsplit_once("+0x")?.1, 16).ok()
}

impl Entry {
    /// Where it is, and its owner if that has a name.
    pub fn title(&self) -> String {
        let location = match (&self.file, self.line, &self.module, self.offset) {
            (Some(file), Some(line), ..) => format!("{}:{line}", file_name(file)),
            (.., Some(module), Some(offset)) if !module.is_empty() => {
                format!("{module}+{offset:#x}")
            }
            _ => return self.function.clone(),
        };
        match start_of(&self.function) {
            Some(_) => location,
            None => format!("{location} in {}", self.function),
        }
    }
}
