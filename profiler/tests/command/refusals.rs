//! What cannot be profiled gets a message with the cure, never an empty report.

use crate::support::Scratch;
use crate::{assert_profiled, subject, subject_built_with};
use nix::unistd::geteuid;

#[track_caller]
fn assert_refused(scratch: &Scratch, program: &str, status: i32, cause: &str, cure: &str) {
    let before = scratch.names();
    scratch
        .sh(&format!("\"$STACKABLE\" run -- {program}"))
        .exited(status)
        .said(cause)
        .said(cure);
    assert_eq!(scratch.names(), before);
}

fn write_script(scratch: &Scratch, first_line: &str) {
    scratch
        .sh(&format!(
            "printf '%s\\n' '{first_line}' 'exec ./subject' > script; chmod +x script"
        ))
        .success();
}

#[test]
fn a_missing_program() {
    let scratch = subject();
    assert_refused(&scratch, "./absent", 127, "./absent was not found", "built");
    assert_refused(
        &scratch,
        "subject",
        127,
        "subject was not found",
        "write ./subject",
    );
    write_script(&scratch, "#!/absent/shell");
    assert_refused(
        &scratch,
        "./script",
        127,
        "/absent/shell, the interpreter of ./script,",
        "first line",
    );
    scratch.sh("chmod -x subject").success();
    assert_refused(
        &scratch,
        "./subject",
        126,
        "not an executable file",
        "chmod +x",
    );
}

#[test]
fn a_static_program_or_interpreter() {
    for flag in ["-static", "-static-pie"] {
        let scratch = subject_built_with(flag);
        assert_refused(
            &scratch,
            "./subject",
            126,
            "statically linked",
            "Link it dynamically",
        );
        for first_line in ["#!./subject", "#!/usr/bin/env ./subject"] {
            write_script(&scratch, first_line);
            let cause = "interpreter of ./script, is statically";
            assert_refused(&scratch, "./script", 126, cause, "Link it dynamically");
        }
    }
}

#[test]
fn a_program_for_another_system() {
    let scratch = subject_built_with("-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1");
    assert_refused(&scratch, "./subject", 126, "musl", "against glibc");
    scratch
        .sh("echo 'void _start(void) {}' | gcc -m32 -nostdlib -o narrow -x c -")
        .success();
    assert_refused(&scratch, "./narrow", 126, "32-bit", "x86-64");
}

#[test]
fn a_setuid_program() {
    let scratch = subject();
    // Only root can give a file away, and for everyone else `su` belongs to another user.
    let program = if geteuid().is_root() {
        scratch
            .sh("chown 65534 subject && chmod u+s subject")
            .success();
        "./subject"
    } else {
        "su --version"
    };
    assert_refused(&scratch, program, 126, "setuid", "Profile a copy");
}

#[test]
fn a_program_with_address_sanitizer() {
    assert_refused(
        &subject_built_with("-fsanitize=address"),
        "./subject",
        126,
        "AddressSanitizer",
        "without",
    );
}

#[test]
fn scripts_and_the_loader_itself_are_profiled() {
    let scratch = subject();
    for first_line in ["#!/bin/sh", "#! /usr/bin/env sh", "# no interpreter"] {
        write_script(&scratch, first_line);
        scratch.sh("\"$STACKABLE\" run -o out ./script").success();
        assert_profiled(&scratch, "out");
    }
    scratch
        .sh("\"$STACKABLE\" run -o out /lib64/ld-linux-x86-64.so.2 ./subject")
        .success();
    assert_profiled(&scratch, "out");
}

#[test]
fn a_file_that_is_no_profile() {
    let scratch = subject();
    scratch
        .sh("\"$STACKABLE\" run -o out ./subject && head -c 100 out > short")
        .success();
    for (file, cause) in [
        ("absent", "cannot read"),
        ("subject", "not a stackable profile"),
        ("short", "truncated"),
    ] {
        let outcome = scratch
            .sh(&format!("\"$STACKABLE\" report {file}"))
            .exited(1)
            .said(cause);
        assert_eq!(outcome.text(), "");
    }
    scratch
        .sh("\"$STACKABLE\" report -o out out")
        .exited(1)
        .said("would overwrite");
    assert_profiled(&scratch, "out");
}

#[test]
fn no_command_writes_text_under_the_name_of_another_format() {
    let scratch = Scratch::default();
    for (command, status) in [
        ("clusters -o a.csv p", 2),
        ("simulate -o a.csv p", 2),
        ("apply -o a.csv p -- touch ran", 125),
    ] {
        let outcome = scratch.sh(&format!("\"$STACKABLE\" {command}"));
        outcome.exited(status).said("a.csv stands for csv");
    }
    assert!(scratch.names().is_empty());
}
