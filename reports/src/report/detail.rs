//! What a report holds for a closer look: histograms, explanations, homes and source.

use serde::Serialize;

/// A bar of a histogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bin {
    /// The least value that it stands for.
    pub from: u64,
    /// The greatest; `u64::MAX` if there is no limit.
    pub to: u64,
    /// How many objects.
    pub objects: u64,
}

/// One part of the story of a site's objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    /// What happened.
    pub kind: StepKind,
    /// The function in which it did. Empty if the profile does not say where.
    pub function: String,
    /// The path of the source file.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
    /// The short form of where it is, as for a site. Empty if the profile does not say where.
    pub location: String,
    /// A phrase to stand beside the line.
    pub text: String,
}

/// The sorts of [`Step`], in the order in which they are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    /// The objects are born.
    Birth,
    /// They reach a caller.
    Return,
    /// They are stored where they outlive their owner.
    Store,
    /// Native code may keep them.
    Native,
    /// They die.
    Death,
    /// They were not seen to die.
    Survival,
}

impl StepKind {
    /// The word that JSON uses.
    pub fn name(self) -> &'static str {
        match self {
            StepKind::Birth => "birth",
            StepKind::Return => "return",
            StepKind::Store => "store",
            StepKind::Native => "native",
            StepKind::Death => "death",
            StepKind::Survival => "survival",
        }
    }
}

/// A function that is the home of some objects, with the sites that they came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HomeFunction {
    /// Its name.
    pub function: String,
    /// How many objects.
    pub objects: u64,
    /// The most objects first.
    pub sites: Vec<HomeSite>,
}

/// The objects of one site that have one home.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HomeSite {
    /// An index into [`Report::sites`](crate::Report::sites).
    pub site: usize,
    /// How many objects.
    pub objects: u64,
}

/// What the profiles hold of a source file in which there is a site or a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// As sites and steps have it.
    pub path: String,
    /// In order, with holes.
    pub lines: Vec<SourceLine>,
    /// Indexes into [`Report::sites`](crate::Report::sites), in order.
    pub sites: Vec<usize>,
}

/// A line of a [`SourceFile`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// From 1.
    pub number: u32,
    /// As it was written, tabs and control characters included, without its end.
    pub text: String,
}

impl SourceFile {
    /// The text of the line with that number.
    pub fn line(&self, number: u32) -> Option<&str> {
        let index = self.lines.binary_search_by_key(&number, |it| it.number);
        Some(&self.lines[index.ok()?].text)
    }
}
