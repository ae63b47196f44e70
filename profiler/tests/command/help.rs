//! Help, completions and the manual page, each read by its real reader.

use crate::support::Scratch;

fn printed(script: &str) -> String {
    let outcome = Scratch::default().sh(script).success();
    assert_eq!(outcome.stderr, "", "{script}");
    outcome.text()
}

/// Every command that the help lists.
fn commands() -> Vec<String> {
    let help = printed("COLUMNS=200 \"$STACKABLE\" --help");
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names
        .filter(|&name| name != "help")
        .map(String::from)
        .collect();
    assert!(names.len() > 5, "{help}");
    names
}

#[test]
fn help_opens_with_examples_fits_the_screen_and_obeys_no_color() {
    for command in commands().into_iter().chain([String::new()]) {
        let help = |setting| printed(&format!("{setting} \"$STACKABLE\" {command} --help"));
        assert_eq!(
            help("COLUMNS=200").lines().nth(2),
            Some("Examples:"),
            "{command}"
        );
        let narrow = help("COLUMNS=60");
        let fits = |line: &str| line.len() <= 60;
        assert!(narrow.lines().all(fits), "{narrow}");
        assert!(
            !narrow
                .lines()
                .any(|it| it.contains("stackable ") && it.trim().contains("  ")),
            "{narrow}"
        );
        assert!(help("CLICOLOR_FORCE=1").contains('\x1b'));
        assert!(!help("CLICOLOR_FORCE=1 NO_COLOR=1").contains('\x1b'));
    }
}

#[test]
fn shells_complete_options() {
    let bash = "source ./script; COMP_WORDS=(stackable run --qui); COMP_CWORD=2; \
                _stackable stackable --qui run; echo ${COMPREPLY[@]}";
    let with = |shell, reader: &str| {
        printed(&format!(
            "\"$STACKABLE\" completions {shell} > script && HOME=$PWD {reader}"
        ))
    };
    assert_eq!(
        with("bash", &format!("bash -c '{bash}'")),
        "--quiet --quick\n"
    );
    let fish = "fish -c 'source script; complete -C \"stackable run --stri\"'";
    assert!(with("fish", fish).starts_with("--strict-native\t"));
    let zsh = "zsh -fc 'autoload compinit; compinit -uD; source ./script; echo $_comps[stackable]'";
    assert_eq!(with("zsh", zsh), "_stackable\n");
}

#[test]
fn the_manual_page_has_every_command_and_no_fault() {
    let page = printed("\"$STACKABLE\" man | groff -man -ww -Tutf8 -P-cbou");
    for command in commands() {
        let title = format!("\nSTACKABLE {}\n", command.to_uppercase());
        assert!(page.contains(&title), "{page}");
    }
    assert!(page.contains("stackable run -- ./app input.txt") && page.contains("--strict-native"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    for command in ["--help", "man", "completions bash", "shim"] {
        // Descriptor 4 is the writing end of a pipe whose only reader has gone.
        printed(&format!(
            "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; \"$STACKABLE\" {command} >&4"
        ));
    }
}
