//! Writes this process's records into the shared file.

use crate::modules::file_name;
use crate::settings::settings;
use crate::status;
use crate::system::cells::Word;
use crate::system::kernel::{self, File};
use crate::system::lock::{Latch, Lock};
use crate::system::memory::{self, CACHE_LINE};
use stackable_format::{CHUNK_MAGIC, ChunkHeader, FileHeader, MAGIC, PAGE, VERSION};
use stackable_format::{Process, Record, RecordHeader, Stop};
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed, Ordering::Release};
use zerocopy::IntoBytes;

const FIRST_CHUNK: usize = 8 * PAGE;
const LARGEST_CHUNK: usize = 2 << 20;

/// A record in the file, to be updated in place by the thread that added it.
#[derive(Clone, Copy)]
pub struct Row<T>(usize, PhantomData<T>);

impl<T: Record> Row<T> {
    #[inline(always)]
    pub fn update<R>(self, change: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: rows are aligned and never unmapped, any bytes are a valid record, and a row
        // stays with one thread's state.
        change(unsafe { &mut *(self.0 as *mut T) })
    }
}

/// A place for a row, in something that other threads can see.
pub struct RowCell<T>(Word, PhantomData<T>);

impl<T> RowCell<T> {
    pub const fn none() -> Self {
        RowCell(Word::new(0), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> Option<Row<T>> {
        Some(Row(self.0.get(), PhantomData)).filter(|row| row.0 != 0)
    }

    #[inline(always)]
    pub fn set(&self, row: Row<T>) {
        self.0.set(row.0);
    }
}

/// Records that change at every allocation lie close together, and away from those that never do.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Once,
    Often,
}

/// The open file, as far as this process needs it.
struct Recording {
    path: Vec<u8>,
    /// Device and inode, to tell whether the path still names this file.
    identity: (u64, u64),
    header: usize,
    /// The offset of this process's first chunk, or 0 before it has one.
    process: u64,
    /// What is left of the latest chunk of each [`Use`].
    rooms: [Range<usize>; 2],
    next_chunk: usize,
}

static RECORDING: Lock<Option<Recording>> = Lock::new(None);
static PROCESS: RowCell<Process> = RowCell::none();

pub fn latch() -> &'static Latch {
    &RECORDING.latch
}

/// Opens the recording that the settings name, or makes it.
pub fn open(program: &[u8]) -> bool {
    let mut path = kernel::absolute(&settings().output);
    let suffix = format!(".{}", kernel::process_id()).into_bytes();
    if File::open(&path, libc::O_PATH | libc::O_DIRECTORY).is_ok() {
        let name = file_name(program);
        path = [&path[..], b"/", name, &suffix, b".stackable"].concat();
    }
    let other = [&path[..], &suffix].concat();
    let opened = Recording::open(path).or_else(|foreign| match foreign {
        true => Recording::open(other),
        false => Err(false),
    });
    RECORDING.with(|recording| {
        *recording = opened.ok();
        recording.is_some()
    })
}

/// In a forked child: leaves the parent's chunks to the parent.
pub fn forget_process() {
    PROCESS.0.set(0);
    RECORDING.with(|recording| {
        if let Some(recording) = recording {
            (recording.process, recording.next_chunk) = (0, FIRST_CHUNK);
            recording.rooms = Default::default();
        }
    });
}

/// Whether this process has its first record.
#[inline]
pub fn has_process() -> bool {
    PROCESS.get().is_some()
}

pub fn add_process(process: Process, program: &[u8]) {
    PROCESS.set(add(process, program));
}

pub fn update_process(change: impl FnOnce(&mut Process)) {
    if let Some(process) = PROCESS.get() {
        process.update(change);
    }
}

/// Appends a record. If the file cannot take it, recording stops and the row is a private one.
pub fn add<T: Record>(record: T, text: &[u8]) -> Row<T> {
    append(Use::Once, record, text)
}

/// The same for a record that its thread will often update. It starts a cache line, and shares none.
pub fn add_row<T: Record>(record: T) -> Row<T> {
    append(Use::Often, record, &[])
}

fn append<T: Record>(used: Use, record: T, text: &[u8]) -> Row<T> {
    let length = size_of::<T>() + text.len();
    let Some(start) = RECORDING.with(|recording| recording.as_mut()?.take(used, length)) else {
        status::stop(Stop::File);
        return Row(Box::into_raw(Box::new(record)) as usize, PhantomData);
    };
    // SAFETY: `take` reserved these bytes.
    Row(unsafe { complete(start, record, text) }, PhantomData)
}

/// Appends a record in a chunk of its own, with `room` bytes that start with `text`. Returns the
/// address of its struct, and the chunk's mapping. If the file cannot take it, recording stops.
pub fn add_alone<T: Record>(record: T, text: &[u8], room: usize) -> Option<(usize, Range<usize>)> {
    let length = size_of::<T>() + room.max(text.len());
    let whole =
        (size_of::<ChunkHeader>() + size_of::<RecordHeader>() + length).next_multiple_of(PAGE);
    has_process().then_some(())?;
    let Some(chunk) = RECORDING.with(|recording| recording.as_mut()?.map_chunk(whole)) else {
        status::stop(Stop::File);
        return None;
    };
    let start = chunk + size_of::<ChunkHeader>();
    // SAFETY: the chunk is new, and long enough.
    unsafe {
        memory::write(start + offset_of!(RecordHeader, length), length as u32);
        Some((complete(start, record, text), chunk..chunk + whole))
    }
}

