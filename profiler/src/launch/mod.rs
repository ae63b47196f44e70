//! Starts a program with the shim, waits, finishes the profile, and ends as the
//! program ended.

mod destination;
mod environment;
mod options;
mod program;
mod replay;
mod supervisor;
mod survivors;
mod trial;

pub use destination::{earlier_name, resolve};
pub use options::{Options, Watching};
pub use program::check;
pub use trial::Trial;

use crate::failure::{CANNOT_RUN, Failure, LAUNCHER_FAILED, say};
use crate::progress::Progress;
use crate::{output, shim, system};
use destination::Destination;
use stackable_reports::render::text;
use stackable_reports::{Exit, Launch, Profile, Traces, analyse, warnings};
use std::ffi::OsString;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

/// What to run.
pub struct Job {
    /// What the profile and the messages call it.
    pub name: OsString,
    pub command: Command,
    pub preload: Preload,
}

/// When the shim comes in.
#[derive(Clone, Copy, PartialEq)]
pub enum Preload {
    AtOnce,
    /// The command is a tool that is not recorded. It starts each program through [`enter`].
    Later,
}

/// Becomes `program`, recorded as the launcher farther out has arranged. Returns only if it cannot.
pub fn enter(program: &OsString, arguments: &[OsString]) -> Failure {
    let shim = match check(program).and_then(|()| shim::unpack()) {
        Ok(shim) => shim,
        Err(failure) => return failure,
    };
    environment::enter(&shim);
    let mut command = Command::new(program);
    system::pass_on_inherited_state(command.args(arguments));
    cannot_start(program, &command.exec())
}

fn cannot_start(name: &OsString, error: &io::Error) -> Failure {
    Failure::new(format!("cannot start {}: {error}", name.display())).status(CANNOT_RUN)
}

/// Fails only if the program never started. After that, nothing changes how the command ends.
pub fn run(run: &Options, mut job: Job) -> Result<ExitCode, Failure> {
    let name = &job.name;
    let own = |failure: Failure| failure.status(LAUNCHER_FAILED);
    // Held from here on, a signal cannot leave files half made, or a file size limit kill us.
    system::hold_signals();
    let shim = shim::unpack().map_err(own)?;
    let mut destination = Destination::reserve(run.output.as_deref(), name).map_err(own)?;
    environment::prepare(
        run,
        (job.preload == Preload::AtOnce).then_some(&shim),
        &destination.recording,
    );

    system::pass_on_inherited_state(&mut job.command);
    let started = Instant::now();
    let pid = job
        .command
        .spawn()
        .map(|child| child.id())
        .map_err(|error| {
            destination.remove_recording();
            cannot_start(name, &error)
        })?;
    destination.publish();
    system::release_inherited_descriptors();
    let exit = wait_for(pid)?;
    let command = Path::new(name)
        .file_name()
        .unwrap_or(name)
        .display()
        .to_string();
    let launch = Launch { command, pid, exit };
    // Even a bug in the reports must not hide the program's status from its caller.
    if let Ok(Err(failure)) =
        panic::catch_unwind(|| finish(run, &destination, launch, started.elapsed()))
    {
        say(failure);
    }
    Ok(end_as(exit))
}

/// Stands in for the program until it ends.
fn wait_for(pid: u32) -> Result<Exit, Failure> {
    let status = supervisor::supervise(pid as libc::pid_t).map_err(|error| {
        Failure::new(format!("lost sight of the program: {error}")).status(LAUNCHER_FAILED)
    })?;
    Ok((status.signal()).map_or(Exit::Status(status.code().unwrap_or(0)), Exit::Signal))
}

/// Dies by the program's signal, or returns its status.
pub fn end_as(exit: Exit) -> ExitCode {
    ExitCode::from(match exit {
        Exit::Status(status) => status as u8,
        Exit::Signal(signal) => {
            system::succumb_to(signal);
            // The first process of a container is immune to its own signals.
            128 + signal as u8
        }
    })
}

fn finish(
    run: &Options,
    destination: &Destination,
    launch: Launch,
    run_time: Duration,
) -> Result<(), Failure> {
    if !destination.has_recorded() {
        destination.withdraw();
        destination.remove_recording();
        return Err(Failure::new(format!("nothing was recorded of {}, so there is no profile", launch.command)).cure(
            "Check that it starts alone, that it has no file capabilities (getcap), and that the\n  \
             profile's disk has room.",
        ));
    }
    system::prepare_heap();
    let has_survivors = !run.no_children && survivors::any(&destination.recording, run_time);
    // A process that is still running may be writing to the terminal.
    let progress = (!run.quiet && !has_survivors).then(|| Progress::start("reading symbols"));
    let mut profile = Profile::open(&destination.recording).map_err(|error| {
        destination.keep_unfinished();
        Failure::new(error)
    })?;
    profile.set_launch(launch);
    if run.no_source {
        profile.drop_source();
    }
    let traces = run.trace.then(|| Traces::open(&destination.recording));
    let saved = (traces.unwrap_or(Ok(None)).map_err(io::Error::other))
        .and_then(|traces| output::save(&profile, traces.as_ref(), &destination.profile));
    // The launcher is about to end, which frees memory faster than dropping does.
    let profiles = ManuallyDrop::new([profile]);
    let report = (!run.quiet).then(|| analyse(&*profiles, &Default::default()));
    drop(progress);
    if let Err(error) = saved {
        destination.keep_unfinished();
        say(Failure::new(format!(
            "cannot finish {}: {error}",
            destination.shown.display()
        ))
        .cure("`stackable report` reads it as it is, until the program is rebuilt."));
    } else if !has_survivors {
        destination.remove_recording();
    } else if !run.quiet {
        say(format_args!(
            "some of the program's processes are still running. They go on recording to\n  {}",
            destination.recording.display()
        ));
    }

    if let Some(report) = report {
        let summary = text::summary(
            &ManuallyDrop::new(report.map_err(Failure::new)?),
            output::screen(&io::stderr()),
            &destination.shown.display().to_string(),
        );
        let _ = io::stderr().write_all(summary.as_bytes());
    } else {
        warnings(&*profiles).iter().for_each(|note| say(&note.text));
    }
    Ok(())
}
