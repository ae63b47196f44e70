//! The traces in a profile or a recording. They stay on disk, and are read a block at a time.

mod file;
mod lanes;
mod recorded;
mod settle;
#[cfg(test)]
mod tests;

pub(crate) use file::without_traces;
pub(crate) use settle::Settled;

use crate::profile::file_name;
use crate::{Defect, Error, Placements};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The traces of one run: one for each process that allocated.
#[derive(Debug)]
pub struct Traces {
    path: PathBuf,
    /// `None` if every block is held.
    file: Option<File>,
    processes: Vec<Process>,
}

/// The trace of one process.
#[derive(Clone, Copy, Debug)]
pub struct Trace<'a> {
    traces: &'a Traces,
    pub(crate) process: &'a Process,
}

// These types are the index in the file: see `file::VERSION`.

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Process {
    pub pid: u32,
    pub executable: String,
    pub objects: u64,
    /// It reached the scan at exit, and nothing of it is missing.
    pub is_whole: bool,
    pub modules: Vec<Module>,
    /// As they were recorded, by rising id.
    pub contexts: Vec<Context>,
    lanes: Vec<Vec<Block>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Module {
    pub id: u32,
    pub path: String,
    pub build_id: Vec<u8>,
    pub is_program: bool,
    pub is_shim: bool,
}

/// A [`stackable_format::Context`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Context {
    pub id: u32,
    pub parent: u32,
    pub place: u64,
    pub gap: bool,
    pub has_births: bool,
}

/// Events, compressed by LZ4.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Block {
    InFile {
        offset: u64,
        length: u32,
        /// A recording has none.
        crc: Option<u32>,
    },
    Held(Vec<u8>),
}

impl Traces {
    /// Opens the traces of a profile or a recording, if it has any.
    pub fn open(path: impl AsRef<Path>) -> Result<Option<Traces>, Error> {
        let path = path.as_ref();
        let mut file = File::open(path).map_err(|cause| Fault::Read(cause).at(path))?;
        let processes = file::index(&mut file).map_err(|fault| fault.at(path))?;
        Ok((!processes.is_empty()).then(|| Traces {
            path: path.into(),
            file: Some(file),
            processes,
        }))
    }

    /// Writes them after a [saved](crate::Profile::save) profile of this many bytes.
    pub fn save(&self, profile_length: u64, writer: impl Write) -> io::Result<()> {
        file::append(self, profile_length, writer)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.processes.len()
    }

    /// The one with the most objects among the processes that `wanted` names, each by a pid or a
    /// glob for the name of its executable. Empty means all.
    pub fn busiest(&self, wanted: &[String]) -> Result<Trace<'_>, Error> {
        let is_named = |process: &Process, word: &String| {
            *word == process.pid.to_string()
                || glob::Pattern::new(word).is_ok_and(|it| it.matches(process.name()))
        };
        let named = (self.processes.iter())
            .filter(|it| wanted.is_empty() || wanted.iter().any(|word| is_named(it, word)));
        let process = named.max_by_key(|it| it.objects).ok_or_else(|| {
            let each = |it: &Process| format!("{} ({})", it.name(), it.pid);
            let first: Vec<_> = self.processes.iter().take(20).map(each).collect();
            Error::NoSuchProcess {
                wanted: wanted.join(", "),
                recorded: first.join(", "),
            }
        })?;
        Ok(Trace {
            traces: self,
            process,
        })
    }

    fn read<'a>(&self, block: &'a Block) -> Result<Cow<'a, [u8]>, Fault> {
        let (offset, length, crc) = match *block {
            Block::Held(ref bytes) => return Ok(bytes.into()),
            Block::InFile {
                offset,
                length,
                crc,
            } => (offset, length as usize, crc),
        };
        let most = lz4_flex::block::get_maximum_output_size(stackable_format::trace::BLOCK_BYTES);
        let file = self
            .file
            .as_ref()
            .filter(|_| length <= most)
            .ok_or(BROKEN)?;
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, offset)?;
        match crc.is_none_or(|crc| crc == crc32fast::hash(&bytes)) {
            true => Ok(bytes.into()),
            false => Err(BROKEN),
        }
    }
}

impl Trace<'_> {
    /// Whether the placements were made with this build of the process's executable.
    pub fn is_known_to(&self, placements: &Placements) -> bool {
        let mut programs = self.process.modules.iter().filter(|it| it.is_program);
        programs.all(|it| placements.module(&it.path, &it.build_id).is_some())
    }
}

impl Process {
    pub fn name(&self) -> &str {
        file_name(&self.executable)
    }
}

/// An [`Error`] that lacks its path.
#[derive(Debug)]
pub(crate) enum Fault {
    Read(io::Error),
    Unusable(Defect),
}

const BROKEN: Fault = Fault::Unusable(Defect::Corrupt("its trace does not decode"));

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Fault::Unusable(Defect::Truncated),
            _ => Fault::Read(error),
        }
    }
}

impl Fault {
    pub fn at(self, path: &Path) -> Error {
        let path = path.into();
        match self {
            Fault::Read(cause) => Error::Read { path, cause },
            Fault::Unusable(defect) => Error::Unusable { path, defect },
        }
    }
}

#[cfg(test)]
impl Traces {
    /// One process with these lanes, in blocks of a few events.
    pub(crate) fn of_lanes(lanes: &[Vec<stackable_format::trace::Event>]) -> Traces {
        use stackable_format::trace::{Codec, EVENT_BYTES, Event};
        let lane = |events: &Vec<Event>| {
            let mut codec = Codec::default();
            let block = |events: &[Event]| {
                let (mut bytes, mut room) = (Vec::new(), [0; EVENT_BYTES]);
                for &event in events {
                    let length = codec.encode(event, &mut room);
                    bytes.extend(&room[..length]);
                }
                Block::Held(lz4_flex::block::compress(&bytes))
            };
            events.chunks(50).map(block).collect()
        };
        Traces {
            path: "test".into(),
            file: None,
            processes: vec![Process {
                lanes: lanes.iter().map(lane).collect(),
                ..Process::default()
            }],
        }
    }
}
