//! The command line: one module a command, each with its arguments and examples. Doc comments on
//! arguments are the help text.

mod apply;
mod cargo;
mod check;
mod clusters;
mod completions;
mod diff;
mod examples;
mod explain;
mod flamegraph;
mod man;
mod merge;
mod report;
mod run;
mod shim;
mod simulate;

use crate::failure::Failure;
use crate::output;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::io;
use std::process::ExitCode;

const HELP: &str =
    "{about-with-newline}\n{before-help}{usage-heading} {usage}\n\n{all-args}{after-help}";

const EXAMPLES: &str = "\
Examples:
  stackable run -o app.stackable -- ./app input.txt     Profile a program
  stackable report app.stackable                        See which sites to change
  stackable flamegraph -o app.svg app.stackable         See them among their callers";

/// Finds the heap allocations of a program that could live on the stack
#[derive(Debug, Parser)]
#[command(version, help_template = HELP, before_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a program and write its profile
    #[command(help_template = HELP, before_help = run::EXAMPLES)]
    Run(run::Arguments),
    /// Build a Rust binary, example, test or bench, and profile it; also `cargo stackable`
    #[command(help_template = HELP, before_help = cargo::EXAMPLES)]
    Cargo(cargo::Arguments),
    /// List the sites of profiles, with verdicts and advice
    #[command(help_template = HELP, before_help = report::EXAMPLES)]
    Report(report::Arguments),
    /// Show over the source where a site's objects are born, escape and die
    #[command(help_template = HELP, before_help = explain::EXAMPLES)]
    Explain(explain::Arguments),
    /// Find the sites whose objects live and die together, and could share an arena
    #[command(help_template = HELP, before_help = clusters::EXAMPLES)]
    Clusters(clusters::Arguments),
    /// Run a program with a region for each frame, as the verdicts of its profile allow
    #[command(help_template = HELP, before_help = apply::EXAMPLES)]
    Apply(apply::Arguments),
    /// Draw the sites of profiles as a flame graph, coloured by verdict
    #[command(help_template = HELP, before_help = flamegraph::EXAMPLES)]
    Flamegraph(flamegraph::Arguments),
    /// Replay a trace through garbage collectors, with and without stack allocation and clusters
    #[command(help_template = HELP, before_help = simulate::EXAMPLES)]
    Simulate(Box<simulate::Arguments>),
    /// Show the sites that a change has fixed, added or grown
    #[command(help_template = HELP, before_help = diff::EXAMPLES)]
    Diff(diff::Arguments),
    /// Fail if avoidable allocations pass a budget or a baseline
    #[command(help_template = HELP, before_help = check::EXAMPLES, after_help = check::STATUSES)]
    Check(check::Arguments),
    /// Add profiles up into one file
    #[command(help_template = HELP, before_help = merge::EXAMPLES)]
    Merge(merge::Arguments),
    /// Print the path of the library to preload by hand
    #[command(help_template = HELP, before_help = shim::EXAMPLES)]
    Shim,
    /// Print a shell's script for completing these commands
    #[command(help_template = HELP, before_help = completions::EXAMPLES)]
    Completions(completions::Arguments),
    /// Print the manual page
    #[command(help_template = HELP, before_help = man::EXAMPLES)]
    Man,
}

impl Arguments {
    /// Reads the command line, or prints help or an error and exits.
    pub fn read() -> Arguments {
        let mut command = examples::fit(Self::command(), output::screen(&io::stdout()).width);
        let matches = command.get_matches_mut();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit())
    }
}

impl Command {
    /// Does what the command line asks.
    pub fn run(&self) -> Result<ExitCode, Failure> {
        match self {
            Command::Run(arguments) => run::run(arguments),
            Command::Report(arguments) => report::run(arguments),
            Command::Explain(arguments) => explain::run(arguments),
            Command::Clusters(arguments) => clusters::run(arguments),
            Command::Apply(arguments) => apply::run(arguments),
            Command::Flamegraph(arguments) => flamegraph::run(arguments),
            Command::Simulate(arguments) => simulate::run(arguments),
            Command::Shim => shim::run(),
            Command::Cargo(arguments) => cargo::run(arguments),
            Command::Completions(arguments) => completions::run(arguments),
            Command::Merge(arguments) => merge::run(arguments),
            Command::Diff(arguments) => diff::run(arguments),
            Command::Check(arguments) => check::run(arguments),
            Command::Man => man::run(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Command, clap::Error> {
        Arguments::try_parse_from(line.split(' ')).map(|arguments| arguments.command)
    }

    #[test]
    fn options_after_the_program_are_the_programs() {
        for line in [
            "stackable run ls --quick -o",
            "stackable run -- ls --quick -o",
        ] {
            let Ok(Command::Run(run)) = parse(line) else {
                panic!("{line} did not parse")
            };
            assert_eq!(run.command, ["ls", "--quick", "-o"]);
            assert!(!run.options.quick);
        }
    }

    #[test]
    fn options_that_would_be_ignored_are_refused() {
        assert!(parse("stackable run --quick --strict-native ls").is_err());
        assert!(parse("stackable run --native lib[ ls").is_err());
        assert!(parse("stackable report --top 3 --all a").is_err());
    }
}
