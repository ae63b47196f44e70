//! Evidence beats counting: an object that is freed, stored or found reachable after its count said
//! that it was dead had a reference that was not seen.

use super::deaths;
use crate::objects::record::state;
use crate::objects::store::{Known, reference};
use crate::thread::{Pace, Thread};
use std::sync::atomic::Ordering::Relaxed;

#[inline(always)]
pub fn if_dead(pace: &mut impl Pace, object: Known) -> Option<()> {
    if object.is_dead() {
        pace.rare(|thread| revive(thread, object))
    } else {
        Some(())
    }
}

/// Revives an object with all that its death released. None of them can die by its count again.
#[cold]
fn revive(thread: &mut Thread, object: Known) {
    let mut pending = vec![object];
    while let Some(object) = pending.pop() {
        object.pinned.set(true);
        if object
            .state
            .0
            .compare_exchange(state::DEAD, state::LIVE, Relaxed, Relaxed)
            .is_ok()
        {
            thread
                .ledger
                .revive(&object, deaths::counted_outcome(object));
            object.each_slot(|_, slot| {
                if slot.get() & reference::RELEASED != 0 {
                    pending.extend(reference::target(slot.get() & !reference::RELEASED));
                    slot.set(0);
                }
            });
        }
    }
}
