//! Adds up the births and fates that threads recorded apart.

use super::births::{add_up, of_context, take_context, total};
use super::inlined::{Levels, Span};
use super::places::Places;
use super::results::WithResult;
use super::spans::idle;
use super::tree::Tree;
use super::witnesses::{Globals, witness};
use crate::Defect;
use crate::intern::Interner;
use crate::profile::{Cohort, Fate, Home};
use crate::recording::Records;
use crate::symbols::demangle;
use rustc_hash::FxHashMap;
use stackable_format::{self as format, Ending, Escape, note};

/// A fate whose home may turn out to be an inlined call.
pub struct Death {
    pub span: Span,
    cohort: usize,
    fate: usize,
    second_birth: bool,
}

impl Death {
    pub fn settle(&self, levels: &Levels, cohorts: &mut [Cohort]) {
        if let Some(home) = &mut cohorts[self.cohort].fates[self.fate].home {
            home.level = if self.second_birth {
                levels.always
            } else {
                levels.alone
            };
            home.possible_level = levels.possible;
        }
    }
}

/// The fates of a process about which there is DWARF to ask.
#[derive(Default)]
pub struct Unsettled {
    pub deaths: Vec<Death>,
    pub results: Vec<WithResult>,
}

pub fn gather(
    records: &mut Records,
    tree: &mut Tree<'_>,
    places: &mut Places<'_>,
    globals: &Globals,
    names: &mut Interner<String>,
) -> Result<(Vec<Cohort>, Unsettled), Defect> {
    let way = |fate: &format::Fate| {
        let bytes = [fate.ending, fate.escape, fate.doubts, fate.notes];
        (fate.context, fate.home, fate.at.0, bytes, fate.native_call)
    };
    records.births.sort_unstable_by_key(|births| births.context);
    records.sizes.sort_unstable_by_key(|sizes| sizes.context);
    records
        .witnesses
        .sort_by_cached_key(|witness| witness.context);
    (records.edges).sort_unstable_by_key(|edge| (edge.context, edge.holder));
    records.edges.dedup();
    records.spans.sort_unstable_by_key(|span| span.context);
    records.fates.sort_unstable_by_key(way);
    let symbols: FxHashMap<_, _> = records
        .native_calls
        .iter()
        .map(|(it, name)| (it.id, name))
        .collect();
    let mut native_calls = FxHashMap::default();
    let mut native_call = |id: u32| {
        let symbol = symbols.get(&id)?;
        Some(*(native_calls.entry(id)).or_insert_with(|| names.id(demangle(symbol))))
    };
    let mut ways = records
        .fates
        .chunk_by(|left, right| way(left) == way(right))
        .peekable();
    let mut cohorts = Vec::with_capacity(records.births.len());
    let mut unsettled = Unsettled::default();
    let (mut sizes, mut witnesses) = (&records.sizes[..], &records.witnesses[..]);
    let mut edges = &records.edges[..];

    for births in records
        .births
        .chunk_by(|left, right| left.context == right.context)
    {
        let id = births[0].context;
        let sizes = take_context(&mut sizes, id, |it| it.context);
        let mut cohort = add_up(births, sizes, tree.length(id));
        cohort.context = tree.birth(id, places);
        for seen in take_context(&mut witnesses, id, |it| it.context) {
            let name = native_call(seen.native_call);
            (cohort.witnesses).extend(witness(seen, name, globals, tree, places)?);
        }
        for edge in take_context(&mut edges, id, |it| it.context) {
            let holder = tree.context(edge.holder);
            (cohort.holders).extend(holder.map(|_| tree.birth(edge.holder, places)));
        }
        let mut outermost_home = 0;
        while let Some(equal) = ways.next_if(|equal| equal[0].context <= id) {
            let (recorded, objects) = (equal[0], total(equal.iter().map(|fate| fate.objects)));
            if recorded.context < id || objects == 0 {
                continue;
            }
            outermost_home = outermost_home.max(recorded.home);
            let (ending, escape) = Ending::from_code(recorded.ending)
                .zip(Escape::from_code(recorded.escape))
                .ok_or(Defect::Corrupt("a code is unknown"))?;
            let died = matches!(ending, Ending::Freed | Ending::Counted);
            let frame = tree.home(id, recorded.home).filter(|_| died);
            let folded = recorded.notes & note::FOLDED_HOME != 0;
            if let Some(frame) = frame.as_ref().filter(|frame| frame.is_exact && !folded)
                && let birth = tree.place(frame.context)
                && let Some(address) = places.get(birth).address
                && places
                    .modules
                    .image(address.module)
                    .is_some_and(|it| it.debug_file.is_some())
            {
                let at = tree
                    .address(recorded.at)
                    .filter(|at| at.module == address.module);
                unsettled.deaths.push(Death {
                    span: Span {
                        birth,
                        freed: ending == Ending::Freed,
                        at: at.map(|at| at.offset),
                    },
                    cohort: cohorts.len(),
                    fate: cohort.fates.len(),
                    second_birth: recorded.notes & note::SECOND_BIRTH != 0,
                });
            }
            let words = [note::WITH_RESULT, note::WITH_SECOND_RESULT];
            let word = words.iter().position(|note| recorded.notes & note != 0);
            if let Some(word) = word.filter(|_| frame.is_some()) {
                unsettled.results.push(WithResult {
                    cohort: cohorts.len(),
                    fate: cohort.fates.len(),
                    word,
                    frames: tree.homes_from(id, recorded.home, folded),
                });
            }
            let home = frame.map(|it| Home {
                context: it.context,
                level: 0,
                possible_level: 0,
                folded,
            });
            let doubts = recorded.doubts;
            cohort.fates.push(Fate {
                home,
                ending,
                escape,
                doubts,
                native_call: native_call(recorded.native_call),
                objects,
            });
        }
        if let Some(caller) = tree.ancestor(id, outermost_home.saturating_add(1)) {
            cohort.idle = idle(births, of_context(&records.spans, caller, |it| it.context));
        }
        // In a growing file, deaths may be read a moment later than births.
        let ended = cohort
            .fates
            .iter()
            .map(|fate| fate.objects)
            .fold(0, u64::saturating_add);
        cohort.objects = cohort.objects.max(ended);
        if cohort.objects > 0 {
            cohorts.push(cohort);
        }
    }
    Ok((cohorts, unsettled))
}
