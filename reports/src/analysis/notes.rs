//! Says what limits a report, why, and what would cure it.

use super::processes::{Chosen, list};
use crate::profile::{FileFault, Module, Process, file_name};
use crate::{Note, NoteKind, Profile, Site};
use stackable_format::{Role, Stop};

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
    let stopped = |stop, cause| {
        let names = processes(&|process| process.stop == stop)?;
        Some(format!(
            "Recording of {names} stopped early, so none of its sites is called stackable: {cause}."
        ))
    };
    let counts = chosen.iter().any(|each| !each.process.quick);
    let lost: u64 = profiles
        .iter()
        .map(|Profile(run)| u64::from(run.lost_processes))
        .sum();
    let is_idle = !chosen.is_empty() && chosen.iter().all(|each| each.process.cohorts.is_empty());
    let stripped = users_sites.filter(|site| site.line.is_none() && !site.module.is_empty());

    use NoteKind::*;
    let sentences = [
        (NothingRecorded, (chosen.is_empty() && lost == 0).then(|| {
            "No process was recorded, since none loaded the shim. Profile a dynamically linked \
             x86-64 glibc program that is not setuid.".into()
        })),
        (OwnMalloc, processes(&|process| process.own_malloc).map(|names| {
            format!("{names} has a malloc of its own, whose objects are out of sight. Build it with the system's allocator.")
        })),
        (NoAllocations, is_idle.then(|| {
            "No allocation was seen. If the program has an allocator of its own, build it with the system's.".into()
        })),
        (Stopped, stopped(Stop::File, "the file could not grow or was cut short. Free some disk space, or write it elsewhere with -o")),
        (Stopped, stopped(Stop::Memory, "the shim ran out of memory. Raise the limit, or use --quick")),
        (Stopped, stopped(Stop::Code, "the shim could not place its machine code. Allow executable memory")),
        (LostProcesses, (lost > 0).then(|| {
            format!("The file could not grow, and lacks {lost} of the processes. Free some disk space, or write it elsewhere with -o.")
        })),
        (BinaryChanged, faulty(FileFault::Changed).map(|names| {
            format!("{names} changed after it ran, so its sites have no symbols. Run it again.")
        })),
        (BinaryChanged, faulty(FileFault::Unreadable).map(|names| {
            format!("{names} could not be read, so its sites have no symbols. Finish the recording where the program ran.")
        })),
        (NoExitScan, processes(&|process| !process.finished && process.stop == Stop::None).map(|names| {
            let counted = if counts { ", and counted deaths are only optimistic" } else { "" };
            format!("{names} did not reach exit: objects not seen to die are not stackable{counted}.")
        })),
        (FramesNotFollowed, (unfollowed > 0).then(|| {
            format!("Frames could not be followed for {unfollowed} of the objects, whose sites are not called stackable. \
                     The causes are code without unwind tables, signal handlers, fibers, and chains shortened because there were too many.")
        })),
        (Untranslatable, modules(&|module| module.role == Role::Untranslatable && counts).map(|names| {
            format!("{names} could not be translated and ran as native code.")
        })),
        (NativeModules, modules(&|module| module.role == Role::Named && counts).map(|names| {
            format!("{names} ran as native code, as --native asked.")
        })),
        (Quick, processes(&|process| process.quick).map(|_| {
            "With --quick only free ends an object, and there is no conservative verdict.".into()
        })),
        (NoDebugInfo, faulty(FileFault::BadDebugInfo).map(|names| {
            format!("The debug information of {names} could not be read in full.")
        })),
        (NoDebugInfo, some(list(stripped.map(|site| file_name(&site.module)))).map(|names| {
            format!("No source lines for {names}: build with -g, or install the debug symbols, and run again.")
        })),
    ];

    let mut notes = Vec::<Note>::new();
    for (kind, text) in sentences
        .into_iter()
        .filter_map(|(kind, text)| Some((kind, text?)))
    {
        match notes.last_mut().filter(|last| last.kind == kind) {
            Some(last) => last.text = format!("{} {text}", last.text),
            None => notes.push(Note { kind, text }),
        }
    }
    notes
}
