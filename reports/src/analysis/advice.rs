//! What to change at a site. No advice may risk overflowing a stack, even a thread's small one.

use super::tally::Tally;
use crate::intern::Interner;
use crate::words::{counted, number};
use crate::{Advice, AdviceKind, Site, Verdict};
use stackable_format::format_1::SIZE_CLASSES;

/// The most that advice adds to a frame: one page, so that it cannot jump a guard page.
const FRAME_BYTES: u64 = 4096;
/// The same below a recursion, which may have left little stack or may pass through the owner.
const DEEP_FRAME_BYTES: u64 = 256;
/// The same in a recursion, where every level pays it: about what a frame saves of registers.
const LEVEL_BYTES: u64 = 48;
/// The most objects at once that are "a few".
const FEW: u64 = 16;
/// An inline buffer aims to hold this percentage of the objects, and must hold the second.
const COVERAGE: [u64; 2] = [95, 60];

/// What could hold a site's objects.
#[derive(Debug, PartialEq)]
enum Storage {
    Local,
    Buffer { bytes: u64, objects: u64 },
    Arena(String),
}

fn exactly(bytes: u64) -> String {
    counted(bytes, "byte", "bytes")
}

fn storage(tally: &Tally<'_>, live: u64) -> Storage {
    let is_fixed = tally.min_size == tally.max_size && tally.reallocations == 0;
    if tally.recurses {
        // Chains do not keep a recursion's depth. What all its levels held at once stands for it.
        let fits = |objects: u64, room| tally.max_size.saturating_mul(objects.max(1)) <= room;
        let is_slight = fits(live, LEVEL_BYTES) && fits(tally.live_in_all, FRAME_BYTES);
        return if is_fixed && is_slight && tally.stackable == tally.objects {
            Storage::Local
        } else {
            Storage::Arena("it is part of a recursion".into())
        };
    }
    if live > FEW {
        return Storage::Arena(format!("up to {} are alive at once", number(live)));
    }
    let room = if tally.is_deep {
        DEEP_FRAME_BYTES
    } else {
        FRAME_BYTES
    } / live.max(1);
    if is_fixed && tally.max_size <= room {
        return Storage::Local;
    }
    let mut best = None;
    let mut objects = 0;
    for class in 0..SIZE_CLASSES - 1 {
        let bytes = tally.max_size.min(8 << class);
        objects = tally.objects.min(objects + tally.sizes[class]);
        let [enough, passable] = COVERAGE.map(|percent| objects * 100 >= tally.objects * percent);
        if bytes <= room && passable && tally.sizes[class] > 0 {
            best = Some(Storage::Buffer { bytes, objects });
        }
        if enough {
            break;
        }
    }
    best.unwrap_or_else(|| {
        Storage::Arena(format!("they take up to {} each", exactly(tally.max_size)))
    })
}

/// `why` is what stands between the site and a better verdict.
pub fn advise(
    tally: &Tally<'_>,
    verdict: Verdict,
    why: &[String],
    names: &Interner<&str>,
) -> Advice {
    let none = |text| Advice {
        kind: AdviceKind::None,
        text,
        objects_saved: 0,
    };
    if !tally.is_users {
        return none("No code of yours was on the stack.".into());
    }
    let commonest = tally
        .callers
        .iter()
        .map(|(&name, &objects)| (objects, name))
        .max();
    let mut advice = match commonest {
        _ if verdict != Verdict::NotStackable => in_owner(tally),
        Some((_, caller))
            if tally.near == tally.objects && !tally.stopped && tally.revived == 0 =>
        {
            in_caller(tally, names[caller])
        }
        _ => return none(format!("Leave it on the heap: {}.", why.join("; "))),
    };
    if tally.recurses && advice.kind == AdviceKind::Local {
        advice.text += " Each level of the recursion grows by that much.";
    }
    if tally.native > 0 || !tally.native_calls.is_empty() {
        advice.text += " First check that native code keeps no pointer to them.";
    }
    if tally.shared > 0 {
        advice.text += " First check that the owner waits for every thread that uses them.";
    }
    if tally.unscanned > 0 || (tally.revived > 0 && tally.deaths.counted > 0) {
        advice.text += " First check that no hidden pointer to them is kept.";
    }
    advice
}

