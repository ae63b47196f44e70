//! The command line. Doc comments here are the help text.

use clap::{Args, Parser, Subcommand, ValueEnum};
use std::ffi::OsString;
use std::path::PathBuf;

const HELP: &str = "{about-with-newline}\n{before-help}{usage-heading} {usage}\n\n{all-args}";

const EXAMPLES: &str = "\
Examples:
  stackable run -o app.stackable -- ./app input.txt     Profile a program
  stackable report app.stackable                        See which sites to change
  stackable flamegraph -o app.svg app.stackable         See them among their callers";

const RUN_EXAMPLES: &str = "\
Examples:
  stackable run -- ./app input.txt                      Writes app.PID.stackable
  stackable run --quick -o jq.stackable -- jq . a.json  Faster; only free ends an object
  stackable run --native 'libssl*' -- ./server          Leaves a library unwatched";

const REPORT_EXAMPLES: &str = "\
Examples:
  stackable report app.stackable                        One screen
  stackable report --all --details app.stackable        Every site, with its reasons
  stackable report --format json a.stackable b.stackable  Two runs as one, for a script
  stackable report --process cc1 make.stackable         One program of a build";

const FLAMEGRAPH_EXAMPLES: &str = "\
Examples:
  stackable flamegraph -o app.svg app.stackable
  stackable flamegraph --weight bytes -o app.svg app.stackable";

const SHIM_EXAMPLES: &str = "\
Examples:
  LD_PRELOAD=$(stackable shim) STACKABLE_OUTPUT=$PWD/app.stackable ./app
  stackable report app.stackable";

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
    #[command(help_template = HELP, before_help = RUN_EXAMPLES)]
    Run(Run),
    /// List the sites of profiles, with verdicts and advice
    #[command(help_template = HELP, before_help = REPORT_EXAMPLES)]
    Report(Report),
    /// Draw the sites of profiles as a flame graph, coloured by verdict
    #[command(help_template = HELP, before_help = FLAMEGRAPH_EXAMPLES)]
    Flamegraph(Flamegraph),
    /// Print the path of the library to preload by hand
    #[command(help_template = HELP, before_help = SHIM_EXAMPLES)]
    Shim,
}

#[derive(Debug, Args)]
pub struct Run {
    /// The profile, or a folder for it; an earlier one becomes PROFILE.old [default: PROGRAM.PID.stackable]
    #[arg(short, long, value_name = "PROFILE")]
    pub output: Option<PathBuf>,
    /// Print no summary
    #[arg(short, long)]
    pub quiet: bool,
    /// Count no references: only free ends an object, and there is no conservative verdict
    #[arg(long, conflicts_with_all = ["native", "strict_native"])]
    pub quick: bool,
    /// Leave modules unwatched whose file name or path matches
    #[arg(long, value_name = "GLOB", value_parser = one_line_glob)]
    pub native: Vec<String>,
    /// Assume that even glibc's functions keep every pointer that they are handed
    #[arg(long)]
    pub strict_native: bool,
    /// Record only the program, not the processes that it starts
    #[arg(long)]
    pub no_children: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

/// What every command that reads profiles takes.
#[derive(Debug, Args)]
pub struct Selection {
    /// Take only matching source files and modules for your own code
    #[arg(long, value_name = "GLOB")]
    pub own: Vec<String>,
    /// Take matching functions for allocator wrappers, so that their callers are the owners
    #[arg(long, value_name = "REGEX")]
    pub wrapper: Vec<String>,
    /// Cover only the processes with this pid or a matching program name
    #[arg(long, value_name = "PID|GLOB")]
    pub process: Vec<String>,
    /// Profiles or recordings; a site is stackable only if it was so in each
    #[arg(value_name = "PROFILE", required = true)]
    pub profiles: Vec<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Report {
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Write to this file, not to stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// List the first N sites, not those that fit the screen
    #[arg(long, value_name = "N", conflicts_with = "all")]
    pub top: Option<usize>,
    /// List every site, those with no advice too
    #[arg(long)]
    pub all: bool,
    /// Give each site's advice, reasons, homes, escapes and native calls
    #[arg(long)]
    pub details: bool,
    /// List the recorded processes, not the sites
    #[arg(long, conflicts_with_all = ["top", "all", "details"])]
    pub list_processes: bool,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Debug, Args)]
pub struct Flamegraph {
    /// Write to this file [default: stdout, or flamegraph.svg if that is a terminal]
    #[arg(short, long, value_name = "FILE.svg")]
    pub output: Option<PathBuf>,
    /// What a frame's width stands for
    #[arg(long, value_enum, default_value_t = Weight::Objects)]
    pub weight: Weight,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Weight {
    Objects,
    Bytes,
}

/// The shim gets its globs one a line, and has no way to complain of a bad one.
fn one_line_glob(text: &str) -> Result<String, String> {
    if text.contains('\n') {
        return Err("a glob cannot hold a line break".into());
    }
    glob::Pattern::new(text)
        .map(|_| text.to_owned())
        .map_err(|error| error.to_string())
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
            assert!(!run.quick);
        }
    }

    #[test]
    fn options_that_would_be_ignored_are_refused() {
        assert!(parse("stackable run --quick --strict-native ls").is_err());
        assert!(parse("stackable run --native lib[ ls").is_err());
        assert!(parse("stackable report --top 3 --all a").is_err());
    }
}
