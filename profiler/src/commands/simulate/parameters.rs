//! The collectors' settings as options.

use super::values::{self, Steps};
use clap::Args;
use stackable_reports::simulate::{Parameters, Ratios};

fn usual() -> Parameters {
    Parameters::default()
}

#[derive(Debug, Args)]
#[group(id = "parameters")]
pub struct Arguments {
    /// What each object takes beyond its size
    #[arg(long, help_heading = "Collectors", value_name = "SIZE")]
    #[arg(value_parser = values::bytes, default_value_t = usual().header)]
    header: u64,
    /// The work of each pause for locals and registers
    #[arg(long, help_heading = "Collectors", value_name = "SIZE")]
    #[arg(value_parser = values::bytes, default_value_t = usual().root_work)]
    root_work: u64,
    /// The nursery's share of the heap (threshold, toolkit, replication)
    #[arg(long, help_heading = "Collectors", value_name = "SHARE")]
    #[arg(value_parser = values::share, default_value_t = usual().nursery)]
    nursery: f64,
    /// What a growing space starts with (mlton, threshold)
    #[arg(long, help_heading = "Collectors", value_name = "SIZE")]
    #[arg(value_parser = values::some_bytes, default_value_t = usual().initial_heap)]
    initial_heap: u64,
    /// Old space is collected at this share of the heap
    #[arg(long, help_heading = "Collector appel", value_name = "SHARE")]
    #[arg(value_parser = values::share, default_value_t = usual().appel_major)]
    appel_major: f64,
    /// Heap to live bytes, while memory is plentiful
    #[arg(long, help_heading = "Collector mlton", value_name = "RATIO")]
    #[arg(value_parser = values::at_least_one, default_value_t = usual().mlton.live)]
    live_ratio: f64,
    /// The least memory to live bytes for copying
    #[arg(long, help_heading = "Collector mlton", value_name = "RATIO")]
    #[arg(value_parser = values::at_least_one, default_value_t = usual().mlton.copy)]
    copy_ratio: f64,
    /// The most heap to live bytes for a nursery, while copying
    #[arg(long, help_heading = "Collector mlton", value_name = "RATIO")]
    #[arg(value_parser = values::positive, default_value_t = usual().mlton.copy_generational)]
    copy_generational_ratio: f64,
    /// The least heap to live bytes
    #[arg(long, help_heading = "Collector mlton", value_name = "RATIO")]
    #[arg(value_parser = values::at_least_one, default_value_t = usual().mlton.mark_compact)]
    mark_compact_ratio: f64,
    /// The most heap to live bytes for a nursery, once the heap fills memory
    #[arg(long, help_heading = "Collector mlton", value_name = "RATIO")]
    #[arg(value_parser = values::positive, default_value_t = usual().mlton.mark_compact_generational)]
    mark_compact_generational_ratio: f64,
    /// How far free space may shrink before a cycle has no nursery
    #[arg(long, help_heading = "Collector mlton", value_name = "RATIO")]
    #[arg(value_parser = values::positive, default_value_t = usual().mlton.nursery)]
    nursery_ratio: f64,
    /// The room kept for the heap's growth, to live bytes
    #[arg(long, help_heading = "Collector mlton", value_name = "RATIO")]
    #[arg(value_parser = values::positive, default_value_t = usual().mlton.grow)]
    grow_ratio: f64,
    /// The share of memory that the heap tries to stay within
    #[arg(long, help_heading = "Collector mlton", value_name = "SHARE")]
    #[arg(value_parser = values::share, default_value_t = usual().mlton.ram_slop)]
    ram_slop: f64,
    /// The first threshold is 1 - K / log2(MiB), and at least 0.1
    #[arg(long, help_heading = "Collector threshold", value_name = "K")]
    #[arg(value_parser = values::positive, default_value_t = usual().threshold_constant)]
    threshold_constant: f64,
    /// How many thresholds there are
    #[arg(long, help_heading = "Collector threshold", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=100), default_value_t = usual().thresholds)]
    thresholds: u32,
    /// The steps of each generation, youngest first; the nursery is one
    #[arg(long, help_heading = "Collector toolkit", value_name = "N,N...")]
    #[arg(value_parser = values::steps, default_value_t = Steps(usual().steps))]
    steps: Steps,
    /// The size of a block
    #[arg(long, help_heading = "Collector toolkit", value_name = "SIZE")]
    #[arg(value_parser = values::some_bytes, default_value_t = usual().block)]
    block: u64,
    /// Objects of this size and above are never copied
    #[arg(long, help_heading = "Collector toolkit", value_name = "SIZE")]
    #[arg(value_parser = values::some_bytes, default_value_t = usual().large_object)]
    large_object: u64,
    /// Each generation may hold this many times as much as the one before
    #[arg(long, help_heading = "Collector toolkit", value_name = "RATIO")]
    #[arg(value_parser = values::positive, default_value_t = usual().generation_growth)]
    generation_growth: f64,
    /// Every generation is scavenged at this share of the pool
    #[arg(long, help_heading = "Collector toolkit", value_name = "SHARE")]
    #[arg(value_parser = values::share, default_value_t = usual().full_scavenge)]
    full_scavenge: f64,
    /// Bytes replicated for each byte allocated
    #[arg(long, help_heading = "Collector replication", value_name = "RATIO")]
    #[arg(value_parser = values::positive, default_value_t = usual().replication_rate)]
    replication_rate: f64,
    /// The nursery's replication starts when this share of it is free
    #[arg(long, help_heading = "Collector replication", value_name = "SHARE")]
    #[arg(value_parser = values::share, default_value_t = usual().replicate_nursery)]
    replicate_nursery: f64,
    /// The same for old space
    #[arg(long, help_heading = "Collector replication", value_name = "SHARE")]
    #[arg(value_parser = values::share, default_value_t = usual().replicate_old)]
    replicate_old: f64,
}

impl Arguments {
    pub fn get(&self) -> Parameters {
        Parameters {
            header: self.header,
            root_work: self.root_work,
            nursery: self.nursery,
            initial_heap: self.initial_heap,
            appel_major: self.appel_major,
            threshold_constant: self.threshold_constant,
            thresholds: self.thresholds,
            steps: self.steps.0.clone(),
            block: self.block,
            large_object: self.large_object,
            generation_growth: self.generation_growth,
            full_scavenge: self.full_scavenge,
            replication_rate: self.replication_rate,
            replicate_nursery: self.replicate_nursery,
            replicate_old: self.replicate_old,
            mlton: Ratios {
                live: self.live_ratio,
                copy: self.copy_ratio,
                copy_generational: self.copy_generational_ratio,
                mark_compact: self.mark_compact_ratio,
                mark_compact_generational: self.mark_compact_generational_ratio,
                nursery: self.nursery_ratio,
                grow: self.grow_ratio,
                ram_slop: self.ram_slop,
            },
        }
    }
}
