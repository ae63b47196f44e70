//! The result of a simulation: plain data, which is also its JSON field for field.
//!
//! Sizes are in bytes, headers included. *Work* is the bytes traced and copied, plus a word for each
//! root and remembered store.

use super::Parameters;
use serde::Serialize;

/// The version of the JSON. Fields may be added within a version.
pub const SIMULATION_FORMAT: u32 = 1;

/// One trace under some collectors.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Simulation {
    /// [`SIMULATION_FORMAT`].
    pub format: u32,
    /// What was replayed.
    pub trace: TraceSummary,
    /// Whether objects were placed by what holds only optimistically, too.
    pub optimistic: bool,
    /// The memory that each collector had.
    pub heap: u64,
    /// The collectors' settings.
    pub parameters: Parameters,
    /// Where the objects went, in each of the four ways.
    pub ways: Vec<Layout>,
    /// By collector, and then by way.
    pub runs: Vec<Run>,
}

/// A trace in a few figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TraceSummary {
    /// The name of the process's executable.
    pub program: String,
    /// Its id in the kernel.
    pub pid: u32,
    /// False if it was killed, called `exec` or was still running, or recording stopped.
    pub whole: bool,
    /// Births, reallocations, deaths, stores and exits.
    pub events: u64,
    /// The objects born.
    pub objects: u64,
    /// The bytes allocated: the end of the clock.
    pub bytes: u64,
    /// The most that were live at once.
    pub peak_live: u64,
    /// The deaths that were found after the object's home had ended, and moved back to that.
    pub late_deaths: u64,
    /// The deaths that were taken back.
    pub revivals: u64,
}

/// What is taken off the collected heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// Nothing.
    AsIs,
    /// The objects of stackable sites.
    Stack,
    /// Those of clusters.
    Clusters,
    /// Both.
    Both,
}

impl Way {
    /// In the order of the results.
    pub const ALL: [Way; 4] = [Way::AsIs, Way::Stack, Way::Clusters, Way::Both];

    /// As text has it.
    pub fn name(self) -> &'static str {
        ["as is", "stack", "clusters", "both"][self as usize]
    }
}

/// What one way does with the objects, under any collector.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Layout {
    /// The way.
    pub way: Way,
    /// The collected heap.
    pub heap: Region,
    /// Frames.
    pub stack: Region,
    /// The mature spaces of clusters.
    pub clusters: Region,
    /// The most dead bytes that clusters held at once.
    pub stranded: u64,
    /// The bytes that outlived the frame which they were placed with, and moved to the heap.
    pub evacuated: u64,
    /// The stores of a pointer into another region than its holder's.
    pub crossings: u64,
    /// The live bytes in the collected heap, at the end of each of the equal parts of the clock.
    pub live: Vec<u64>,
    /// The bytes in frames and clusters, at the same times.
    pub outside: Vec<u64>,
}

/// One of the places where objects go.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Region {
    /// The objects born there.
    pub objects: u64,
    /// The bytes allocated there.
    pub bytes: u64,
    /// `bytes` as a percentage of all.
    pub bytes_percent: f64,
    /// The most that it had to hold at once: live bytes, and in clusters stranded ones.
    pub peak: u64,
    /// The pointers that were stored in its objects, by the region that they point into.
    pub pointers: Pointers,
}

/// Counts of pointers, by the region that they point into.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Pointers {
    pub heap: u64,
    pub stack: u64,
    pub clusters: u64,
}

/// One collector in one way.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    /// The collector's name.
    pub collector: &'static str,
    /// The way.
    pub way: Way,
    /// What it cost, unless the heap was too small.
    pub cost: Option<Cost>,
    /// If it was, the share of the clock that had passed, as a percentage.
    pub failed_at_percent: Option<f64>,
    /// The least heap that was found to work: one that is 1% smaller did not. `None` if none was
    /// looked for, or the parameters let none work.
    pub smallest_heap: Option<u64>,
    /// How much less than as is. `None` for that way itself.
    pub reduction: Option<Reduction>,
    /// The least and most bytes of objects in the heap, dead ones included, during each of the parts
    /// of the clock that it lived to see.
    pub used: Vec<[u64; 2]>,
    /// By rising heap size.
    pub sweep: Vec<Point>,
}

/// What a collector did over a whole trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Cost {
    /// Minor and major ones.
    pub collections: u64,
    /// Those of the whole heap.
    pub major_collections: u64,
    /// The bytes of objects that were scanned for pointers.
    pub traced: u64,
    /// Those that were moved or replicated.
    pub copied: u64,
    /// The remembered or logged stores that were scanned.
    pub remembered: u64,
    /// The work of the longest pause.
    pub longest_pause: u64,
    /// The work of all pauses.
    pub total_pause: u64,
    /// The work that was done while the program ran.
    pub concurrent_work: u64,
    /// The most memory that the collector held, with its reserves, plus the peaks of frames and
    /// clusters.
    pub peak_footprint: u64,
}

/// Percentages by which figures fell. Each is `None` if either run lacks it, or it was 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Reduction {
    pub collections: Option<f64>,
    pub total_pause: Option<f64>,
    pub longest_pause: Option<f64>,
    pub smallest_heap: Option<f64>,
    /// The smallest heap plus the peaks of frames and clusters.
    pub smallest_memory: Option<f64>,
}

/// The cost at one heap size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    /// The size.
    pub heap: u64,
    /// `None` if it was too small.
    pub cost: Option<Cost>,
}

impl Layout {
    pub(super) fn peak_outside(&self) -> u64 {
        self.stack.peak + self.clusters.peak
    }
}

impl Cost {
    /// A heap's own cost, with the layout's frames and clusters in its footprint.
    pub(super) fn beside(mut self, layout: &Layout) -> Cost {
        self.peak_footprint += layout.peak_outside();
        self
    }
}
