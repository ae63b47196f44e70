//! System calls, made directly: they leave `errno` alone, are no cancellation points, and cannot
//! be diverted to the program's own `mmap` or `open`.

use super::memory::PAGE;
use libc::c_long;
use std::ffi::CStr;

/// An `errno` value.
pub type Errno = i32;

/// # Safety
/// The arguments must be valid for that call.
pub unsafe fn call<const N: usize>(number: c_long, given: [usize; N]) -> Result<usize, Errno> {
    let argument = |index: usize| given.get(index).copied().unwrap_or(0);
    let result: isize;
    // SAFETY: the caller's promise; the kernel clobbers only rcx and r11.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    if (-4095..0).contains(&result) {
        Err(-result as Errno)
    } else {
        Ok(result as usize)
    }
}

fn query(number: c_long) -> u32 {
    // SAFETY: used only for calls without arguments or effects.
    unsafe { call(number, []) }.unwrap_or(0) as u32
}

pub fn process_id() -> u32 {
    query(libc::SYS_getpid)
}

pub fn parent_id() -> u32 {
    query(libc::SYS_getppid)
}

pub fn thread_id() -> u32 {
    query(libc::SYS_gettid)
}

/// Whether a thread of this process still exists.
pub fn thread_exists(thread: u32) -> bool {
    // SAFETY: signal 0 is only a probe.
    unsafe {
        call(
            libc::SYS_tgkill,
            [process_id() as usize, thread as usize, 0],
        )
    }
    .is_ok()
}

/// The soft limit on a resource, if there is one.
pub fn limit(resource: u32) -> Option<usize> {
    let mut limits = [u64::MAX; 2];
    // SAFETY: an rlimit is two words.
    unsafe {
        call(
            libc::SYS_getrlimit,
            [resource as usize, limits.as_mut_ptr() as usize],
        )
    }
    .ok()?;
    (limits[0] != u64::MAX).then_some(limits[0] as usize)
}

/// Changes this thread's signal mask and returns the former one.
pub fn mask_signals(how: i32, signals: u64) -> u64 {
    let mut former = 0u64;
    let arguments = [
        how as usize,
        &raw const signals as usize,
        &raw mut former as usize,
        8,
    ];
    // SAFETY: the kernel's signal set is one word.
    let _ = unsafe { call(libc::SYS_rt_sigprocmask, arguments) };
    former
}

/// The target of a symbolic link.
pub fn read_link(path: &CStr) -> Option<Vec<u8>> {
    let mut target = vec![0; libc::PATH_MAX as usize];
    let arguments = [
        path.as_ptr() as usize,
        target.as_mut_ptr() as usize,
        target.len(),
    ];
    // SAFETY: the buffer is as long as stated.
    let length = unsafe { call(libc::SYS_readlink, arguments) }.ok()?;
    Some(target[..length].to_vec())
}

/// `path`, relative to the current folder unless it is absolute.
pub fn absolute(path: &[u8]) -> Vec<u8> {
    match (!path.starts_with(b"/"))
        .then(|| read_link(c"/proc/self/cwd"))
        .flatten()
    {
        Some(folder) => [&folder, b"/".as_slice(), path].concat(),
        None => path.to_vec(),
    }
}

/// The kernel's word of state for each page of a range.
pub fn page_states(pages: &std::ops::Range<usize>) -> Option<Vec<u64>> {
    let file = File::open(b"/proc/thread-self/pagemap", libc::O_RDONLY).ok()?;
    let mut states = vec![0u64; pages.len() / PAGE];
    let arguments = [
        file.0,
        states.as_mut_ptr() as usize,
        states.len() * 8,
        pages.start / PAGE * 8,
    ];
    // SAFETY: the buffer is as long as stated.
    (unsafe { call(libc::SYS_pread64, arguments) } == Ok(states.len() * 8)).then_some(states)
}

/// A descriptor. The shim keeps none open for longer than one operation.
pub struct File(usize);

impl File {
    pub fn open(path: &[u8], flags: i32) -> Result<File, Errno> {
        let path = [path, b"\0"].concat();
        let flags = (flags | libc::O_CLOEXEC | libc::O_NOCTTY) as usize;
        // SAFETY: the path ends in a zero.
        unsafe { call(libc::SYS_open, [path.as_ptr() as usize, flags, 0o666]) }.map(File)
    }

    pub fn descriptor(&self) -> usize {
        self.0
    }

    pub fn status(&self) -> Result<libc::stat, Errno> {
        // SAFETY: a stat is plain numbers, and glibc's has the kernel's layout on x86-64.
        unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            call(libc::SYS_fstat, [self.0, &raw mut status as usize]).map(|_| status)
        }
    }

    /// Takes (`LOCK_EX`) or drops (`LOCK_UN`) the file's advisory lock.
    pub fn lock(&self, operation: i32) {
        // SAFETY: no memory is involved.
        let _ = unsafe { call(libc::SYS_flock, [self.0, operation as usize]) };
    }

    pub fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        // SAFETY: the buffer is as long as stated.
        unsafe {
            call(
                libc::SYS_read,
                [self.0, buffer.as_mut_ptr() as usize, buffer.len()],
            )
        }
    }

    /// Gives a range disk space, so that writing to a mapping of it cannot raise `SIGBUS`.
    pub fn reserve(&self, offset: usize, length: usize) -> Result<(), Errno> {
        // Passing the limit would send the program SIGXFSZ.
        if limit(libc::RLIMIT_FSIZE).is_some_and(|most| offset + length > most) {
            return Err(libc::EFBIG);
        }
        // SAFETY: no memory is involved.
        match unsafe { call(libc::SYS_fallocate, [self.0, 0, offset, length]) } {
            Err(libc::EOPNOTSUPP) => {
                let zeros = vec![0u8; length];
                let arguments = [self.0, zeros.as_ptr() as usize, length, offset];
                // SAFETY: the buffer is as long as stated.
                let written = unsafe { call(libc::SYS_pwrite64, arguments) }?;
                if written == length {
                    Ok(())
                } else {
                    Err(libc::ENOSPC)
                }
            }
            result => result.map(drop),
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { call(libc::SYS_close, [self.0]) };
    }
}
