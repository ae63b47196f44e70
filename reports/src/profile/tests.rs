use super::*;
use crate::recording::writer::{Chunk, file};
use crate::{NoteKind, Options, Report, analyse};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use stackable_format::{self as format, PAGE, Place, Role};
use zerocopy::FromZeros;

/// A process in which 10 objects were born at offset 0x30, called from 0x20, called from 0x10.
fn process(finished: bool) -> Chunk {
    let mut chunk = Chunk::default();
    let module = format::Module {
        id: 1,
        is_program: 1,
        ..FromZeros::new_zeroed()
    };
    chunk.add(
        format::Process {
            finished: finished.into(),
            ..FromZeros::new_zeroed()
        },
        "/gone/app",
    );
    chunk.add(module, "/gone/app");
    for id in 1..=3 {
        chunk.add(context(id, Place::new(1, u64::from(id) * 0x10)), "");
    }
    chunk.add(births(3, 10), "");
    chunk
}

fn context(id: u32, place: Place) -> format::Context {
    format::Context {
        id,
        parent: id - 1,
        place,
        ..FromZeros::new_zeroed()
    }
}

fn births(context: u32, objects: u64) -> format::Births {
    format::Births {
        context,
        objects,
        usual_size: 8,
        ..FromZeros::new_zeroed()
    }
}

fn fate(context: u32, home: u32, objects: i64) -> format::Fate {
    format::Fate {
        context,
        home,
        objects: objects as u64,
        ..FromZeros::new_zeroed()
    }
}

fn sample() -> Vec<u8> {
    let clustered = format::Births {
        peak_live: 90,
        deepest: 3,
        lifetimes: [5; format::LIFETIME_CLASSES],
        ..births(3, 90)
    };
    let span = format::Span {
        context: 1,
        longest: 100,
        ..FromZeros::new_zeroed()
    };
    let (context, holder) = (3, 3);
    file(&[
        process(true)
            .add(clustered, "")
            .add(span, "")
            .add(format::Edge { context, holder }, "")
            .add(fate(3, 0, 6), "")
            .add(fate(3, 1, 94), "")
            .clone(),
        process(true),
    ])
}

fn open(bytes: &[u8]) -> Result<Profile, Defect> {
    Profile::from_bytes(bytes.to_vec(), None)
}

fn saved(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    profile.save(&mut bytes).unwrap();
    bytes
}

fn report(bytes: &[u8]) -> Report {
    analyse(&[open(bytes).unwrap()], &Options::default()).unwrap()
}

#[test]
fn a_saved_profile_reads_back_the_same() {
    let mut profile = open(&sample()).unwrap();
    profile.set_launch(Launch {
        command: "app".into(),
        pid: 7,
        exit: Exit::Signal(9),
    });
    assert_eq!(open(&saved(&profile)), Ok(profile));
}

#[test]
fn each_bad_file_is_named_for_what_it_is() {
    assert_eq!(open(b""), Err(Defect::Empty));
    assert_eq!(open(b"\x7fELF and so on"), Err(Defect::Foreign));
    let profile = saved(&open(&sample()).unwrap());
    for mut bytes in [sample(), profile.clone()] {
        for length in 1..bytes.len() {
            assert_eq!(
                open(&bytes[..length]),
                Err(Defect::Truncated),
                "at {length}"
            );
        }
        bytes[8] = 200;
        assert_eq!(
            open(&bytes),
            Err(Defect::Newer {
                found: 200,
                known: 2
            })
        );
    }
    let mut flipped = profile;
    *flipped.last_mut().unwrap() ^= 1;
    assert!(matches!(open(&flipped), Err(Defect::Corrupt(_))));
}

#[test]
fn nothing_is_stackable_in_an_unfinished_recording_that_lacks_its_end() {
    let bytes = file(&[
        process(false).add(fate(3, 0, 10), "").clone(),
        process(false),
    ]);
    let report = report(&bytes[..2 * PAGE]);
    assert_eq!(
        (
            report.sites[0].stackable_objects,
            report.sites[0].optimistic
        ),
        (10, false)
    );
    assert_eq!(report.notes[0].kind, NoteKind::Stopped);
}

#[test]
fn a_chunk_that_was_never_written_is_skipped() {
    let mut bytes = sample();
    bytes[PAGE..2 * PAGE].fill(0);
    assert_eq!(report(&bytes).summary.objects, 10);
}

