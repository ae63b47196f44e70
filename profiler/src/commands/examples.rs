//! The examples that each command's help opens with: a title, then on each line a command and,
//! after two spaces or more, perhaps a comment.

use clap::Command;

/// Each example with its comment, which may be empty.
pub fn of(command: &Command) -> Vec<(String, String)> {
    let text = command.get_before_help().unwrap_or_default().to_string();
    let split = |line: &str| {
        let (example, comment) = line.split_once("  ").unwrap_or((line, ""));
        (example.to_owned(), comment.trim().to_owned())
    };
    text.lines().skip(1).map(str::trim).map(split).collect()
}

/// Where the lines are too long, puts each comment above its example: wrapped, it would read as
/// arguments.
pub fn fit(command: Command, width: usize) -> Command {
    let command = command.mut_subcommands(|it| fit(it, width));
    let text = command.get_before_help().unwrap_or_default().to_string();
    if text.lines().all(|line| line.len() <= width) {
        return command;
    }
    let lines = of(&command)
        .into_iter()
        .map(|(example, comment)| match &*comment {
            "" => format!("\n  {example}"),
            _ => format!("\n  # {comment}\n  {example}"),
        });
    command.before_help(format!("Examples:{}", lines.collect::<String>()))
}
