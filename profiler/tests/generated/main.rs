//! Random C programs whose true homes are known from a model, against the profiler's verdicts.
//!
//! `SEEDS=0..2000` chooses the programs. Those that fail are kept in Cargo's `target/tmp`.

mod model;
mod program;
mod source;
#[path = "../support/mod.rs"]
pub mod support;

use model::{SiteTruth, Truth};
use program::{Function, Place, Program, Statement};
use source::{Source, function_name};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;
use std::{env, fs, panic, thread};
use support::{Scratch, Site};

const PRELUDE: &str = include_str!("prelude.h");
const USUAL_SEEDS: Range<u64> = 0..30;
const COMPILERS: [&str; 5] = [
    "gcc -g -O0",
    "gcc -g -O2",
    "clang -g -O2",
    "gcc -g -O2 -DINLINABLE",
    "clang -g -O2 -DINLINABLE",
];
/// The share of the truly stackable sites that must be found where no function is inlined and no
/// caller moves a reference into its callee. Locals are not counted, so a caller's letting go is
/// not seen until it returns; the programs that do so are scored apart.
const LEAST_PERCENT_FOUND: u64 = 99;

/// What one compiler's programs came to.
#[derive(Default)]
struct Score {
    sites: u64,
    stackable: u64,
    optimistic: u64,
    conservative: u64,
    faults: Vec<String>,
    misses: Vec<String>,
}

fn has_moves(seed: u64) -> bool {
    seed % 2 == 1
}

fn inlines(compiler: &str) -> bool {
    compiler.ends_with("INLINABLE")
}

#[test]
fn verdicts_agree_with_the_model() {
    let seeds = env::var("SEEDS").map_or(USUAL_SEEDS, |text| {
        let (first, end) = text.split_once("..").expect("SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = Mutex::new(seeds);
    let next_seed = || seeds.lock().unwrap().next();
    let scores = [false, true].map(|_| COMPILERS.map(|_| Mutex::new(Score::default())));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                std::iter::from_fn(next_seed)
                    .for_each(|seed| try_seed(seed, &scores[usize::from(has_moves(seed))]))
            });
        }
    });

    let mut faults = Vec::new();
    let kinds = [false, true]
        .into_iter()
        .flat_map(|moves| COMPILERS.map(|compiler| (compiler, moves)));
    for ((compiler, moves), score) in kinds.zip(scores.into_iter().flatten()) {
        let score = score.into_inner().unwrap();
        let percent = |found| 100.0 * found as f64 / score.stackable as f64;
        println!(
            "{compiler:25} {:10} {} sites, {} truly stackable; found: {:.2}% optimistic, {:.2}% conservative",
            if moves { "with moves" } else { "" },
            score.sites,
            score.stackable,
            percent(score.optimistic),
            percent(score.conservative),
        );
        assert!(
            score.stackable > 0 && score.stackable < score.sites,
            "the programs test only one verdict"
        );
        faults.extend(score.faults);
        if !inlines(compiler)
            && !moves
            && score.optimistic * 100 < score.stackable * LEAST_PERCENT_FOUND
        {
            faults.extend(score.misses);
        }
    }
    assert!(
        faults.is_empty(),
        "\n{}\nThe programs are in {}",
        faults.join("\n"),
        env!("CARGO_TARGET_TMPDIR")
    );
}

fn try_seed(seed: u64, scores: &[Mutex<Score>]) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (program, truth) = loop {
        let mut program = Program::random(&mut rng, has_moves(seed));
        if let Some(truth) = model::settle(&mut program) {
            break (program, truth);
        }
    };
    let source = Source::of(&program);
    let file = format!("seed{seed}.c");
    let write_to = |folder: &Path| {
        fs::write(folder.join("prelude.h"), PRELUDE).unwrap();
        fs::write(folder.join(&file), source.lines.join("\n") + "\n").unwrap();
    };
    let scratch = Scratch::default();
    write_to(&scratch.path(""));
    scratch.compile(
        "gcc -O2 -DLIBRARY -fPIC -shared -o libnative.so -x c",
        ["prelude.h"],
    );

    for (compiler, score) in COMPILERS.iter().zip(scores) {
        let reports = panic::catch_unwind(|| profile(&scratch, compiler, &file, &truth));
        let mut score = score.lock().unwrap();
        let before = score.faults.len() + score.misses.len();
        if let Ok([report, quick]) = reports {
            for (truth, &line) in truth
                .sites
                .iter()
                .zip(&source.site_lines)
                .filter(|(truth, _)| truth.objects > 0)
            {
                let label = format!("{file}:{line} [{compiler}]");
                match (
                    &report.sites_at(&file, line)[..],
                    &quick.sites_at(&file, line)[..],
                ) {
                    (&[site], &[quick]) => {
                        let faults =
                            faults(site, quick, truth, program.native_keeps, inlines(compiler));
                        score.faults.extend(
                            faults.map(|fault| format!("{label}: {fault}; the truth is {truth:?}")),
                        );
                        score.add(site, truth, &label);
                    }
                    _ => score
                        .faults
                        .push(format!("{label}: not exactly one site in each mode")),
                }
            }
        } else {
            score.faults.push(format!(
                "{file} [{compiler}]: it did not run as the model does"
            ));
        }
        if score.faults.len() + score.misses.len() > before {
            write_to(Path::new(env!("CARGO_TARGET_TMPDIR")));
        }
    }
}

