//! Records where things first happen to the objects of a context, for explanations.

use super::birth::{Birth, TICK};
use super::store::Known;
use crate::frames::context::Context;
use crate::frames::walk::{self, Start};
use crate::thread::{Pace, Thread};
use crate::{program, recording};
use stackable_format::{Event, NO_HOME, Place, Witness};

/// The bits of [`Context::witnessed`] below this stand for events. The rest are for stores in older
/// objects, by how much older: a holder that is far older is the likelier to be the way out.
const AGE_BITS: u32 = 6;
/// This many holders have a witness whatever their age, since a young one may yet live long.
const FIRST_HOLDERS: u32 = 3;

/// An event that a hook has seen, and will record once its logic is done.
#[derive(Clone, Copy)]
pub struct Pending {
    witness: Witness,
    slot: usize,
}

fn blank(context: &Context, event: Event) -> Witness {
    Witness {
        context: context.id,
        chain: 0,
        holder: 0,
        home: NO_HOME,
        global: Place::UNKNOWN,
        native_call: 0,
        event: event as u8,
        reserved: [0; 3],
    }
}

/// Notes an event, unless the object's context has had its like, which is what `kind` numbers.
#[inline(always)]
fn once(
    pace: &mut impl Pace,
    object: Known,
    kind: u32,
    pending: impl FnOnce(&Context) -> Pending,
) -> Option<()> {
    let context = object.context();
    if context.witnessed.get() >> kind & 1 == 0 {
        pace.rare(|thread| {
            context.witnessed.set(context.witnessed.get() | 1 << kind);
            thread.witnessed.push(pending(context));
        })?;
    }
    Some(())
}

/// The object is being stored at `slot`, which lies in no object.
#[inline(always)]
pub fn stored(pace: &mut impl Pace, object: Known, event: Event, slot: usize) -> Option<()> {
    once(pace, object, event as u32, |context| Pending {
        witness: blank(context, event),
        slot,
    })
}

/// The object is the first of its context to be stored in an object of the holder's, which is about
/// the `ordinal`th such context.
pub fn new_holder(thread: &mut Thread, object: Known, holder: Known, ordinal: u32) {
    // The clocks of two stacks do not compare, and this may then be any number.
    let age = object.birth.get().saturating_sub(holder.birth.get()) / TICK;
    let kind = match age.checked_ilog2() {
        Some(bits) => AGE_BITS + (bits / 2).min(u16::BITS - AGE_BITS - 1),
        None => Event::StoredInYounger as u32,
    };
    if ordinal <= FIRST_HOLDERS {
        let witnessed = &object.context().witnessed;
        witnessed.set(witnessed.get() & !(1 << kind));
    }
    once(thread, object, kind, |context| {
        let is_older = holder.birth.get() < object.birth.get() || holder.tag() != object.tag();
        let event = match is_older {
            true => Event::StoredInOlder,
            false => Event::StoredInYounger,
        };
        let mut witness = blank(context, event);
        witness.holder = holder.context().id;
        Pending { witness, slot: 0 }
    });
}

pub fn handed(thread: &mut Thread, object: Known, call: u16) {
    once(thread, object, Event::Handed as u32, |context| {
        let mut witness = blank(context, Event::Handed);
        witness.native_call = call.into();
        Pending { witness, slot: 0 }
    });
}

/// The first `free` with some fate.
#[cold]
pub fn freed(thread: &mut Thread, caller: Start, birth: Birth, home: u32) {
    let mut witness = blank(birth.context(), Event::Freed);
    witness.home = birth.context().index_of(birth.depth, home).0;
    thread.witnessed.push(Pending { witness, slot: 0 });
    record(thread, caller);
}

/// Records what the hook that was called at `start` has seen.
#[inline(always)]
pub fn record(thread: &mut Thread, start: Start) {
    if !thread.witnessed.is_empty() {
        thread.rare(|thread| record_all(thread, start));
    }
}

#[cold]
fn record_all(thread: &mut Thread, start: Start) {
    let chain = walk::chain(thread, start).id;
    for Pending { mut witness, slot } in thread.witnessed.drain(..) {
        witness.chain = chain;
        if witness.event == Event::StoredInGlobal as u8 {
            let place = program::with(|program| {
                let module = &program.modules[program.known(slot)?];
                Some(module.place(slot))
            });
            witness.global = place.flatten().unwrap_or_default();
        }
        recording::add(witness, &[]);
    }
}
