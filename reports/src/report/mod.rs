//! The result of an analysis: plain data, which is also the JSON report field for field.

mod advice;
mod cluster;
mod detail;
mod lookup;
mod note;
mod placement;
mod site;

pub use advice::*;
pub use cluster::*;
pub use detail::*;
pub(crate) use lookup::names_function;
pub use note::*;
pub use placement::*;
pub use site::*;

use crate::Exit;
use serde::Serialize;

/// The version of the JSON report. Fields may be added within a version.
pub const REPORT_FORMAT: u32 = 1;

/// All that is known about some profiles.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// [`REPORT_FORMAT`].
    pub format: u32,
    /// What was profiled: the distinct names of the commands, joined by commas.
    pub command: String,
    /// The totals.
    pub summary: Summary,
    /// Every site, by the allocator calls that its advice saves. Those where it saves none come last,
    /// by the calls that they make.
    pub sites: Vec<Site>,
    /// The processes that the report covers, in the order in which they started.
    pub processes: Vec<Process>,
    /// Everything that limits the result, the gravest first.
    pub notes: Vec<Note>,
    /// If [`Options::clusters`](crate::Options::clusters) is set.
    #[serde(skip)]
    pub clustering: Option<Clustering>,
    /// The homes of all sites, the most objects first.
    #[serde(skip)]
    pub homes: Vec<HomeFunction>,
    /// The source that the profiles hold of the files of sites and steps, by path.
    #[serde(skip)]
    pub sources: Vec<SourceFile>,
    /// The function names that [`Stack::frames`] index. Empty unless
    /// [`Options::stacks`](crate::Options::stacks) is set.
    #[serde(skip)]
    pub frame_names: Vec<String>,
}

/// A site is slight if it matters to fewer than one in this many allocator calls.
const SLIGHT: u64 = 1000;
/// A site is busy if it makes at least one in this many.
const BUSY: u64 = 20;

impl Report {
    /// The first sites: those whose advice saves a noticeable share of the calls or, failing that,
    /// any calls or, failing that, all.
    pub fn worth_changing(&self) -> &[Site] {
        let counts = [self.summary.calls / SLIGHT, 0].map(|calls| self.saving_over(calls));
        let count = counts.into_iter().find(|&count| count > 0);
        &self.sites[..count.unwrap_or(self.sites.len())]
    }

    /// The sites at which nothing is saved though they make a large share of the calls.
    pub fn busy_without_advice(&self) -> impl Iterator<Item = &Site> {
        let is_busy = |site: &&Site| site.calls * BUSY >= self.summary.calls;
        self.sites[self.saving_over(0)..].iter().take_while(is_busy)
    }

    fn saving_over(&self, calls: u64) -> usize {
        (self.sites).partition_point(|site| site.advice.calls_saved > calls)
    }
}

/// The totals over all sites.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// How many objects were born.
    pub objects: u64,
    /// The sum of their sizes.
    pub bytes: u64,
    /// How many of them died before their process ended.
    pub collectible: u64,
    /// The calls of the allocator for them: allocations, reallocations and frees.
    pub calls: u64,
    /// Objects by size, in bytes.
    pub sizes: Vec<Bin>,
    /// Objects by lifetime, as in [`Site::lifetimes`].
    pub lifetimes: Vec<Bin>,
    /// How many sites there are.
    pub sites: u64,
    /// How many objects turned out to be alive after their count said that they were dead.
    pub revived: u64,
    /// What is stackable if native code may keep what it is handed. `None` if any process counted
    /// no references.
    pub conservative: Option<Share>,
    /// What is stackable if native code keeps nothing.
    pub optimistic: Share,
    /// How much of a garbage collector's work was seen, in all the processes that reached exit.
    pub collector: Option<Collected>,
}

/// Bytes as a garbage collector counts them: each block with the size that it was rounded up to,
/// and again whenever a `realloc` moved it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
pub struct Collected {
    /// Those of the objects that were seen.
    pub bytes_seen: u64,
    /// The collector's own total.
    pub bytes_total: u64,
    /// How often it collected.
    pub collections: u64,
    /// How long that took, if it can tell.
    pub collection_milliseconds: Option<u64>,
}

impl Collected {
    pub(crate) fn sum(all: impl IntoIterator<Item = Option<Collected>>) -> Option<Collected> {
        all.into_iter().flatten().reduce(|sum, it| Collected {
            bytes_seen: sum.bytes_seen.saturating_add(it.bytes_seen),
            bytes_total: sum.bytes_total.saturating_add(it.bytes_total),
            collections: sum.collections.saturating_add(it.collections),
            collection_milliseconds: (sum.collection_milliseconds.zip(it.collection_milliseconds))
                .map(|(sum, more)| sum.saturating_add(more)),
        })
    }
}

/// What the stackable sites amount to, under one assumption.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Share {
    /// Their objects.
    pub objects: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Their number.
    pub sites: u64,
    /// `objects` as a percentage of the collectible objects; 0 if there are none.
    pub objects_percent: f64,
    /// `bytes` as a percentage of all bytes.
    pub bytes_percent: f64,
    /// `sites` as a percentage of all sites.
    pub sites_percent: f64,
    /// The objects saved by all advice that holds under this assumption, hoists included.
    pub objects_saved: u64,
    /// The allocator calls saved by that advice.
    pub calls_saved: u64,
    /// `calls_saved` as a percentage of all calls.
    pub calls_saved_percent: f64,
    /// An estimate of the time that those take.
    pub seconds_saved: f64,
}

/// One recorded process. An `exec` starts a new one with the same pid.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Process {
    /// Its id in the kernel.
    pub pid: u32,
    /// Its parent's.
    pub parent: u32,
    /// The path of its executable.
    pub executable: String,
    /// How many objects it allocated.
    pub objects: u64,
    /// The sum of their sizes.
    pub bytes: u64,
    /// Whether it ran without reference counts.
    pub quick: bool,
    /// How it ended.
    pub end: End,
}

/// How a process ended. It displays as a predicate: "exited with status 3".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "kind", content = "number", rename_all = "kebab-case")]
pub enum End {
    /// The launcher saw it exit with this status.
    Status(i32),
    /// The launcher saw this signal kill it.
    Signal(i32),
    /// It reached `exit`, with a status that nobody recorded.
    Exited,
    /// It replaced itself with another program.
    Exec,
    /// It was killed, crashed, or was still running when the recording was read.
    Unseen,
}

impl From<Exit> for End {
    fn from(exit: Exit) -> End {
        match exit {
            Exit::Status(status) => End::Status(status),
            Exit::Signal(signal) => End::Signal(signal),
        }
    }
}

impl std::fmt::Display for End {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            End::Status(status) => write!(out, "exited with status {status}"),
            End::Signal(signal) => write!(out, "was killed by signal {signal}"),
            End::Exited => out.write_str("exited"),
            End::Exec => out.write_str("called exec"),
            End::Unseen => out.write_str("was killed or is still running"),
        }
    }
}
