//! Whether this process is being recorded.

use crate::system::cells::{Byte, Flag};
use crate::system::memory::{self, PAGE};
use stackable_format::Stop;

/// A page of its own, which the kernel zeroes in a forked child. So a child made without the fork
/// handlers (by `_Fork` or `clone`) records nothing, and cannot write to its parent's records.
#[repr(align(4096))]
struct WipedOnFork {
    recording: Flag,
}

static PROCESS: WipedOnFork = WipedOnFork {
    recording: Flag::new(false),
};
static COUNTING: Flag = Flag::new(false);
static STOP: Byte = Byte::new(Stop::None as u8);

#[inline(always)]
pub fn recording() -> bool {
    PROCESS.recording.get()
}

/// Whether references are counted, as opposed to the quick mode.
#[inline(always)]
pub fn counting() -> bool {
    COUNTING.get()
}

pub fn choose_mode(counting: bool) {
    COUNTING.set(counting);
    let page = &raw const PROCESS as usize;
    // SAFETY: zeros mean that nothing is recorded.
    unsafe { memory::advise(&(page..page + PAGE), libc::MADV_WIPEONFORK) };
}

/// Starts recording, unless it has been stopped.
pub fn begin() {
    PROCESS.recording.set(STOP.get() == Stop::None as u8);
}

/// Ends recording at the end of the process.
pub fn end() {
    PROCESS.recording.set(false);
}

/// Gives up for good. The program runs on, and every hook does nothing.
#[cold]
pub fn stop(reason: Stop) {
    STOP.set(reason as u8);
    end();
    crate::recording::update_process(|process| process.stop = reason as u8);
}
