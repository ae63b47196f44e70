//! Evidence beats counting: an object that is freed, stored or found reachable after its count said
//! that it was dead had a reference that was not seen.

use super::deaths;
use crate::objects::record::marks;
use crate::objects::store::{self, Known};
use crate::regions::releases;
use crate::thread::{Pace, Thread};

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
        object.pin();
        if object.change_marks(
            marks::STATE,
            marks::ALLOCATED | marks::DEAD,
            marks::ALLOCATED,
        ) {
            thread
                .ledger
                .revive(object.born(), deaths::counted_outcome(object));
            releases::revived(thread, object.start());
            let died = object.undate();
            // A record that it released may be a later object's by now.
            let was_there = |each: &Known| {
                each.has(marks::ALLOCATED)
                    && (each.tag() != object.tag() || each.birth.get() <= died)
            };
            if crate::trace::is_on() {
                crate::trace::revival(thread, object);
            }
            object.each_slot(|_, slot| {
                if slot.get() & store::RELEASED != 0 {
                    let released = store::by_id(slot.get() & !store::RELEASED);
                    pending.extend(released.filter(was_there));
                    slot.set(0);
                }
            });
        }
    }
}