fn profile(scratch: &Scratch, compiler: &str, file: &str, truth: &Truth) -> [support::Report; 2] {
    scratch.compile(
        compiler,
        [file, "-o", "case", "-L.", "-lnative", "-Wl,-rpath,$ORIGIN"],
    );
    ["--native libnative.so", "--quick"].map(|options| {
        let (printed, report) = scratch.profile(options);
        assert_eq!(
            printed,
            format!("{}\n", truth.sum),
            "{file} [{compiler}] {options}"
        );
        report
    })
}

impl Score {
    fn add(&mut self, site: Site, truth: &SiteTruth, label: &str) {
        self.sites += 1;
        if truth.stackable_objects == truth.objects {
            self.stackable += 1;
            self.optimistic += u64::from(site.0["optimistic"] == true);
            self.conservative += u64::from(site.0["conservative"] == true);
            if site.0["optimistic"] != true {
                self.misses.push(format!(
                    "{label}: a stackable site was missed: {}",
                    site.0["why"]
                ));
            }
        }
    }
}

/// What must never happen, however rarely.
fn faults(
    site: Site,
    quick: Site,
    truth: &SiteTruth,
    native_keeps: bool,
    inlines: bool,
) -> impl Iterator<Item = &'static str> + use<> {
    let is_stackable = truth.stackable_objects == truth.objects;
    let too_many = |site: Site| site.number("stackable_objects") > truth.stackable_objects;
    let homes = |site: Site| site.tally("homes", "function");
    let true_homes: BTreeMap<_, _> = truth
        .homes
        .iter()
        .map(|(&function, &objects)| (function_name(function), objects))
        .collect();
    let all_freed = truth.freed == truth.objects;
    [
        (
            site.number("objects") != truth.objects || quick.number("objects") != truth.objects,
            "wrong number of objects",
        ),
        (
            site.0["deaths"]["freed"] != truth.freed,
            "wrong number of frees",
        ),
        (
            site.0["conservative"] == true && !is_stackable,
            "FALSE conservative stackable",
        ),
        (
            too_many(site) && !native_keeps,
            "false stackable objects, though native code keeps nothing",
        ),
        (too_many(quick), "false stackable objects with --quick"),
        (
            all_freed && homes(site) != homes(quick),
            "freed objects have other homes with --quick",
        ),
        (
            all_freed && !inlines && homes(site) != true_homes,
            "freed objects have wrong homes",
        ),
    ]
    .into_iter()
    .filter_map(|(happened, fault)| happened.then_some(fault))
}

/// The model is the judge above, so its own answers are checked on a program worked out by hand.
#[test]
fn the_model_knows_cycles_returns_and_dangling_frees() {
    let copy = |to, from| Statement::Copy { to, from };
    let call = program::Call {
        callee: 1,
        argument: 0,
        moves: false,
        out: Place::Out,
        result: 1,
        catches: false,
    };
    let body = vec![
        Statement::New { to: 1, site: 0 },
        copy(Place::Edge(1, 0), Place::Local(1)),
        Statement::New { to: 2, site: 1 },
        Statement::New { to: 3, site: 2 },
        copy(Place::Global(0), Place::Local(3)),
        Statement::Free { local: 3, id: 0 },
    ];
    let main = Function {
        body: vec![Statement::Repeat(2, vec![Statement::Call(call)])],
        result: None,
    };
    let functions = vec![
        main,
        Function {
            body,
            result: Some(2),
        },
    ];
    let mut program = Program {
        functions,
        sites: 3,
        withdrawn: vec![false],
        native_keeps: false,
    };
    let sites = model::settle(&mut program).unwrap().sites;

    let truth = |stackable_objects, home| SiteTruth {
        objects: 2,
        stackable_objects,
        freed: 0,
        homes: [home].into(),
    };
    assert_eq!(
        sites,
        [truth(2, (1, 2)), truth(0, (0, 2)), truth(0, (0, 1))]
    );
    assert_eq!(program.withdrawn, [true]);
}