/// Fills the record at `start`, and returns the address of its struct.
///
/// # Safety
/// The record must be reserved, and long enough.
unsafe fn complete<T: Record>(start: usize, record: T, text: &[u8]) -> usize {
    let body = start + size_of::<RecordHeader>();
    // SAFETY: the caller's promise. The kind goes last, since it tells readers to read on.
    unsafe {
        memory::write(body, record);
        std::ptr::copy_nonoverlapping(text.as_ptr(), (body + size_of::<T>()) as _, text.len());
        AtomicU32::from_ptr((start + offset_of!(RecordHeader, kind)) as _).store(T::KIND, Release);
    }
    body
}

impl Recording {
    /// The error says whether the path holds some other kind of file.
    fn open(path: Vec<u8>) -> Result<Recording, bool> {
        let file = File::open(&path, libc::O_RDWR | libc::O_CREAT).or(Err(false))?;
        file.lock(libc::LOCK_EX);
        let opened = Self::map_header(&file);
        // The mapping keeps the file open, so closing the descriptor would not drop the lock.
        file.lock(libc::LOCK_UN);
        let (identity, header) = opened?;
        Ok(Recording {
            path,
            identity,
            header,
            process: 0,
            rooms: Default::default(),
            next_chunk: FIRST_CHUNK,
        })
    }

    fn map_header(file: &File) -> Result<((u64, u64), usize), bool> {
        let status = file.status().or(Err(false))?;
        let fresh = FileHeader {
            magic: MAGIC,
            version: VERSION,
            lost_processes: 0,
            end: PAGE as u64,
        };
        if status.st_size == 0 {
            file.reserve(0, PAGE).or(Err(false))?;
        } else {
            let mut start = [0; offset_of!(FileHeader, lost_processes)];
            if file.read(&mut start) != Ok(start.len()) || !fresh.as_bytes().starts_with(&start) {
                return Err(true);
            }
        }
        let header = memory::map_file(file, 0, PAGE).ok_or(false)?;
        if status.st_size == 0 {
            // SAFETY: just mapped, and the lock keeps other processes out.
            unsafe { memory::write(header, fresh) };
        }
        Ok(((status.st_dev, status.st_ino), header))
    }

    /// Reserves a record with a body of `length` bytes, and writes that length.
    fn take(&mut self, used: Use, length: usize) -> Option<usize> {
        const HEADER: usize = size_of::<RecordHeader>();
        let whole = HEADER + length.next_multiple_of(8);
        if self.rooms[used as usize].len() < whole + 2 * CACHE_LINE {
            self.rooms[used as usize] = self.grow().or_else(|| self.count_as_lost())?;
        }
        let room = &mut self.rooms[used as usize];
        let start = room.start;
        let mut reserve = |length: usize| {
            let header = RecordHeader {
                kind: 0,
                length: length as u32,
            };
            // SAFETY: within the room, which is mapped and unused.
            unsafe { memory::write(room.start, header) };
            let next = room.start + HEADER + length.next_multiple_of(8);
            std::mem::replace(&mut room.start, next)
        };
        if used == Use::Often {
            // The filler is a record that is never completed.
            let body = start + 2 * HEADER;
            reserve((body + 1).next_multiple_of(CACHE_LINE) - body);
        }
        Some(reserve(length))
    }

    fn count_as_lost(&mut self) -> Option<Range<usize>> {
        if self.process == 0 {
            let lost = self.header + offset_of!(FileHeader, lost_processes);
            // SAFETY: the header stays mapped, and all processes update it atomically.
            unsafe { AtomicU32::from_ptr(lost as _) }.fetch_add(1, Relaxed);
            self.process = u64::MAX;
        }
        None
    }

    /// Adds a chunk, and returns its room.
    fn grow(&mut self) -> Option<Range<usize>> {
        let length = self.next_chunk;
        let chunk = self.map_chunk(length)?;
        self.next_chunk = (length * 2).min(LARGEST_CHUNK);
        Some(chunk + size_of::<ChunkHeader>()..chunk + length)
    }

    /// Adds a chunk to the file, and returns where it is mapped.
    fn map_chunk(&mut self, length: usize) -> Option<usize> {
        let file = File::open(&self.path, libc::O_RDWR).ok()?;
        let status = file.status().ok()?;
        if (status.st_dev, status.st_ino) != self.identity || self.process == u64::MAX {
            return None;
        }
        // SAFETY: the header stays mapped, and all processes update it atomically.
        let end = unsafe { AtomicU64::from_ptr((self.header + offset_of!(FileHeader, end)) as _) };
        let offset = end.fetch_add(length as u64, Relaxed);
        file.reserve(offset as usize, length).ok()?;
        let chunk = memory::map_file(&file, offset as usize, length)?;
        if self.process == 0 {
            self.process = offset;
        }
        let header = ChunkHeader {
            magic: CHUNK_MAGIC,
            process: self.process,
            length: length as u64,
        };
        // SAFETY: just mapped, and the chunk is this process's alone.
        unsafe { memory::write(chunk, header) };
        Some(chunk)
    }
}
