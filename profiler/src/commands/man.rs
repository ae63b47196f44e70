//! `stackable man`: one page for all commands, made from their help.

use crate::failure::Failure;
use crate::output;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use std::io;
use std::process::ExitCode;

/// What the help opens with.
pub const EXAMPLES: &str = "\
Examples:
  stackable man | man -l -                              Read it
  stackable man > ~/.local/share/man/man1/stackable.1   Install it";

const DESCRIPTION: &str = "stackable runs an unmodified C, C++ or Rust program and follows each \
    heap object to its death. A site, which is a line that allocates, is stackable if each of its \
    objects died before the function that made it returned. The conservative verdict holds even \
    if code that stackable cannot watch keeps the pointers that it is handed; the optimistic one \
    assumes that it keeps none. A verdict speaks of the runs observed.";

const EXIT_STATUS: [(&str, &str); 4] = [
    (
        "run, cargo",
        "As the program ended. If it never started: 125 if stackable or the build failed, 126 if the program cannot be profiled, 127 if it was not found.",
    ),
    (
        "check",
        "0 if every limit is kept, 1 if one is passed, 3 if the profiles cannot show which.",
    ),
    ("the others", "0, or 1 if they fail."),
    ("all", "2 for bad options."),
];

const ENVIRONMENT: [(&str, &str); 3] = [
    ("NO_COLOR, CLICOLOR_FORCE", "Turn colour off, or on."),
    ("COLUMNS, LINES", "Override the size of the terminal."),
    ("XDG_CACHE_HOME", "Where the preloaded library is unpacked."),
];

/// Prints the page as roff.
pub fn run() -> Result<ExitCode, Failure> {
    output::write(None, page().map_err(Failure::new)?.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn page() -> io::Result<String> {
    let mut root = super::Arguments::command().disable_help_subcommand(true);
    root.build();
    let man = Man::new(root.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    // An option that is hyphenated cannot be searched for, or copied.
    Roff::new()
        .control("nh", [])
        .control("ad", ["l"])
        .to_writer(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    let mut description = Roff::new();
    description
        .control("SH", ["DESCRIPTION"])
        .text([roman(DESCRIPTION)]);
    examples(&mut description, &root).to_writer(&mut page)?;
    for command in root.get_subcommands() {
        section(command, &mut page)?;
    }
    let mut end = Roff::new();
    for (title, entries) in [
        ("EXIT STATUS", &EXIT_STATUS[..]),
        ("ENVIRONMENT", &ENVIRONMENT),
    ] {
        end.control("SH", [title]);
        for &(term, text) in entries {
            end.control("TP", []).text([bold(term)]).text([roman(text)]);
        }
    }
    end.to_writer(&mut page)?;
    String::from_utf8(page).map_err(io::Error::other)
}

fn section(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let title = format!("STACKABLE {}", command.get_name().to_uppercase());
    let about = command.get_about().unwrap_or_default();
    let mut head = Roff::new();
    head.control("SH", [&*title])
        .text([roman(format!("{about}."))]);
    let usage = command.clone().render_usage().to_string();
    head.control("PP", [])
        .text([bold(usage.trim_start_matches("Usage: "))]);
    examples(&mut head, command).to_writer(page)?;

    let man = Man::new(command.clone());
    let mut parts = Vec::new();
    man.render_options_section(&mut parts)?;
    // On a page of its own they would be a section.
    page.extend(
        String::from_utf8_lossy(&parts)
            .replace("\n.SH ", "\n.SS ")
            .bytes(),
    );
    Ok(())
}

/// Each example, with its comment below it: a page is narrower than the help.
fn examples<'a>(roff: &'a mut Roff, command: &Command) -> &'a mut Roff {
    roff.control("SS", ["EXAMPLES"]);
    for (example, comment) in super::examples::of(command) {
        roff.control("IP", ["\"\"", "0"]).text([bold(example)]);
        if !comment.is_empty() {
            roff.control("RS", ["4"])
                .text([roman(comment)])
                .control("RE", []);
        }
    }
    roff
}
