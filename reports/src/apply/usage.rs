//! What a run's recording says of its allocators and regions. It needs no symbols.

use super::outcome::Peaks;
use crate::recording::Recording;
use crate::{Collected, Error, finish};
use stackable_format::plan::{self, Served};
use stackable_format::{Ending, Stop};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The sums over the processes of one run.
#[derive(Debug, Default)]
pub struct Usage {
    pub(super) objects: u64,
    /// Allocations, reallocations and frees, wherever they were served.
    pub(super) calls: u64,
    pub(super) collected: Option<Collected>,
    pub(super) served: Vec<Served>,
    /// Those of the process with the highest.
    pub(super) peaks: Peaks,
    /// Each module's key and path.
    pub(super) modules: BTreeSet<(u64, String)>,
    /// Some process was not followed to its end.
    pub(super) has_stopped: bool,
}

impl Usage {
    /// Reads a recording.
    pub fn open(path: &Path) -> Result<Usage, Error> {
        let bytes = fs::read(path).map_err(|cause| Error::Read {
            path: path.into(),
            cause,
        })?;
        let recording = Recording::parse(&bytes);
        Ok(Usage::of(&recording.map_err(|defect| Error::Unusable {
            path: path.into(),
            defect,
        })?))
    }

    fn of(recording: &Recording) -> Usage {
        let mut usage = Usage {
            collected: finish::collected(recording),
            has_stopped: recording.lost_processes > 0,
            ..Usage::default()
        };
        for records in &recording.processes {
            let births = || records.births.iter();
            let frees = (records.fates.iter()).filter(|it| it.ending == Ending::Freed as u8);
            let calls = births().flat_map(|it| [it.objects, it.reallocations]);
            let calls = calls.chain(frees.map(|it| it.objects));
            usage.calls = calls.fold(usage.calls, u64::wrapping_add);
            usage.objects = births().fold(usage.objects, |sum, it| sum.wrapping_add(it.objects));
            usage.served.extend(&records.served);
            usage.has_stopped |= records.process.stop != Stop::None as u8;
            if let Some(more) = records.peaks {
                let peaks = &mut usage.peaks;
                peaks.frames = peaks.frames.max(more.frames);
                peaks.largest_region = peaks.largest_region.max(more.largest);
                peaks.mature = peaks.mature.max(more.mature);
                peaks.survivors = peaks.survivors.max(more.kept);
            }
            usage
                .modules
                .extend(records.modules.iter().map(|(module, path)| {
                    let id = module.build_id.get(..module.build_id_length.into());
                    let path = String::from_utf8_lossy(path).into_owned();
                    (plan::module_key(&path, id.unwrap_or_default()), path)
                }));
        }
        usage
    }
}
