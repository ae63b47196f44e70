//! CSV, read by Python's `csv` module.

use crate::support::{Outcome, Scratch};
use crate::{report, subjects};
use std::collections::BTreeMap;

const READER: &str = "import csv, json
file = open('out.csv', encoding='utf-8-sig', newline='')
print(json.dumps(list(csv.DictReader(file, strict=True))))";

fn rows(scratch: &Scratch, options: &str) -> Vec<BTreeMap<String, String>> {
    report(scratch, &format!("-o out.csv {options}")).success();
    let read = Outcome::of(scratch.command("python3").args(["-c", READER])).success();
    serde_json::from_slice(&read.stdout).unwrap()
}

#[test]
fn each_site_is_a_row_that_agrees_with_the_json() {
    let scratch = subjects::shop("");
    let (all, json) = (rows(&scratch, ""), scratch.report(["out"]));
    assert_eq!(all.len(), json.sites().count());
    for (row, site) in all.iter().zip(json.sites()) {
        assert_eq!(row["function"], site.text("function"));
        assert_eq!(row["advice_text"], site.0["advice"]["text"]);
        for column in [
            "objects",
            "bytes",
            "calls",
            "p99_size",
            "line",
            "conservative",
        ] {
            assert_eq!(row[column], site.0[column].to_string(), "{column}");
        }
    }
    let first = ["location", "objects", "bytes", "advice"].map(|column| &all[0][column]);
    assert_eq!(first, ["shop.c:9", "1000", "32000", "local"]);
    assert_eq!(rows(&scratch, "--top 2"), all[..2]);
}

#[test]
fn what_is_not_known_is_an_empty_cell() {
    assert_eq!(rows(&subjects::shop("--quick"), "")[0]["conservative"], "");
    assert_eq!(rows(&subjects::stripped(), "")[0]["line"], "");
    assert!(rows(&subjects::idle(), "").is_empty());
}

#[test]
fn no_cell_is_a_formula() {
    let rows = rows(&subjects::hostile(), "");
    assert_eq!(
        rows[0]["location"],
        r#"'=1+1;"a",\n<!--<script>\u{202e}#%日本.c:9"#
    );
    for cell in rows.iter().flat_map(BTreeMap::values) {
        assert!(!cell.starts_with(['=', '+', '-', '@']), "{cell}");
    }
}
