//! Parts of a file that are read only when, and as far as, they are needed.
//!
//! A run asks about a sliver of a large library, and fresh memory costs more than a system call.
//! Mapping the file would turn a rebuild that cuts it short into a crash.

use super::Elf;
use object::read::elf::SectionHeader;
use object::{LittleEndian, Pod, SectionIndex, pod};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// How much of a table is held at once.
const BATCH_BYTES: usize = 64 << 10;

/// Bytes that lay within their file when it was opened.
#[derive(Clone, Default)]
pub struct Extent {
    file: Option<Arc<File>>,
    start: u64,
    length: u64,
}

impl Extent {
    pub fn whole(file: File) -> Option<Extent> {
        Some(Extent {
            length: file.metadata().ok()?.len(),
            file: Some(Arc::new(file)),
            start: 0,
        })
    }

    /// The contents of a section of this file, or nothing.
    pub fn section(&self, elf: &Elf<'_>, index: SectionIndex) -> Extent {
        let header = elf.elf_section_table().section(index).ok();
        let range = header.and_then(|header| header.file_range(LittleEndian));
        (range.and_then(|(start, length)| self.part(start, length))).unwrap_or_default()
    }

    pub fn part(&self, offset: u64, length: u64) -> Option<Extent> {
        (offset.checked_add(length)? <= self.length).then(|| Extent {
            file: self.file.clone(),
            start: self.start + offset,
            length,
        })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        self.read_up_to(0, self.length)
    }

    /// Stops at the end.
    pub fn read_up_to(&self, offset: u64, most: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; self.length.checked_sub(offset)?.min(most) as usize];
        self.fill(&mut bytes, offset)?;
        Some(bytes)
    }

    fn fill(&self, bytes: &mut [u8], offset: u64) -> Option<()> {
        let file = self.file.as_ref()?;
        file.read_exact_at(bytes, self.start + offset).ok()
    }

    /// One entry of a table.
    pub fn entry<T: Pod>(&self, index: u64) -> Option<T> {
        let size = size_of::<T>() as u64;
        let bytes = self.read_up_to(index.checked_mul(size)?, size)?;
        Some(*pod::from_bytes(&bytes).ok()?.0)
    }

    /// Visits the entries of a table, as far as they can be read.
    pub fn for_each<T: Pod>(&self, mut visit: impl FnMut(&T)) {
        let batch = BATCH_BYTES / size_of::<T>() * size_of::<T>();
        let mut buffer = vec![0; batch.min(self.length as usize)];
        for offset in (0..self.length).step_by(batch) {
            let bytes = &mut buffer[..batch.min((self.length - offset) as usize)];
            let filled = self.fill(bytes, offset);
            match filled.and_then(|()| pod::slice_from_all_bytes(bytes).ok()) {
                Some(entries) => entries.iter().for_each(&mut visit),
                None => break,
            }
        }
    }
}

#[cfg(test)]
impl Extent {
    pub fn holding(bytes: &[u8]) -> Extent {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(bytes, 0).unwrap();
        Extent::whole(file).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_read_across_batches_and_never_beyond_its_end() {
        let count = BATCH_BYTES as u32 / 2 + 1;
        let file = Extent::holding(&Vec::from_iter((0..count + 2).flat_map(u32::to_le_bytes)));
        let table = file.part(4, u64::from(count) * 4).unwrap();
        let mut seen = Vec::new();
        table.for_each(|&entry: &u32| seen.push(entry));
        assert!(seen.into_iter().eq(1..=count));
        let last = u64::from(count) - 1;
        assert_eq!(table.entry(last), Some(count));
        assert_eq!(table.entry::<u32>(last + 1), None);
        assert!(file.part(1, file.length()).is_none());
    }
}
