//! Splits a recording into the records of each process. Nothing in the file is trusted.

pub mod format_1;
#[cfg(test)]
pub mod writer;

use crate::Defect;
use stackable_format::plan::{Peaks, Served};
use stackable_format::trace;
use stackable_format::{
    Births, CHUNK_MAGIC, ChunkHeader, Collected, Context, Diversion, Edge, Fate, FileHeader, MAGIC,
    Module, NativeCall, PAGE, Process, Record, RecordHeader, Sizes, Span, Stop, Unrecorded,
    VERSION, Witness,
};
use std::collections::BTreeMap;
use zerocopy::FromBytes;

/// The records of a whole run.
#[derive(Debug)]
pub struct Recording {
    pub lost_processes: u32,
    /// Chunks were reserved beyond the end of the file, and no process owns up to a failure. The
    /// file was cut short, or a process was caught between reserving a chunk and making it.
    pub short: bool,
    /// In the order in which they started.
    pub processes: Vec<Records>,
}

/// The records of one process, in file order. Those with text come with it.
#[derive(Debug)]
pub struct Records {
    /// What its chunks call the process.
    pub key: u64,
    pub process: Process,
    pub executable: String,
    pub modules: Vec<(Module, Vec<u8>)>,
    pub contexts: Vec<Context>,
    pub births: Vec<Births>,
    pub sizes: Vec<Sizes>,
    pub witnesses: Vec<Witness>,
    pub edges: Vec<Edge>,
    pub spans: Vec<Span>,
    pub fates: Vec<Fate>,
    pub native_calls: Vec<(NativeCall, String)>,
    pub unrecorded: Vec<String>,
    pub collected: Option<Collected>,
    pub served: Vec<Served>,
    pub peaks: Option<Peaks>,
    pub diversions: Vec<(Diversion, String)>,
}

impl Recording {
    pub fn parse(file: &[u8]) -> Result<Recording, Defect> {
        let (header, _) = FileHeader::read_from_prefix(file).map_err(|_| Defect::Truncated)?;
        if header.magic != MAGIC {
            return Err(Defect::Foreign);
        }
        Defect::check_version(header.version, VERSION)?;

        let mut processes = BTreeMap::new();
        let mut start = PAGE;
        while let Some(Ok((chunk, _))) = file.get(start..).map(ChunkHeader::read_from_prefix) {
            if chunk.magic != CHUNK_MAGIC {
                start += PAGE;
                continue;
            }
            let length = chunk.length as usize;
            if length == 0 || !length.is_multiple_of(PAGE) || chunk.process > start as u64 {
                return Err(Defect::Corrupt("a chunk has a bad header"));
            }
            let body = file[start..].get(size_of::<ChunkHeader>()..length);
            let records = processes.entry(chunk.process).or_insert(None);
            read_chunk(body.ok_or(Defect::Truncated)?, chunk.process, records)?;
            start += length;
        }

        let processes: Vec<Records> = processes.into_values().flatten().collect();
        let failed = header.lost_processes > 0
            || processes
                .iter()
                .any(|each| each.process.stop == Stop::File as u8);
        let short = header.end.max(PAGE as u64) > file.len() as u64 && !failed;
        if short && processes.iter().all(|each| each.process.finished != 0) {
            return Err(Defect::Truncated);
        }
        Ok(Recording {
            lost_processes: header.lost_processes,
            short,
            processes,
        })
    }
}

fn read_chunk(mut rest: &[u8], key: u64, records: &mut Option<Records>) -> Result<(), Defect> {
    while let Ok((header, after)) = RecordHeader::read_from_prefix(rest) {
        let length = header.length as usize;
        if length == 0 {
            break;
        }
        let body = after
            .get(..length)
            .ok_or(Defect::Corrupt("a record overruns its chunk"))?;
        rest = after.get(length.next_multiple_of(8)..).unwrap_or_default();
        match (header.kind, &mut *records) {
            // A trace is read apart.
            (0 | trace::Block::KIND | trace::Tail::KIND, _) => {}
            (Process::KIND, None) => *records = Some(Records::new(key, body)?),
            (_, None) => return Err(Defect::Corrupt("a record belongs to no process")),
            (kind, Some(records)) => records.add(kind, body)?,
        }
    }
    Ok(())
}

fn split<R: Record>(body: &[u8]) -> Result<(R, &[u8]), Defect> {
    R::read_from_prefix(body).map_err(|_| Defect::Corrupt("a record is too short"))
}

impl Records {
    fn new(key: u64, body: &[u8]) -> Result<Records, Defect> {
        let (process, executable) = split(body)?;
        Ok(Records {
            key,
            process,
            executable: String::from_utf8_lossy(executable).into_owned(),
            modules: Vec::new(),
            contexts: Vec::new(),
            births: Vec::new(),
            sizes: Vec::new(),
            witnesses: Vec::new(),
            edges: Vec::new(),
            spans: Vec::new(),
            fates: Vec::new(),
            native_calls: Vec::new(),
            unrecorded: Vec::new(),
            collected: None,
            served: Vec::new(),
            peaks: None,
            diversions: Vec::new(),
        })
    }

    fn add(&mut self, kind: u32, body: &[u8]) -> Result<(), Defect> {
        match kind {
            Context::KIND => self.contexts.push(split(body)?.0),
            Births::KIND => self.births.push(split(body)?.0),
            Sizes::KIND => self.sizes.push(split(body)?.0),
            stackable_format::format_1::Births::KIND => {
                let (births, sizes) = format_1::births(&split(body)?.0);
                self.births.push(births);
                self.sizes.push(sizes);
            }
            Witness::KIND => self.witnesses.push(split(body)?.0),
            Edge::KIND => self.edges.push(split(body)?.0),
            Span::KIND => self.spans.push(split(body)?.0),
            Fate::KIND => self.fates.push(split(body)?.0),
            Module::KIND => {
                let (module, path) = split(body)?;
                self.modules.push((module, path.to_vec()));
            }
            NativeCall::KIND => {
                let (call, symbol) = split(body)?;
                self.native_calls
                    .push((call, String::from_utf8_lossy(symbol).into_owned()));
            }
            Served::KIND => self.served.push(split(body)?.0),
            Peaks::KIND => self.peaks = Some(split(body)?.0),
            Unrecorded::KIND => {
                let (_, name) = split::<Unrecorded>(body)?;
                self.unrecorded
                    .push(String::from_utf8_lossy(name).into_owned());
            }
            Collected::KIND => self.collected = Some(split(body)?.0),
            Diversion::KIND => {
                let (diversion, symbol) = split(body)?;
                (self.diversions).push((diversion, String::from_utf8_lossy(symbol).into_owned()));
            }
            _ => return Err(Defect::Corrupt("a record is of an unknown kind")),
        }
        Ok(())
    }
}
