//! Says what limits a report, why, and what would cure it.

use super::processes::{Chosen, list};
use crate::align::module_name;
use crate::profile::{FileFault, Module, Process, Why, blind, file_name};
use crate::words::number;
use crate::{End, Note, NoteKind, Profile, Site};
use rustc_hash::{FxHashMap, FxHashSet};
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

const ALLOCATORS: [(u8, &str); 3] = [
    (
        blind::OWN_MALLOC,
        "{} has a malloc of its own, whose objects are out of sight. Build it with the system's \
         allocator.",
    ),
    (
        blind::LINKED_ALLOCATOR,
        "{} has an allocator such as jemalloc or mimalloc linked in, whose objects are out of \
         sight. Build it with its symbols, or with the system's allocator.",
    ),
    (
        blind::GLOBAL_ALLOCATOR,
        "{} is a Rust program whose own code never called malloc. If it has a \
         #[global_allocator], its objects are out of sight: keep its symbols and mark its \
         methods #[inline(never)], or build it without.",
    ),
];

const MISSED: [(Why, &str); 6] = [
    (
        Why::Unsound,
        "STACKABLE_ALLOCATOR was not understood: {}. Give it to `stackable run --allocator` to \
         learn why.",
    ),
    (
        Why::NotFound,
        "--allocator names {}, which was not found in the program or its libraries. Check the \
         name with nm; a stripped file has only the symbols that it exports.",
    ),
    (
        Why::Refused,
        "The calls of {} could not be intercepted, so some objects or their ends are out of \
         sight. Build with -O0, name the functions that call it with --allocator, or use the \
         system's allocator.",
    ),
    (
        Why::Inlined,
        "The compiler inlined or specialised {}, and those calls are out of sight. Mark the \
         allocator's functions __attribute__((noipa)) or #[inline(never)] (in Rust, the methods \
         of the #[global_allocator]), or build without optimisation.",
    ),
    (
        Why::NeverCalled,
        "--allocator names {}, which was never called. If it was inlined, build with -fno-inline.",
    ),
    (
        Why::Misread,
        "{} was asked for an impossible size. List all of its arguments in order for \
         --allocator, as in alloc=NAME(pool,size); a method's first is its object.",
    ),
];

