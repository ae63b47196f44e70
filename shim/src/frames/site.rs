//! What is known about each return address, found without a lock.

use super::describe;
use crate::modules::cfi::Exit;
use crate::program;
use crate::system::cells::{Growing, Half, Link, Word, forever};
use crate::translate::registers::Registers;
use stackable_format::{Place, Role};
use std::sync::LazyLock;

/// A point to which calls return.
pub struct ReturnSite {
    /// How to leave the function that it lies in.
    pub exit: Exit,
    /// The address that marks a frame which returns here, or 0 if no such frame may be marked.
    pub stub: usize,
    pub place: Place,
    /// The start of the function that it lies in.
    pub function: usize,
    /// The role of its module; `None` in generated code.
    pub role: Option<Role>,
    /// It follows no call: `makecontext` or its like planted it.
    pub starts_fiber: bool,
    /// In native code, the native call that keeps what is allocated here or returned to here;
    /// 0 if that function only passes it on.
    pub native_call: u16,
    /// The return registers that the code here may use.
    pub live: Registers,
    /// Those that it may return untouched.
    pub passed_on: Registers,
}

/// For a return address about which nothing is known.
pub static UNKNOWN: ReturnSite = ReturnSite {
    exit: Exit::Unknown,
    stub: 0,
    place: Place::UNKNOWN,
    function: 0,
    role: None,
    starts_fiber: false,
    native_call: 0,
    live: Registers::RETURNED,
    passed_on: Registers::NONE,
};

#[derive(Default)]
struct Entry {
    address: Word,
    site: Link<ReturnSite>,
}

/// An open-addressed table from return addresses, and from their stubs. It is written only under
/// the cold lock, and a reader that misses asks again under that lock.
static TABLE: LazyLock<Growing<Entry>> = LazyLock::new(|| Growing::new(1024));
static USED: Half = Half::new(0);

#[inline(always)]
fn first_probe(address: usize) -> usize {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40
}

/// The entry for `address`, or the empty one where it belongs.
#[inline(always)]
fn entry<'a>(at: impl Fn(usize) -> &'a Entry, address: usize) -> &'a Entry {
    let mut index = first_probe(address);
    loop {
        let entry = at(index);
        if entry.address.get() == address || entry.address.get() == 0 {
            return entry;
        }
        index += 1;
    }
}

#[inline(always)]
fn known(address: usize) -> Option<&'static ReturnSite> {
    let entry = entry(|index| TABLE.at(index), address);
    // A writer may be filling the empty entry just now, for another address.
    entry.site.get().filter(|_| entry.address.get() == address)
}

#[inline(always)]
pub fn at(address: usize) -> &'static ReturnSite {
    known(address).unwrap_or_else(|| learn(address))
}

#[cold]
fn learn(address: usize) -> &'static ReturnSite {
    let learned = program::with(|program| {
        known(address).unwrap_or_else(|| {
            let site = forever(describe::return_site(program, address));
            insert(address, site);
            insert(site.stub, site);
            site
        })
    });
    learned.unwrap_or(&UNKNOWN)
}

fn insert(address: usize, site: &'static ReturnSite) {
    if address == 0 {
        return;
    }
    USED.set(USED.get() + 1);
    if USED.get() as usize * 3 > TABLE.length() {
        TABLE.double(|old, new| {
            for kept in old.iter().filter(|each| each.site.get().is_some()) {
                let moved = entry(|index| &new[index % new.len()], kept.address.get());
                moved.address.set(kept.address.get());
                moved.site.set(kept.site.get());
            }
        });
    }
    let entry = entry(|index| TABLE.at(index), address);
    entry.address.set(address);
    entry.site.set(Some(site));
}

/// Forgets the addresses whose code has changed. The cold lock must be held.
pub fn forget(changed: impl Fn(usize) -> bool) {
    if USED.get() > 0 {
        let entries = (0..TABLE.length()).map(|index| TABLE.at(index));
        entries
            .filter(|entry| changed(entry.address.get()))
            .for_each(|entry| entry.site.set(None));
    }
}
