//! The advice as a SARIF 2.1.0 log, for code scanning and editors.

mod root;
mod rules;

pub use root::Root;

use crate::words::{counted, printable};
use crate::{Note, Report, Site, Verdict};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::io::{self, Write};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// Writes a result for each of the first `top` sites with advice.
pub fn write(report: &Report, root: &Root, top: usize, mut writer: impl Write) -> io::Result<()> {
    let results: Vec<_> = (report.sites.iter().zip(fingerprints(&report.sites, root)))
        .filter_map(|(site, fingerprint)| result(site, fingerprint, root))
        .take(top)
        .collect();
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "stackable",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules::descriptors(),
            } },
            "originalUriBaseIds": root.bases(),
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": Value::from_iter(report.notes.iter().map(notification)),
            }],
            "results": results,
        }],
    });
    writeln!(writer, "{log:#}")
}

fn result(site: &Site, fingerprint: String, root: &Root) -> Option<Value> {
    let text = format!(
        "{} {} allocated {} here.",
        site.advice.text,
        site.function,
        counted(site.objects, "object", "objects")
    );
    let physical = match (&site.file, site.line) {
        (Some(file), Some(line @ 1..)) => source_line(file, line, root),
        _ => json!({
            "artifactLocation": root.artifact(&site.module),
            "address": { "absoluteAddress": site.offset },
        }),
    };
    Some(json!({
        "ruleIndex": rules::index(site.advice.kind)?,
        "ruleId": site.advice.kind.name(),
        "level": if site.verdict == Verdict::Conservative { "warning" } else { "note" },
        "message": message(&text),
        "locations": [{
            "physicalLocation": physical,
            "logicalLocations": [{ "fullyQualifiedName": site.function, "kind": "function" }],
        }],
        // GitHub reads no other key.
        "partialFingerprints": { "primaryLocationLineHash": fingerprint },
        "properties": {
            "verdict": site.verdict,
            "objects": site.objects,
            "bytes": site.bytes,
        },
    }))
}

fn source_line(file: &str, line: u32, root: &Root) -> Value {
    json!({ "artifactLocation": root.artifact(file), "region": { "startLine": line } })
}

fn notification(note: &Note) -> Value {
    json!({ "level": if note.warning { "warning" } else { "note" }, "message": message(&note.text) })
}

/// In a message `{0}` is a placeholder and `[a](b)` a link.
fn message(text: &str) -> Value {
    let mut text = printable(text).replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = (text.replace('\\', r"\\").replace('[', r"\[")).replace(']', r"\]");
    }
    json!({ "text": text })
}

/// Names each site by its file, its owner and its turn among that owner's sites, so that the name
/// outlasts an edit that moves lines and a build in another folder.
fn fingerprints(sites: &[Site], root: &Root) -> Vec<String> {
    let mut in_source_order: Vec<_> = sites.iter().enumerate().collect();
    in_source_order.sort_by_key(|(_, site)| (site.line, site.offset));
    let mut turns = FxHashMap::<_, u32>::default();
    let mut fingerprints = vec![String::new(); sites.len()];
    for (index, site) in in_source_order {
        let artifact = root.artifact(site.file.as_ref().unwrap_or(&site.module));
        let digest = Sha256::digest(format!("{}{}", artifact["uri"], site.function));
        let turn = turns.entry(digest).or_default();
        *turn += 1;
        fingerprints[index] = format!("{digest:.16x}:{turn}");
    }
    fingerprints
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_neither_placeholders_nor_links() {
        for (text, escaped) in [
            ("f::{closure#0}", "f::{{closure#0}}"),
            ("SmallVec<[u8; 4]>", "SmallVec<[u8; 4]>"),
            (r"\[a](https://b)", r"\\\[a\](https://b)"),
        ] {
            assert_eq!(message(text)["text"], escaped);
        }
    }
}
