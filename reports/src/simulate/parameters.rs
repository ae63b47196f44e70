//! What steers a simulation.

/// A number of bytes that may depend on the trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    /// So many.
    Bytes(u64),
    /// A multiple of the most bytes that were live at once.
    TimesLive(f64),
}

/// What to simulate.
#[derive(Clone, Debug, Default)]
pub struct Experiment {
    /// Names from [`COLLECTORS`](super::COLLECTORS). Empty means all.
    pub collectors: Vec<String>,
    /// The memory that each collector may use. By default three times the live bytes, and at least
    /// 256 KiB.
    pub heap: Option<Size>,
    /// Other sizes to try. By default eight, from 0.4 to 4 times the heap.
    pub sweep: Vec<Size>,
    /// Try no other size, and do not look for the smallest that works.
    pub one_size: bool,
    /// Place objects by what holds only optimistically, too.
    pub optimistic: bool,
    /// The collectors' own settings.
    pub parameters: Parameters,
}

/// The collectors' settings. Sizes are in bytes and above 0, and shares lie between 0 and 1.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Parameters {
    /// What each object takes beyond its size. The sum is rounded up to whole words.
    pub header: u64,
    /// The work of each pause for the roots that the trace lacks: locals and registers.
    pub root_work: u64,
    /// The share of the heap that is the nursery, where the collector does not work that out.
    pub nursery: f64,
    /// What a heap that grows starts with.
    pub initial_heap: u64,
    /// The share of the heap at which Appel's old space is collected.
    pub appel_major: f64,
    /// MLton's.
    pub mlton: Ratios,
    /// The `k` of the first threshold, `1 - k / log2(MiB)`.
    pub threshold_constant: f64,
    /// How many thresholds there are; at least 2.
    pub thresholds: u32,
    /// How many steps each of the toolkit's generations has, youngest first. The nursery is the
    /// first step, and there are at least two in all.
    pub steps: Vec<u8>,
    /// The size of its blocks.
    pub block: u64,
    /// The least size of a large object.
    pub large_object: u64,
    /// How many times as much each of its generations may hold as the one before.
    pub generation_growth: f64,
    /// The share of its free pool at which it scavenges every generation.
    pub full_scavenge: f64,
    /// The bytes replicated for each byte allocated.
    pub replication_rate: f64,
    /// The share of the nursery that is free when its replication starts.
    pub replicate_nursery: f64,
    /// The same for old space.
    pub replicate_old: f64,
}

/// The ratios of MLton's runtime, by their names there.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[allow(missing_docs)]
pub struct Ratios {
    pub live: f64,
    pub copy: f64,
    pub copy_generational: f64,
    pub mark_compact: f64,
    pub mark_compact_generational: f64,
    pub nursery: f64,
    pub grow: f64,
    pub ram_slop: f64,
}

impl Default for Parameters {
    fn default() -> Parameters {
        Parameters {
            header: 8,
            root_work: 4 << 10,
            nursery: 0.125,
            initial_heap: 64 << 10,
            appel_major: 0.5,
            mlton: Ratios {
                live: 8.0,
                copy: 4.0,
                copy_generational: 4.0,
                mark_compact: 1.04,
                mark_compact_generational: 8.0,
                nursery: 10.0,
                grow: 8.0,
                ram_slop: 0.5,
            },
            threshold_constant: 3.6,
            thresholds: 6,
            steps: vec![2, 2, 1],
            block: 4 << 10,
            large_object: 8 << 10,
            generation_growth: 2.0,
            full_scavenge: 0.4,
            replication_rate: 4.0,
            replicate_nursery: 0.25,
            replicate_old: 0.2,
        }
    }
}

/// `bytes` times a ratio, rounded down.
pub fn times(bytes: u64, ratio: f64) -> u64 {
    (bytes as f64 * ratio) as u64
}
