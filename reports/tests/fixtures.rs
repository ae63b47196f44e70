//! A profile of each format must always open, with the verdicts that it had.

use stackable_reports::{End, Options, Profile, analyse, render};

/// `format-1.stackable` is a run of `freed_later.c` from the examples, built by `gcc -g -O2`.
#[test]
fn format_1_reads_the_same_without_its_program() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/format-1.stackable"
    );
    let report = analyse(&[Profile::open(path).unwrap()], &Options::default()).unwrap();
    assert_eq!(
        (report.command.as_str(), report.processes[0].end),
        ("freed_later", End::Status(0))
    );
    assert_eq!(report.notes, []);

    let mut json = Vec::new();
    render::json(&report, &mut json).unwrap();
    let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
    let mut sites: Vec<_> = (json["sites"].as_array().unwrap().iter())
        .map(|site| {
            let fields = [
                "/function",
                "/stackable_objects",
                "/conservative",
                "/escapes/0/reason",
                "/advice/kind",
            ];
            fields
                .map(|field| site.pointer(field).unwrap_or_default().to_string())
                .join(" ")
                .replace('"', "")
        })
        .collect();
    sites.sort();
    assert_eq!(
        sites,
        [
            "fill 0 false returned hoist",
            "make_point 0 false returned hoist",
            "pack 0 false heap hoist",
            "publish 0 false global hoist",
            "rarely_kept 99 false global hoist",
            "use_box 100 true null local",
        ]
    );
}
