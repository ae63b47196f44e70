//! Tells the story of each site's objects, from their fates and the witnesses of a few of them.

use super::catalogue::Catalogue;
use super::chains::{Chains, Position};
use super::ownership::Class;
use super::tally::{NATIVE, escape_reason, is_unproven, is_within};
use super::wrappers::Owner;
use crate::profile::{Cohort, Fate, Run, Witness};
use crate::words::{counted, number, short_name};
use crate::{EscapeReason, Site, Step, StepKind};
use rustc_hash::FxHashMap;
use stackable_format::{Ending, Event};
use std::collections::BTreeMap;

/// The callers of an owner that are told apart from a callee which frees its objects.
const MOST_CALLERS: usize = 8;

/// What a step is about. A site has at most one step for each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Escape(EscapeReason),
    Native,
    Death,
}

/// A step without its numbers.
struct Scene {
    /// Of two scenes on one topic, the greater tells more.
    weight: (bool, bool, u64),
    kind: StepKind,
    /// An index into [`Catalogue::lines`].
    line: Option<u32>,
    text: String,
}

#[derive(Default)]
pub struct Story {
    scenes: BTreeMap<Topic, Scene>,
    /// A callee that frees the objects, with where it does.
    pub freed_by: Option<String>,
}

/// One cohort, and all that it takes to speak of it.
struct Teller<'a> {
    catalogue: &'a Catalogue<'a>,
    run: &'a Run,
    chains: &'a Chains<'a>,
    /// For each context in which objects were born, their farthest home and their site's line.
    sites: &'a FxHashMap<u32, (Option<u32>, u32)>,
    cohort: &'a Cohort,
    owner: Position,
}

/// By the line of each site.
#[derive(Default)]
pub struct Stories(pub FxHashMap<u32, Story>);

impl Stories {
    /// Adds a process.
    pub fn add(
        &mut self,
        catalogue: &Catalogue<'_>,
        run: &Run,
        chains: &Chains<'_>,
        owners: &[Owner],
    ) {
        let cohorts = || chains.process.cohorts.iter().zip(owners);
        let sites = cohorts().map(|(cohort, owner)| {
            let homes = cohort
                .fates
                .iter()
                .map(|fate| fate.home.map(|it| it.context));
            (
                cohort.context,
                (homes.min().flatten(), chains.frame(owner.at).line),
            )
        });
        let sites = &sites.collect();
        for (cohort, owner) in cohorts() {
            let owner = owner.at;
            let teller = Teller {
                catalogue,
                run,
                chains,
                sites,
                cohort,
                owner,
            };
            let story = self.0.entry(chains.frame(owner).line).or_default();
            cohort
                .fates
                .iter()
                .for_each(|fate| teller.tell(fate, story));
        }
    }
}

