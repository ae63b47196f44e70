//! A lock that keeps `errno` and can be held across `fork`.
//!
//! Locks nest in this order: cold state, threads, stacks, spare records, recording, private heap.

use super::kernel;
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const FREE: u32 = 0;
const HELD: u32 = 1;
const WANTED: u32 = 2;

/// A lock's state, apart from what it guards.
pub struct Latch(AtomicU32);

impl Latch {
    #[inline]
    pub fn acquire(&self) {
        if self
            .0
            .compare_exchange(FREE, HELD, Acquire, Relaxed)
            .is_err()
        {
            while self.0.swap(WANTED, Acquire) != FREE {
                self.futex(libc::FUTEX_WAIT, WANTED);
            }
        }
    }

    /// # Safety
    /// The caller must have acquired the latch.
    #[inline]
    pub unsafe fn release(&self) {
        if self.0.swap(FREE, Release) == WANTED {
            self.futex(libc::FUTEX_WAKE, 1);
        }
    }

    fn futex(&self, operation: i32, value: u32) {
        let operation = (operation | libc::FUTEX_PRIVATE_FLAG) as usize;
        let arguments = [self.0.as_ptr() as usize, operation, value as usize];
        // SAFETY: the word is ours, and there is no timeout.
        let _ = unsafe { kernel::call(libc::SYS_futex, arguments) };
    }
}

pub struct Lock<T> {
    pub latch: Latch,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only with the latch held.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Lock {
            latch: Latch(AtomicU32::new(FREE)),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        self.latch.acquire();
        // SAFETY: the latch is held until the borrow ends.
        let result = action(unsafe { &mut *self.value.get() });
        // SAFETY: acquired above.
        unsafe { self.latch.release() };
        result
    }
}
