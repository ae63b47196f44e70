//! Stands in for an allocator.

use super::books::{Key, Purpose};
use super::chunks::{State, Tenant};
use super::{half_for, half_of, keeper, show_collector, tenant, with};
use crate::allocators::pools;
use crate::frames::site::facts;
use crate::frames::walk::{self, Start};
use crate::lifecycle;
use crate::objects::life::{self, Block};
use crate::objects::record::traits::COLLECTED;
use crate::system::local::{Local, local};
use crate::system::memory::PAGE;
use crate::thread::{self, Thread};
use stackable_format::Role;

/// The alignment of every object, as of glibc's and Boehm's.
pub const ALIGNMENT: usize = 16;

/// Serves a new, zeroed object if the plan says so. Returns its address.
#[inline(never)]
pub fn allocate(caller: Start, size: usize, alignment: usize, traits: u8) -> Option<usize> {
    // A pool's table must have every block that the pool could lie in.
    let is_tabled = pools::exist() && traits & COLLECTED == 0;
    if is_tabled || local().forwarding.get() || !alignment.is_power_of_two() || alignment > PAGE {
        return None;
    }
    let mut served = None;
    thread::enter(|thread, local| {
        let site = caller.site();
        if !matches!(site.role, Some(Role::Shim | Role::Allocator)) {
            served = admit(thread, local, caller, size, alignment, traits);
        }
        if let Some(start) = served {
            life::birth::<true>(
                thread,
                local,
                caller,
                site,
                Block {
                    start,
                    size,
                    traits,
                },
            );
        }
    });
    served.inspect(|&start| show_collector(start, size))
}

fn admit(
    thread: &mut Thread,
    local: &Local,
    caller: Start,
    size: usize,
    alignment: usize,
    traits: u8,
) -> Option<usize> {
    let (context, depth) = walk::at_birth::<true>(thread, local, caller, caller.site());
    let stack = thread.stack;
    with(thread, |plan, books, keeper| {
        let order = plan.order(context)?;
        let frame = (order.frame)
            .map(|index| stack.frame(context.depth_of(depth, index).min(stack.depth())));
        let purpose = if order.is_mature {
            Purpose::Mature
        } else {
            Purpose::Frame
        };
        let (key, serial) = frame.map_or((Key::lasting(purpose), 0), |frame| {
            let (stack, depth) = (stack.id, frame.depth());
            (
                Key {
                    stack,
                    depth,
                    purpose,
                },
                frame.serial.get(),
            )
        });
        let new = Tenant {
            start: 0,
            end: 0,
            size,
            alignment: alignment.max(ALIGNMENT) as u32,
            target: order.target,
            has_revivals: order.has_revivals,
            state: State::Held,
        };
        // The frame at depth 0 is never seen to end.
        let is_fit =
            frame.is_none_or(|it| it.depth() > 0) && !keeper.targets.has_failed(order.target);
        let start =
            (is_fit.then(|| books[half_for(traits)].admit(keeper, key, serial, new))).flatten();
        keeper.targets.count(order.target, |row| match start {
            Some(_) => {
                (row.objects, row.bytes, row.calls) =
                    (row.objects + 1, row.bytes + size as u64, row.calls + 1)
            }
            None => row.declined += 1,
        });
        if let (Some(frame), Some(_)) = (frame, start) {
            frame.becomes(facts::PATIENT);
        }
        start
    })
}

/// Frees an object in a region. Once the recording has ended, it just stays.
#[inline(never)]
pub fn free(caller: Start, start: usize) {
    thread::enter(|thread, local| {
        life::free::<true>(thread, local, caller, start);
        leave(thread, start, 1, 1);
    });
}

fn leave(thread: &mut Thread, start: usize, calls: u64, freed: u64) {
    with(thread, |_, books, keeper| {
        let books = &mut books[half_of(start)];
        let tenant = books
            .tenant(start)
            .filter(|it| it.start == start && it.is_valid())?;
        books.leave(keeper, start);
        let count = |row: &mut stackable_format::plan::Served| {
            (row.calls, row.freed) = (row.calls + calls, row.freed + freed);
        };
        keeper.targets.count(tenant.target, count);
        Some(())
    });
}

/// The size that the object at an address in a region was asked to have.
#[inline(never)]
pub fn size(address: usize) -> usize {
    tenant(address).map_or(0, |tenant| tenant.size)
}

/// Gives an object in a region a size above 0. Returns where it continues, or null if there is no
/// room. `elsewhere` gets a block of that size from the allocator, if the entry has a way to.
#[inline(never)]
pub fn reallocate(
    caller: Start,
    old: usize,
    size: usize,
    elsewhere: Option<&mut dyn FnMut() -> usize>,
) -> usize {
    relocate(caller, old, size, ALIGNMENT as u32, elsewhere)
}

/// The same within its region, with at least this alignment.
#[inline(never)]
pub fn realign(caller: Start, old: usize, size: usize, alignment: usize) -> usize {
    match u32::try_from(alignment.max(ALIGNMENT)) {
        Ok(alignment) if alignment.is_power_of_two() => {
            relocate(caller, old, size, alignment, None)
        }
        _ => 0,
    }
}

fn relocate(
    caller: Start,
    old: usize,
    size: usize,
    alignment: u32,
    elsewhere: Option<&mut dyn FnMut() -> usize>,
) -> usize {
    let (mut moving, mut within) = (None, None);
    // Only a revival can show that a released object is being used.
    thread::enter(|thread, local| {
        moving = life::begin_move(thread, local, caller, caller.site(), old)
    });
    let Some(before) = tenant(old) else {
        return 0;
    };
    thread::enter(|thread, _| {
        within = with(thread, |_, books, keeper| {
            let books = &mut books[half_of(old)];
            let may_stay = old.is_multiple_of(alignment as usize);
            let start = match may_stay && books.resize(keeper, old, size).is_some() {
                true => old,
                false => {
                    let alignment = alignment.max(before.alignment);
                    let moved = Tenant {
                        alignment,
                        ..before
                    };
                    books.readmit(keeper, moved, size, elsewhere.is_none())?
                }
            };
            keeper.targets.count(before.target, |row| row.calls += 1);
            Some(start)
        });
    });
    within.inspect(|&start| show_collector(start, size));
    lifecycle::wait_for_exit_scan();
    let start = within
        .or_else(|| elsewhere.map(|allocate| allocate()))
        .unwrap_or(0);
    let has_moved = start != 0 && start != old;
    if has_moved {
        // SAFETY: both are valid for that much, and they are different blocks.
        unsafe {
            std::ptr::copy_nonoverlapping(old as *const u8, start as _, size.min(before.size))
        };
    } else if start == old && size < before.size {
        keeper::fill(old + size..old + before.size, 0);
    }
    thread::enter(|thread, _| {
        if let Some(moving) = moving {
            // An object that continues keeps its own traits.
            life::finish_move(
                thread,
                moving,
                old,
                Block {
                    start,
                    size,
                    traits: 0,
                },
            );
        }
        if has_moved {
            leave(thread, old, 0, 0);
        }
    });
    start
}
