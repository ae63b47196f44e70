//! What to change at a site, and what that gains.

mod crowding;
mod holder;
mod remarks;
mod storage;

use super::catalogue::Catalogue;
use super::chains::Chains;
use super::movable::{Live, Movable, share};
use super::shape::Shape;
use super::steps::Stories;
use super::tallies::Tallies;
use super::tally::Tally;
use crate::intern::Interner;
use crate::words::{bytes, number};
use crate::{Advice, AdviceKind, Language, NANOSECONDS_PER_CALL, Site, Verdict};
use holder::{Holder, has_pmr_twin};
use storage::{Limits, Obstacle, Storage};

/// A site escapes rarely if at least this percentage of its objects is stackable.
const MOSTLY: u64 = 90;

/// A site that has all but its advice.
#[derive(Clone, Copy)]
struct Case<'a> {
    site: &'a Site,
    tally: &'a Tally<'a>,
    names: &'a Interner<&'a str>,
    /// A callee that frees the objects, with where it does.
    freed_by: Option<&'a str>,
    /// The advice for the sites on one of its stacks, taken together, might overflow that.
    is_crowded: bool,
}

/// Advises each site, which comes with its line.
pub fn advise_all(
    mut sites: Vec<(&mut Site, u32)>,
    tallies: &Tallies<'_>,
    stories: &Stories,
    catalogue: &Catalogue<'_>,
    chains: &[Chains<'_>],
) {
    let advise = |site: &Site, line: u32, is_crowded| {
        advise(Case {
            site,
            tally: &tallies[&line],
            names: &catalogue.names,
            freed_by: stories.0[&line].freed_by.as_deref(),
            is_crowded,
        })
    };
    // The names of the functions whose frames a site's advice may grow.
    let growing = |line: u32| {
        let callers = tallies[&line].callers.keys().copied();
        (callers.chain([catalogue.lines[line as usize].name])).map(|name| name as usize)
    };
    let mut added = vec![0; catalogue.names.values().len()];
    for (site, line) in &mut sites {
        site.advice = advise(site, *line, false);
        growing(*line).for_each(|name| added[name] += site.advice.stack_bytes);
    }
    let crowded = crowding::crowded(chains, &added);
    for (site, line) in sites {
        if site.advice.stack_bytes > 0 && growing(line).any(|name| crowded[name]) {
            site.advice = advise(site, line, true);
        }
    }
}

fn advise(case: Case<'_>) -> Advice {
    let Case { site, tally, .. } = case;
    let call = (site.call.as_ref()).map_or("the library call".into(), |call| format!("`{call}`"));
    let foreign = || {
        none(format!(
            "They belong to {call} or to what it returns, and you cannot pass it storage. \
             Keep and reuse its result, or call it less often."
        ))
    };
    let (holder, kind, change) = match tally.most_movable() {
        _ if !tally.is_users => return none("No code of yours was on the stack.".into()),
        None => {
            return none(format!(
                "They are temporaries, born and dead inside {call}: only fewer calls of it help."
            ));
        }
        Some((Shape::Thrown, _)) => {
            return none(
                "They belong to exceptions or panics, which the runtime puts on the heap. If that \
                 is frequent, return an error value."
                    .into(),
            );
        }
        Some((Shape::Foreign, _)) if site.optimistic || is_hoistable(tally) => return foreign(),
        Some((shape, objects)) => match plan(case, shape, objects) {
            Some(plan) => plan,
            None => return none(remarks::for_heap(case)),
        },
    };

    match (holder.shape, holder.storage) {
        // A `std::ref` to a lambda of a loop's body or of a callee would dangle.
        (Shape::Closure, _) if kind != AdviceKind::Local || holder.live.objects > 1 => {
            return foreign();
        }
        (Shape::Lines | Shape::Reusable(_), Storage::Arena(Obstacle::Many)) => {
            return none(format!(
                "Up to {} are alive at once, so none can be reused, and {call} takes no other \
                 storage. Keep fewer, or keep them in one buffer.",
                number(holder.live.objects)
            ));
        }
        _ => {}
    }

    let objects = holder.objects;
    let is_split = kind == AdviceKind::Hoist && escapes_rarely(objects);
    let moved = if is_split {
        objects.stackable
    } else {
        objects.objects
    };
    let objects_saved = share(holder.saves(), moved, objects.objects);
    let calls_saved = share(objects.calls, objects_saved, objects.objects);
    // Each temporary is an allocation and a free.
    let temporaries = share(
        remarks::temporaries_saved(site),
        objects_saved,
        objects.objects,
    );
    let (objects_saved, calls_saved) = (objects_saved + temporaries, calls_saved + 2 * temporaries);
    let stack_bytes = holder.frame_bytes() * storage::levels(tally);
    let cost = cost(case, holder, stack_bytes);
    let in_vain = "So few were made that this saves nothing in this run.";
    let sentences = [change, cost]
        .into_iter()
        .chain((calls_saved == 0).then(|| in_vain.into()));
    Advice {
        kind,
        text: join(sentences.chain(remarks::for_change(case, holder))),
        objects_saved,
        calls_saved,
        seconds_saved: calls_saved as f64 * NANOSECONDS_PER_CALL / 1e9,
        stack_bytes,
        conservative: site.conservative.is_some() && !tally.is_doubted(),
    }
}

fn none(text: String) -> Advice {
    Advice {
        text,
        ..Advice::default()
    }
}

fn join(sentences: impl Iterator<Item = String>) -> String {
    Vec::from_iter(sentences.filter(|it| !it.is_empty())).join(" ")
}

fn is_hoistable(tally: &Tally<'_>) -> bool {
    tally.near == tally.objects && !tally.stopped && tally.revived == 0
}

fn escapes_rarely(objects: &Movable<'_>) -> bool {
    (objects.objects * MOSTLY..objects.objects * 100).contains(&(objects.stackable * 100))
}

/// The storage, the kind of change, and a sentence that says what to do.
fn plan<'a>(
    case: Case<'a>,
    shape: Shape,
    objects: &'a Movable<'a>,
) -> Option<(Holder<'a>, AdviceKind, String)> {
    let Case { site, tally, .. } = case;
    let budget = if case.is_crowded {
        0
    } else {
        storage::budget(tally)
    };
    let limits = Limits {
        budget,
        recurses: tally.recurses,
        is_small_vec: site.language == Language::Rust
            && matches!(shape, Shape::Text | Shape::Vector),
        is_monotonic: has_pmr_twin(site.language, shape),
    };
    let holder = |live: Live| Holder {
        language: site.language,
        shape,
        objects,
        storage: Storage::choose(objects, live, limits),
        live,
        recurses: tally.recurses,
    };
    if site.verdict != Verdict::NotStackable {
        let holder = holder(objects.live);
        let kind = match holder.storage {
            Storage::Local(_) => AdviceKind::Local,
            Storage::Buffer(_) => AdviceKind::InlineBuffer,
            Storage::Region(_) | Storage::Arena(_) => AdviceKind::Arena,
        };
        return Some((holder, kind, format!("Use {}.", holder.name())));
    }
    let home = home(case).filter(|_| is_hoistable(tally))?;
    if objects.stackable == objects.objects {
        let holder = holder(objects.live);
        let text = format!(
            "Only the line's other objects outlive the owner: use {}.",
            holder.name()
        );
        return Some((holder, AdviceKind::Hoist, text));
    }
    if escapes_rarely(objects) {
        // Those that are kept pile up, and say nothing of the room that the rest need.
        let kept = objects.objects - objects.stackable;
        let holder = holder(Live {
            objects: objects.live.objects.saturating_sub(kept).max(1),
            ..objects.live
        });
        let text = format!(
            "Only {} of {} outlive the owner: build each in {}, and copy to the heap only those \
             that are kept.",
            number(kept),
            number(objects.objects),
            holder.name()
        );
        return Some((holder, AdviceKind::Hoist, text));
    }
    let mut live = objects.live;
    live.raise(objects.live_in_caller);
    let holder = holder(live);
    let or_return = match (holder.is_value(), site.language) {
        (true, Language::Rust) => ", or return that by value",
        // Returning it as a base class would slice it.
        (true, _) => ", or return it as its own type",
        (false, _) => "",
    };
    let text = format!("{home} pass down {}{or_return}.", holder.name());
    Some((holder, AdviceKind::Hoist, text))
}

