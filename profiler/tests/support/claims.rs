//! The answers that a program has beside its sites. `examples/README.md` gives the notation.

use super::{Report, Site};
use std::collections::BTreeSet;
use std::path::Path;

/// What the reports of a run in each mode say against the claims in a source file.
pub fn false_claims(source: &Path, report: &Report, quick: &Report) -> Vec<String> {
    let text = std::fs::read_to_string(source).unwrap();
    let file = source.file_name().unwrap().to_str().unwrap();
    assert!(text.contains("// site:"), "the example claims nothing");
    let mut mistakes = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        if let Some((_, claims)) = line.split_once("// site:") {
            let found = check_line(claims, file, number, report, quick);
            mistakes.extend(
                found
                    .iter()
                    .map(|mistake| format!("{file}:{number}: {mistake}")),
            );
        }
    }
    mistakes
}

fn check_line(
    claims: &str,
    file: &str,
    line: usize,
    report: &Report,
    quick: &Report,
) -> Vec<String> {
    let sites = report.sites_at(file, line);
    let [site] = sites[..] else {
        return vec![format!("{} sites were reported", sites.len())];
    };
    let mut mistakes: Vec<String> = claims
        .split_whitespace()
        .filter_map(|claim| mistake(claim, site))
        .collect();

    // Counts are a layer above frames and frees, and must not move the home of a freed object.
    if site.is_all_freed() {
        let homes = |site: &Site| site.tally("homes", "function");
        let (wanted, got) = (homes(&site), quick.sites_at(file, line).first().map(homes));
        if got.as_ref() != Some(&wanted) {
            mistakes.push(format!(
                "the homes are {wanted:?}, but {got:?} with --quick"
            ));
        }
    }
    mistakes
}

fn mistake(claim: &str, site: Site) -> Option<String> {
    let (key, wanted) = claim
        .split_once('=')
        .expect("a claim is KEY=VALUE or KEY<=VALUE");
    let (got, holds) = match key.strip_suffix('<') {
        Some(key) => (
            site.number(key).to_string(),
            site.number(key) <= wanted.parse().unwrap(),
        ),
        None => (observed(site, key), observed(site, key) == wanted),
    };
    (!holds).then(|| format!("wanted {claim}, got {got}"))
}

/// A field as an example spells it. A list is its distinct members, joined by commas.
fn observed(site: Site, key: &str) -> String {
    let members = |list, key, spell: fn(&str) -> &str| {
        let names: BTreeSet<_> = site
            .tally(list, key)
            .keys()
            .map(|name| spell(name).to_owned())
            .collect();
        Vec::from_iter(names).join(",")
    };
    match key {
        "function" => short(site.text(key)).to_owned(),
        "home" => members("homes", "function", short),
        "escape" => members("escapes", "reason", |name| name),
        "native_call" => members("native_calls", "function", |name| name),
        "advice" => Site(&site.0["advice"]).text("kind").to_owned(),
        _ => site
            .0
            .get(key)
            .map_or("nothing".into(), |value| value.to_string()),
    }
}

fn short(function: &str) -> &str {
    let name = function.split('(').next().unwrap_or(function);
    name.rsplit("::").next().unwrap_or(name)
}
