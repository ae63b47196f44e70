//! Runs a program under a plan and, if asked, again without it.

use super::replay::Replay;
use super::{Options, Watching, cannot_start, environment, wait_for};
use crate::failure::{Failure, LAUNCHER_FAILED};
use crate::{shim, system};
use stackable_format::plan::VARIABLE;
use stackable_reports::Exit;
use stackable_reports::apply::{Plan, Usage};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{fs, io};

/// The signals with which somebody asks for an end, and so for no second run.
const INTERRUPTS: [libc::c_int; 5] = [
    libc::SIGINT,
    libc::SIGTERM,
    libc::SIGHUP,
    libc::SIGQUIT,
    libc::SIGKILL,
];

/// What to run.
pub struct Trial<'a> {
    pub command: &'a [OsString],
    pub watching: &'a Watching,
    pub plan: &'a Plan,
    pub runs_twice: bool,
    /// The report may be bound for an inherited descriptor, as with `/dev/stdout`.
    pub needs_descriptors: bool,
}

/// What the runs did.
pub struct Runs {
    pub first: Usage,
    /// With whether it wrote and ended as the first did.
    pub second: Option<(Usage, bool)>,
}

/// Both runs have the same paths, and so the same environment.
struct Files {
    plan: PathBuf,
    recording: PathBuf,
}

fn own(error: io::Error) -> Failure {
    Failure::new(format!("cannot use a temporary file: {error}"))
        .cure("Set TMPDIR to a folder that has room.")
        .status(LAUNCHER_FAILED)
}

impl Trial<'_> {
    /// Fails only if the program never started. Returns how the run under the plan ended.
    pub fn run(&self) -> Result<(Exit, Result<Runs, Failure>), Failure> {
        system::hold_signals();
        let shim = shim::unpack().map_err(|failure| failure.status(LAUNCHER_FAILED))?;
        let folder = tempfile::tempdir().map_err(own)?;
        let root = std::path::absolute(folder.path()).map_err(own)?;
        let files = Files {
            plan: root.join("plan"),
            recording: root.join("recording"),
        };
        let options = Options {
            watching: self.watching.clone(),
            ..Options::default()
        };
        environment::prepare(&options, Some(&shim), &files.recording);
        system::set_variable(VARIABLE, Some(files.plan.as_os_str()));

        let mut command = self.command();
        let replay = self
            .runs_twice
            .then(|| Replay::capture(&mut command, &root));
        let replay = replay.transpose().map_err(own)?;
        let child = self.start(command, self.plan, &files)?;
        if !self.runs_twice && !self.needs_descriptors {
            system::release_inherited_descriptors();
        }
        let exit = wait_for(child.id())?;
        let is_interrupted = matches!(exit, Exit::Signal(signal) if INTERRUPTS.contains(&signal));
        let finish = || {
            replay.iter().try_for_each(Replay::show)?;
            let first = self.usage(&files.recording)?;
            let second = replay.filter(|_| !is_interrupted);
            let second = second.map(|replay| self.run_again(&replay, &files, exit));
            Ok(Runs {
                first,
                second: second.transpose()?,
            })
        };
        Ok((exit, finish()))
    }

    fn run_again(
        &self,
        replay: &Replay,
        files: &Files,
        first: Exit,
    ) -> Result<(Usage, bool), Failure> {
        let mut command = self.command();
        replay.repeat(&mut command).map_err(own)?;
        fs::remove_file(&files.recording).map_err(own)?;
        let exit = wait_for(self.start(command, &Plan::default(), files)?.id())?;
        let is_same = exit == first && replay.wrote_the_same().map_err(own)?;
        Ok((self.usage(&files.recording)?, is_same))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        system::pass_on_inherited_state(command.args(&self.command[1..]));
        command
    }

    fn start(&self, mut command: Command, plan: &Plan, files: &Files) -> Result<Child, Failure> {
        fs::write(&files.plan, plan.to_bytes()).map_err(own)?;
        (command.spawn()).map_err(|error| cannot_start(&self.command[0], &error))
    }

    fn usage(&self, recording: &Path) -> Result<Usage, Failure> {
        if !recording.exists() {
            let cause = format!(
                "the shim did not start in {}, so nothing was served",
                self.command[0].display()
            );
            return Err(Failure::new(cause).cure("Check that `stackable run` can profile it."));
        }
        Usage::open(recording).map_err(Failure::new)
    }
}