/// Where the objects die, as the start of a sentence that tells those callers what to do.
fn home(Case { tally, names, .. }: Case<'_>) -> Option<String> {
    let callers = super::site::ranked(&tally.callers).map(|(name, _)| names[name]);
    let named = remarks::functions(callers)?;
    let inlined = super::site::ranked(&tally.likely_callers);
    let inlined = inlined
        .filter(|it| !tally.callers.contains_key(&it.0))
        .map(|it| names[it.0]);
    let inlined = remarks::functions(inlined)
        .map(|it| format!(" (probably within the inlined {it})"))
        .unwrap_or_default();
    let subject = if tally.callers.len() > 1 {
        "each"
    } else {
        "it"
    };
    Some(format!("None outlives {named}{inlined}: have {subject}"))
}

/// What the change holds and what it takes of the stack, or why it takes none.
fn cost(Case { site, tally, .. }: Case<'_>, holder: Holder<'_>, stack_bytes: u64) -> String {
    if let Some(obstacle) = holder.obstacle(site.recursion_depth) {
        return format!("The stack will not do: {obstacle}.");
    }
    let held = match holder.saves() * 100 / holder.objects.objects {
        100 => "all".into(),
        percent => format!("{percent}%"),
    };
    let levels = if tally.recurses {
        format!(
            ", {} at each level of the recursion",
            bytes(holder.frame_bytes())
        )
    } else {
        String::new()
    };
    match stack_bytes {
        0 => String::new(),
        _ => format!(
            "That holds {held} of them in {} of stack{levels}.",
            bytes(stack_bytes)
        ),
    }
}
