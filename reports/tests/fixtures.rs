//! A file of each format must always open, with the verdicts that it had. Each is a run of
//! `freed_later.c` from the examples, built by `gcc -g -O2`.

use stackable_reports::simulate::{Experiment, Parameters, simulate};
use stackable_reports::{End, Options, Profile, Report, Traces, analyse, place, render};

fn path(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn open(name: &str) -> Profile {
    Profile::open(path(name)).unwrap()
}

/// The report on a fixture, which must not change when that is saved in the latest format.
fn report(name: &str) -> Report {
    let saved = tempfile::NamedTempFile::new().unwrap();
    open(name).save(saved.as_file()).unwrap();
    let [report, again] = [open(name), Profile::open(saved.path()).unwrap()]
        .map(|profile| analyse(&[profile], &Options::default()).unwrap());
    assert_eq!(report, again);
    report
}

/// Some fields of each site in the JSON report, in the order of the alphabet.
fn sites(report: &Report, fields: &[&str]) -> Vec<String> {
    let mut json = Vec::new();
    render::json(report, &mut json).unwrap();
    let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
    let row = |site: &serde_json::Value| {
        let values = fields
            .iter()
            .map(|it| site.pointer(it).unwrap_or_default().to_string());
        Vec::from_iter(values).join(" ").replace('"', "")
    };
    let mut sites: Vec<_> = json["sites"].as_array().unwrap().iter().map(row).collect();
    sites.sort();
    sites
}

fn check_profile(report: &Report) {
    assert_eq!(
        (report.command.as_str(), report.processes[0].end),
        ("freed_later", End::Status(0))
    );
    assert_eq!(report.notes, []);
    let fields = [
        "/function",
        "/stackable_objects",
        "/conservative",
        "/escapes/0/reason",
        "/advice/kind",
        "/p99_size",
    ];
    assert_eq!(
        sites(report, &fields),
        [
            "fill 0 false returned hoist 16",
            "make_point 0 false returned hoist 16",
            "pack 0 false heap hoist 16",
            "publish 0 false global hoist 16",
            "rarely_kept 99 false global hoist 16",
            "use_box 100 true null local 8",
        ]
    );
}

#[test]
fn a_profile_of_format_1_reads_the_same_without_its_program() {
    check_profile(&report("format-1.stackable"));
}

#[test]
fn a_profile_of_format_2_has_its_source_and_witnesses_too() {
    let report = report("format-2.stackable");
    check_profile(&report);
    let site = report.sites_at("publish").unwrap()[0];
    assert!(site.source.as_ref().unwrap().contains("malloc("));
    assert!(site.steps[1].text.starts_with("stored in the global `"));
    assert_eq!(site.lifetimes.iter().map(|it| it.objects).sum::<u64>(), 100);
}

#[test]
fn a_trace_in_a_profile_of_format_2_replays_whole() {
    let name = "traced-2.stackable";
    check_profile(&report(name));
    let traces = Traces::open(path(name)).unwrap().unwrap();
    let (_, placements) = place(&[open(name)], &Options::default()).unwrap();
    let experiment = Experiment {
        collectors: vec!["semispace".into()],
        one_size: true,
        parameters: Parameters {
            header: 0,
            ..Parameters::default()
        },
        ..Experiment::default()
    };
    let simulation = simulate(traces.busiest(&[]).unwrap(), &placements, &experiment).unwrap();
    let trace = &simulation.trace;
    assert_eq!(
        (
            trace.whole,
            trace.events,
            trace.objects,
            trace.bytes,
            trace.peak_live
        ),
        (true, 2001, 600, 8800, 32)
    );
    // Each box holds one object.
    let json = serde_json::to_value(&simulation).unwrap();
    assert_eq!(json.pointer("/ways/0/heap/pointers/heap").unwrap(), 100);
}

#[test]
fn a_recording_of_format_1_keeps_its_counts_and_verdicts() {
    check_recording(&report("recording-1.stackable"));
}

#[test]
fn a_recording_of_format_2_does_too() {
    check_recording(&report("recording-2.stackable"));
}

/// Its program is gone, so its sites have no names.
fn check_recording(report: &Report) {
    let fields = [
        "/location",
        "/objects",
        "/bytes",
        "/min_size",
        "/median_size",
        "/stackable_objects",
        "/verdict",
    ];
    assert_eq!(
        sites(report, &fields),
        [
            "freed_later+0x127d 100 1600 16 16 0 not-stackable",
            "freed_later+0x12bd 100 1600 16 16 0 not-stackable",
            "freed_later+0x12fd 100 1600 16 16 0 not-stackable",
            "freed_later+0x134d 100 1600 16 16 0 not-stackable",
            "freed_later+0x136a 100 800 8 8 100 conservative",
            "freed_later+0x139c 100 1600 16 16 99 not-stackable",
        ]
    );
}
