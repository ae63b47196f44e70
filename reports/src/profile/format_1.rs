//! Profiles of format 1: the tables that have changed since, and their migration.

use super::{Bucket, Call, Context, Fate, FileFault, Launch, SizeOrigin};
use crate::recording::format_1::size_class_limit;
use serde::Deserialize;
use stackable_format::format_1::SIZE_CLASSES;
use stackable_format::{Role, Stop};

#[derive(Deserialize)]
pub struct Run {
    launch: Option<Launch>,
    lost_processes: u32,
    names: Vec<String>,
    modules: Vec<Module>,
    places: Vec<Place>,
    processes: Vec<Process>,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    build_id: Vec<u8>,
    #[serde(with = "super::data::role")]
    role: Role,
    is_program: bool,
    fault: Option<FileFault>,
}

#[derive(Deserialize)]
struct Place {
    module: Option<u32>,
    offset: u64,
    calls: Vec<Call>,
    size: SizeOrigin,
}

#[derive(Deserialize)]
struct Process {
    pid: u32,
    parent: u32,
    executable: String,
    quick: bool,
    finished: bool,
    blind: u8,
    #[serde(with = "super::data::stop")]
    stop: Stop,
    modules: Vec<u32>,
    contexts: Vec<Context>,
    cohorts: Vec<Cohort>,
}

#[derive(Deserialize)]
struct Cohort {
    context: u32,
    peak_live: u32,
    peak_live_at_depth: u32,
    objects: u64,
    bytes: u64,
    min_size: u64,
    max_size: u64,
    reallocations: u64,
    revived: u64,
    sizes: [u64; SIZE_CLASSES],
    fates: Vec<Fate>,
}

impl From<Run> for super::Run {
    fn from(old: Run) -> Self {
        super::Run {
            launch: old.launch,
            lost_processes: old.lost_processes,
            names: old.names,
            modules: old.modules.into_iter().map(Into::into).collect(),
            places: old.places.into_iter().map(Into::into).collect(),
            processes: old.processes.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }
}

impl From<Module> for super::Module {
    fn from(old: Module) -> Self {
        super::Module {
            path: old.path,
            build_id: old.build_id,
            role: old.role,
            is_program: old.is_program,
            is_rust: false,
            fault: old.fault,
        }
    }
}

impl From<Place> for super::Place {
    fn from(old: Place) -> Self {
        super::Place {
            module: old.module,
            offset: old.offset,
            calls: old.calls,
            size: old.size,
            callee: None,
            element: None,
            is_jump: false,
        }
    }
}

impl From<Process> for super::Process {
    fn from(old: Process) -> Self {
        super::Process {
            pid: old.pid,
            parent: old.parent,
            executable: old.executable,
            quick: old.quick,
            finished: old.finished,
            blind: old.blind,
            stop: old.stop,
            modules: old.modules,
            contexts: old.contexts,
            spans: Vec::new(),
            merged: None,
            cohorts: old.cohorts.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<Cohort> for super::Cohort {
    fn from(old: Cohort) -> Self {
        super::Cohort {
            context: old.context,
            peak_live: old.peak_live,
            peak_live_at_depth: old.peak_live_at_depth,
            objects: old.objects,
            bytes: old.bytes,
            min_size: old.min_size,
            max_size: old.max_size,
            reallocations: old.reallocations,
            revived: old.revived,
            sizes: Bucket::of_classes(old.sizes, size_class_limit, old.max_size).collect(),
            fates: old.fates,
            ..Self::default()
        }
    }
}