#[test]
fn a_revival_takes_a_death_back() {
    let fates = [fate(3, 0, 10), fate(3, 1, 1), fate(3, 0, -1)];
    let mut chunk = process(true);
    fates
        .into_iter()
        .fold(&mut chunk, |chunk, fate| chunk.add(fate, ""));
    let site = report(&file(&[chunk])).sites.remove(0);
    assert_eq!(
        (site.objects, site.stackable_objects, site.alive_at_exit),
        (10, 9, 0)
    );
}

#[test]
fn the_shims_frames_count_as_indexes_and_are_never_shown() {
    let mut chunk = process(true);
    chunk.add(
        format::Module {
            id: 2,
            role: Role::Shim as u8,
            ..FromZeros::new_zeroed()
        },
        "shim",
    );
    chunk
        .add(context(4, Place::new(2, 0x40)), "")
        .add(context(5, Place::new(1, 0x50)), "");
    chunk
        .add(births(5, 30), "")
        .add(fate(5, 1, 10), "")
        .add(fate(5, 2, 20), "");
    let site = report(&file(&[chunk])).sites.remove(0);
    assert_eq!(
        site.homes,
        [crate::Home {
            function: "app+0x30".into(),
            objects: 30
        }]
    );
}

#[test]
fn homes_are_found_at_any_depth_but_never_in_the_outermost_frame() {
    let mut chunk = process(true);
    for id in 4..=200 {
        chunk.add(context(id, Place::new(1, 0x40)), "");
    }
    chunk.add(births(200, 200), "");
    for home in 0..200 {
        chunk.add(fate(200, home, 1), "");
    }
    let Profile(run) = open(&file(&[chunk])).unwrap();
    let homes = run.processes[0].cohorts[1]
        .fates
        .iter()
        .map(|fate| fate.home.map(|it| it.context));
    assert!(homes.eq((1..200).rev().map(Some).chain([None])));
}

#[test]
fn objects_whose_context_was_missed_are_counted_but_not_stackable() {
    let report = report(&file(&[process(false)
        .add(births(9, 50), "")
        .add(fate(9, 0, 50), "")
        .clone()]));
    assert_eq!(
        (report.summary.objects, report.summary.optimistic.objects),
        (60, 0)
    );
}

#[test]
fn a_missing_or_rebuilt_module_is_reported() {
    let program = std::env::current_exe().unwrap();
    let mut rebuilt = process(true);
    let module = format::Module {
        id: 1,
        build_id_length: 20,
        ..FromZeros::new_zeroed()
    };
    rebuilt.add(module, program.to_str().unwrap());
    for (chunk, cause) in [
        (process(true), "could not be read"),
        (rebuilt, "changed after it ran"),
    ] {
        let note = report(&file(&[chunk])).notes.remove(0);
        assert!(
            note.kind == NoteKind::BinaryChanged && note.text.contains(cause),
            "{note:?}"
        );
    }
}

/// Whatever opens must analyse into a report that adds up.
fn check_if_it_opens(bytes: &[u8]) {
    let Ok(profile) = open(bytes) else { return };
    let (report, _) = crate::place(
        &[profile],
        &Options {
            stacks: true,
            ..Options::default()
        },
    )
    .unwrap();
    assert!(report.summary.optimistic.objects <= report.summary.collectible);
    assert!(report.clustering.unwrap().bytes <= report.summary.bytes);
    for site in report.sites {
        assert!(site.stackable_objects + site.alive_at_exit <= site.objects);
        assert_eq!(
            site.stacks.iter().map(|stack| stack.objects).sum::<u64>(),
            site.objects
        );
    }
}

fn byte() -> impl Strategy<Value = u8> {
    prop_oneof![0..8_u8, Just(0xff), any::<u8>()]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(4000) })]

    #[test]
    fn a_damaged_recording_is_refused_or_adds_up(
        damage in prop::collection::vec((prop_oneof![8..24_usize, PAGE..PAGE + 860], byte()), 1..6),
    ) {
        let mut bytes = sample();
        damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        check_if_it_opens(&bytes);
    }

    /// The damage is done before compression, where the checksum cannot catch it.
    #[test]
    fn a_crafted_profile_is_refused_or_adds_up(
        damage in prop::collection::vec((any::<Index>(), byte()), 1..4),
    ) {
        let profile = open(&sample()).unwrap();
        let mut body = postcard::to_stdvec(&profile.0).unwrap();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut body) = byte);
        check_if_it_opens(&[&saved(&profile)[..12], &zstd::encode_all(&body[..], 1).unwrap()].concat());
    }
}
