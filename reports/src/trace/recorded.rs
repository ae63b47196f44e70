//! Takes the chunks that hold traces out of a recording, which may be far larger than memory.

use super::{Block, Context, Fault, Module, Process};
use crate::recording::{Recording, Records};
use rustc_hash::{FxHashMap, FxHashSet};
use stackable_format::trace::{self, BLOCK_BYTES, Tail};
use stackable_format::{CHUNK_MAGIC, ChunkHeader, FileHeader, PAGE, Record, RecordHeader};
use stackable_format::{Role, Stop};
use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem::offset_of;
use zerocopy::FromBytes;

/// How far into a chunk its first record's struct lies.
const BODY: usize = size_of::<ChunkHeader>() + size_of::<RecordHeader>();

/// Growing would copy the rest, but a longer file is likely to be mostly trace.
const MOST_RESERVED: u64 = 16 << 20;

/// By lane, and then by number.
type Lanes = BTreeMap<u64, BTreeMap<u32, Block>>;

#[derive(Default)]
pub struct Split {
    /// A recording without them. Whatever is wrong with the file is wrong with this too.
    pub rest: Vec<u8>,
    /// By [`Records::key`] in `rest`.
    lanes: FxHashMap<u64, Lanes>,
}

/// The file must be at its start.
pub fn split(file: &mut (impl Read + Seek)) -> io::Result<Split> {
    let length = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    let mut split = Split::default();
    split
        .rest
        .reserve(length.min(MOST_RESERVED) as usize + PAGE);
    // From an offset in the file to one in the rest, for each process's first chunk.
    let mut keys = FxHashMap::default();
    let mut dropped = 0;
    file.take(PAGE as u64).read_to_end(&mut split.rest)?;
    loop {
        let start = split.rest.len();
        let offset = start as u64 + dropped;
        if file.take(PAGE as u64).read_to_end(&mut split.rest)? < PAGE {
            break;
        }
        let page = &mut split.rest[start..];
        let Some((chunk, record)) = headers(page) else {
            continue;
        };
        if chunk.process == offset {
            keys.insert(offset, start as u64);
        }
        let key = keys.get(&chunk.process).copied().unwrap_or(chunk.process);
        page[offset_of!(ChunkHeader, process)..][..8].copy_from_slice(&key.to_le_bytes());
        // The file may have grown since its length was taken.
        let is_there = |end| end <= length || file.seek(SeekFrom::End(0)).is_ok_and(|it| end <= it);
        if [trace::Block::KIND, Tail::KIND].contains(&record.kind)
            && offset.checked_add(chunk.length).is_some_and(is_there)
        {
            let lanes = split.lanes.entry(key).or_default();
            add(lanes, file, offset + BODY as u64, record, &page[BODY..])?;
            split.rest.truncate(start);
            dropped += chunk.length;
            file.seek(SeekFrom::Start(offset + chunk.length))?;
        } else {
            file.seek(SeekFrom::Start(offset + PAGE as u64))?;
            (file.take(chunk.length - PAGE as u64)).read_to_end(&mut split.rest)?;
        }
    }
    if let Ok((header, _)) = FileHeader::read_from_prefix(&split.rest) {
        let end = header.end.saturating_sub(dropped).to_le_bytes();
        split.rest[offset_of!(FileHeader, end)..][..8].copy_from_slice(&end);
    }
    Ok(split)
}

fn headers(page: &[u8]) -> Option<(ChunkHeader, RecordHeader)> {
    let (chunk, after) = ChunkHeader::read_from_prefix(page).ok()?;
    let is_sound = chunk.length > 0 && chunk.length.is_multiple_of(PAGE as u64);
    (chunk.magic == CHUNK_MAGIC && is_sound).then_some(())?;
    Some((chunk, RecordHeader::read_from_prefix(after).ok()?.0))
}

/// `body` is the start of what the file has at `offset`.
fn add(
    lanes: &mut Lanes,
    file: &mut (impl Read + Seek),
    offset: u64,
    record: RecordHeader,
    body: &[u8],
) -> io::Result<()> {
    if record.kind == trace::Block::KIND {
        let header = trace::Block::read_from_io(body)?;
        let block = Block::InFile {
            offset: offset + size_of_val(&header) as u64,
            length: record.length.saturating_sub(size_of_val(&header) as u32),
            crc: None,
        };
        (lanes.entry(header.lane.into()).or_default()).insert(header.number, block);
        return Ok(());
    }
    let tail = Tail::read_from_io(body)?;
    let number = |tail: Tail| (tail.state >> u32::BITS) as u32;
    let mut events = vec![0; (tail.state as u32 as usize).min(BLOCK_BYTES)];
    file.seek(SeekFrom::Start(offset + size_of::<Tail>() as u64))?;
    file.read_exact(&mut events)?;
    // A running thread may have emptied the tail and begun to fill it again.
    file.seek(SeekFrom::Start(offset))?;
    if number(Tail::read_from_io(file)?) == number(tail) {
        // A tail lies before its lane's blocks, so one with this number takes its place.
        let block = Block::Held(lz4_flex::block::compress(&events));
        (lanes.entry(tail.lane).or_default()).insert(number(tail), block);
    }
    Ok(())
}

impl Split {
    pub fn into_processes(mut self) -> Result<Vec<Process>, Fault> {
        if self.lanes.is_empty() {
            return Ok(Vec::new());
        }
        let recording = Recording::parse(&self.rest).map_err(Fault::Unusable)?;
        let traced = recording.processes.into_iter().filter_map(|records| {
            let lanes = self.lanes.remove(&records.key)?;
            Some(process(records, lanes, recording.short))
        });
        Ok(traced.collect())
    }
}

fn process(records: Records, lanes: Lanes, is_short: bool) -> Process {
    let recorded = records.process;
    let born: FxHashSet<u32> = records.births.iter().map(|it| it.context).collect();
    let mut contexts: Vec<_> = (records.contexts.iter())
        .map(|it| Context {
            id: it.id,
            parent: it.parent,
            place: it.place.0,
            gap: it.gap != 0,
            has_births: born.contains(&it.id),
        })
        .collect();
    contexts.sort_by_key(|it| it.id);
    let modules = records.modules.iter().map(|(it, path)| Module {
        id: it.id,
        path: String::from_utf8_lossy(path).into(),
        build_id: Vec::from_iter(it.build_id.into_iter().take(it.build_id_length.into())),
        is_program: it.is_program != 0,
        is_shim: it.role == Role::Shim as u8,
    });
    // Events cannot be decoded past a block that is missing.
    let unbroken = |blocks: BTreeMap<u32, Block>| {
        let first = (0..).zip(blocks).take_while(|(index, it)| *index == it.0);
        first.map(|(_, (_, block))| block).collect()
    };
    Process {
        pid: recorded.pid,
        objects: (records.births.iter()).fold(0, |sum, it| sum.wrapping_add(it.objects)),
        is_whole: recorded.finished != 0 && recorded.stop == Stop::None as u8 && !is_short,
        modules: modules.collect(),
        contexts,
        lanes: lanes.into_values().map(unbroken).collect(),
        executable: records.executable,
    }
}
