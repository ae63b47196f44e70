//! The advice as a SARIF 2.1.0 log, for code scanning and editors.

mod root;
mod rules;

pub use root::Root;

use crate::words::{counted, printable};
use crate::{Note, Report, Site, Step, Verdict};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::io::{self, Write};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// Writes a result for each of the first `top` sites with advice.
pub fn write(report: &Report, root: &Root, top: usize, mut writer: impl Write) -> io::Result<()> {
    let results = report.sites.iter().filter_map(|site| result(site, root));
    let results: Vec<_> = results.take(top).collect();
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

fn result(site: &Site, root: &Root) -> Option<Value> {
    let rule = rules::index(site.advice.kind)?;
    let text = format!(
        "{} This saves {} in `{}`.",
        site.advice.text,
        counted(site.advice.calls_saved, "allocator call", "allocator calls"),
        site.function,
    );
    let physical = match (&site.file, site.line) {
        (Some(file), Some(line @ 1..)) => source_line(file, line, root),
        _ => json!({
            "artifactLocation": root.artifact(&site.module),
            "address": { "absoluteAddress": site.offset },
        }),
    };
    Some(json!({
        "ruleIndex": rule,
        "ruleId": site.advice.kind.name(),
        "level": if site.verdict == Verdict::Conservative { "warning" } else { "note" },
        "message": message(&text),
        "locations": [{
            "physicalLocation": physical,
            "logicalLocations": [{ "fullyQualifiedName": site.function, "kind": "function" }],
        }],
        "codeFlows": Value::from_iter(code_flow(site, root)),
        // GitHub reads no other key.
        "partialFingerprints": { "primaryLocationLineHash": fingerprint(site, root) },
        "properties": {
            "verdict": site.verdict,
            "objects": site.objects,
            "bytes": site.bytes,
            "callsSaved": site.advice.calls_saved,
        },
    }))
}

/// The steps that have a source line, if any has.
fn code_flow(site: &Site, root: &Root) -> Option<Value> {
    let location = |step: &Step| {
        let line = step.line.filter(|&line| line > 0)?;
        Some(json!({ "location": {
            "physicalLocation": source_line(step.file.as_ref()?, line, root),
            "message": message(&format!("{}: {}", step.kind.name(), step.text)),
        } }))
    };
    let locations: Vec<_> = site.steps.iter().filter_map(location).collect();
    (!locations.is_empty()).then(|| json!({ "threadFlows": [{ "locations": locations }] }))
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

/// Names a site by its file, its owner and its turn among that owner's sites, so that the name
/// outlasts an edit that moves lines and a build in another folder.
fn fingerprint(site: &Site, root: &Root) -> String {
    let artifact = root.artifact(site.file.as_ref().unwrap_or(&site.module));
    let digest = Sha256::digest(format!("{}{}", artifact["uri"], site.function));
    format!("{digest:.16x}:{}", site.ordinal + 1)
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
