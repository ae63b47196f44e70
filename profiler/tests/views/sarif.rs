//! SARIF, checked against its schema and against what GitHub's code scanning requires.

use crate::support::Scratch;
use crate::{node, report, subjects};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;

/// The only run of a valid log.
fn run(scratch: &Scratch, options: &str) -> Value {
    report(scratch, &format!("-o out.sarif {options}")).success();
    node(scratch, "sarif-schema.js");
    let log: Value = serde_json::from_slice(&fs::read(scratch.path("out.sarif")).unwrap()).unwrap();
    assert!(log["$schema"].is_string());
    log["runs"][0].clone()
}

/// A text that each result must have.
fn each<'a>(run: &'a Value, pointer: &str) -> Vec<&'a str> {
    let text = |result: &'a Value| {
        result
            .pointer(pointer)?
            .as_str()
            .filter(|it| !it.is_empty())
    };
    let results = run["results"].as_array().unwrap();
    results
        .iter()
        .map(|result| text(result).expect(pointer))
        .collect()
}

const URI: &str = "/locations/0/physicalLocation/artifactLocation/uri";
const FINGERPRINT: &str = "/partialFingerprints/primaryLocationLineHash";

#[test]
fn results_have_what_code_scanning_needs() {
    let scratch = subjects::shop("");
    let run = run(&scratch, "");
    assert_eq!(
        each(&run, "/ruleId")[..3],
        ["local", "inline-buffer", "hoist"]
    );
    assert_eq!(each(&run, "/level")[..3], ["warning", "warning", "note"]);
    assert_eq!(BTreeSet::from_iter(each(&run, URI)), ["src/shop.c"].into());
    assert!(each(&run, "/message/text")[0].contains("saves 2,000 allocator calls"));
    let birth = "/codeFlows/0/threadFlows/0/locations/0/location/message/text";
    assert!(each(&run, birth)[0].starts_with("birth: "));
    let first = &run["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(first["region"]["startLine"], 9);
    for result in run["results"].as_array().unwrap() {
        let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!(rule["id"], result["ruleId"]);
        for part in ["shortDescription", "fullDescription", "help"] {
            assert!((1..=1024).contains(&rule[part]["text"].as_str().unwrap().len()));
        }
    }
    assert_eq!(
        each(&self::run(&scratch, "--top 1"), FINGERPRINT),
        each(&run, FINGERPRINT)[..1]
    );
}

#[test]
fn fingerprints_are_distinct_and_outlast_moved_lines_and_folders() {
    let source = subjects::shop_source().replace("*sum = 1;", "free(malloc(8));");
    let [old, new] = [source.clone(), format!("\n\n\n{source}")]
        .map(|source| run(&subjects::profiled("src/shop.c", &source, ""), ""));
    let fingerprints = each(&old, FINGERPRINT);
    assert_eq!(fingerprints, each(&new, FINGERPRINT));
    assert_eq!(BTreeSet::from_iter(&fingerprints).len(), fingerprints.len());
}

#[test]
fn paths_are_relative_to_the_source_root() {
    let scratch = subjects::shop("");
    scratch.sh("ln -s src link").success();
    assert_eq!(each(&run(&scratch, "--source-root link"), URI)[0], "shop.c");
    assert!(each(&run(&scratch, "--source-root other"), URI)[0].starts_with("file:///"));
    report(&scratch, "--format sarif --source-root other")
        .said("no result is below the source root");
    assert_eq!(report(&scratch, "--format sarif").stderr, "");
}

#[test]
fn odd_profiles_give_valid_logs() {
    assert_eq!(
        each(&run(&subjects::hostile(), ""), URI)[0],
        "%3D1%2B1%3B%22a%22%2C%0A%3C%21--%3Cscript%3E%E2%80%AE%23%25%E6%97%A5%E6%9C%AC.c"
    );
    assert_eq!(each(&run(&subjects::stripped(), ""), URI)[0], "shop");
    let idle = run(&subjects::idle(), "");
    assert!(each(&idle, URI).is_empty());
    assert_eq!(
        idle["invocations"][0]["toolExecutionNotifications"][0]["level"],
        "warning"
    );
}
