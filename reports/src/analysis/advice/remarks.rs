//! The sentences that follow the change itself: what else it takes, and what to check first.

use super::holder::{Holder, small_vec};
use super::storage::Storage;
use super::{Case, escapes_rarely, join};
use crate::Language::Rust;
use crate::Site;
use crate::analysis::shape::Shape;
use crate::analysis::spelling;
use crate::words::{counted, number, short_name};

/// The most functions that a sentence names.
const MOST_NAMES: usize = 3;
/// A change for only some of a site's objects is worth naming if it serves one in this many.
const WORTH_NAMING: u64 = 10;
/// What a `SmallVec` holds inline in the room of a `Vec`'s pointer and length.
const TINY: u64 = 16;

/// "`a`, `b` and `c`", or `None` for no names.
pub fn functions<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let quoted = names
        .by_ref()
        .take(MOST_NAMES)
        .map(|it| format!("`{}`", short_name(it)));
    let mut named: Vec<_> = quoted.collect();
    if let rest @ 1.. = names.count() {
        named.push(format!("{rest} more"));
    }
    let last = named.pop()?;
    Some(match named.is_empty() {
        true => last,
        false => format!("{} and {last}", named.join(", ")),
    })
}

pub fn for_change(case: Case<'_>, holder: Holder<'_>) -> impl Iterator<Item = String> {
    let Case { site, tally, .. } = case;
    let is_hidden = tally.unscanned > 0 || (tally.revived > 0 && tally.deaths.counted > 0);
    let is_unchecked = matches!(
        (holder.shape, holder.storage),
        (Shape::Bare, Storage::Local(_))
    ) && holder.objects.may_vary;
    let is_counted = matches!(holder.shape, Shape::Bare | Shape::Boxed)
        && holder.frame_bytes() > 0
        && holder.live.objects > 1;
    let is_resized =
        holder.shape == Shape::Bare && holder.objects.is_resized && !holder.is_reused();
    let temporaries = format!(
        "Another {} are temporaries inside the library, and stay.",
        number(site.temporaries)
    );
    let freed_by = (case.freed_by)
        .map(|callee| format!("{callee} frees them, so it, or the call of it, must change too."));
    let fixed = [
        (
            is_unchecked,
            "No other size was seen: if there can be one, keep the heap for it.",
        ),
        (
            is_counted,
            "No more were seen at once: if there can be, keep the heap for them.",
        ),
        (
            is_resized,
            "It must not reach `realloc`: copy it when it is outgrown.",
        ),
        (site.temporaries > temporaries_saved(site), &temporaries),
        (
            tally.native > 0 || !tally.native_calls.is_empty(),
            "First check that native code keeps no pointer to them.",
        ),
        (
            tally.shared > 0,
            "First check that the owner waits for every thread that uses them.",
        ),
        (
            is_hidden,
            "First check that no hidden pointer to them is kept.",
        ),
    ];
    let fixed = fixed.map(|(applies, text)| applies.then(|| text.to_owned()));
    let tiny = tiny(case).filter(|_| matches!(holder.storage, Storage::Arena(_)));
    let hint = hint(case, holder).map(String::from);
    let stackable_for = (!site.optimistic).then(|| by_caller(case, false)).flatten();
    [
        tiny,
        hint,
        other_calls(case, holder),
        other_sorts(case, holder),
        stackable_for,
        freed_by,
        leak(case),
    ]
    .into_iter()
    .chain(fixed)
    .flatten()
}

/// The temporaries that go too, since the advice does without the call that makes them.
pub fn temporaries_saved(site: &Site) -> u64 {
    match site.call.as_deref() {
        Some("asprintf" | "vasprintf") => site.temporaries,
        _ => 0,
    }
}

/// Names a second call on the line whose objects count as saved, as in `text += name + "!"`.
fn other_calls(Case { site, .. }: Case<'_>, holder: Holder<'_>) -> Option<String> {
    let (objects, call) = (holder.objects.by_call.iter())
        .map(|(name, &objects)| (objects, spelling::call(name, holder.shape, site.language)))
        .filter(|(_, call)| site.call.as_ref() != Some(call) && !call.contains("+0x"))
        .max()?;
    (objects > holder.objects.objects / WORTH_NAMING).then(|| {
        format!(
            "`{call}` makes {} of them, so it must change too.",
            number(objects)
        )
    })
}

/// Names the most numerous of the line's objects that the change leaves as they are.
fn other_sorts(Case { site, tally, .. }: Case<'_>, holder: Holder<'_>) -> Option<String> {
    let others = tally.movable.iter().filter(|it| *it.0 != holder.shape);
    let (&shape, objects) = others.max_by_key(|(_, it)| it.objects)?;
    let call = spelling::call(objects.call.1?, shape, site.language);
    (objects.objects > site.objects / WORTH_NAMING && !call.contains("+0x")).then(|| {
        format!(
            "That leaves {} of another sort, made by `{call}`.",
            counted(objects.objects, "object", "objects")
        )
    })
}