/// `unfollowed` counts the objects whose owner lies beyond the frames that could be followed.
pub fn notes<'a>(
    profiles: &[Profile],
    chosen: &[Chosen<'_>],
    users_sites: impl Iterator<Item = &'a Site>,
    unfollowed: u64,
) -> Vec<Note> {
    let processes = |test: &dyn Fn(&Process) -> bool| {
        executables(chosen.iter().filter(|each| test(each.process)))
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
    let is_idle_for_no_known_cause =
        |each: &Chosen<'_>| each.process.cohorts.is_empty() && each.process.blind == 0;
    let is_idle = !chosen.is_empty() && chosen.iter().all(is_idle_for_no_known_cause);
    let unfinished =
        || (chosen.iter()).filter(|each| !each.process.finished && each.process.stop == Stop::None);
    // The launcher saw a status, so some image with that pid exited, and it was not this one.
    let vanished = unfinished().filter(|each| matches!(each.end, End::Status(_)));
    let textless: Vec<_> = users_sites.filter(|site| site.source.is_none()).collect();
    let rebuilt = rebuilt_modules(chosen);
    let unmatched = textless.iter().map(|site| module_name(&site.module));
    let unmatched = some(list(unmatched.filter(|name| rebuilt.contains(name))));
    let stripped = textless
        .iter()
        .filter(|site| site.line.is_none() && !site.module.is_empty());

    let mut notes = Vec::<Note>::new();
    // `{}` in the text stands for the subject. Without a subject there is nothing to say.
    let mut say = |kind, subject: Option<String>, text: &str| {
        let Some(text) = subject.map(|subject| text.replace("{}", &subject)) else {
            return;
        };
        match notes.last_mut().filter(|last| last.kind == kind) {
            Some(last) => last.text = format!("{} {text}", last.text),
            None => notes.push(Note {
                kind,
                warning: kind.is_grave(),
                text,
            }),
        }
    };
    say(
        NoteKind::NothingRecorded,
        (chosen.is_empty() && lost == 0).then(String::new),
        "No process was recorded, since none loaded the shim. Profile a dynamically linked x86-64 \
         glibc program that is not setuid.",
    );
    for (bit, text) in ALLOCATORS {
        let names = processes(&|process| process.blind & bit != 0);
        say(NoteKind::OwnMalloc, names, text);
    }
    let missed = |why| {
        let all = profiles.iter().flat_map(|Profile(run)| &run.missed);
        some(list(all.filter(|it| it.why == why).map(|it| &*it.name)))
    };
    for (why, text) in MISSED {
        say(NoteKind::MissedAllocator, missed(why), text);
    }
    let unrecorded = missed(Why::Unrecorded);
    say(
        NoteKind::UnrecordedExec,
        unrecorded.clone(),
        "{} was started but is missing here, since it is static or setuid, or its environment \
         was cleared. Run stackable on that program directly.",
    );
    say(
        NoteKind::UnrecordedExec,
        executables(vanished).filter(|_| unrecorded.is_none()),
        "{} ended without calling exit, most likely by an exec of a program that is missing here: \
         one that is static or setuid, runs as another user, or has a cleared environment. Run \
         stackable on that program directly, as that user.",
    );
    say(
        NoteKind::NoAllocations,
        is_idle.then(String::new),
        "No allocation was seen. If the program has an allocator of its own, name its \
         functions with --allocator.",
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
        NoteKind::AddressLimit,
        processes(&|process| process.blind & blind::OUT_OF_SHADOW != 0),
        "{} ran short of address space, so some objects could not be followed, and their sites \
         are not called stackable. Raise the limit (ulimit -v), or use --quick.",
    );
    say(
        NoteKind::LostProcesses,
        (lost > 0).then(|| number(lost)),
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
        NoteKind::MixedBuilds,
        unmatched,
        "Several builds of {} are mixed, and sites without source text cannot be matched across \
         them for sure: such a site may be listed once for each build, with that build's verdict. \
         Keep the source of -g builds in the profiles, or report on one build.",
    );
    let is_exec = |each: &&Chosen<'_>| each.end == End::Exec;
    let effect = if counts {
        ", and counted deaths are only optimistic"
    } else {
        ""
    };
    for (names, what) in [
        (
            executables(unfinished().filter(|each| !is_exec(each))),
            "did not reach exit",
        ),
        (executables(unfinished().filter(is_exec)), "called exec"),
    ] {
        let text = format!("{{}} {what}: objects not seen to die are not stackable{effect}.");
        say(NoteKind::NoExitScan, names, &text);
    }
    say(
        NoteKind::FramesNotFollowed,
        (unfollowed > 0).then(|| number(unfollowed)),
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
        "The debug information of {} could not be read in full. If it is split, keep its \
         .dwo files, or put its .dwp file beside it.",
    );
    say(
        NoteKind::NoDebugInfo,
        some(list(stripped.map(|site| file_name(&site.module)))),
        "No source lines for {}: build with -g (for Rust, use cargo stackable), or install the \
         debug symbols, and run again.",
    );
    notes
}

/// The names of the modules of which there is more than one build.
fn rebuilt_modules<'a>(chosen: &[Chosen<'a>]) -> FxHashSet<&'a str> {
    let mut first = FxHashMap::default();
    let modules = chosen.iter().flat_map(|Chosen { run, process, .. }| {
        (process.modules.iter()).map(|&module| &run.modules[module as usize])
    });
    let rebuilt = modules.filter_map(|module| {
        let name = module_name(&module.path);
        let build = match &module.build_id[..] {
            [] => module.path.as_bytes(),
            id => id,
        };
        (*first.entry(name).or_insert(build) != build).then_some(name)
    });
    rebuilt.collect()
}

fn some(names: String) -> Option<String> {
    (!names.is_empty()).then_some(names)
}

fn executables<'a>(chosen: impl Iterator<Item = &'a Chosen<'a>>) -> Option<String> {
    some(list(chosen.map(|each| file_name(&each.process.executable))))
}
