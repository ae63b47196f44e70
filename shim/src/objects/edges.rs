//! Records which contexts' objects are stored in which.
//!
//! Each context has a Bloom filter of its holders' contexts. Unlike a cache it never forgets, so an
//! edge takes the slow path once; the price is that a context with a few holders misses a further
//! one about once in a thousand times.

use super::birth::TICK;
use super::store::Known;
use super::witness;
use crate::frames::context::ID_BITS;
use crate::recording;
use crate::system::cells::Word;
use crate::system::memory;
use crate::thread::{Pace, Thread};
use stackable_format::Edge;

/// Contexts past this many share the filters of earlier ones. Untouched pages cost nothing.
const FILTER_COUNT: usize = 1 << 19;
/// A filter with this many bits set, which takes about half as many holders, takes no more.
const FULL: u32 = 64;

#[repr(align(32))]
struct Filter([Word; 4]);

/// The address of the filters. They are no static, since a collector takes those for roots.
static FILTERS: Word = Word::new(0);

pub fn start() -> Option<()> {
    FILTERS.set(memory::map_table(FILTER_COUNT * size_of::<Filter>())?);
    Some(())
}

impl Filter {
    #[inline(always)]
    fn of(object: Known) -> &'static Filter {
        // SAFETY: objects have records only after `start`, and zeros are an empty filter.
        unsafe { &*(FILTERS.get() as *const Filter).add(object.birth.get() % FILTER_COUNT) }
    }

    /// The word and the two bits that stand for the context in a time of birth.
    #[inline(always)]
    fn place(&self, birth: usize) -> (&Word, [u32; 2]) {
        // The shift drops the clock from the product.
        let hash = (birth as u32).wrapping_mul(0x9e_3779 << (u32::BITS - ID_BITS));
        (&self.0[hash as usize >> 30], [hash >> 24, hash >> 18])
    }

    #[inline(always)]
    fn has(&self, birth: usize) -> bool {
        let (word, bits) = self.place(birth);
        let word = word.get();
        bits.iter().all(|&bit| word.wrapping_shr(bit) & 1 != 0)
    }

    /// Returns the number of bits that are then set.
    fn add(&self, birth: usize) -> u32 {
        let (word, [first, second]) = self.place(birth);
        word.set(word.get() | 1usize.wrapping_shl(first) | 1usize.wrapping_shl(second));
        let bits = self.0.iter().map(|word| word.get().count_ones()).sum();
        if bits >= FULL {
            self.0.iter().for_each(|word| word.set(usize::MAX));
        }
        bits
    }
}

/// The object is being stored in `holder`.
#[inline(always)]
pub fn stored_in(pace: &mut impl Pace, object: Known, holder: Known) -> Option<()> {
    if !Filter::of(object).has(holder.birth.get()) {
        pace.rare(|thread| add(thread, object, holder))?;
    }
    Some(())
}

#[cold]
fn add(thread: &mut Thread, object: Known, holder: Known) {
    let bits = Filter::of(object).add(holder.birth.get());
    let [context, holder_context] = [object, holder].map(|it| (it.birth.get() % TICK) as u32);
    let edge = Edge {
        context,
        holder: holder_context,
    };
    // A forked child has no place in the recording until it allocates.
    if recording::has_process() {
        recording::add(edge, &[]);
        witness::new_holder(thread, object, holder, bits.div_ceil(2));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty() -> Filter {
        Filter(Default::default())
    }

    #[test]
    fn a_filter_knows_a_context_at_any_time_and_few_others() {
        let filter = empty();
        filter.add(5 * TICK + 77);
        assert!(filter.has(900 * TICK + 77));
        let mistaken = (78..1_000_000).filter(|&id| filter.has(id)).count();
        assert!(mistaken < 1000, "{mistaken} in a million");
    }

    #[test]
    fn a_context_has_a_bounded_number_of_edges() {
        let filter = empty();
        let new = (1..100_000).filter(|&id| !filter.has(id) && filter.add(id) > 0);
        assert!((FULL / 2..=FULL).contains(&(new.count() as u32)));
    }
}