/// How to do without the library call, which would allocate whatever holds its result.
fn hint(Case { site, .. }: Case<'_>, holder: Holder<'_>) -> Option<&'static str> {
    let method = crate::symbols::last_segment(site.call.as_deref()?);
    Some(match (method, holder.shape) {
        ("format!", _) => "Fill it with `write!`.",
        ("to_string", _) if site.language == Rust => {
            "Fill it with `write!`, or borrow if it is a copy."
        }
        ("to_owned" | "to_vec" | "clone" | "from" | "into", Shape::Text | Shape::Vector)
            if site.language == Rust =>
        {
            "A borrow, where one will do, needs no copy."
        }
        ("to_lowercase" | "to_uppercase" | "replace" | "join" | "concat", Shape::Text) => {
            "That call always allocates, so push the pieces yourself."
        }
        // The recording does not show whether a box is coerced.
        (_, Shape::Boxed) if site.language == Rust && holder.frame_bytes() > 0 => {
            "For a `dyn Trait`, keep the concrete value, or an enum of them, and lend `&mut dyn Trait`."
        }
        ("substr", _) => "A `std::string_view`, where one will do, needs no copy.",
        ("to_string" | "operator+", Shape::Text) => "Fill it with `append`.",
        ("str", Shape::Text) => "The stream's `view`, in C++20, needs no copy.",
        ("calloc", _) => "Fill it with zeros first.",
        ("asprintf" | "vasprintf", _) => "Fill it with `snprintf`.",
        _ => return None,
    })
}

/// All that there is to say of a site that cannot leave the heap as it is.
pub fn for_heap(case: Case<'_>) -> String {
    let Case { site, tally, .. } = case;
    // What was recorded of a process that stopped early is no ground for any change.
    let is_sound = !tally.stopped && tally.revived == 0;
    let is_rare = (tally.most_movable()).is_some_and(|(_, objects)| escapes_rarely(objects));
    let rare = (is_sound && is_rare).then(|| {
        "It escapes rarely, so build each on the stack and copy to the heap only those that are \
         kept."
            .to_owned()
    });
    let rare = rare.or_else(|| stackable_sort(case).filter(|_| is_sound));
    let by_caller = by_caller(case, true).filter(|_| is_sound);
    let start = match rare.as_ref().or(by_caller.as_ref()) {
        Some(_) => "Not stackable as it is",
        None => "Leave it on the heap",
    };
    let why = format!("{start}: {}.", site.why.join("; "));
    let home = (site.homes.first())
        .filter(|home| home.function != site.function && home.objects > site.objects / 2)
        .map(|home| format!("Most die in `{}`.", short_name(&home.function)));
    join(
        [
            Some(why),
            by_caller.or(rare).or(home),
            tiny(case),
            leak(case),
        ]
        .into_iter()
        .flatten(),
    )
}

/// For a line like a call of `getline`, whose first also makes the buffer of the `FILE`.
fn stackable_sort(Case { tally, .. }: Case<'_>) -> Option<String> {
    let (shape, objects) = tally.most_movable()?;
    let storage = match shape {
        Shape::Thrown | Shape::Foreign | Shape::Closure => return None,
        Shape::Lines | Shape::Reusable(_) => "a buffer that is kept and reused",
        _ => "storage of their own",
    };
    (objects.stackable == objects.objects && !tally.is_doubted()).then(|| {
        format!(
            "Those are of another sort than the {} that die in the owner, which could have {storage}.",
            number(objects.objects)
        )
    })
}

/// Names the callers for which the site is stackable or, if `or_near`, for which it could be
/// hoisted.
fn by_caller(Case { site, .. }: Case<'_>, or_near: bool) -> Option<String> {
    let split = |good: fn(&crate::Caller) -> u64| {
        let side = |wanted| {
            site.callers
                .iter()
                .filter(move |it| (good(it) == it.objects) == wanted)
        };
        let names = |wanted| functions(side(wanted).map(|it| it.function.as_str()));
        let objects: u64 = side(true).map(|it| it.objects).sum();
        Some((names(true)?, objects, names(false)?))
    };
    if let Some((good, objects, bad)) = split(|it| it.stackable_objects) {
        return Some(format!(
            "It is stackable when called from {good} ({}), but not from {bad}.",
            counted(objects, "object", "objects")
        ));
    }
    let (good, objects, bad) =
        split(|it| it.near_objects).filter(|it| or_near && it.1 >= site.objects / WORTH_NAMING)?;
    Some(format!(
        "Those made for {good} ({}) die nearby, unlike those for {bad}: a variant that is \
         passed a buffer would serve them.",
        counted(objects, "object", "objects")
    ))
}

/// Contents this small fit inside their handle, which takes no more stack and changes no lifetime.
fn tiny(Case { site, tally, .. }: Case<'_>) -> Option<String> {
    let shapes = [Shape::Text, Shape::Vector]
        .into_iter()
        .filter(|_| site.language == Rust);
    let (held, shape, objects) = shapes
        .filter_map(|shape| Some((shape, tally.movable.get(&shape)?)))
        .map(|(shape, objects)| (objects.sizes.within(TINY), shape, objects))
        .max_by_key(|&(held, ..)| held)?;
    let unit = objects.element().map_or(1, |it| it.size);
    (held > site.objects / WORTH_NAMING && unit <= TINY).then(|| {
        format!(
            "Wherever they are kept, {} would hold {}% of them in place.",
            small_vec(shape, objects, TINY / unit * unit),
            held * 100 / site.objects
        )
    })
}

fn leak(Case { site, .. }: Case<'_>) -> Option<String> {
    match site.leaked {
        0 => None,
        all if all == site.objects => Some("It leaks: none of them is freed.".into()),
        some => Some(format!(
            "It leaks: at least {} of them are lost without a free.",
            number(some)
        )),
    }
}
