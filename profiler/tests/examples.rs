//! Every program in `examples/`, under each compiler, must get the answers written beside its
//! sites. `examples/README.md` gives the notation.

pub mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use std::fs;
use std::path::Path;
use std::process::ExitCode;
use support::{Scratch, false_claims, header, in_repository, programs_in};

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
    let scratch = build(source, &text, compiler);
    let options = header(&text, "options").unwrap_or_default();
    let (_, report) = scratch.profile(options);
    let (_, quick) = scratch.profile("--quick");

    let mistakes = false_claims(source, &report, &quick);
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
