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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// Variables of the one size that the objects have.
    Local,
    /// Buffers of this many bytes, and the heap for larger objects.
    Buffer(u64),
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

/// How many frames grow at once. Where the depth was not recorded, the objects that all levels of
/// a recursion held at once stand for it.
pub fn levels(tally: &Tally<'_>) -> u64 {
    match tally.recurses {
        true => (tally.recursion_depth.unwrap_or(tally.live_in_all)).max(1),
        false => 1,
    }
}

impl Storage {
    pub fn choose(objects: &Movable<'_>, live: Live, budget: u64, recurses: bool) -> Storage {
        let room = budget / live.objects.max(1);
        let is_local = objects.is_fixed() && objects.max_size <= room && live.objects <= FEW;
        match () {
            _ if is_local && (!recurses || objects.stackable == objects.objects) => Storage::Local,
            _ if recurses => Storage::Arena(Obstacle::Recursion),
            _ if live.objects > FEW => Storage::Arena(Obstacle::Many),
            _ => match capacity(objects, room) {
                Some(bytes) => Storage::Buffer(bytes),
                None if capacity(objects, FRAME_BYTES / live.objects.max(1)).is_some() => {
                    Storage::Arena(Obstacle::Room)
                }
                None => Storage::Arena(Obstacle::Large),
            },
        }
    }

    /// The bytes that each object gets on the stack.
    pub fn bytes(self, objects: &Movable<'_>) -> u64 {
        match self {
            Storage::Local => objects.max_size,
            Storage::Buffer(bytes) => bytes,
            Storage::Arena(_) => 0,
        }
    }
}

/// The least capacity that holds nearly all objects, or else the most that fits `room`. It holds
/// every one if that takes no more than twice as much. It is a whole number of elements.
fn capacity(objects: &Movable<'_>, room: u64) -> Option<u64> {
    let grain = (objects.element()).map_or(GRAIN, |element| element.size);
    let [enough, passable] = COVERAGE.map(|percent| objects.objects * percent);
    let (mut best, mut sufficient) = (None, None::<u64>);
    for (limit, within) in objects.sizes.running() {
        let bytes = limit.max(1).checked_next_multiple_of(grain);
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
        Storage::choose(objects, live, budget(tally), tally.recurses)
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
    fn a_local_is_of_one_size_and_never_resized() {
        let mut fixed = movable(&[(64, 100)]);
        assert_eq!(usual(&fixed), Storage::Local);
        fixed.is_resized = true;
        assert_eq!(usual(&fixed), Storage::Buffer(64));
    }

    #[test]
    fn a_recursion_gets_a_local_only_while_all_its_levels_hold_little() {
        let at = |recursion_depth, live_in_all| {
            let tally = Tally {
                recurses: true,
                recursion_depth,
                live_in_all,
                ..Tally::default()
            };
            choose(&movable(&[(24, 1000)]), &tally, 1)
        };
        assert_eq!([at(Some(11), 1), at(None, 11)], [Storage::Local; 2]);
        let refused = [Storage::Arena(Obstacle::Recursion); 2];
        assert_eq!([at(Some(1000), 1), at(None, 1000)], refused);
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
            let frame = choose(&objects, &tally, live).bytes(&objects) * live;
            prop_assert!(frame * recursion_depth.unwrap_or(1) <= (room / 8).min(4096));
            prop_assert!(!recurses || frame <= 48);
        }
    }
}
