//! A rule for each kind of advice.

use crate::AdviceKind;
use serde_json::{Value, json};

const CAVEAT: &str = "This speaks of the runs observed: check the paths that they did not take. \
    `stackable explain PROFILE FILE:LINE` shows the evidence.";

/// The kind, the rule's name, its title and its description.
const RULES: [(AdviceKind, &str, &str, &str); 4] = [
    (
        AdviceKind::Local,
        "UseLocal",
        "A heap object could be a local",
        "Every object born here had one small size and died before its owner's call ended.",
    ),
    (
        AdviceKind::InlineBuffer,
        "UseInlineBuffer",
        "A heap object could be an inline buffer",
        "Every object born here died before its owner's call ended, and most were small.",
    ),
    (
        AdviceKind::Arena,
        "UseArena",
        "Heap objects could come from an arena",
        "Every object born here died before its owner's call ended, but they are too many or too \
         large for a stack.",
    ),
    (
        AdviceKind::Hoist,
        "HoistToCaller",
        "Objects that outlive their owner could avoid the heap",
        "The site is not stackable as it is, but its objects die in a near caller, or few of them escape.",
    ),
];

/// Where a kind's rule is in [`descriptors`]. [`AdviceKind::None`] has none.
pub fn index(kind: AdviceKind) -> Option<usize> {
    RULES.iter().position(|rule| rule.0 == kind)
}

pub fn descriptors() -> [Value; RULES.len()] {
    RULES.map(|(kind, name, title, description)| {
        json!({
            "id": kind.name(),
            "name": name,
            "shortDescription": { "text": title },
            "fullDescription": { "text": description },
            "help": { "text": format!("{description} {CAVEAT}") },
            "defaultConfiguration": { "level": "note" },
            "properties": { "tags": ["performance"], "problem.severity": "recommendation" },
        })
    })
}
