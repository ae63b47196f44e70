//! Writes recordings for tests, as the shim would.

use stackable_format::{
    CHUNK_MAGIC, ChunkHeader, FileHeader, MAGIC, PAGE, Record, RecordHeader, VERSION,
};
use zerocopy::IntoBytes;

/// The records of one chunk.
#[derive(Clone, Default)]
pub struct Chunk(Vec<u8>);

impl Chunk {
    pub fn add<R: Record>(&mut self, record: R, text: &str) -> &mut Chunk {
        let length = (size_of::<R>() + text.len()) as u32;
        self.0.extend(
            RecordHeader {
                kind: R::KIND,
                length,
            }
            .as_bytes(),
        );
        self.0.extend(record.as_bytes());
        self.0.extend(text.as_bytes());
        self.0.resize(self.0.len().next_multiple_of(8), 0);
        self
    }
}

/// A file in which each chunk is a process.
pub fn file(processes: &[Chunk]) -> Vec<u8> {
    let mut file = vec![0; PAGE];
    for Chunk(records) in processes {
        let start = file.len();
        let length = (size_of::<ChunkHeader>() + records.len()).next_multiple_of(PAGE);
        let header = ChunkHeader {
            magic: CHUNK_MAGIC,
            process: start as u64,
            length: length as u64,
        };
        file.extend(header.as_bytes());
        file.extend(records);
        file.resize(start + length, 0);
    }
    let header = FileHeader {
        magic: MAGIC,
        version: VERSION,
        lost_processes: 0,
        end: file.len() as u64,
    };
    file[..size_of::<FileHeader>()].copy_from_slice(header.as_bytes());
    file
}