impl Teller<'_> {
    fn tell(&self, fate: &Fate, story: &mut Story) {
        let escaped = !is_within(fate, self.owner);
        let is_temporary = fate
            .home
            .is_some_and(|it| self.chains.is_library_call(self.owner, it.into()));
        let freed = self.free(fate).filter(|_| fate.ending == Ending::Freed);
        if story.freed_by.is_none() && !is_temporary {
            story.freed_by = freed.and_then(|witness| self.callee(witness));
        }
        let mut offer =
            |topic,
             seen: Option<&Witness>,
             scene: &dyn Fn() -> (StepKind, Option<Position>, String)| {
                let objects = if is_temporary { 0 } else { fate.objects };
                let weight = (escaped, seen.is_some() && !is_temporary, objects);
                if story.scenes.get(&topic).is_none_or(|it| it.weight < weight) {
                    let (kind, at, text) = scene();
                    let at = seen.map(|it| self.place(it)).or(at);
                    let line = at.map(|at| self.chains.frame(at).line);
                    story.scenes.insert(
                        topic,
                        Scene {
                            weight,
                            kind,
                            line,
                            text,
                        },
                    );
                }
            };
        if escaped {
            let reason = escape_reason(self.chains, self.owner, fate);
            let store = self.store(reason);
            offer(Topic::Escape(reason), store, &|| {
                self.escape(fate, reason, store)
            });
        }
        if let Some(name) = fate.native_call.filter(|_| fate.doubts & NATIVE != 0) {
            let is_it = |it: &&Witness| it.event == Event::Handed && it.name == Some(name);
            let handed = self.cohort.witnesses.iter().find(is_it);
            let how = if handed.is_some() {
                "handed to"
            } else {
                "within reach of"
            };
            offer(Topic::Native, handed, &|| {
                let name = &self.run.names[name as usize];
                (
                    StepKind::Native,
                    None,
                    format!("{how} `{name}`, native code that may keep a pointer"),
                )
            });
        }
        if fate.ending != Ending::Alive {
            offer(Topic::Death, freed, &|| self.death(fate, freed.is_some()));
        }
    }

    fn name(&self, at: Position) -> &str {
        self.catalogue.names[self.chains.frame(at).name]
    }

    /// The user's line at which a witness was.
    fn place(&self, witness: &Witness) -> Position {
        let tip = self.chains.tip(witness.context);
        self.chains.nearest(tip, Class::User).unwrap_or(tip)
    }

    /// A `free` with the fate's home. One in the owner may be of a buffer that was outgrown there.
    fn free(&self, fate: &Fate) -> Option<&Witness> {
        let home = fate.home.map(|home| home.context);
        let in_owner = |it: &Witness| self.name(self.place(it)) == self.name(self.owner);
        (self.cohort.witnesses.iter())
            .filter(|it| it.event == Event::Freed && it.home == home)
            .filter(|it| !self.lacks_home(it))
            .min_by_key(|it| in_owner(it) != is_within(fate, self.owner))
    }

    /// Whether a `free` seems to come from the home's caller. The home then ended in a jump to it
    /// that was not found, as in an earlier release's profile, and the caller's line would mislead.
    fn lacks_home(&self, freed: &Witness) -> bool {
        let caller = freed.home.and_then(|home| self.chains.context(home).parent);
        caller == Some(freed.context)
    }

    /// The outermost function of the user's that ran at a `free` but not at the birth.
    fn callee(&self, freed: &Witness) -> Option<String> {
        let outward = |from| std::iter::successors(Some(from), |&at| self.chains.next_peer(at));
        let function = |at| self.chains.frame(at).function;
        let is_caller = |at| {
            outward(self.owner)
                .take(MOST_CALLERS)
                .any(|it| function(it) == function(at))
        };
        let start = self.place(freed);
        let inside = outward(start).take(MOST_CALLERS).position(is_caller)?;
        let callee = outward(start).nth(inside.checked_sub(1)?)?;
        let location = self.catalogue.location(self.chains.frame(callee).line);
        // A nameless function that only jumps on is as likely to be the runtime's.
        let is_stub = self.chains.place(self.run, callee.context).is_jump
            && self.name(callee).contains("+0x");
        (self.chains.frame(callee).class == Class::User && !is_stub)
            .then(|| format!("`{}` ({location})", short_name(self.name(callee))))
    }

    /// The store that best shows an escape.
    fn store(&self, reason: EscapeReason) -> Option<&Witness> {
        use Event::{StoredInFrame, StoredInGlobal, StoredInOlder, StoredInYounger};
        let events: &[Event] = match reason {
            EscapeReason::Unknown => &[],
            EscapeReason::Returned => &[StoredInFrame],
            EscapeReason::Heap => &[StoredInOlder, StoredInYounger],
            _ => &[
                StoredInGlobal,
                StoredInOlder,
                StoredInYounger,
                StoredInFrame,
            ],
        };
        // Of several holders, the one that lives longest explains the most.
        let home = |it: &&Witness| Some(self.sites.get(&it.holder?)?.0);
        let witnessed = |&event| {
            let seen = self.cohort.witnesses.iter().filter(|it| it.event == event);
            seen.min_by_key(|it| home(it).unwrap_or(Some(u32::MAX)))
        };
        // A result that is built in the caller's frame is better shown by the caller's line.
        let line = |at| self.chains.frame(at).line;
        let is_result = |it: &&Witness| {
            reason == EscapeReason::Returned && line(self.place(it)) == line(self.owner)
        };
        events
            .iter()
            .find_map(witnessed)
            .filter(|it| !is_result(it))
    }

    fn escape(
        &self,
        fate: &Fate,
        reason: EscapeReason,
        store: Option<&Witness>,
    ) -> (StepKind, Option<Position>, String) {
        let owner = short_name(self.name(self.owner));
        let target = store.map(|store| match (store.event, store.name) {
            (Event::StoredInGlobal, Some(name)) => {
                format!("the global `{}`", self.run.names[name as usize])
            }
            (Event::StoredInGlobal, None) => "a global, a thread-local or mapped memory".into(),
            (Event::StoredInFrame, _) => "a caller's variable".into(),
            _ => match store.holder.and_then(|holder| self.sites.get(&holder)) {
                Some(&(_, site)) => format!("an object from {}", self.catalogue.location(site)),
                None => "another object".into(),
            },
        });
        let text = match (reason, target) {
            (EscapeReason::Thread, Some(target)) => {
                format!("stored in {target}, and so passed to another thread")
            }
            (_, Some(target)) => format!("stored in {target}"),
            (EscapeReason::Thread, None) => "passed to another thread".into(),
            (EscapeReason::Global, None) => "stored in a global or a thread-local".into(),
            (EscapeReason::Heap, None) => "stored in another object".into(),
            (EscapeReason::Returned, None) => {
                let text = match is_unproven(fate, self.owner) {
                    true => format!("not shown to die within this call of `{owner}`"),
                    false => format!("handed back by `{owner}`"),
                };
                return (StepKind::Return, self.chains.next_peer(self.owner), text);
            }
            (EscapeReason::Unknown, None) => {
                let text = format!("outlived `{owner}`, in a way that the run did not record");
                return (StepKind::Return, None, text);
            }
        };
        (StepKind::Store, None, text)
    }

    fn death(&self, fate: &Fate, is_witnessed: bool) -> (StepKind, Option<Position>, String) {
        let class = self.chains.frame(self.owner).class;
        let home = fate.home.map(|home| Position::from(home).min(self.owner));
        let home = home.map(|home| self.chains.nearest(home, class).unwrap_or(home));
        let when = home.map(|home| format!(" before `{}` returns", self.name(home)));
        let how = match fate.ending {
            Ending::Freed if is_witnessed => return (StepKind::Death, None, "freed here".into()),
            Ending::Freed => "freed",
            Ending::Unreachable => "never freed, and found unreachable at exit",
            _ => "never freed: the last reference is lost",
        };
        (
            StepKind::Death,
            None,
            format!("{how}{}", when.unwrap_or_default()),
        )
    }
}

