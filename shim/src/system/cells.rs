//! Fields that one thread writes and others may glance at.
//!
//! They are relaxed atomics, and so compile to plain moves. A race can give a stale answer, but
//! never a dangling reference, because nothing that they point to is ever freed.

use std::alloc::Layout;
use std::arch::asm;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicUsize};

macro_rules! cell {
    ($name:ident, $atomic:ty, $value:ty) => {
        #[doc = concat!("A shared `", stringify!($value), "`.")]
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name(pub $atomic);

        impl $name {
            #[allow(dead_code, reason = "not every width is used in a static")]
            pub const fn new(value: $value) -> Self {
                Self(<$atomic>::new(value))
            }

            #[inline(always)]
            pub fn get(&self) -> $value {
                self.0.load(Relaxed)
            }

            #[inline(always)]
            pub fn set(&self, value: $value) {
                self.0.store(value, Relaxed)
            }
        }
    };
}

cell!(Flag, AtomicBool, bool);
cell!(Byte, AtomicU8, u8);
cell!(Short, AtomicU16, u16);
cell!(Half, AtomicU32, u32);
cell!(Word, AtomicUsize, usize);

// These are one instruction each, so no signal handler comes between the read and the write. Only
// if `locked` can no other thread, which costs several times as much.

impl Short {
    #[inline(always)]
    pub fn insert(&self, bits: u16, locked: bool) {
        if locked {
            self.0.fetch_or(bits, Relaxed);
        } else {
            // SAFETY: an aligned access to the cell, as a relaxed load and store would make.
            unsafe {
                asm!("or [{}], {:x}", in(reg) self.0.as_ptr(), in(reg) bits, options(nostack))
            }
        }
    }

    #[inline(always)]
    pub fn remove(&self, bits: u16, locked: bool) {
        if locked {
            self.0.fetch_and(!bits, Relaxed);
        } else {
            // SAFETY: as above.
            unsafe {
                asm!("and [{}], {:x}", in(reg) self.0.as_ptr(), in(reg) !bits, options(nostack))
            }
        }
    }
}

impl Half {
    /// Sets it to `new`, if it is `old`.
    #[inline(always)]
    pub fn exchange(&self, old: u32, new: u32, locked: bool) -> bool {
        if locked {
            return self.0.compare_exchange(old, new, Relaxed, Relaxed).is_ok();
        }
        let mut found = old;
        // SAFETY: as above.
        unsafe {
            asm!("cmpxchg [{}], {:e}", in(reg) self.0.as_ptr(), in(reg) new, inout("eax") found, options(nostack))
        }
        found == old
    }
}

/// A shared, optional reference to something that lives for ever.
#[repr(transparent)]
pub struct Link<T>(AtomicPtr<T>);

impl<T: Sync> Link<T> {
    pub const fn none() -> Self {
        Link(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `set` stores, and it stores null or a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub fn set(&self, target: Option<&'static T>) {
        let pointer = target.map_or(std::ptr::null(), std::ptr::from_ref);
        self.0.store(pointer.cast_mut(), Release)
    }
}

impl<T: Sync> Default for Link<T> {
    fn default() -> Self {
        Self::none()
    }
}

/// A shared reference to something that lives for ever.
#[repr(transparent)]
pub struct Ref<T>(AtomicPtr<T>);

impl<T: Sync> Ref<T> {
    pub const fn new(target: &'static T) -> Self {
        Ref(AtomicPtr::new(std::ptr::from_ref(target).cast_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> &'static T {
        // SAFETY: it is only ever set to a `&'static T`.
        unsafe { &*self.0.load(Acquire) }
    }

    #[inline(always)]
    pub fn set(&self, target: &'static T) {
        self.0.store(std::ptr::from_ref(target).cast_mut(), Release)
    }
}

/// Gives a value a home for the rest of the process.
pub fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// An array of cells that one writer can grow while others read. Its length is a power of two,
/// and indexes wrap around it, so that no access can fail.
pub struct Growing<T> {
    items: AtomicPtr<T>,
    mask: AtomicUsize,
}

impl<T: Default + Sync + 'static> Growing<T> {
    pub fn new(length: usize) -> Self {
        assert!(length.is_power_of_two());
        let items = Self::blank(length).as_mut_ptr();
        Growing {
            items: AtomicPtr::new(items),
            mask: AtomicUsize::new(length - 1),
        }
    }

    /// An array that a static can start with.
    pub const fn of_one(item: &'static T) -> Self {
        Growing {
            items: AtomicPtr::new(std::ptr::from_ref(item).cast_mut()),
            mask: AtomicUsize::new(0),
        }
    }

    fn blank(length: usize) -> &'static mut [T] {
        (0..length).map(|_| T::default()).collect::<Vec<T>>().leak()
    }

    #[inline(always)]
    pub fn length(&self) -> usize {
        self.mask.load(Acquire) + 1
    }

    /// The array as it is now, for several accesses.
    #[inline(always)]
    pub fn view(&self) -> impl Fn(usize) -> &'static T + Copy + use<T> {
        let mask = self.mask.load(Acquire);
        let items = self.items.load(Acquire);
        // SAFETY: the mask is published after the array that it fits, and no array is freed.
        move |index| unsafe { &*items.add(index & mask) }
    }

    #[inline(always)]
    pub fn at(&self, index: usize) -> &'static T {
        self.view()(index)
    }

