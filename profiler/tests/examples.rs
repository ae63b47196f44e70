//! Every program in `examples/`, under each compiler, must get the answers written beside its
//! sites. `examples/README.md` gives the notation.

pub mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::ExitCode;
use support::{Report, Scratch, Site, header, in_repository, programs_in};

fn compilers(source: &Path) -> &'static [&'static str] {
    match source.extension().and_then(|extension| extension.to_str()) {
        Some("c") => &["gcc -g -O0", "gcc -g -O2", "clang -g -O2"],
        Some("cpp") => &["g++ -g -O0", "g++ -g -O2", "clang++ -std=c++17 -g -O2"],
        _ => &[
            "rustc --edition=2021 -g",
            "rustc --edition=2021 -g -Copt-level=3",
        ],
    }
}

fn main() -> ExitCode {
    let examples = in_repository("examples");
    let mut trials = Vec::new();
    for source in [programs_in(&examples), programs_in(&examples.join("hard"))].concat() {
        for compiler in compilers(&source) {
            let name = format!(
                "{} [{compiler}]",
                source.strip_prefix(&examples).unwrap().display()
            );
            let source = source.clone();
            trials.push(Trial::test(name, move || check(&source, compiler)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(source: &Path, compiler: &str) -> Result<(), Failed> {
    let text = fs::read_to_string(source)?;
    let file = source.file_name().unwrap().to_str().unwrap();
    let scratch = build(source, &text, compiler);
    let options = header(&text, "options").unwrap_or_default();
    let (_, report) = scratch.profile(options);
    let (_, quick) = scratch.profile("--quick");

    assert!(text.contains("// site:"), "the example claims nothing");
    let mut mistakes = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        if let Some((_, claims)) = line.split_once("// site:") {
            let found = check_line(claims, file, number, &report, &quick);
            mistakes.extend(
                found
                    .iter()
                    .map(|mistake| format!("{file}:{number}: {mistake}")),
            );
        }
    }
    if mistakes.is_empty() {
        Ok(())
    } else {
        Err(mistakes.join("\n").into())
    }
}

fn build(source: &Path, text: &str, compiler: &str) -> Scratch {
    let scratch = Scratch::default();
    let words = |name| header(text, name).unwrap_or_default().split_whitespace();
    let mut arguments = vec![source.display().to_string(), "-o".into(), "case".into()];
    arguments.extend(words("link").map(String::from));
    for library in words("library").map(|name| source.with_file_name(name)) {
        let stem = library.file_stem().unwrap().display();
        scratch.compile(
            &format!("{compiler} -DLIBRARY -fPIC -shared -o lib{stem}.so -x c"),
            [&library],
        );
        arguments.extend([
            "-L.".into(),
            format!("-l{stem}"),
            "-Wl,-rpath,$ORIGIN".into(),
        ]);
    }
    scratch.compile(compiler, arguments);
    scratch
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
