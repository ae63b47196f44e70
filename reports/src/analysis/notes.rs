//! Says what limits a report, why, and what would cure it.

use super::processes::{Chosen, list};
use crate::profile::{FileFault, Module, Process, file_name};
use crate::{Note, NoteKind, Profile, Site};
use stackable_format::{Role, Stop};

const STOPS: [(Stop, &str); 3] = [
    (
        Stop::File,
        "the file could not grow or was cut short. Free some disk space, or write it \
         elsewhere with -o",
    ),
    (
        Stop::Memory,
        "the shim ran out of memory. Raise the limit, or use --quick",
    ),
    (
        Stop::Code,
        "the shim could not place its machine code. Allow executable memory",
    ),
];

/// `unfollowed` counts the objects whose owner lies beyond the frames that could be followed.
pub fn notes<'a>(
    profiles: &[Profile],
    chosen: &[Chosen<'_>],
    users_sites: impl Iterator<Item = &'a Site>,
    unfollowed: u64,
) -> Vec<Note> {
    let some = |names: String| (!names.is_empty()).then_some(names);
    let processes = |test: &dyn Fn(&Process) -> bool| {
        let all = chosen.iter().map(|each| each.process);
        some(list(
            all.filter(|it| test(it))
                .map(|it| file_name(&it.executable)),
        ))
    };
    let modules = |test: &dyn Fn(&Module) -> bool| {
        let all = chosen.iter().flat_map(|Chosen { run, process, .. }| {
            process
                .modules
                .iter()
                .map(|&module| &run.modules[module as usize])
        });
        some(list(
            all.filter(|it| test(it)).map(|it| file_name(&it.path)),
        ))
    };
    let faulty = |fault| modules(&|module| module.fault == Some(fault) && !module.is_runtime());
    let counts = chosen.iter().any(|each| !each.process.quick);
    let lost: u64 = profiles
        .iter()
        .map(|Profile(run)| u64::from(run.lost_processes))
        .sum();
    let is_idle = !chosen.is_empty() && chosen.iter().all(|each| each.process.cohorts.is_empty());
    let stripped = users_sites.filter(|site| site.line.is_none() && !site.module.is_empty());

    let mut notes = Vec::<Note>::new();
    // `{}` in the text stands for the subject. Without a subject there is nothing to say.
    let mut say = |kind, subject: Option<String>, text: &str| {
        let Some(text) = subject.map(|subject| text.replace("{}", &subject)) else {
            return;
        };
        match notes.last_mut().filter(|last| last.kind == kind) {
            Some(last) => last.text = format!("{} {text}", last.text),
            None => notes.push(Note { kind, text }),
        }
    };
    say(
        NoteKind::NothingRecorded,
        (chosen.is_empty() && lost == 0).then(String::new),
        "No process was recorded, since none loaded the shim. Profile a dynamically linked x86-64 \
         glibc program that is not setuid.",
    );
    say(
        NoteKind::OwnMalloc,
        processes(&|process| process.own_malloc),
        "{} has a malloc of its own, whose objects are out of sight. Build it with the system's \
         allocator.",
    );
    say(
        NoteKind::NoAllocations,
        is_idle.then(String::new),
        "No allocation was seen. If the program has an allocator of its own, build it with the \
         system's.",
    );
    for (stop, cause) in STOPS {
        say(
            NoteKind::Stopped,
            processes(&|process| process.stop == stop),
            &format!(
                "Recording of {{}} stopped early, so none of its sites is called stackable: {cause}."
            ),
        );
    }
    say(
        NoteKind::LostProcesses,
        (lost > 0).then(|| lost.to_string()),
        "The file could not grow, and lacks {} of the processes. Free some disk space, or write \
         it elsewhere with -o.",
    );
    say(
        NoteKind::BinaryChanged,
        faulty(FileFault::Changed),
        "{} changed after it ran, so its sites have no symbols. Run it again.",
    );
    say(
        NoteKind::BinaryChanged,
        faulty(FileFault::Unreadable),
        "{} could not be read, so its sites have no symbols. Finish the recording where the \
         program ran.",
    );
    say(
        NoteKind::NoExitScan,
        processes(&|process| !process.finished && process.stop == Stop::None),
        if counts {
            "{} did not reach exit: objects not seen to die are not stackable, and counted deaths \
             are only optimistic."
        } else {
            "{} did not reach exit: objects not seen to die are not stackable."
        },
    );
    say(
        NoteKind::FramesNotFollowed,
        (unfollowed > 0).then(|| unfollowed.to_string()),
        "Frames could not be followed for {} of the objects, whose sites are not called \
         stackable. The causes are code without unwind tables, signal handlers, fibers, and \
         chains shortened because there were too many.",
    );
    say(
        NoteKind::Untranslatable,
        modules(&|module| module.role == Role::Untranslatable && counts),
        "{} could not be translated and ran as native code.",
    );
    say(
        NoteKind::NativeModules,
        modules(&|module| module.role == Role::Named && counts),
        "{} ran as native code, as --native asked.",
    );
    say(
        NoteKind::Quick,
        processes(&|process| process.quick),
        "With --quick only free ends an object, and there is no conservative verdict.",
    );
    say(
        NoteKind::NoDebugInfo,
        faulty(FileFault::BadDebugInfo),
        "The debug information of {} could not be read in full.",
    );
    say(
        NoteKind::NoDebugInfo,
        some(list(stripped.map(|site| file_name(&site.module)))),
        "No source lines for {}: build with -g, or install the debug symbols, and run again.",
    );
    notes
}
