//! Lines of text. Everything that reaches a terminal passes through here and is made printable.

use super::{Screen, printable};
use crate::Verdict;
use anstyle::{AnsiColor, Style};
use textwrap::core::Word;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GRAVE: Style = AnsiColor::Red.on_default().bold();

/// Below this, fitting the screen would leave nothing to read.
pub const NARROWEST: usize = 24;

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Conservative => AnsiColor::Green.on_default(),
        Verdict::Optimistic => AnsiColor::Yellow.on_default(),
        Verdict::NotStackable => PLAIN,
    }
}

/// Breaks lines at spaces, but not at those in code, which people copy.
pub fn wrapping<'a>(width: usize) -> textwrap::Options<'a> {
    fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
        let mut in_code = false;
        let ends_word = move |letter| {
            in_code ^= letter == '`';
            letter == ' ' && !in_code
        };
        Box::new(line.split_inclusive(ends_word).map(Word::from))
    }
    textwrap::Options::new(width)
        .word_separator(textwrap::WordSeparator::Custom(words))
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
}

pub struct Page {
    pub width: usize,
    colour: bool,
    lines: Vec<String>,
    wants_gap: bool,
}

impl Page {
    pub fn new(screen: Screen) -> Self {
        Page {
            width: screen.width.max(NARROWEST),
            colour: screen.colour,
            lines: Vec::new(),
            wants_gap: false,
        }
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    /// Asks for one empty line, if anything follows.
    pub fn gap(&mut self) {
        self.wants_gap = !self.lines.is_empty();
    }

    /// One line of styled pieces, which the caller has fitted.
    pub fn line(&mut self, pieces: &[(Style, String)]) {
        if std::mem::take(&mut self.wants_gap) {
            self.lines.push(String::new());
        }
        let paint = |(style, text): &(Style, String)| {
            let style = if self.colour { *style } else { PLAIN };
            format!("{style}{}{style:#}", printable(text))
        };
        self.lines.push(pieces.iter().map(paint).collect());
    }

    /// A line to be copied, which the terminal may wrap.
    pub fn unbroken(&mut self, text: &str) {
        self.line(&[(PLAIN, text.to_owned())]);
    }

    /// Wrapped text whose later lines are indented.
    pub fn paragraph(&mut self, style: Style, text: &str) {
        self.indented(style, "", text);
    }

    /// A paragraph that starts after `indent`.
    pub fn indented(&mut self, style: Style, indent: &str, text: &str) {
        let later = format!("{indent}  ");
        let options = wrapping(self.width)
            .initial_indent(indent)
            .subsequent_indent(&later);
        if !text.is_empty() {
            for line in textwrap::wrap(&printable(text), options) {
                self.line(&[(style, line.into_owned())]);
            }
        }
    }

    pub fn finish(self) -> String {
        self.lines.into_iter().map(|line| line + "\n").collect()
    }
}
