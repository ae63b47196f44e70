//! What could hold a site's objects. None may risk overflowing a stack, even a thread's small one.

use crate::analysis::movable::{Live, Movable};
use crate::analysis::tally::Tally;

/// The most that advice adds to a frame: one page, so that it cannot jump a guard page.
const FRAME_BYTES: u64 = 4096;
/// The same below a recursion, which may have left little stack or may pass through the owner, and
/// on a fiber's stack of unknown size.
const DEEP_FRAME_BYTES: u64 = 256;
/// The same in a recursion, where every level pays it: about what a frame saves of registers.
const LEVEL_BYTES: u64 = 48;
/// One site may take this fraction of the stack that was left at its births.
const SHARE_OF_ROOM: u64 = 8;
/// The most objects at once that are "a few".
const FEW: u64 = 16;
/// An inline buffer aims to hold this percentage of the objects, and must hold the second.
const COVERAGE: [u64; 2] = [99, 60];
/// Capacities are multiples of what `malloc` aligns to.
const GRAIN: u64 = 16;
/// A `SmallVec` takes any length up to this, and powers of two beyond it.
const ANY_LENGTH: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// Variables of this many bytes, for the one size that the objects have.
    Local(u64),
    /// Buffers of this many bytes, and the heap for larger objects.
    Buffer(u64),
    /// One array of this many bytes for them all, which are too many for a buffer each.
    Region(u64),
    /// Not the stack.
    Arena(Obstacle),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Recursion,
    Many,
    Large,
    /// They would fit the frame of a function with more stack below it.
    Room,
    /// They come and go, and the buffer would never reuse their memory.
    Erasure,
}

/// The bytes that a site may add to a frame.
pub fn budget(tally: &Tally<'_>) -> u64 {
    let usual = match tally {
        Tally { recurses: true, .. } => LEVEL_BYTES,
        Tally { is_deep: true, .. } => DEEP_FRAME_BYTES,
        _ => FRAME_BYTES,
    };
    let room = tally.stack_room.map_or(u64::MAX, |it| it / SHARE_OF_ROOM);
    usual.min(room.min(FRAME_BYTES) / levels(tally))
}

/// How many frames grow at once. A recursion of unknown depth may have any number.
pub fn levels(tally: &Tally<'_>) -> u64 {
    match tally.recurses {
        true => tally.recursion_depth.unwrap_or(u64::MAX),
        false => 1,
    }
}

/// What a choice of storage must keep to.
#[derive(Clone, Copy)]
pub struct Limits {
    /// See [`budget`].
    pub budget: u64,
    pub recurses: bool,
    /// A buffer would be a `SmallVec`, which by default takes only some lengths.
    pub is_small_vec: bool,
    /// It would be that of a `monotonic_buffer_resource`, which serves any number of objects and
    /// takes none back.
    pub is_monotonic: bool,
}

impl Limits {
    /// The least capacity that can be declared for an object of `bytes`.
    fn round_up(self, objects: &Movable<'_>, bytes: u64) -> Option<u64> {
        let (unit, grain) = objects.element().map_or((1, GRAIN), |it| (it.size, 1));
        let length = bytes
            .max(1)
            .div_ceil(unit)
            .checked_next_multiple_of(grain)?;
        match self.is_small_vec && length > ANY_LENGTH {
            true => length.checked_next_power_of_two()?.checked_mul(unit),
            false => length.checked_mul(unit),
        }
    }
}

impl Storage {
    pub fn choose(objects: &Movable<'_>, live: Live, limits: Limits) -> Storage {
        let count = live.objects.max(1);
        let room = limits.budget / count;
        let size = match limits.is_small_vec {
            true => limits
                .round_up(objects, objects.max_size)
                .unwrap_or(u64::MAX),
            false => objects.max_size,
        };
        let is_local = objects.is_fixed() && size <= room && count <= FEW;
        let region = live.bytes.checked_next_multiple_of(GRAIN);
        let region = region.filter(|&bytes| limits.is_monotonic && bytes <= limits.budget);
        if limits.is_monotonic && objects.is_erased {
            Storage::Arena(Obstacle::Erasure)
        } else if is_local && (!limits.recurses || objects.stackable == objects.objects) {
            Storage::Local(size)
        } else if limits.recurses {
            Storage::Arena(Obstacle::Recursion)
        } else if count > FEW {
            region.map_or(Storage::Arena(Obstacle::Many), Storage::Region)
        } else if let Some(bytes) = capacity(objects, limits, room) {
            Storage::Buffer(bytes)
        } else if capacity(objects, limits, FRAME_BYTES / count).is_some() {
            Storage::Arena(Obstacle::Room)
        } else {
            Storage::Arena(Obstacle::Large)
        }
    }

    /// The stack that it takes for this many objects at once.
    pub fn bytes(self, live: u64) -> u64 {
        match self {
            Storage::Local(bytes) | Storage::Buffer(bytes) => bytes * live.max(1),
            Storage::Region(bytes) => bytes,
            Storage::Arena(_) => 0,
        }
    }
}

