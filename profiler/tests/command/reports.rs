//! The summary, the text report and the flame graph of real runs.

use crate::subject;
use crate::support::{Scratch, in_repository};
use std::fs;

/// A profile `out` with 60 stackable sites, whose names and file try to steer a terminal.
fn hostile_profile() -> Scratch {
    let scratch = Scratch::default();
    let mut source = String::from("#include <stdlib.h>\n#line 1 \"\\033[2J<b>&;\\a日本.c\"\n");
    for index in 0..60 {
        source += &format!(
            "void a_rather_long_name_for_function_{index}(void) {{ free(malloc(16)); }}\n"
        );
    }
    let calls: String = (0..60)
        .map(|index| format!("a_rather_long_name_for_function_{index}();"))
        .collect();
    fs::write(
        scratch.path("many.c"),
        source + &format!("int main(void) {{ {calls} }}"),
    )
    .unwrap();
    scratch.compile("gcc -g -O0 -fno-builtin -o", ["\x1b[31m<many>", "many.c"]);
    let summary = scratch
        .sh("\"$STACKABLE\" run -o out ./*many?")
        .success()
        .stderr;
    assert_only_text(&summary);
    scratch
}

#[track_caller]
fn assert_only_text(output: &str) {
    assert!(
        !output.chars().any(|each| each.is_control() && each != '\n'),
        "{output:?}"
    );
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[test]
fn the_summary_ends_with_the_stackable_sites() {
    let outcome = subject()
        .sh("\"$STACKABLE\" run -o 'my out' ./subject")
        .success()
        .said("stackable report 'my out'");
    assert_eq!(outcome.text(), "");
    let last = outcome.stderr.lines().last().unwrap();
    assert_eq!(
        words(last),
        words("100 6.2 KiB conservative freed local subject.c:13 in scratch")
    );
}

#[test]
fn the_report_opens_with_the_figures() {
    let scratch = subject();
    let text = scratch
        .sh("\"$STACKABLE\" run -q -o out ./subject && \"$STACKABLE\" report out")
        .success()
        .text();
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(
        lines[0],
        "subject exited with status 0: 101 objects (10.2 KiB) from 2 sites, 100 collectible"
    );
    assert_eq!(
        words(lines[3]),
        words("conservative 100.0% (100) 50.0% (1) 61.0% (6.2 KiB)")
    );
    assert_eq!(
        words(lines[4]),
        words("optimistic 100.0% (100) 50.0% (1) 61.0% (6.2 KiB)")
    );
    assert!(
        text.contains("subject.c:13: ") && !text.contains("keeps"),
        "{text}"
    );

    let details = scratch
        .sh("\"$STACKABLE\" report --all --details out")
        .success()
        .text();
    assert!(
        details.contains("in keeps\n  verdict: not stackable")
            && details.contains("homes: scratch (100)"),
        "{details}"
    );
}

#[test]
fn counted_deaths_and_the_quick_mode_show() {
    let scratch = Scratch::default();
    scratch.compile("gcc -g -O2 -o case", [in_repository("examples/quick.c")]);
    scratch
        .sh("\"$STACKABLE\" run ./case")
        .success()
        .said(" counted ")
        .said(" freed ");
    scratch
        .sh("\"$STACKABLE\" run --quick ./case")
        .success()
        .said("none with --quick");
}

#[test]
fn the_report_fits_any_screen_and_holds_only_text() {
    let scratch = hostile_profile();
    let report = |setting: &str, options: &str| {
        scratch
            .sh(&format!("{setting} \"$STACKABLE\" report {options} out"))
            .success()
            .text()
    };
    for (columns, lines) in [(80, 24), (120, 50), (40, 30)] {
        let setting = format!("COLUMNS={columns} LINES={lines}");
        assert!(
            (10..lines).contains(&report(&setting, "").lines().count()),
            "{}",
            report(&setting, "")
        );
        for options in ["", "--all --details", "--list-processes"] {
            let text = report(&setting, options);
            assert_only_text(&text);
            assert!(
                text.lines().all(|line| line.chars().count() <= columns),
                "{text}"
            );
        }
    }
    assert_eq!(report("", "--all").matches(" freed ").count(), 60);
    assert_eq!(report("", "--top 2").matches(" freed ").count(), 2);
    assert!(report("CLICOLOR_FORCE=1", "").contains("\x1b[32m"));
    assert_only_text(&report("CLICOLOR_FORCE=1 NO_COLOR=1", ""));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = subject();
    scratch
        .sh("\"$STACKABLE\" run -o out ./subject && mkfifo pipe")
        .success();
    for command in ["report", "report --format json", "flamegraph"] {
        // Descriptor 4 is the writing end of a pipe whose only reader has gone.
        let script = format!("exec 3<>pipe 4>pipe 3<&-; \"$STACKABLE\" {command} out >&4");
        assert_eq!(scratch.sh(&script).success().stderr, "");
    }
    scratch
        .sh("exec 3<>pipe 4>pipe 3<&-; \"$STACKABLE\" run ./subject exit 5 2>&4")
        .exited(5);
    scratch
        .sh("\"$STACKABLE\" report out > /dev/full")
        .exited(1)
        .said("cannot write");
}

#[test]
fn the_flame_graph_is_weighted_and_coloured_as_its_legend_says() {
    let scratch = subject();
    scratch.sh("\"$STACKABLE\" run -o out ./subject").success();
    for (weight, stackable, kept) in [("objects", 100, 1), ("bytes", 6400, 4096)] {
        let svg = scratch
            .sh(&format!("\"$STACKABLE\" flamegraph --weight {weight} out"))
            .success()
            .text();
        let document = parse(&svg);
        let with_text = |tag: &str, start: &str| {
            let is_it = |node: &roxmltree::Node| {
                node.has_tag_name(tag) && node.text().is_some_and(|text| text.starts_with(start))
            };
            document
                .descendants()
                .find(is_it)
                .unwrap_or_else(|| panic!("no {start} in {svg}"))
        };
        for (line, verdict, width) in [(13, "conservative", stackable), (14, "not stackable", kept)]
        {
            let frame = with_text("title", &format!("subject.c:{line} [{verdict}]"))
                .next_sibling_element()
                .unwrap();
            let swatch = with_text("text", verdict).prev_sibling_element().unwrap();
            assert_eq!(frame.attribute("fill"), swatch.attribute("fill"));
            let samples = frame
                .attributes()
                .find(|attribute| attribute.name() == "w")
                .unwrap();
            assert_eq!(samples.value(), width.to_string());
        }
    }
}

#[test]
fn names_in_the_flame_graph_stay_text() {
    let scratch = hostile_profile();
    scratch
        .sh("\"$STACKABLE\" flamegraph -o graph.svg out")
        .success();
    let svg = fs::read_to_string(scratch.path("graph.svg")).unwrap();
    let document = parse(&svg);
    assert!(
        !document
            .descendants()
            .any(|node| node.has_tag_name("b") || node.has_tag_name("many"))
    );
    let titles = document
        .descendants()
        .filter(|node| node.has_tag_name("title"))
        .filter_map(|node| node.text());
    assert_eq!(
        titles
            .filter(|title| title.starts_with(r"\u{1b}[2J<b>&,\u{7}日本.c:"))
            .count(),
        60
    );
}

fn parse(svg: &str) -> roxmltree::Document<'_> {
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    roxmltree::Document::parse_with_options(svg, options).unwrap()
}
