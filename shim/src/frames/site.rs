//! What is known about each return address, found without a lock.

use super::describe;
use super::rule::Packed;
use crate::modules::cfi::Exit;
use crate::program;
use crate::system::cells::{Byte, Growing, Half, Link, Word, forever};
use crate::translate::registers::Registers;
use stackable_format::{Place, Role};
use std::sync::atomic::Ordering::{Acquire, Release};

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
    /// It lies in a function of the runtime that keeps none of the blocks allocated beneath it.
    pub keeps_no_block: bool,
    /// The return registers that the code here may use.
    pub live: Registers,
    /// Those that it may return untouched.
    pub passed_on: Registers,
    /// How many more returns to it are searched for dead cycles.
    pub patience: Byte,
}

impl ReturnSite {
    #[inline(always)]
    pub fn is_native(&self) -> bool {
        self.native_call != 0 || self.role == Some(Role::Runtime)
    }

    /// For a return address about which nothing is known.
    pub const fn unknown() -> ReturnSite {
        ReturnSite {
            exit: Exit::Unknown,
            stub: 0,
            place: Place::UNKNOWN,
            function: 0,
            role: None,
            starts_fiber: false,
            native_call: 0,
            keeps_no_block: false,
            live: Registers::RETURNED,
            passed_on: Registers::NONE,
            patience: Byte::new(0),
        }
    }
}

pub static UNKNOWN: ReturnSite = ReturnSite::unknown();

/// A site as the table has it, with what a walk needs. That saves a walk a dependent load.
#[derive(Default)]
#[repr(align(32))]
pub struct Entry {
    address: Word,
    /// The stub, and in its low bits [`NOT_ORDINARY`] and [`NOT_PLAIN`].
    stub: Word,
    rule: Word,
    site: Link<ReturnSite>,
}

const NOT_ORDINARY: usize = 1;
const NOT_PLAIN: usize = 2;

pub type Found = &'static Entry;

impl std::ops::Deref for Entry {
    type Target = ReturnSite;

    #[inline(always)]
    fn deref(&self) -> &ReturnSite {
        self.site()
    }
}

impl Entry {
    #[inline(always)]
    pub fn site(&self) -> &'static ReturnSite {
        self.site.get().unwrap_or(&UNKNOWN)
    }

    #[inline(always)]
    pub fn stub(&self) -> usize {
        self.stub.get() & !(NOT_ORDINARY | NOT_PLAIN)
    }

    #[inline(always)]
    pub fn rule(&self) -> Packed {
        Packed(self.rule.get())
    }

    /// The address that was looked up is the stub.
    #[inline(always)]
    pub fn is_mark(&self) -> bool {
        self.stub() != 0 && self.stub() == self.address.get()
    }

    /// The site lies in the program's own code, so an allocator's hook needs no more of it.
    #[inline(always)]
    pub fn is_ordinary(&self) -> bool {
        self.stub.get() & NOT_ORDINARY == 0
    }

    /// Its frame is not marked but may be, and has a rule of the common kinds.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.stub.get() & NOT_PLAIN == 0
    }

    fn fill(&self, address: usize, site: &'static ReturnSite) {
        let rule = if let Exit::By(rule) = site.exit {
            rule.pack()
        } else {
            Packed::END
        };
        let ordinary = site.role == Some(Role::Watched) && !site.is_native();
        let plain = rule.is_common() && ![0, address].contains(&site.stub);
        self.stub.set(
            site.stub | if ordinary { 0 } else { NOT_ORDINARY } | if plain { 0 } else { NOT_PLAIN },
        );
        self.rule.set(rule.0);
        self.site.set(Some(site));
        // The address tells readers that the rest is there.
        self.address.0.store(address, Release);
    }
}

static NO_ENTRY: Entry = Entry {
    address: Word::new(0),
    stub: Word::new(NOT_ORDINARY | NOT_PLAIN),
    rule: Word::new(0),
    site: Link::none(),
};
pub const NONE: Found = &NO_ENTRY;
/// An open-addressed table from return addresses, and from their stubs. It is written only under
/// the cold lock, and a reader that misses asks again under that lock.
static TABLE: Growing<Entry> = Growing::of_one(&NO_ENTRY);
/// The address of an entry that has been forgotten. Look-ups go on past it.
const FORGOTTEN: usize = usize::MAX;
static USED: Half = Half::new(0);

#[inline(always)]
fn first_probe(address: usize) -> usize {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40
}

/// The entry for `address`, or else the empty one where it belongs.
#[inline(always)]
fn entry<'a>(at: impl Fn(usize) -> &'a Entry, address: usize) -> Result<&'a Entry, &'a Entry> {
    let mut index = first_probe(address);
    loop {
        let entry = at(index);
        match entry.address.0.load(Acquire) {
            0 => return Err(entry),
            key if key == address => return Ok(entry),
            _ => index += 1,
        }
    }
}

/// A way to look up several addresses that are known already.
#[inline(always)]
pub fn known() -> impl Fn(usize) -> Option<Found> {
    let table = TABLE.view();
    #[inline(always)]
    move |address| entry(table, address).ok()
}

#[inline(always)]
pub fn at(address: usize) -> Found {
    known()(address).unwrap_or_else(|| learn(address))
}

#[cold]
fn learn(address: usize) -> Found {
    program::with(|program| {
        if ![0, FORGOTTEN].contains(&address) && known()(address).is_none() {
            let site = forever(describe::return_site(program, address));
            [address, site.stub]
                .into_iter()
                .filter(|&key| key != 0)
                .for_each(|key| insert(key, site));
        }
    });
    known()(address).unwrap_or(NONE)
}

fn insert(address: usize, site: &'static ReturnSite) {
    fn put<'a>(at: impl Fn(usize) -> &'a Entry, address: usize, site: &'static ReturnSite) {
        let (Ok(entry) | Err(entry)) = entry(at, address);
        entry.fill(address, site);
    }
    USED.set(USED.get() + 1);
    while USED.get() as usize * 4 > TABLE.length() {
        TABLE.double(|old, new| {
            for kept in old
                .iter()
                .filter(|entry| ![0, FORGOTTEN].contains(&entry.address.get()))
            {
                put(
                    |index| &new[index % new.len()],
                    kept.address.get(),
                    kept.site(),
                );
            }
        });
    }
    put(TABLE.view(), address, site);
}

/// Forgets the addresses whose code has changed. The cold lock must be held.
pub fn forget(changed: impl Fn(usize) -> bool) {
    let entries = (0..TABLE.length()).map(TABLE.view());
    entries
        .filter(|entry| changed(entry.address.get()))
        .for_each(|entry| entry.address.set(FORGOTTEN));
}
