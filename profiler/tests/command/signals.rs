//! Whoever starts `stackable run` gets what the program alone would give, and the reverse.

use crate::support::{Scratch, wait_until};
use crate::{assert_profiled, start, subject};
use nix::sys::signal::Signal::{
    SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSEGV, SIGTERM, SIGTSTP, SIGUSR1,
};
use serde_json::json;
use std::fs;
use std::os::unix::process::ExitStatusExt;

#[test]
fn it_exits_with_the_programs_status() {
    let scratch = subject();
    for status in [0, 3, 255] {
        scratch
            .sh(&format!(
                "\"$STACKABLE\" run -o out ./subject exit {status}"
            ))
            .exited(status);
        let report = assert_profiled(&scratch, "out");
        assert_eq!(
            report.list("processes")[0]["end"],
            json!({"kind": "status", "number": status})
        );
    }
}

#[test]
fn it_dies_of_the_programs_signal_and_leaves_a_profile() {
    let scratch = subject();
    for signal in [SIGSEGV, SIGKILL, SIGINT, nix::sys::signal::SIGPIPE].map(|signal| signal as i32)
    {
        let outcome = scratch.sh(&format!(
            "exec \"$STACKABLE\" run -o out ./subject raise {signal}"
        ));
        assert_eq!(
            (outcome.status.signal(), outcome.status.core_dumped()),
            (Some(signal), false)
        );
        let report = assert_profiled(&scratch, "out");
        assert_eq!(
            report.list("processes")[0]["end"],
            json!({"kind": "signal", "number": signal})
        );
    }
}

#[test]
fn dispositions_masks_and_descriptors_are_the_callers() {
    let scratch = subject();
    let callers = [
        ("", "", "has 2"),
        ("env --ignore-signal=PIPE,CHLD,INT", "", "ignores 17"),
        ("env --block-signal=USR1,TERM", "", "blocks 10"),
        ("", "<&- 2>&- 7</dev/null", "has 7"),
    ];
    for (prefix, redirections, shown) in callers {
        let state = |profiler| {
            scratch
                .sh(&format!(
                    "{prefix} {profiler} ./subject state {redirections}"
                ))
                .success()
                .text()
        };
        let alone = state("");
        assert!(alone.contains(shown), "{alone}");
        assert_eq!(state("\"$STACKABLE\" run"), alone);
    }
}

#[test]
fn the_environment_only_gains_the_shims_variables() {
    let script = "env -i Z=1 A=2 STACKABLE_QUICK=1 \"$STACKABLE\" run /usr/bin/env";
    let printed = Scratch::default().sh(script).success().text();
    let names: Vec<_> = printed
        .lines()
        .filter_map(|line| line.split('=').next())
        .collect();
    assert_eq!(names, ["Z", "A", "LD_PRELOAD", "STACKABLE_OUTPUT"]);
}

#[test]
fn arguments_pass_byte_for_byte() {
    let outcome =
        Scratch::default().sh(r#""$STACKABLE" run printf '[%s]' "$(printf '\377')" '' --quiet --"#);
    assert_eq!(outcome.success().stdout, b"[\xff][][--quiet][--]");
}

#[test]
fn a_pipe_ends_when_the_program_closes_it() {
    let scratch = subject();
    scratch
        .sh("\"$STACKABLE\" run -o out ./subject close-stdout | { cat; touch go; }")
        .success();
    assert_profiled(&scratch, "out");
}

#[test]
fn signals_to_the_launcher_reach_the_program() {
    for signal in [SIGTERM, SIGINT, SIGHUP, SIGUSR1] {
        let scratch = subject();
        let mut running = start(&scratch, "wait");
        running.signal(signal);
        assert_eq!(running.finish().status.signal(), Some(signal as i32));
        assert_profiled(&scratch, "out");
    }
}

#[test]
fn an_interrupt_to_the_group_arrives_once() {
    let scratch = subject();
    let mut running = start(&scratch, "count-interrupts");
    wait_until("the launcher to wait", || {
        is_waiting_for_signals(running.pid().as_raw())
    });
    for to_group in [true, true, false] {
        if to_group {
            running.signal_group(SIGINT)
        } else {
            running.signal(SIGINT)
        }
        wait_until("the interrupt", || {
            fs::remove_file(scratch.path("signalled")).is_ok()
        });
        wait_until("the launcher to wait", || {
            is_waiting_for_signals(running.pid().as_raw())
        });
    }
    running.signal(SIGTERM);
    running.finish().exited(3);
    assert_profiled(&scratch, "out");
}

#[test]
fn the_job_stops_and_goes_on_as_one() {
    let scratch = subject();
    let mut running = start(&scratch, "wait");
    running.signal(SIGTSTP);
    wait_until("the launcher to stop", || {
        status_field(running.pid().as_raw(), "State:").starts_with('T')
    });
    running.signal(SIGCONT);
    fs::write(scratch.path("go"), "").unwrap();
    running.finish().success();
}

fn status_field(pid: i32, name: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix(name))
        .unwrap()
        .trim()
        .to_owned()
}

/// The kernel unblocks the awaited signals for as long as `sigwaitinfo` sleeps.
fn is_waiting_for_signals(pid: i32) -> bool {
    let has_interrupt = |name| u64::from_str_radix(&status_field(pid, name), 16).unwrap() & 2 != 0;
    !has_interrupt("ShdPnd:")
        && !has_interrupt("SigBlk:")
        && status_field(pid, "State:").starts_with('S')
}
