//! The Boehm-Demers-Weiser collector.

use crate::support::{Outcome, STACKABLE};
use crate::workloads::WORKLOADS;
use crate::{built, check, check_scenes, scenes};

const LINKS: [&str; 2] = ["-lgc", "-l:libgc.a"];

#[test]
fn plain_entries() {
    let entries = ["GC_malloc(n)", "GC_realloc(p,n)", "GC_free(p)"];
    for link in LINKS {
        check_scenes(&scenes("gcc -include gc.h", entries, link), "");
    }
}

#[test]
fn kinds_batches_and_finalizers() {
    for link in LINKS {
        let script = format!("gcc -g -O2 -o case \"$HERE/boehm.c\" {link}");
        check(&built(&script), "boehm.c", "");
    }
}

#[test]
fn threads_that_it_starts() {
    for link in LINKS {
        let script = format!("gcc -g -O2 -o case \"$HERE/boehm_threads.c\" {link}");
        check(&built(&script), "boehm_threads.c", "");
    }
}

#[test]
fn classes_in_cpp() {
    let script = "g++ -g -O2 -o case \"$HERE/boehm.cpp\" -lgccpp -lgc";
    check(&built(script), "boehm.cpp", "");
}

/// The total is taken from a run without the shim, in which batches are whole.
fn sees_the_collector_s_total(name: &str) {
    let scratch = built("gcc -shared -fPIC -o total.so \"$HERE/total.c\" -lgc");
    let workload = WORKLOADS.iter().find(|it| it.name == name).unwrap();
    let prepared = workload.prepare(&scratch.path("inputs"), 0.1);
    let run = |tool: &[&str]| {
        let mut command = prepared.command(tool);
        command.current_dir(scratch.path(""));
        Outcome::of(command.env("LD_PRELOAD", scratch.path("total.so"))).success()
    };
    let alone = run(&[]).stderr;
    let total: f64 = alone.trim().rsplit(' ').next().unwrap().parse().unwrap();
    for mode in [&["--quick"][..], &[]] {
        run(&[&[STACKABLE, "run", "-o", "out"], mode, &["--"]].concat());
        let seen = scratch.report(["out"]).0["summary"]["collector"]["bytes_seen"].as_f64();
        let share = seen.unwrap() / total;
        assert!((0.9..1.1).contains(&share), "{share} with {mode:?}");
    }
}

#[test]
fn the_bytes_of_w3m() {
    sees_the_collector_s_total("w3m");
}

#[test]
fn the_bytes_of_guile() {
    sees_the_collector_s_total("guile");
}
