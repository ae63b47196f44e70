//! A site's story, laid over its source as a compiler lays out a diagnostic.

use super::page::{NARROWEST, wrapping};
use super::{Screen, details, printable};
use crate::{Report, Site, Step, StepKind, Verdict, words};
use annotate_snippets::{AnnotationKind, Element, Level, Renderer, Snippet};

/// What the margin and the word `note` take of a line.
const MARGIN: usize = 14;

const NO_SOURCE: &str = "not in the profile: the file was missing or newer than the program, the \
                         run had --no-source, or the profile is of format 1";

/// A diagnostic for each of the sites, which are the report's.
pub fn explain(report: &Report, sites: &[&Site], screen: Screen) -> String {
    let renderer = match screen.colour {
        true => Renderer::styled(),
        false => Renderer::plain(),
    };
    let renderer = renderer.term_width(screen.width.max(MARGIN + NARROWEST));
    let width = screen.width.saturating_sub(MARGIN).max(NARROWEST);
    let note = |name: &str, text: &str| -> Element<'_> {
        let level = Level::NOTE.with_name(name.to_owned());
        level
            .message(textwrap::fill(&printable(text), wrapping(width)))
            .into()
    };
    let diagnostic = |site: &&Site| {
        let (level, name) = match site.verdict {
            Verdict::Conservative => (Level::HELP, "stackable"),
            Verdict::Optimistic => (Level::WARNING, "stackable (optimistic)"),
            Verdict::NotStackable => (Level::ERROR, words::verdict(site.verdict)),
        };
        let title = printable(&format!("{} in {}", site.location, site.function));
        let (mut quoted, mut notes) = (Vec::new(), Vec::new());
        for step in &site.steps {
            match snippet(report, site, step, width) {
                Some(snippet) => quoted.push(snippet),
                None => notes.push(note(step.kind.name(), &unquoted(step))),
            }
        }
        if quoted.is_empty() && site.line.is_some() {
            notes.push(note("source", NO_SOURCE));
        }
        let facts = details::facts(site).into_iter();
        let elements = (quoted.into_iter().chain(notes))
            .chain(facts.map(|(name, text)| note(name, &text)))
            .chain([note("advice", &site.advice.text)]);
        let group = level
            .with_name(name)
            .primary_title(title)
            .elements(elements);
        renderer.render(&[group]) + "\n"
    };
    Vec::from_iter(sites.iter().map(diagnostic)).join("\n")
}

/// The step beside its line, if the profile holds that.
fn snippet(report: &Report, site: &Site, step: &Step, width: usize) -> Option<Element<'static>> {
    let (path, number) = step.file.as_ref().zip(step.line)?;
    let file = report.sources.iter().find(|file| file.path == *path)?;
    let line = printable(&file.line(number)?.replace('\t', "    "));
    let code = line.trim_end().len() - line.trim().len()..line.trim_end().len();
    let kind = match step.kind {
        StepKind::Birth => AnnotationKind::Primary,
        _ => AnnotationKind::Context,
    };
    let label = match step.function == site.function {
        true => printable(&step.text),
        false => printable(&format!(
            "in `{}`: {}",
            words::short_name(&step.function),
            step.text
        )),
    };
    // A label that does not fit after the line goes below it, which takes a second annotation.
    let is_long = code.end + label.len() > width;
    let snippet = Snippet::source(line)
        .path(printable(path))
        .line_start(number as usize);
    let below = is_long.then(|| kind.span(code.clone()));
    Some(
        snippet
            .annotations(below)
            .annotation(kind.span(code).label(label))
            .into(),
    )
}

fn unquoted(step: &Step) -> String {
    match step.location.as_str() {
        "" => step.text.clone(),
        location => format!("{location} in `{}`: {}", step.function, step.text),
    }
}
