//! The end of a frame's regions, and evidence that one was released too early.

use super::chunks::State;
use super::{half_of, with};
use crate::objects;
use crate::references::cycles;
use crate::system::cold::aside;
use crate::thread::Thread;

/// The innermost frame is ending, and its candidates have been dealt with. `is_timely` says that no
/// older frame has run since.
#[inline(always)]
pub fn frame_ends(thread: &mut Thread, is_timely: bool) {
    if super::exist() {
        aside(|| release(thread, is_timely));
    }
}

#[inline(never)]
fn release(thread: &mut Thread, is_timely: bool) {
    let (stack, depth) = (thread.stack.id, thread.stack.depth());
    // A profile's deaths include the cycles that only the scan at exit found.
    let suspects = with(thread, |_, books, _| {
        let held = books.iter().flat_map(|it| it.held_within(stack, depth));
        let objects = held.filter_map(|tenant| objects::starting_at(tenant.start));
        Some(Vec::from_iter(objects.filter(|object| object.is_live())))
    });
    if let Some(suspects) = suspects.filter(|it| is_timely && !it.is_empty()) {
        cycles::among_young(thread, suspects, usize::MAX);
    }
    with(thread, |_, books, keeper| {
        (books.iter_mut()).for_each(|it| it.end_frames(keeper, stack, depth));
        Some(())
    });
}

/// The object at `start` has been revived.
pub fn revived(thread: &mut Thread, start: usize) {
    if super::hold(start) {
        with(thread, |_, books, keeper| {
            let tenant = books[half_of(start)].tenant(start);
            let target = tenant.filter(|it| it.state == State::Counted)?.target;
            keeper.targets.count(target, |row| row.misused += 1);
            Some(())
        });
    }
}
