//! The definitions that the shim's exports hide.

use super::elf::Elf;
use crate::system::cells::Word;
use std::ffi::{c_int, c_void};

/// A symbol as the program would see it without the shim, looked up when first needed.
pub struct Next {
    pub name: &'static str,
    address: Word,
}

unsafe extern "C" {
    /// The shim's own dynamic section.
    static _DYNAMIC: u8;
}

pub fn is_shim(elf: Elf) -> bool {
    elf.dynamic() == &raw const _DYNAMIC as usize
}

/// The first definition of a symbol in the modules after the shim.
pub fn definition(name: &str) -> Option<usize> {
    let mut later = Elf::all().skip_while(|&elf| !is_shim(elf)).skip(1);
    later
        .find_map(|elf| elf.symbol(name.as_bytes()))
        .map(|symbol| symbol.address())
}

impl Next {
    pub const fn new(name: &'static str) -> Next {
        Next {
            name,
            address: Word::new(0),
        }
    }

    /// Its address, or 0 if no module after the shim defines it.
    #[inline(always)]
    pub fn address(&self) -> usize {
        match self.address.get() {
            0 => self.look_up(),
            address => address,
        }
    }

    #[cold]
    fn look_up(&self) -> usize {
        self.address.set(definition(self.name).unwrap_or(0));
        self.address.get()
    }

    /// # Safety
    /// The symbol must exist, and `F` be the type of a pointer to it.
    #[inline(always)]
    pub unsafe fn function<F: Copy>(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.address()) }
    }
}

/// The start of glibc's `struct dl_find_object`, and its reserved words.
#[derive(Default)]
#[repr(C)]
pub struct FoundObject {
    pub flags: u64,
    pub start: usize,
    pub end: usize,
    pub link_map: usize,
    pub eh_frame_hdr: usize,
    reserved: [u64; 7],
}

/// Asks glibc which module holds an address. It takes no lock.
pub fn find_object(address: usize, found: &mut FoundObject) -> bool {
    static FIND: Next = Next::new("_dl_find_object");
    type Find = extern "C" fn(*const c_void, &mut FoundObject) -> c_int;
    // SAFETY: that is its type, in every glibc that has it.
    FIND.address() != 0 && unsafe { FIND.function::<Find>() }(address as _, found) == 0
}
