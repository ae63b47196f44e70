//! What the page's script reads, as JSON that is safe inside a `<script>` element.

use super::tree::CallTree;
use crate::simulate::Simulation;
use crate::words::printable;
use crate::{Clustering, HomeFunction, Report, SourceFile};
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};
use serde_json::{Value, json};
use std::io::{self, Write};

/// The most nodes of a graph that the page draws.
const NODES: usize = 30;

/// `Data` in `script/types.d.ts`.
#[derive(Serialize)]
struct Data<'a> {
    report: &'a Report,
    /// How many of the first sites are [worth changing](Report::worth_changing).
    worth_changing: usize,
    homes: Vec<Value>,
    sources: Vec<Value>,
    tree: CallTree<'a>,
    /// `None` without edges.
    clustering: Option<Value>,
    simulation: Option<&'a Simulation>,
}

pub fn json(report: &Report, simulation: Option<&Simulation>) -> io::Result<String> {
    inert(&Data {
        report,
        simulation,
        worth_changing: report.worth_changing().len(),
        homes: report.homes.iter().map(home).collect(),
        sources: report.sources.iter().map(source).collect(),
        tree: CallTree::of(report),
        clustering: (report.clustering.as_ref())
            .filter(|it| it.has_edges)
            .map(clustering),
    })
}

fn clustering(clustering: &Clustering) -> Value {
    let graphs = [&clustering.graph]
        .into_iter()
        .chain(&clustering.function_graphs);
    let graphs = graphs.map(|it| json!({ "shown": it.part(NODES), "all_nodes": it.nodes.len() }));
    json!({ 
"clusters": clustering.clusters,
"turnovers": clustering.turnovers,
 "graphs": Value::from_iter(graphs) })
}

fn home(home: &HomeFunction) -> Value {
    let sites = home
        .sites
        .iter()
        .map(|it| json!({ "site": it.site, "objects": it.objects }));
    json!({ "function": home.function, "objects": home.objects, "sites": Value::from_iter(sites) })
}

fn source(file: &SourceFile) -> Value {
    let lines = file
        .lines
        .iter()
        .map(|it| json!({ "number": it.number, "text": it.text }));
    json!({ "path": file.path, "sites": file.sites, "lines": Value::from_iter(lines) })
}

fn inert(value: &impl Serialize) -> io::Result<String> {
    let mut json = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut json, Inert))?;
    String::from_utf8(json).map_err(io::Error::other)
}

/// Writes no `<`, and makes every string [`printable`] but for its tabs.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let text = printable(text).replace('\\', r"\\").replace('<', r"\u003c");
        out.write_all(text.as_bytes())
    }

    fn write_char_escape<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        let control = match escape {
            CharEscape::Backspace => '\x08',
            CharEscape::FormFeed => '\x0c',
            CharEscape::LineFeed => '\n',
            CharEscape::CarriageReturn => '\r',
            CharEscape::AsciiControl(byte) => byte.into(),
            _ => return CompactFormatter.write_char_escape(out, escape),
        };
        self.write_string_fragment(out, &control.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_comes_back_printable(text in "(</script>|<!--|[\0-\x7f]|[\u{202a}-\u{202e}]|.)*") {
            let json = inert(&text).unwrap();
            prop_assert!(!json.contains('<'));
            let expected = Vec::from_iter(text.split('\t').map(printable)).join("\t");
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), expected);
        }
    }
}
