//! Traces in a profile. They follow it, so that a reader who wants none reads none.
//!
//! ```text
//! file = profile | block | block | ... | index | Footer
//! ```
//!
//! The index is one zstd frame of postcard: a list of [`Process`].

use super::{BROKEN, Block, Fault, Process, Traces, recorded};
use crate::Defect;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const MAGIC: [u8; 8] = *b"STKTRACE";
/// Covers the index and the events.
const VERSION: u32 = 1;
/// The limit keeps a crafted index from filling memory.
const MOST_EXPANSION: u64 = 1000;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Footer {
    profile_length: u64,
    index_offset: u64,
    version: u32,
    reserved: u32,
    magic: [u8; 8],
}

/// Reads the footer if there is one, and goes back to the start.
fn footer(file: &mut (impl Read + Seek)) -> io::Result<Option<Footer>> {
    let length = file.seek(SeekFrom::End(0))?;
    let mut found = None;
    if let Some(offset) = length.checked_sub(size_of::<Footer>() as u64) {
        file.seek(SeekFrom::Start(offset))?;
        found = Some(Footer::read_from_io(&mut *file)?).filter(|it| it.magic == MAGIC);
    }
    file.rewind()?;
    Ok(found)
}

fn is_recording(file: &mut (impl Read + Seek)) -> io::Result<bool> {
    let mut start = Vec::new();
    file.rewind()?;
    let length = stackable_format::MAGIC.len() as u64;
    file.take(length).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(start == stackable_format::MAGIC)
}

/// A profile or a recording as it would be without its traces. `start` has been read from it.
pub fn without_traces(mut start: Vec<u8>, file: &mut File) -> io::Result<Vec<u8>> {
    fn read(file: &mut (impl Read + Seek)) -> io::Result<Vec<u8>> {
        if is_recording(file)? {
            return Ok(recorded::split(file)?.rest);
        }
        let length = footer(file)?.map_or(u64::MAX, |it| it.profile_length);
        let mut bytes = Vec::new();
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
    if file.metadata()?.is_file() {
        return read(file);
    }
    file.read_to_end(&mut start)?;
    read(&mut Cursor::new(start))
}

/// The traced processes of a profile or a recording.
pub fn index(file: &mut File) -> Result<Vec<Process>, Fault> {
    if is_recording(file)? {
        return recorded::split(file)?.into_processes();
    }
    let Some(footer) = footer(file)? else {
        return Ok(Vec::new());
    };
    Defect::check_version(footer.version, VERSION).map_err(Fault::Unusable)?;
    let length = (file.metadata()?.len().checked_sub(footer.index_offset)).ok_or(BROKEN)?;
    file.seek(SeekFrom::Start(footer.index_offset))?;
    let mut index = Vec::new();
    let mut decoder = (zstd::Decoder::new(file)?.single_frame()).take(length * MOST_EXPANSION);
    decoder.read_to_end(&mut index).or(Err(BROKEN))?;
    postcard::from_bytes(&index).or(Err(BROKEN))
}

pub fn append(traces: &Traces, profile_length: u64, writer: impl Write) -> io::Result<()> {
    let mut writer = io::BufWriter::with_capacity(1 << 18, writer);
    let (mut processes, mut offset) = (traces.processes.clone(), profile_length);
    for block in processes.iter_mut().flat_map(|it| &mut it.lanes).flatten() {
        let bytes = (traces.read(block)).map_err(|it| io::Error::other(it.at(&traces.path)))?;
        writer.write_all(&bytes)?;
        let (length, crc) = (bytes.len() as u32, Some(crc32fast::hash(&bytes)));
        *block = Block::InFile {
            offset,
            length,
            crc,
        };
        offset += u64::from(length);
    }
    let mut encoder = zstd::Encoder::new(&mut writer, 1)?;
    encoder.include_checksum(true)?;
    encoder.write_all(&postcard::to_stdvec(&processes).map_err(io::Error::other)?)?;
    encoder.finish()?;
    let footer = Footer {
        profile_length,
        index_offset: offset,
        version: VERSION,
        reserved: 0,
        magic: MAGIC,
    };
    writer.write_all(footer.as_bytes())?;
    writer.flush()
}
