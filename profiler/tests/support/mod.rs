//! What the end-to-end tests share: a scratch folder, commands with a deadline, and JSON reports.

mod claims;
mod process;
mod report;

pub use claims::false_claims;
pub use process::{Outcome, Running, wait_until};
pub use report::{Report, Site};

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The command under test.
pub const STACKABLE: &str = env!("CARGO_BIN_EXE_stackable");

/// A path below the root of the repository.
pub fn in_repository(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    root.expect("the package is in a workspace").join(path)
}

/// The C, C++ and Rust programs in a folder, by name.
pub fn programs_in(folder: &Path) -> Vec<PathBuf> {
    let is_program = |path: &PathBuf| {
        ["c", "cpp", "rs"]
            .iter()
            .any(|each| path.extension() == Some(each.as_ref()))
    };
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut programs: Vec<_> = entries.filter(is_program).collect();
    assert!(!programs.is_empty(), "no programs in {}", folder.display());
    programs.sort();
    programs
}

/// The rest of the line that starts with `// NAME: `.
pub fn header<'a>(source: &'a str, name: &str) -> Option<&'a str> {
    let start = format!("// {name}: ");
    source.lines().find_map(|line| line.strip_prefix(&start))
}

/// A folder in which one test's commands run.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Scratch(tempfile::tempdir().unwrap())
    }
}

impl Scratch {
    /// A path in the folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file in the folder, and makes the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// The names in the folder, sorted.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().display().to_string())
            .collect();
        names.sort();
        names
    }

    /// A command that runs in the folder, free of the developer's terminal settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        for variable in [
            "COLUMNS",
            "LINES",
            "NO_COLOR",
            "CLICOLOR_FORCE",
            "LD_LIBRARY_PATH",
        ] {
            command.env_remove(variable);
        }
        command
    }

    /// A shell script, which knows the command under test as `$STACKABLE`.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command("/bin/sh");
        command.args(["-c", script]).env("STACKABLE", STACKABLE);
        command
    }

    /// Runs a shell script to its end.
    pub fn sh(&self, script: &str) -> Outcome {
        Outcome::of(&mut self.shell(script))
    }

    /// Runs a compiler, given as words, with more arguments. It must succeed.
    pub fn compile(&self, compiler: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        let mut words = compiler.split(' ');
        let mut command = self.command(words.next().unwrap());
        Outcome::of(command.args(words).args(arguments)).success();
    }

    /// Runs `stackable report --format json` with these arguments.
    pub fn report(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Report {
        let mut command = self.command(STACKABLE);
        command.args(["report", "--format", "json"]).args(arguments);
        Report::parse(&Outcome::of(&mut command).success().stdout)
    }

    /// Profiles `./case`, which must succeed. Returns what it printed, and the report.
    pub fn profile(&self, options: &str) -> (String, Report) {
        let outcome = self.sh(&format!(
            "exec \"$STACKABLE\" run -o case.stackable {options} -- ./case"
        ));
        (outcome.success().text(), self.report(["case.stackable"]))
    }
}
