//! Folded stacks, which flame graph tools read: `main;parse;parse.c:41 [conservative] 1200`.

use crate::words::{self, printable};
use crate::{Report, Site};

/// What a stack's number stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// The number of objects.
    Objects,
    /// The sum of their sizes.
    Bytes,
}

/// One line for each stack that has any weight. The report needs its
/// [stacks](crate::Options::stacks).
pub fn folded(report: &Report, weight: Weight) -> String {
    let callers: Vec<String> = report.frame_names.iter().map(|name| frame(name)).collect();
    let mut lines = String::new();
    for site in &report.sites {
        let leaf = leaf(site);
        for stack in &site.stacks {
            let width = match weight {
                Weight::Objects => stack.objects,
                Weight::Bytes => stack.bytes,
            };
            if width > 0 {
                for &index in &stack.frames {
                    lines.extend([&callers[index as usize], ";"]);
                }
                lines += &format!("{leaf} {width}\n");
            }
        }
    }
    lines
}

/// The frame that stands for a site. It must not end in a number, which would be read as a weight.
pub(super) fn leaf(site: &Site) -> String {
    let verdict = words::verdict(site.verdict);
    frame(&format!("{} [{verdict}]", site.location))
}

/// In a folded stack `;` parts the frames, and `# ` starts a comment.
pub(super) fn frame(name: &str) -> String {
    printable(name.trim()).replace(';', ",").replace("# ", "#")
}