    /// Doubles the length; `fill` gets the old items and the new. References to the old items
    /// stay valid, but are no longer part of the array.
    pub fn double(&self, fill: impl FnOnce(&[T], &[T])) {
        let larger = Self::blank(self.length() * 2);
        fill(self.items(), larger);
        self.publish(larger.as_mut_ptr(), larger.len());
    }

    /// Moves the items to an array `factor` times as long, which is a power of two. The rest of it
    /// is zeros, and takes no room until it is written.
    ///
    /// # Safety
    /// No new item may be used before [`Self::reset`], and nothing may be changing the old ones.
    pub unsafe fn widen(&self, factor: usize) {
        let old = self.items();
        let layout = Layout::for_value(old);
        // SAFETY: the size is a multiple of the alignment; cells may be moved by copying their bytes.
        unsafe {
            let layout = Layout::from_size_align_unchecked(layout.size() * factor, layout.align());
            let larger = allocate_zeroed(layout).cast::<T>();
            larger.copy_from_nonoverlapping(old.as_ptr(), old.len());
            self.publish(larger, old.len() * factor);
        }
    }

    /// Gives an item its default value.
    ///
    /// # Safety
    /// Nothing may refer to it.
    pub unsafe fn reset(&self, index: usize) {
        // SAFETY: within the array, and the caller's promise.
        unsafe { (self.items.load(Acquire).add(index % self.length())).write(T::default()) }
    }

    /// Only for the writer, and only if all have been given a value.
    fn items(&self) -> &'static [T] {
        // SAFETY: the one writer sees the array that matches its length.
        unsafe { std::slice::from_raw_parts(self.items.load(Acquire), self.length()) }
    }

    fn publish(&self, items: *mut T, length: usize) {
        self.items.store(items, Release);
        self.mask.store(length - 1, Release);
    }
}

impl<T: Sync + 'static> Growing<Link<T>> {
    /// Sets an item, and grows the array as far as that needs.
    pub fn put(&self, index: usize, target: &'static T) {
        while index >= self.length() {
            self.double(|old, new| {
                old.iter()
                    .zip(new)
                    .for_each(|(old, new)| new.set(old.get()))
            });
        }
        self.at(index).set(Some(target));
    }
}

/// A table of zeros, whose pages take no room until they are written.
///
/// # Safety
/// Zeros must be valid for `T`.
pub unsafe fn zeroed<T>() -> Box<T> {
    // SAFETY: the caller's promise; no table is empty.
    unsafe { Box::from_raw(allocate_zeroed(Layout::new::<T>()).cast()) }
}

/// # Safety
/// The layout must not be empty.
unsafe fn allocate_zeroed(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's promise.
    match unsafe { std::alloc::alloc_zeroed(layout) } {
        block if block.is_null() => std::alloc::handle_alloc_error(layout),
        block => block,
    }
}
