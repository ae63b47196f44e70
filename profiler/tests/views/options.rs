//! How a format is chosen, and what is refused.

use crate::support::{Outcome, STACKABLE};
use crate::{report, subjects};
use std::fs;

#[test]
fn the_extension_chooses_the_format_unless_one_is_named() {
    let scratch = subjects::shop("");
    for (options, file, format) in [
        ("", "a.html", "html"),
        ("", "a.CSV", "csv"),
        ("", "a.sarif", "sarif"),
        ("", "a.sarif.json", "sarif"),
        ("", "a.json", "json"),
        ("--format text", "b.json", "text"),
        ("", "a.folded", "folded"),
        ("", "a.pprof", "pprof"),
        ("", "a.txt", "text"),
        ("", "csv", "text"),
        ("--format json", "b.csv", "json"),
    ] {
        report(&scratch, &format!("{options} -o {file}")).success();
        let expected = report(&scratch, &format!("--format {format}")).success();
        assert!(
            fs::read(scratch.path(file)).unwrap() == expected.stdout,
            "{file}"
        );
    }
}

#[test]
fn options_that_would_be_ignored_are_refused() {
    let scratch = subjects::shop("");
    for (options, cure) in [
        (
            "-o a.folded --top 3",
            "Leave out --top, or use --format text|csv|sarif.",
        ),
        ("-o a.csv --list-processes", "Leave out --list-processes"),
        (
            "-o a.svg",
            "a.svg stands for svg, which this command does not write",
        ),
        ("--weight bytes", "--format folded"),
        ("-o a.csv --source-root .", "--format sarif"),
    ] {
        report(&scratch, options).exited(2).said(cure);
    }
    assert_eq!(scratch.names(), ["out", "shop", "src"]);
}

#[test]
fn a_terminal_gets_neither_binary_nor_the_page() {
    let scratch = subjects::shop("");
    let on_terminal =
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    for (format, cure) in [("pprof", "Add -o app.pb.gz."), ("html", "Add -o app.html.")] {
        let mut command = scratch.command("python3");
        command.args([
            "-c",
            on_terminal,
            STACKABLE,
            "report",
            "--format",
            format,
            "out",
        ]);
        assert!(Outcome::of(&mut command).exited(2).text().contains(cure));
    }
}
