//! A profile on disk: a magic number, a version, and one zstd frame of postcard tables.
//!
//! The first table is the [`Run`]. A new table goes last and needs no new version: a reader takes
//! one that is missing as empty, and ignores those that it does not know.

use super::{Run, format_1};
use crate::Defect;
use serde::de::DeserializeOwned;
use stackable_format::FileHeader;
use std::io::{self, Read, Write};
use zerocopy::FromBytes;

pub const MAGIC: [u8; 8] = *b"STKBLPRO";
/// Postcard has no field names, so any change to [`Run`] or its parts needs a new version.
const VERSION: u32 = 2;
/// Saving counts toward the overhead of every run, and higher levels gain little.
const COMPRESSION_LEVEL: i32 = 1;
/// Real profiles shrink some 5 to 20 times. The limit keeps a crafted one from filling memory.
const MOST_EXPANSION: u64 = 1000;

pub enum Kind {
    Profile,
    Recording,
}

impl Kind {
    pub fn of(bytes: &[u8]) -> Result<Kind, Defect> {
        match bytes.first_chunk() {
            Some(&MAGIC) => Ok(Kind::Profile),
            Some(&stackable_format::MAGIC) => Ok(Kind::Recording),
            None if bytes.is_empty() => Err(Defect::Empty),
            None if MAGIC.starts_with(bytes) || stackable_format::MAGIC.starts_with(bytes) => {
                Err(Defect::Truncated)
            }
            _ => Err(Defect::Foreign),
        }
    }
}

/// Whether these bytes are a recording that ends before its last chunk does.
pub fn is_short_recording(bytes: &[u8]) -> bool {
    FileHeader::read_from_prefix(bytes).is_ok_and(|(header, _)| {
        header.magic == stackable_format::MAGIC && header.end > bytes.len() as u64
    })
}

pub fn encode(run: &Run, mut writer: impl Write) -> io::Result<()> {
    writer.write_all(&MAGIC)?;
    writer.write_all(&VERSION.to_le_bytes())?;
    let tables = postcard::to_stdvec(&(run, &run.sources, &run.missed, &run.collected));
    let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?;
    compressor.include_checksum(true)?;
    writer.write_all(&compressor.compress(&tables.map_err(io::Error::other)?)?)?;
    writer.flush()
}

pub fn decode(bytes: &[u8]) -> Result<Run, Defect> {
    let (version, frame) = bytes[MAGIC.len()..]
        .split_first_chunk()
        .ok_or(Defect::Truncated)?;
    let version = u32::from_le_bytes(*version);
    Defect::check_version(version, VERSION)?;
    let mut body = Vec::new();
    let limit = frame.len() as u64 * MOST_EXPANSION + 1;
    zstd::Decoder::with_buffer(frame)
        .and_then(|decoder| decoder.take(limit).read_to_end(&mut body))
        .map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Defect::Truncated,
            _ => Defect::Corrupt("it fails its checksum or does not decompress"),
        })?;
    let mut rest = &body[..];
    let mut run: Run = match version {
        1 => table::<format_1::Run>(&mut rest)?.into(),
        _ => table(&mut rest)?,
    };
    run.sources = later_table(&mut rest)?;
    run.missed = later_table(&mut rest)?;
    run.collected = later_table(&mut rest)?;
    Ok(run)
}

fn table<T: DeserializeOwned>(rest: &mut &[u8]) -> Result<T, Defect> {
    let (table, after) =
        postcard::take_from_bytes(rest).map_err(|_| Defect::Corrupt("its tables do not decode"))?;
    *rest = after;
    Ok(table)
}

fn later_table<T: DeserializeOwned + Default>(rest: &mut &[u8]) -> Result<T, Defect> {
    if rest.is_empty() {
        Ok(T::default())
    } else {
        table(rest)
    }
}
