//! `stackable explain`, and the source that profiles hold for it.

use crate::Case;
use crate::sites::C;
use crate::support::{Outcome, Scratch};

fn explain(scratch: &Scratch, site: &str) -> Outcome {
    scratch.sh(&format!("\"$STACKABLE\" explain case.stackable '{site}'"))
}

/// Checks that the explanation of a site has these phrases in this order.
#[track_caller]
fn tells(case: &Case, name: &str, phrases: &[&str]) {
    let text = explain(&case.scratch, &case.location(name))
        .success()
        .text();
    let mut rest = &text[..];
    for phrase in phrases {
        let found = rest.split_once(phrase);
        rest = found
            .unwrap_or_else(|| panic!("no `{phrase}` where it belongs in\n{text}"))
            .1;
    }
}

#[test]
fn an_explanation_follows_objects_from_birth_to_death() {
    let case = Case::new("cases.c", C);
    let global = "100 of 200 stored in the global `latest`";
    tells(
        &case,
        "name",
        &[
            "not stackable: ",
            "// @name",
            "allocated here",
            "// @publish",
            global,
        ],
    );
    let holder = format!("stored in an object from {}", case.location("holder"));
    tells(
        &case,
        "attached",
        &[
            "// @attach\n",
            &holder,
            "// @detach",
            "freed here",
            "advice: ",
        ],
    );
    tells(
        &case,
        "buffer",
        &["(optimistic)", "// @handed", "handed to `setvbuf`"],
    );
    tells(&case, "leak", &["never freed", "It leaks"]);
}

#[test]
fn a_free_that_is_a_jump_is_shown_in_the_function_that_jumps() {
    let case = Case::new("tails.c", "gcc -g -O2");
    tells(&case, "owned", &["// @last", "- freed here"]);
    tells(&case, "given", &["// @consume", "in `consume`: freed here"]);
    let callee = format!("`consume` ({}) frees them", case.location("consume"));
    case.advises("given", "local", &[&callee]);
}

#[test]
fn a_miss_lists_the_nearest_sites() {
    let case = Case::new("cases.c", C);
    let missed = explain(&case.scratch, &case.location("publish")).exited(1);
    let nearest = format!("  {} in name", case.location("name"));
    assert_eq!(missed.stderr.lines().nth(1), Some(&*nearest));
    explain(&case.scratch, "other.c:1")
        .exited(1)
        .said("such as");
}

#[test]
fn stripped_sites_are_explained_by_their_location() {
    let case = Case::new("cases.c", "gcc -s -O0 -fno-builtin -pthread");
    let location = case.report.sites().next().unwrap().text("location");
    let text = explain(&case.scratch, location).success().text();
    assert!(
        text.contains(&format!("birth: {location} in `case+0x")),
        "{text}"
    );
}

#[test]
fn a_profile_holds_the_source_that_was_built_and_only_as_text() {
    let scratch = Scratch::default();
    let source = b"\xef\xbb\xbf#include <stdlib.h>\r\nint main(void) {\r\n\
                   \tfree(malloc(8)); /* gr\xf6\xdfe \x1b[2J \xe6\x97\xa5 */\r\n}\r\n";
    std::fs::write(scratch.path("my app.c"), source).unwrap();
    scratch.compile(C, ["my app.c", "-o", "case"]);
    scratch.profile("");
    scratch
        .sh("yes changed | head > 'my app.c'; touch -d tomorrow 'my app.c'")
        .success();
    let text = explain(&scratch, "my app.c:3").success().text();
    let line = "3 |     free(malloc(8)); /* gr\u{fffd}\u{fffd}e \\u{1b}[2J 日 */\n";
    assert!(text.contains(line), "{text}");

    // The file is now newer than the program, so it is not the one that was built.
    scratch.profile("");
    let text = explain(&scratch, "my app.c:3").success().text();
    assert!(
        text.contains("birth: my app.c:3") && !text.contains("changed"),
        "{text}"
    );
}
