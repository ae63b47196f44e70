//! Finds the sites of one build among those of another.

use super::entry::{Entry, start_of};
use crate::align::{distinguishing_parts, in_order, split_path};
use crate::profile::file_name;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use std::collections::BTreeMap;

/// Why two sites are taken for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// Their lines read the same.
    Source,
    /// They are at the same line or offset of one function.
    Position,
    /// A guess, from their order, calls, sizes and numbers of objects.
    Likeness,
}

/// For each new site, the index of the old one that it is.
pub fn pair(old: &[Entry], new: &[Entry]) -> Vec<Option<(usize, Evidence)>> {
    let mut found = vec![None; new.len()];
    for [olds, news] in by_owner([old, new]) {
        let is_whole = olds.len() == news.len();
        let compare = |left: usize, right: usize| {
            likeness(
                &old[olds[left]],
                &new[news[right]],
                is_whole && left == right,
            )
        };
        let score = |left, right| compare(left, right).map_or(0, |(score, _)| score);
        for (left, right) in in_order(olds.len(), news.len(), score) {
            found[news[right]] = compare(left, right).map(|(_, evidence)| (olds[left], evidence));
        }
    }
    // A line may have changed places within its function, or gone to another in its file, or gone
    // with its function to another file.
    pair_rest(old, new, &mut found, |it| {
        (&it.function, it.file.as_deref().map_or("", file_name))
    });
    pair_rest(old, new, &mut found, |it| {
        ("", it.file.as_deref().map_or("", file_name))
    });
    pair_rest(old, new, &mut found, |it| (&it.function, ""));
    found
}

/// The indexes of each function's sites on either side, by position. All functions of a module that
/// have no name count as one.
fn by_owner(sides: [&[Entry]; 2]) -> impl Iterator<Item = [Vec<usize>; 2]> {
    let mut parts = FxHashMap::default();
    for side in sides {
        let files = side
            .iter()
            .filter_map(|it| Some((it.function.as_str(), it.file.as_deref()?)));
        for (key, needed) in distinguishing_parts(files) {
            let most = parts.entry(key).or_insert(needed);
            *most = needed.max(*most);
        }
    }
    let mut groups = BTreeMap::<_, [Vec<usize>; 2]>::new();
    for (side, entries) in sides.into_iter().enumerate() {
        let mut order: Vec<_> = (0..entries.len()).collect();
        order.sort_by_key(|&at| (entries[at].line, entries[at].offset));
        for at in order {
            let Entry {
                function,
                file,
                module,
                ..
            } = &entries[at];
            let name = start_of(function).is_none().then_some(function);
            let file = file
                .as_deref()
                .map(|file| split_path(file, parts[&(function.as_str(), file_name(file))]).1);
            // A program may have been renamed, and one of its functions is known by its name.
            let module = module.as_deref().filter(|_| name.is_none());
            groups.entry((name, file, module)).or_default()[side].push(at);
        }
    }
    groups.into_values()
}

/// `is_in_turn` says that the owner has as many sites as before, and these have the same rank.
fn likeness(old: &Entry, new: &Entry, is_in_turn: bool) -> Option<(u32, Evidence)> {
    let same_call = old.call == new.call;
    let same_sizes = (old.min_size, old.max_size) == (new.min_size, new.max_size);
    let same_objects = old.objects == new.objects;
    let in_place = (old.line, old.offset, &old.function) == (new.line, new.offset, &new.function);
    let inner = |it: &Entry| it.offset?.checked_sub(start_of(&it.function)?);

    // Lines that read alike are told apart by how they behave.
    let signs = [
        same_sizes,
        same_call,
        same_objects,
        (old.avoidable > 0) == (new.avoidable > 0),
        in_place,
    ];
    let score = 1 + signs
        .into_iter()
        .fold(0, |score, sign| 2 * score + u32::from(sign));
    let is_alike = match (&old.source, &new.source) {
        (Some(old), Some(new)) if old == new => return Some((1000 + score, Evidence::Source)),
        (Some(old), Some(new)) => share_words(old, new) && (same_sizes || is_in_turn || in_place),
        _ if in_place && (is_in_turn || same_sizes) => {
            return Some((2 * score, Evidence::Position));
        }
        _ if inner(old).is_some() => {
            let same_inner = inner(old) == inner(new);
            [same_sizes, same_objects, same_inner, is_in_turn]
                .into_iter()
                .filter(|&it| it)
                .count()
                >= 2
                && (same_sizes || same_inner)
        }
        _ => same_sizes || is_in_turn,
    };
    (is_alike && same_call).then_some((score, Evidence::Likeness))
}

/// Whether at least half the words of the shorter line are in the other.
fn share_words(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| {
        let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        words.filter(|it| !it.is_empty()).collect::<FxHashSet<_>>()
    });
    2 * old.intersection(&new).count() >= old.len().min(new.len())
}

/// Pairs the sites that are left, where one on each side has a text and a key.
fn pair_rest(
    old: &[Entry],
    new: &[Entry],
    found: &mut [Option<(usize, Evidence)>],
    key: fn(&Entry) -> (&str, &str),
) {
    let taken: FxHashSet<_> = found.iter().flatten().map(|&(at, _)| at).collect();
    let olds = (0..old.len())
        .filter(|at| !taken.contains(at))
        .map(|at| (0, at, &old[at]));
    let news = (0..new.len())
        .filter(|&at| found[at].is_none())
        .map(|at| (1, at, &new[at]));
    let mut alike = FxHashMap::<_, [Vec<usize>; 2]>::default();
    for (side, at, entry) in olds.chain(news) {
        if let Some(source) = &entry.source {
            alike.entry((source, key(entry))).or_default()[side].push(at);
        }
    }
    for [olds, news] in alike.into_values() {
        if let ([old], [new]) = (&olds[..], &news[..]) {
            found[*new] = Some((*old, Evidence::Source));
        }
    }
}
