//! What is known about each return address, found without a lock.

use super::describe;
use super::rule::Packed;
use crate::modules::cfi::Exit;
use crate::program;
use crate::system::cells::{Byte, Growing, Half, Link, Short, Word, forever};
use crate::system::cold::cold;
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
    /// The code here returns a block that it is given, and makes no call.
    pub hands_up: bool,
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
            hands_up: false,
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
    rule: Word,
    site: Link<ReturnSite>,
    /// How far the stub is from the address, if there is a stub.
    to_stub: Half,
    facts: Short,
    passed_on: Short,
}

/// What a frame has from the site that it returns to, above the bits of the [`Registers`] that some
/// caller may use; and what it gains later.
pub mod facts {
    /// The site has a native call.
    pub const NATIVE: u16 = 1 << 9;
    /// Returns to the site are still searched for dead cycles, or the frame has a region.
    pub const PATIENT: u16 = 1 << 10;
    /// The frame may have candidates or counted slots.
    pub const LADEN: u16 = 1 << 11;
    /// Opaque code has been shown an address in the frame.
    pub const LENT: u16 = 1 << 12;
    /// The frame is the last of its stack.
    pub const OUTERMOST: u16 = 1 << 13;
    pub(super) const ORDINARY: u16 = 1 << 14;
    pub(super) const PLAIN: u16 = 1 << 15;
}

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
    pub fn address(&self) -> usize {
        self.address.get()
    }

    /// The site's stub, which it must have.
    #[inline(always)]
    pub fn mark(&self) -> usize {
        (self.address.get()).wrapping_add_signed(self.to_stub.get() as i32 as isize)
    }

    #[inline(always)]
    pub fn rule(&self) -> Packed {
        Packed(self.rule.get())
    }

    /// The address that was looked up is the stub.
    pub fn is_mark(&self) -> bool {
        self.stub != 0 && self.stub == self.address.get()
    }

    /// The site lies in the program's own code, so an allocator's hook needs no more of it.
    #[inline(always)]
    pub fn is_ordinary(&self) -> bool {
        self.facts.get() & facts::ORDINARY != 0
    }

    /// Its frame is not marked but may be, and has a rule of the common kinds.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.facts.get() & facts::PLAIN != 0
    }

    /// The [`facts`] of a frame that returns here, given those of its caller.
    #[inline(always)]
    pub fn facts_below(&self, caller: u16) -> u16 {
        self.facts.get() | self.passed_on.get() & caller
    }

    pub fn set_patience(&self, returns: u8) {
        if self.site.get().is_some() {
            self.patience.set(returns);
            let patient = if returns > 0 { facts::PATIENT } else { 0 };
            self.facts.set(self.facts.get() & !facts::PATIENT | patient);
        }
    }

    fn fill(&self, address: usize, site: &'static ReturnSite) {
        let rule = if let Exit::By(rule) = site.exit {
            rule.pack()
        } else {
            Packed::END
        };
        let ordinary = site.role == Some(Role::Watched) && !site.is_native();
        let plain = rule.is_common() && ![0, address].contains(&site.stub);
        let flags = [
            (site.native_call != 0, facts::NATIVE),
            (site.patience.get() > 0, facts::PATIENT),
            (ordinary, facts::ORDINARY),
            (plain, facts::PLAIN),
        ];
        let flags = flags.iter().filter(|flag| flag.0).map(|flag| flag.1);
        self.facts.set(site.live.bits() | flags.sum::<u16>());
        self.passed_on.set(site.passed_on.bits());
        // A stub lies in the area of its site's module.
        self.to_stub.set(site.stub.wrapping_sub(address) as u32);
        self.rule.set(rule.0);
        self.site.set(Some(site));
        // The address tells readers that the rest is there.
        self.address.0.store(address, Release);
    }
}

static NO_ENTRY: Entry = Entry {
    address: Word::new(0),
    rule: Word::new(0),
    site: Link::none(),
    to_stub: Half::new(0),
    facts: Short::new(0),
    passed_on: Short::new(0),
};
pub const NONE: Found = &NO_ENTRY;
/// An open-addressed table from return addresses, and from their stubs. It is written only under
/// the cold lock, and a reader that misses asks again under that lock.
static TABLE: Growing<Entry> = Growing::of_one(&NO_ENTRY);
/// The address of an entry that has been forgotten. Look-ups go on past it.
const FORGOTTEN: usize = usize::MAX;
static USED: Half = Half::new(0);

/// The entry for `address`, or else the empty one where it belongs. The low bits of return
/// addresses are mixed well enough, and a walk waits for every step of a hash.
#[inline(always)]
fn entry<'a>(at: impl Fn(usize) -> &'a Entry, address: usize) -> Result<&'a Entry, &'a Entry> {
    let mut index = address;
    loop {
        let entry = at(index);
        let key = entry.address.0.load(Acquire);
        if key == address {
            return Ok(entry);
        }
        cold();
        if key == 0 {
            return Err(entry);
        }
        index += 1;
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
    while USED.get() as usize * 8 > TABLE.length() {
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