impl Story {
    /// `line` is the site's.
    pub fn steps(&self, catalogue: &Catalogue<'_>, line: u32, site: &Site) -> Vec<Step> {
        let step = |kind, line: Option<u32>, text| {
            let known = line.map(|line| &catalogue.lines[line as usize]);
            let source = known.and_then(|it| it.source);
            Step {
                kind,
                function: known.map_or("", |it| catalogue.names[it.name]).into(),
                file: source.map(|it| it.0.into()),
                line: source.map(|it| it.1),
                location: line.map(|it| catalogue.location(it)).unwrap_or_default(),
                text,
            }
        };
        let some = |objects: u64| match objects < site.objects {
            true => format!("{} of {} ", number(objects), number(site.objects)),
            false => String::new(),
        };
        let by = site.call.as_ref().map(|call| format!(" by `{call}`"));
        let born = counted(site.objects, "object", "objects");
        let birth = format!("{born} allocated here{}", by.unwrap_or_default());
        let mut steps = vec![step(StepKind::Birth, Some(line), birth)];
        for (&topic, scene) in &self.scenes {
            let objects = match topic {
                Topic::Escape(reason) => {
                    (site.escapes.iter().find(|it| it.reason == reason)).map(|it| it.objects)
                }
                _ => Some(site.objects),
            };
            let text = objects.map(|objects| some(objects) + &scene.text);
            steps.extend(text.map(|text| step(scene.kind, scene.line, text)));
        }
        if site.alive_at_exit > 0 {
            let text = some(site.alive_at_exit) + "not seen to die before the process ended";
            steps.push(step(StepKind::Survival, None, text));
        }
        steps
    }
}
