//! The stacks as a pprof profile: a protocol buffer, compressed with gzip.

mod message;

use crate::intern::Interner;
use crate::words::{self, printable};
use crate::{Report, Site, Stack};
use flate2::Compression;
use flate2::write::GzEncoder;
use message::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};
use prost::Message;
use std::io::{self, Write};

/// The id of the only mapping. It says that names are known, so that pprof looks for no binary.
const MAPPING: u64 = 1;

/// A name, a unit, and what a stack of a site weighs.
type Measure = (&'static str, &'static str, fn(&Site, &Stack) -> u64);

/// The first two are named as in Go's heap profiles. The last needs the conservative verdict.
const MEASURES: [Measure; 4] = [
    ("alloc_objects", "count", |_, stack| stack.objects),
    ("alloc_space", "bytes", |_, stack| stack.bytes),
    ("optimistic_objects", "count", |site, stack| {
        stack.objects * u64::from(site.optimistic)
    }),
    ("conservative_objects", "count", |site, stack| {
        stack.objects * u64::from(site.conservative == Some(true))
    }),
];

/// Writes a sample for each stack. The report needs its [stacks](crate::Options::stacks).
pub fn pprof(report: &Report, writer: impl Write) -> io::Result<()> {
    let mut writer = GzEncoder::new(writer, Compression::default());
    writer.write_all(&profile(report).encode_to_vec())?;
    writer.finish()?.flush()
}

#[derive(Default)]
struct Tables {
    strings: Interner<String>,
    /// A name and a file.
    functions: Interner<(i64, i64)>,
    /// A function's id and a line.
    locations: Interner<(u64, u32)>,
}

impl Tables {
    fn string(&mut self, text: &str) -> i64 {
        self.strings.id(printable(text)).into()
    }

    fn location(&mut self, function: &str, file: Option<&str>, line: Option<u32>) -> u64 {
        let function = (self.string(function), self.string(file.unwrap_or("")));
        let function = u64::from(self.functions.id(function)) + 1;
        u64::from(self.locations.id((function, line.unwrap_or(0)))) + 1
    }

    fn label(&mut self, key: &str, text: &str) -> Label {
        Label {
            key: self.string(key),
            text: self.string(text),
        }
    }
}

fn profile(report: &Report) -> Profile {
    let mut tables = Tables::default();
    // The format wants this one first.
    tables.string("");
    let is_quick = report.summary.conservative.is_none();
    let measures = &MEASURES[..MEASURES.len() - usize::from(is_quick)];
    Profile {
        sample: samples(report, measures, &mut tables),
        sample_type: (measures.iter())
            .map(|(name, unit, _)| ValueType {
                name: tables.string(name),
                unit: tables.string(unit),
            })
            .collect(),
        default_sample_type: tables.string(measures[0].0),
        mapping: vec![Mapping {
            id: MAPPING,
            filename: tables.string(&report.command),
            has_functions: true,
        }],
        comment: (report.notes.iter())
            .map(|note| tables.string(&note.text))
            .collect(),
        location: ((1..).zip(tables.locations.into_values()))
            .map(|(id, (function_id, line))| Location {
                id,
                mapping_id: MAPPING,
                line: vec![Line {
                    function_id,
                    line: line.into(),
                }],
            })
            .collect(),
        function: ((1..).zip(tables.functions.into_values()))
            .map(|(id, (name, filename))| Function { id, name, filename })
            .collect(),
        string_table: tables.strings.into_values(),
    }
}

fn samples(report: &Report, measures: &[Measure], tables: &mut Tables) -> Vec<Sample> {
    let mut callers = vec![None; report.frame_names.len()];
    let mut samples = Vec::new();
    for site in &report.sites {
        let owner = tables.location(&site.function, site.file.as_deref(), site.line);
        let labels = vec![
            tables.label("verdict", words::verdict(site.verdict)),
            tables.label("advice", site.advice.kind.name()),
            tables.label("site", &site.location),
        ];
        for stack in &site.stacks {
            let outward = stack.frames.iter().rev().skip(1).map(|&index| {
                let name = &report.frame_names[index as usize];
                *callers[index as usize].get_or_insert_with(|| tables.location(name, None, None))
            });
            let weigh = |(.., weight): &Measure| weight(site, stack).try_into().unwrap_or(i64::MAX);
            samples.push(Sample {
                location_id: [owner].into_iter().chain(outward).collect(),
                value: measures.iter().map(weigh).collect(),
                label: labels.clone(),
            });
        }
    }
    samples
}
