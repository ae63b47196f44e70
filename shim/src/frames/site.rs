//! What is known about each return address, found without a lock.

use super::describe;
use super::rule::Packed;
use crate::modules::cfi::Exit;
use crate::program;
use crate::system::cells::{Byte, Growing, Half, Link, Word, forever};
use crate::translate::registers::Registers;
use stackable_format::{Place, Role};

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

/// A site, with what a walk needs of it. That is in the table itself, which saves a dependent load.
#[derive(Clone, Copy)]
pub struct Found {
    pub site: &'static ReturnSite,
    pub stub: usize,
    pub rule: Packed,
    /// The address that was looked up is the stub.
    pub is_mark: bool,
    /// The site lies in the program's own code, so an allocator's hook needs no more of it.
    pub is_ordinary: bool,
}

impl std::ops::Deref for Found {
    type Target = ReturnSite;

    #[inline(always)]
    fn deref(&self) -> &ReturnSite {
        self.site
    }
}

#[derive(Default)]
#[repr(align(32))]
struct Entry {
    address: Word,
    /// The low bit, which no stub has, is set if the site is not ordinary.
    stub: Word,
    rule: Word,
    site: Link<ReturnSite>,
}

impl Entry {
    fn fill(&self, address: usize, site: &'static ReturnSite) {
        self.address.set(address);
        self.stub
            .set(site.stub | usize::from(site.role != Some(Role::Watched) || site.is_native()));
        self.rule.set(
            if let Exit::By(rule) = site.exit {
                rule.pack()
            } else {
                Packed::END
            }
            .0,
        );
        self.site.set(Some(site));
    }
}

static NO_ENTRY: Entry = Entry {
    address: Word::new(0),
    stub: Word::new(0),
    rule: Word::new(0),
    site: Link::none(),
};
/// An open-addressed table from return addresses, and from their stubs. It is written only under
/// the cold lock, and a reader that misses asks again under that lock.
static TABLE: Growing<Entry> = Growing::of_one(&NO_ENTRY);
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
fn known(address: usize) -> Option<Found> {
    let entry = entry(|index| TABLE.at(index), address);
    // A writer may be filling the empty entry just now, for another address.
    let site = entry
        .site
        .get()
        .filter(|_| entry.address.get() == address)?;
    let (stub, is_ordinary) = (entry.stub.get() & !1, entry.stub.get() & 1 == 0);
    Some(Found {
        site,
        stub,
        rule: Packed(entry.rule.get()),
        is_ordinary,
        is_mark: stub == address,
    })
}

#[inline(always)]
pub fn at(address: usize) -> Found {
    const NOTHING: Found = Found {
        site: &UNKNOWN,
        stub: 0,
        rule: Packed::END,
        is_mark: false,
        is_ordinary: false,
    };
    known(address)
        .or_else(|| {
            learn(address);
            known(address)
        })
        .unwrap_or(NOTHING)
}

#[cold]
fn learn(address: usize) {
    program::with(|program| {
        if address != 0 && known(address).is_none() {
            let site = forever(describe::return_site(program, address));
            [address, site.stub]
                .into_iter()
                .filter(|&key| key != 0)
                .for_each(|key| insert(key, site));
        }
    });
}

fn insert(address: usize, site: &'static ReturnSite) {
    USED.set(USED.get() + 1);
    while USED.get() as usize * 4 > TABLE.length() {
        TABLE.double(|old, new| {
            for (address, site) in old
                .iter()
                .filter_map(|kept| Some((kept.address.get(), kept.site.get()?)))
            {
                entry(|index| &new[index % new.len()], address).fill(address, site);
            }
        });
    }
    entry(|index| TABLE.at(index), address).fill(address, site);
}

/// Forgets the addresses whose code has changed. The cold lock must be held.
pub fn forget(changed: impl Fn(usize) -> bool) {
    let entries = (0..TABLE.length()).map(|index| TABLE.at(index));
    entries
        .filter(|entry| changed(entry.address.get()))
        .for_each(|entry| entry.site.set(None));
}
