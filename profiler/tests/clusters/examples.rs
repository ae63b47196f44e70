//! Each example has exactly the members that are written beside its sites.

use crate::support::{in_repository, programs_in};
use crate::{Case, Found, list};
use serde_json::json;

/// Each site of each cluster as `LINE: CLAIM`, in the notation of `examples/README.md`.
fn observed(found: &Found) -> Vec<String> {
    let mut claims = Vec::new();
    for cluster in found.clusters() {
        let function = cluster["function"].as_str().unwrap_or("exit");
        for (group, word) in [("members", ""), ("left_out", " left-out")] {
            for member in list(&cluster[group]) {
                let key = if member["key"] == true { " key" } else { "" };
                let is_whole = member["objects"] == member["site_objects"];
                let some = if is_whole { "" } else { " some" };
                let line = &found.site(&member["site"])["line"];
                claims.push(format!("{line}: {function}{word}{key}{some}"));
            }
        }
    }
    claims.sort();
    claims
}

fn check(extension: &str, compilers: &[&str]) {
    let mut programs = programs_in(&in_repository("examples/clusters"));
    programs.retain(|it| it.extension().unwrap() == extension);
    assert!(!programs.is_empty());
    for program in programs {
        let file = program.file_name().unwrap().to_str().unwrap();
        for compiler in compilers {
            let case = Case::new(file, compiler);
            let lines = case.source.lines().zip(1..);
            let claims =
                lines.filter_map(|(it, line)| Some((line, it.split_once("// cluster: ")?.1)));
            let mut claims: Vec<_> = claims.map(|(line, it)| format!("{line}: {it}")).collect();
            claims.sort();
            let found = Found::new(&case.scratch, "");
            assert_eq!(observed(&found), claims, "{file} [{compiler}]");
            assert_eq!(found.clusters().len(), 1, "{file} [{compiler}]");
        }
    }
}

#[test]
fn in_c() {
    check("c", &["gcc -g -O0", "gcc -g -O2", "clang -g -O2"]);
}

#[test]
fn in_cpp() {
    check("cpp", &["g++ -g -O0", "g++ -g -O2"]);
}

#[test]
fn in_rust() {
    check("rs", &["rustc -g", "rustc -g -Copt-level=3"]);
}

#[test]
fn a_stripped_program_has_the_same_cluster() {
    let figures = |compiler| {
        let found = Found::new(&Case::new("dictionary.c", compiler).scratch, "");
        let members = list(&found.clusters()[0]["members"]).iter();
        Vec::from_iter(members.map(|it| json!([it["key"], it["objects"], it["bytes"]])))
    };
    let expected = [
        (true, 1, 8),
        (false, 2000, 32_000),
        (false, 2000, 10_890),
        (false, 1, 512),
    ];
    let expected = expected.map(|it| json!(it));
    assert_eq!(figures("gcc -g -O2"), expected);
    assert_eq!(figures("gcc -s -O2"), expected);
}

#[test]
fn a_site_joins_for_some_callers_and_pointers_cross_the_edge() {
    let found = Found::new(&Case::new("sometimes.c", "gcc -g -O2").scratch, "");
    let cluster = &found.clusters()[0];
    let label = &cluster["members"][1];
    assert_eq!([&label["objects"], &label["site_objects"]], [1000, 2001]);
    let callers = list(&label["callers"]).iter().map(|it| &it["function"]);
    assert_eq!(Vec::from_iter(callers), ["stock"]);
    let out = list(&cluster["pointers_out"]).iter();
    let out = out.map(|it| [found.owner(&it["holder"]), found.owner(&it["site"])]);
    assert_eq!(Vec::from_iter(out), [["stock", "make_label"]]);
    assert_eq!(cluster["pointers_in"], json!([]));
    assert_eq!(cluster["globals"][0]["name"], "selected");
    assert_eq!(cluster["stranded_bytes"], 0);
    // The call makes 3,000 allocations, and samples may miss the last few.
    assert!((2900..=3000).contains(&cluster["longest_call"].as_u64().unwrap()));
}

#[test]
fn what_is_left_out_has_its_stranded_bytes() {
    let found = Found::new(&Case::new("growing_list.c", "gcc -g -O2").scratch, "");
    let status = &found.clusters()[0]["left_out"][0];
    assert_eq!(
        [&status["bytes"], &status["stranded_bytes"]],
        [3000 * 80, 2999 * 80]
    );
}

#[test]
fn runs_add_up_without_seeming_to_strand_each_other() {
    for file in ["dictionary.c", "growing_list.c"] {
        let case = Case::new(file, "gcc -g -O2");
        let once = Found::new(&case.scratch, "");
        let run = "for n in 1 2; do \"$STACKABLE\" run -o $n.stackable -- ./case; done";
        case.scratch.sh(run).success();
        let thrice = Found::new(&case.scratch, "1.stackable 2.stackable");
        assert_eq!(observed(&thrice), observed(&once));
        assert_eq!(thrice.0["bytes"], 3 * once.0["bytes"].as_u64().unwrap());
    }
}

#[test]
fn what_dies_at_each_turn_or_after_a_phase_is_listed_apart() {
    let found = Found::new(&Case::new("lookalikes.c", "gcc -g -O2").scratch, "");
    let turnovers = list(&found.0["turnovers"]).iter();
    let turnovers = turnovers.map(|it| json!([it["function"], it["bytes"]]));
    let expected = [json!(["each_turn", 48_000]), json!(["first_phase", 8000])];
    assert_eq!(Vec::from_iter(turnovers), expected);
}
