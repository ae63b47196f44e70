//! Gives a site its figures, its verdicts, and the reasons for them.

use super::catalogue::Catalogue;
use super::histograms::lifetime_bins;
use super::shape::Shape;
use super::spelling;
use super::tally::Tally;
use crate::words::number;
use crate::{Advice, Caller, Escape, Home, NativeCall, Site, Verdict};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// It has no advice, steps or source yet. `counted` says whether every process counted references.
pub fn site(catalogue: &Catalogue<'_>, line: u32, tally: &Tally<'_>, counted: bool) -> Site {
    let location = catalogue.location(line);
    let line = &catalogue.lines[line as usize];
    let name = |id: u32| catalogue.names[id].to_owned();
    let escapes: Vec<_> = ranked(&tally.escapes)
        .map(|(reason, objects)| Escape { reason, objects })
        .collect();
    let native_calls: Vec<_> = ranked(&tally.native_calls)
        .map(|(function, objects)| NativeCall {
            function: function.into(),
            objects,
        })
        .collect();

    let (verdict, why) = match (
        obstacles(tally, counted),
        doubts(tally, native_calls.first()),
    ) {
        (obstacles, _) if !obstacles.is_empty() => (Verdict::NotStackable, obstacles),
        _ if !counted => (Verdict::Optimistic, Vec::new()),
        (_, doubts) if !doubts.is_empty() => (Verdict::Optimistic, doubts),
        _ => (Verdict::Conservative, Vec::new()),
    };
    let via = ranked(&tally.via).next().and_then(|(via, _)| via);
    let (shape, (_, through)) = (tally.most_movable())
        .map_or((Shape::Foreign, tally.call), |(shape, objects)| {
            (shape, objects.call)
        });
    let names = [line.name, tally.innermost].map(|it| catalogue.names[it]);
    let file = line.source.map(|(file, _)| file);
    let language = spelling::language(file, tally.is_rust_module, names.into_iter().chain(through));
    let mut callers: Vec<_> = (tally.by_caller.iter())
        .map(|(&id, caller)| Caller {
            function: name(id),
            ..caller.clone()
        })
        .collect();
    callers.sort_by(|a, b| (b.objects, &a.function).cmp(&(a.objects, &b.function)));
    Site {
        function: name(line.name),
        file: file.map(String::from),
        line: line.source.map(|(_, number)| number),
        module: line.module.into(),
        offset: line.offset,
        location,
        source: None,
        ordinal: 0,
        language,
        via: via.map(name),
        // A function without a symbol has no spelling.
        call: through
            .filter(|it| !it.contains("+0x"))
            .map(|it| spelling::call(it, shape, language)),
        objects: tally.objects,
        bytes: tally.bytes,
        min_size: tally.min_size,
        max_size: tally.max_size,
        median_size: tally.sizes.percentile(50),
        p99_size: tally.sizes.percentile(99),
        sizes: tally.sizes.bins(),
        lifetimes: lifetime_bins(&tally.lifetimes),
        reallocations: tally.reallocations,
        calls: tally.calls(),
        temporaries: tally.temporaries,
        leaked: tally.leaked,
        alive_at_exit: tally.alive + tally.unseen,
        stackable_objects: tally.stackable,
        revived: tally.revived,
        conservative: counted.then_some(verdict == Verdict::Conservative),
        optimistic: verdict != Verdict::NotStackable,
        verdict,
        deaths: tally.deaths,
        max_live_per_frame: tally.live.objects,
        max_bytes_per_frame: tally.live.bytes,
        recursion_depth: tally.recursion_depth.filter(|&depth| depth > 1),
        callers,
        homes: ranked(&tally.homes)
            .map(|(id, objects)| Home {
                function: name(id),
                objects,
            })
            .collect(),
        escapes,
        native_calls,
        steps: Vec::new(),
        advice: Advice::default(),
        why,
        stacks: Vec::new(),
    }
}

/// The greatest count first.
pub fn ranked<K: Copy + Ord>(counts: &FxHashMap<K, u64>) -> impl Iterator<Item = (K, u64)> {
    let mut ranked: Vec<_> = counts.iter().map(|(&key, &count)| (key, count)).collect();
    ranked.sort_unstable_by_key(|&(key, count)| (Reverse(count), key));
    ranked.into_iter()
}

/// Why the site is not stackable under either assumption.
fn obstacles(tally: &Tally<'_>, counted: bool) -> Vec<String> {
    let unseen = if counted {
        "not seen to die"
    } else {
        "never freed"
    };
    let counts = [
        (tally.outlived, "outlived the owner"),
        (tally.unproven, "not shown to die within the inlined owner"),
        (tally.unfollowed, "born where frames could not be followed"),
        (tally.alive, "alive at exit"),
        (tally.unseen, unseen),
    ];
    let stopped = tally.stopped.then(|| "recording stopped early".to_owned());
    stopped.into_iter().chain(phrases(tally, counts)).collect()
}

/// Why a stackable site is so only optimistically.
fn doubts(tally: &Tally<'_>, native_call: Option<&NativeCall>) -> Vec<String> {
    let native = native_call.map_or("native code", |call| &call.function);
    let native = format!("within reach of {native}");
    let counts = [
        (tally.native, native.as_str()),
        (tally.shared, "within reach of another thread or fiber"),
        (tally.unscanned, "counted dead with no scan at exit"),
        (
            if tally.deaths.counted > 0 {
                tally.revived
            } else {
                0
            },
            "revived after being counted dead",
        ),
    ];
    phrases(tally, counts).collect()
}

fn phrases<const N: usize>(
    tally: &Tally<'_>,
    mut counts: [(u64, &str); N],
) -> impl Iterator<Item = String> {
    counts.sort_by_key(|&(count, _)| Reverse(count));
    counts
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, what)| match tally.objects {
            all if count >= all => what.to_owned(),
            all => format!("{} of {} {what}", number(count), number(all)),
        })
}
