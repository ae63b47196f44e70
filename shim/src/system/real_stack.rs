//! The stack that this thread was started on. glibc's own ways to ask would allocate.

use super::{kernel, local, memory};
use std::sync::LazyLock;

unsafe extern "C" {
    /// Near the top of the first thread's stack. Other threads have their control block there.
    static __libc_stack_end: usize;
}

static LIMIT: LazyLock<Option<usize>> = LazyLock::new(|| kernel::limit(libc::RLIMIT_STACK));

fn first_top() -> usize {
    // SAFETY: the loader sets it once.
    unsafe { __libc_stack_end }
}

/// Whether an address could lie in it.
pub fn may_hold(address: usize) -> bool {
    let size = LIMIT.unwrap_or(usize::MAX).clamp(8 << 20, 1 << 30);
    [first_top(), local::thread_pointer()]
        .iter()
        .any(|top| top.wrapping_sub(address) < size)
}

/// Its lowest address, given one in its outermost frames.
pub fn floor(inside: usize) -> Option<usize> {
    /// A control block is longer than this, and has its stack's start and size within it.
    const CONTROL_BLOCK: usize = 2048;
    if first_top().wrapping_sub(inside) < memory::PAGE {
        return first_top().checked_sub((*LIMIT)?);
    }
    let control = local::thread_pointer();
    // SAFETY: within the control block.
    let pair = |address| unsafe { memory::read::<[usize; 2]>(address) };
    let mut pairs = (control..control + CONTROL_BLOCK - 8).step_by(8).map(pair);
    let is_block = |&[start, size]: &[usize; 2]| {
        let end = start.wrapping_add(size);
        (memory::PAGE..inside).contains(&start)
            && size < start
            && end.wrapping_sub(control) < 4 * memory::PAGE
    };
    pairs.find(is_block).map(|[start, _]| start)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_thread_has_the_room_that_it_asked_for() {
        let measure = || {
            let here = super::memory::callee_saved().1;
            here - super::floor(here).unwrap()
        };
        let thread = std::thread::Builder::new().stack_size(300 << 10);
        let room = thread.spawn(measure).unwrap().join().unwrap();
        assert!((270 << 10..330 << 10).contains(&room), "{room}");
    }
}