fn in_owner(tally: &Tally<'_>) -> Advice {
    let (size, live) = (exactly(tally.max_size), tally.live);
    let (kind, objects_saved, text) = match storage(tally, live) {
        Storage::Local if live <= 1 => (
            AdviceKind::Local,
            tally.objects,
            format!("Use a local of {size}, the only size seen."),
        ),
        Storage::Local => (
            AdviceKind::Local,
            tally.objects,
            format!("Use up to {live} locals of {size}, the only size seen."),
        ),
        Storage::Buffer { bytes, objects } => {
            let percent = objects * 100 / tally.objects;
            let buffers = if live <= 1 {
                "an inline buffer".into()
            } else {
                format!("up to {live} inline buffers")
            };
            let text = format!(
                "Use {buffers} of {}, enough for {percent}%, and the heap beyond that.",
                exactly(bytes)
            );
            (AdviceKind::InlineBuffer, objects, text)
        }
        Storage::Arena(reason) => (
            AdviceKind::Arena,
            tally.objects,
            format!("Use an arena that is reset when the call ends, not the stack: {reason}."),
        ),
    };
    Advice {
        kind,
        text,
        objects_saved,
    }
}

fn in_caller(tally: &Tally<'_>, caller: &str) -> Advice {
    let (objects_saved, what) = match storage(tally, tally.live.max(tally.live_in_caller)) {
        Storage::Local => (
            tally.objects,
            format!("room for {} each", exactly(tally.max_size)),
        ),
        Storage::Buffer { bytes, objects } => (
            objects,
            format!("a buffer of {} that can spill to the heap", exactly(bytes)),
        ),
        Storage::Arena(reason) => (tally.objects, format!("an arena, since {reason}")),
    };
    let text = if tally.homes.len() > 1 {
        format!("None outlives a near caller, most often {caller}: have each pass down {what}.")
    } else {
        format!("All die in {caller}: have it pass down {what}.")
    };
    Advice {
        kind: AdviceKind::Hoist,
        text,
        objects_saved,
    }
}

/// Orders sites: the objects saved, less a discount for a change that is harder or less sure.
pub fn worth(site: &Site) -> u64 {
    let ease = match site.advice.kind {
        AdviceKind::Local | AdviceKind::InlineBuffer => 4,
        AdviceKind::Arena => 2,
        AdviceKind::Hoist => 1,
        AdviceKind::None => 0,
    };
    let certainty = if site.verdict == Verdict::Optimistic {
        3
    } else {
        4
    };
    site.advice.objects_saved * ease * certainty
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use stackable_format::format_1::size_class;

    fn tally(sizes: &[(u64, u64)]) -> Tally<'static> {
        let mut tally = Tally {
            min_size: u64::MAX,
            ..Tally::default()
        };
        for &(size, objects) in sizes {
            tally.objects += objects;
            tally.sizes[size_class(size)] += objects;
            tally.min_size = tally.min_size.min(size);
            tally.max_size = tally.max_size.max(size);
        }
        tally
    }

    #[test]
    fn a_buffer_is_sized_for_most_objects_and_not_for_the_largest() {
        let mostly_small = tally(&[(20, 500), (100, 499), (1_000_000, 1)]);
        assert_eq!(
            storage(&mostly_small, 1),
            Storage::Buffer {
                bytes: 128,
                objects: 999
            }
        );
        assert!(matches!(
            storage(&tally(&[(20, 1), (1_000_000, 9)]), 1),
            Storage::Arena(_)
        ));
    }

    #[test]
    fn a_local_is_of_one_size_and_never_resized() {
        let fixed = tally(&[(64, 100)]);
        assert_eq!(storage(&fixed, 1), Storage::Local);
        let resized = Tally {
            reallocations: 1,
            ..fixed
        };
        assert_eq!(
            storage(&resized, 1),
            Storage::Buffer {
                bytes: 64,
                objects: 100
            }
        );
    }

    #[test]
    fn a_recursion_gets_a_local_only_while_all_its_levels_hold_little() {
        let levels = |live_in_all| Tally {
            recurses: true,
            stackable: 1000,
            live_in_all,
            ..tally(&[(24, 1000)])
        };
        assert_eq!(storage(&levels(11), 1), Storage::Local);
        assert!(matches!(storage(&levels(1000), 1), Storage::Arena(_)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_advice_adds_more_than_a_page_to_a_frame_or_a_few_words_to_a_recursion(
            sizes in prop::collection::vec(((0..24_u32).prop_map(|bits| 3 << bits >> 1), 1..999_u64), 1..4),
            live in 1..40_u64,
            recurses: bool,
        ) {
            let tally = tally(&sizes);
            let tally = Tally { recurses, stackable: tally.objects, ..tally };
            let bytes = match storage(&tally, live) {
                Storage::Local => tally.max_size,
                Storage::Buffer { bytes, .. } => bytes,
                Storage::Arena(_) => 0,
            };
            let most = if recurses { 48 } else { 4096 };
            prop_assert!(bytes * live <= most);
        }
    }
}
