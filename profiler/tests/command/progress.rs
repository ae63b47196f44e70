//! Slow work shows progress on a terminal, and nowhere else.

use crate::subject;

#[test]
fn slow_work_shows_progress_only_on_a_terminal() {
    let scratch = subject();
    scratch
        .sh("\"$STACKABLE\" run -o out ./subject && mkfifo slow")
        .success();
    let slow = "(sleep 2; cat out) > slow & \"$STACKABLE\" report -o report slow";
    let on_terminal = |command: &str| {
        scratch.write("command", command);
        scratch
            .sh("script -qec 'sh command' /dev/null")
            .success()
            .text()
    };
    let shown = on_terminal(slow);
    assert!(
        shown.contains("\rstackable: reading profile 1 of 1 (1 s)\r"),
        "{shown:?}"
    );
    assert!(
        shown.ends_with("  \r") && !shown.contains('\n'),
        "{shown:?}"
    );
    assert_eq!(scratch.sh(slow).success().stderr, "");
}