/// The least capacity that holds nearly all objects, or else the most that fits `room`. It holds
/// every one if that takes no more than twice as much.
fn capacity(objects: &Movable<'_>, limits: Limits, room: u64) -> Option<u64> {
    let [enough, passable] = COVERAGE.map(|percent| objects.objects * percent);
    let (mut best, mut sufficient) = (None, None::<u64>);
    for (limit, within) in objects.sizes.running() {
        let bytes = limits.round_up(objects, limit);
        let Some(bytes) = bytes.filter(|&bytes| bytes <= room) else {
            break;
        };
        let is_best = match sufficient {
            Some(least) => limit >= objects.max_size && bytes <= 2 * least,
            None => within * 100 >= passable,
        };
        best = if is_best { Some(bytes) } else { best };
        sufficient = sufficient.or((within * 100 >= enough).then_some(bytes));
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::shape::Element;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn movable(sizes: &[(u64, u64)]) -> Movable<'static> {
        let mut all = Movable {
            min_size: u64::MAX,
            ..Movable::default()
        };
        for &(size, objects) in sizes {
            all.objects += objects;
            all.stackable += objects;
            all.sizes.add(size, objects);
            all.min_size = all.min_size.min(size);
            all.max_size = all.max_size.max(size);
        }
        all
    }

    fn choose(objects: &Movable<'_>, tally: &Tally<'_>, live: u64) -> Storage {
        let live = Live {
            objects: live,
            bytes: 0,
        };
        let limits = Limits {
            budget: budget(tally),
            recurses: tally.recurses,
            is_small_vec: false,
            is_monotonic: false,
        };
        Storage::choose(objects, live, limits)
    }

    fn usual(objects: &Movable<'_>) -> Storage {
        choose(objects, &Tally::default(), 1)
    }

    #[test]
    fn a_buffer_is_sized_for_most_objects_and_for_the_largest_if_that_is_cheap() {
        let with_largest = |size| usual(&movable(&[(20, 500), (100, 499), (size, 1)]));
        assert_eq!(with_largest(1_000_000), Storage::Buffer(112));
        assert_eq!(with_largest(200), Storage::Buffer(208));
        assert_eq!(
            usual(&movable(&[(20, 1), (1_000_000, 9)])),
            Storage::Arena(Obstacle::Large)
        );
    }

    #[test]
    fn a_capacity_rounds_up_to_whole_elements() {
        let mut vector = movable(&[(24, 1), (160, 1)]);
        vector.element = Some(Element { name: "", size: 24 });
        assert_eq!(usual(&vector), Storage::Buffer(168));
    }

    #[test]
    fn a_small_vec_gets_a_length_that_compiles() {
        let limits = Limits {
            budget: FRAME_BYTES,
            recurses: false,
            is_small_vec: true,
            is_monotonic: false,
        };
        let choose = |size| Storage::choose(&movable(&[(size, 1)]), Live::default(), limits);
        assert_eq!([1, 40, 64].map(choose), [16, 64, 64].map(Storage::Local));
    }

    #[test]
    fn a_monotonic_buffer_holds_many_nodes_within_the_budget_unless_they_are_erased() {
        let limits = Limits {
            budget: FRAME_BYTES,
            recurses: false,
            is_small_vec: false,
            is_monotonic: true,
        };
        let choose = |is_erased, objects| {
            let nodes = Movable {
                is_erased,
                ..movable(&[(24, 1000)])
            };
            Storage::choose(
                &nodes,
                Live {
                    objects,
                    bytes: objects * 24,
                },
                limits,
            )
        };
        assert_eq!(choose(false, 21), Storage::Region(512));
        assert_eq!(choose(false, 171), Storage::Arena(Obstacle::Many));
        assert_eq!(choose(true, 4), Storage::Arena(Obstacle::Erasure));
    }

    #[test]
    fn a_local_is_of_one_size_and_never_resized() {
        let mut fixed = movable(&[(64, 100)]);
        assert_eq!(usual(&fixed), Storage::Local(64));
        fixed.is_resized = true;
        assert_eq!(usual(&fixed), Storage::Buffer(64));
    }

    #[test]
    fn a_recursion_gets_a_local_only_while_all_its_levels_hold_little() {
        let at = |recursion_depth| {
            let tally = Tally {
                recurses: true,
                recursion_depth,
                ..Tally::default()
            };
            choose(&movable(&[(24, 1000)]), &tally, 1)
        };
        assert_eq!(at(Some(11)), Storage::Local(24));
        let refused = [Storage::Arena(Obstacle::Recursion); 2];
        assert_eq!([at(Some(1000)), at(None)], refused);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_advice_adds_more_than_a_page_or_an_eighth_of_the_room(
            sizes in prop::collection::vec(((0..16_u32).prop_map(|bits| 3 << bits >> 1), 1..999_u64), 1..4),
            live in 1..20_u64,
            recursion_depth in prop::option::of(2..300_u64),
            room in 1..60_000_u64,
        ) {
            let objects = movable(&sizes);
            let recurses = recursion_depth.is_some();
            let tally = Tally { recurses, recursion_depth, stack_room: Some(room), ..Tally::default() };
            let frame = choose(&objects, &tally, live).bytes(live);
            prop_assert!(frame * recursion_depth.unwrap_or(1) <= (room / 8).min(4096));
            prop_assert!(!recurses || frame <= 48);
        }
    }
}
