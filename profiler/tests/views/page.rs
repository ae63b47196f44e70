//! The HTML page in Chromium. Each test here makes a page for a script in `browser/`.

use crate::support::{Scratch, in_repository};
use crate::{node, report, subjects};
use std::fs;

fn browse(scratch: &Scratch, script: &str) {
    report(scratch, "-o out.html").success();
    report(scratch, "--format json -o out.json").success();
    node(scratch, &format!("browser/{script}.js"));
}

#[test]
fn names_and_numbers_are_spelt_well() {
    node(&Scratch::default(), "browser/words.js");
}

#[test]
fn each_view_shows_the_report() {
    browse(&subjects::shop(""), "views");
}

#[test]
fn the_keyboard_reaches_everything() {
    browse(&subjects::shop(""), "keyboard");
}

#[test]
fn it_is_accessible_in_light_and_dark_and_on_a_phone() {
    browse(&subjects::shop(""), "looks");
}

#[test]
fn clusters_have_their_members_and_their_graph() {
    let scratch = Scratch::default();
    let source = in_repository("examples/clusters/sometimes.c");
    scratch.compile("gcc -g -O2 -o case", [source]);
    scratch.sh("\"$STACKABLE\" run -o out -- ./case").success();
    browse(&scratch, "clusters");
    node(&scratch, "browser/looks.js");
}

#[test]
fn names_and_source_stay_text() {
    browse(&subjects::hostile(), "hostile");
}

#[test]
fn a_quick_profile_has_one_assumption() {
    browse(&subjects::shop("--quick"), "quick");
}

#[test]
fn a_stripped_program_has_every_view_but_source() {
    browse(&subjects::stripped(), "stripped");
}

#[test]
fn a_profile_of_format_1_has_no_lifetimes() {
    let scratch = Scratch::default();
    let fixture = in_repository("reports/tests/fixtures/format-1.stackable");
    fs::copy(fixture, scratch.path("out")).unwrap();
    browse(&scratch, "format-1");
}

#[test]
fn a_simulation_has_a_tab_of_plots() {
    let scratch = Scratch::default();
    let source = in_repository("profiler/tests/simulate/programs/phases.c");
    scratch.compile("gcc -g -O0 -fno-builtin -o phases", [source]);
    let script = "\"$STACKABLE\" run -q --trace -o out ./phases 5 && for file in out.html out.json; \
                  do \"$STACKABLE\" simulate --heap 1.5x -o $file out || exit; done";
    scratch.sh(script).success();
    node(&scratch, "browser/collectors.js");
}

#[test]
fn a_profile_without_objects_shows_its_warning() {
    browse(&subjects::idle(), "idle");
}

#[test]
fn it_is_quick_with_ten_thousand_sites() {
    browse(&subjects::crowded(), "crowded");
}
