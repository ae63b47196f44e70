//! Folds processes that ran the same build in the same way into one tree of contexts.

use super::tables::Numbers;
use crate::End;
use crate::intern::Interner;
use crate::profile::{Cohort, Context, Fate, Home, Merged, Process, Span, Witness, file_name};
use rustc_hash::FxHashMap;
use stackable_format::Stop;
use std::collections::BTreeMap;

/// The most witnesses of one event that a cohort gathers from other profiles.
const MOST_WITNESSES: usize = 4;

/// All that the analysis and its notes ask of a process, apart from its objects.
#[derive(PartialEq, Eq, Hash)]
struct Kind {
    command: String,
    executable: String,
    modules: Vec<u32>,
    end: End,
    stop: Stop,
    blind: u8,
    quick: bool,
    finished: bool,
    pid: Option<u32>,
}

struct Group {
    /// Without its contexts and cohorts.
    process: Process,
    /// Each with the number of those like it that came before it in its process: threads that
    /// run the same code have trees of their own.
    contexts: Interner<(Context, u32)>,
    /// By context.
    cohorts: BTreeMap<u32, Cohort>,
}

#[derive(Default)]
pub struct Groups {
    groups: Vec<Group>,
    ids: FxHashMap<Kind, usize>,
}

impl Groups {
    /// A process that is kept `apart` joins only those with its pid.
    pub fn absorb(&mut self, process: &Process, merged: Merged, apart: bool, numbers: &Numbers) {
        let mut modules: Vec<_> = process
            .modules
            .iter()
            .map(|&id| numbers.modules[id as usize])
            .collect();
        modules.sort_unstable();
        modules.dedup();
        let kind = Kind {
            command: merged.command.clone(),
            executable: file_name(&process.executable).into(),
            modules: modules.clone(),
            end: merged.end,
            stop: process.stop,
            blind: process.blind,
            quick: process.quick,
            finished: process.finished,
            pid: apart.then_some(process.pid),
        };
        let id = *self.ids.entry(kind).or_insert(self.groups.len());
        match self
            .groups
            .get_mut(id)
            .and_then(|group| group.process.merged.as_mut())
        {
            Some(known) => known.members.extend(merged.members),
            None => self.groups.push(Group {
                process: Process {
                    executable: process.executable.clone(),
                    merged: Some(merged),
                    modules,
                    contexts: Vec::new(),
                    cohorts: Vec::new(),
                    spans: Vec::new(),
                    ..*process
                },
                contexts: Interner::default(),
                cohorts: BTreeMap::new(),
            }),
        }
        self.groups[id].absorb(process, numbers);
    }

    pub fn into_processes(self) -> Vec<Process> {
        let whole = |group: Group| Process {
            contexts: group.contexts.values().iter().map(|it| it.0).collect(),
            cohorts: group.cohorts.into_values().collect(),
            ..group.process
        };
        self.groups.into_iter().map(whole).collect()
    }
}

impl Group {
    fn absorb(&mut self, process: &Process, numbers: &Numbers) {
        let mut contexts = Vec::<u32>::with_capacity(process.contexts.len());
        let mut twins = FxHashMap::default();
        for context in &process.contexts {
            let context = Context {
                parent: context.parent.map(|parent| contexts[parent as usize]),
                place: numbers.places[context.place as usize],
                ..*context
            };
            let earlier = twins.entry(context).and_modify(|it| *it += 1).or_insert(0);
            contexts.push(self.contexts.id((context, *earlier)));
        }
        let spans = process.spans.iter().map(|span| Span {
            context: contexts[span.context as usize],
            ..*span
        });
        self.process.spans.extend(spans);
        Span::tidy(&mut self.process.spans);
        // Objects of one process may be alive together, and those of two are not.
        let mut peaks = FxHashMap::<u32, [u32; 2]>::default();
        for cohort in &process.cohorts {
            let mut cohort = renumbered(cohort, &contexts, &numbers.names);
            let sums = peaks.entry(cohort.context).or_default();
            for (sum, peak) in sums
                .iter_mut()
                .zip([&mut cohort.peak_live, &mut cohort.peak_live_at_depth])
            {
                *sum = sum.saturating_add(*peak);
                *peak = *sum;
            }
            match self.cohorts.get_mut(&cohort.context) {
                Some(known) => add(known, cohort),
                None => drop(self.cohorts.insert(cohort.context, cohort)),
            }
        }
    }
}

fn renumbered(cohort: &Cohort, contexts: &[u32], names: &[u32]) -> Cohort {
    let context = |id: u32| contexts[id as usize];
    let name = |id: u32| names[id as usize];
    let fate = |fate: &Fate| Fate {
        home: fate.home.map(|home| Home {
            context: context(home.context),
            ..home
        }),
        native_call: fate.native_call.map(name),
        ..*fate
    };
    let witness = |witness: &Witness| Witness {
        event: witness.event,
        context: context(witness.context),
        holder: witness.holder.map(context),
        home: witness.home.map(context),
        name: witness.name.map(name),
    };
    Cohort {
        context: context(cohort.context),
        sizes: cohort.sizes.clone(),
        fates: cohort.fates.iter().map(fate).collect(),
        witnesses: cohort.witnesses.iter().map(witness).collect(),
        holders: cohort.holders.iter().copied().map(context).collect(),
        ..*cohort
    }
}

fn add(known: &mut Cohort, more: Cohort) {
    // Every field is named, so that a new one cannot be forgotten.
    let Cohort {
        context: _,
        peak_live,
        peak_live_at_depth,
        objects,
        bytes,
        min_size,
        max_size,
        reallocations,
        revived,
        sizes,
        lifetimes,
        left_out,
        stack_room,
        fates,
        witnesses,
        holders,
        idle,
    } = more;
    let sum = |total: &mut u64, more: u64| *total = total.saturating_add(more);
    sum(&mut known.objects, objects);
    sum(&mut known.bytes, bytes);
    sum(&mut known.reallocations, reallocations);
    sum(&mut known.revived, revived);
    known
        .lifetimes
        .iter_mut()
        .zip(lifetimes)
        .for_each(|(total, more)| sum(total, more));
    known.peak_live = known.peak_live.max(peak_live);
    known.peak_live_at_depth = known.peak_live_at_depth.max(peak_live_at_depth);
    known.min_size = known.min_size.min(min_size);
    known.max_size = known.max_size.max(max_size);
    known.idle = known.idle.min(idle);
    known.holders.extend(holders);
    known.holders.sort_unstable();
    known.holders.dedup();
    // What is unknown of one run is unknown of both.
    known.left_out = known
        .left_out
        .zip(left_out)
        .map(|(known, more)| known.max(more));
    let rooms = [known.stack_room, stack_room].into_iter();
    known.stack_room = rooms.filter(|&room| room > 0).min().unwrap_or(0);

    for bucket in sizes {
        match known.sizes.iter_mut().find(|it| it.limit == bucket.limit) {
            Some(it) => sum(&mut it.objects, bucket.objects),
            None => known.sizes.push(bucket),
        }
    }
    for fate in fates {
        match (known.fates.iter_mut()).find(|it| {
            Fate {
                objects: fate.objects,
                ..**it
            } == fate
        }) {
            Some(it) => sum(&mut it.objects, fate.objects),
            None => known.fates.push(fate),
        }
    }
    for witness in witnesses {
        let alike = known
            .witnesses
            .iter()
            .filter(|it| it.event == witness.event);
        if alike.count() < MOST_WITNESSES && !known.witnesses.contains(&witness) {
            known.witnesses.push(witness);
        }
    }
}
