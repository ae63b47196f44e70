//! `stackable run`: starts the program with the shim, waits, finishes the profile, and ends as the
//! program ended.

mod destination;
mod environment;
mod program;
mod supervisor;
mod survivors;

use crate::commands::run::Arguments as Run;
use crate::failure::{CANNOT_RUN, Failure, LAUNCHER_FAILED, say};
use crate::{output, reading, shim, system};
use destination::Destination;
use stackable_reports::render::text;
use stackable_reports::{Exit, Launch, Options, Profile, analyse};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{fs, panic};

/// Fails only if the program never started. After that, nothing changes how the command ends.
pub fn run(run: &Run) -> Result<ExitCode, Failure> {
    let name = &run.command[0];
    let own = |failure: Failure| failure.status(LAUNCHER_FAILED);
    program::check(name)?;
    // Held from here on, a signal cannot leave files half made, or a file size limit kill us.
    system::hold_signals();
    let shim = shim::unpack().map_err(own)?;
    let mut destination = Destination::reserve(run.output.as_deref(), name).map_err(own)?;
    environment::prepare(run, &shim, &destination.recording);

    let mut command = Command::new(name);
    system::pass_on_inherited_state(command.args(&run.command[1..]));
    let started = Instant::now();
    let pid = command.spawn().map(|child| child.id()).map_err(|error| {
        destination.remove_recording();
        Failure::new(format!("cannot start {}: {error}", name.display())).status(CANNOT_RUN)
    })?;
    destination.publish();
    system::release_inherited_descriptors();
    let status = supervisor::supervise(pid as libc::pid_t)
        .map_err(|error| own(Failure::new(format!("lost sight of the program: {error}"))))?;

    let exit = status
        .signal()
        .map_or(Exit::Status(status.code().unwrap_or(0)), Exit::Signal);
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
    Ok(ExitCode::from(match exit {
        Exit::Status(status) => status as u8,
        Exit::Signal(signal) => {
            system::succumb_to(signal);
            // The first process of a container is immune to its own signals.
            128 + signal as u8
        }
    }))
}

fn finish(
    run: &Run,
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
    let has_survivors = !run.no_children && survivors::any(&destination.recording, run_time);
    let mut profile = Profile::open(&destination.recording).map_err(|error| {
        destination.keep_unfinished();
        Failure::new(error)
    })?;
    profile.set_launch(launch);
    if let Err(error) = save(&profile, destination) {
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

    let report = analyse(&[profile], &Options::default()).map_err(Failure::new)?;
    if run.quiet {
        reading::say_grave_notes(&report);
    } else {
        let summary = text::summary(
            &report,
            output::screen(&io::stderr()),
            &destination.shown.display().to_string(),
        );
        let _ = io::stderr().write_all(summary.as_bytes());
    }
    Ok(())
}

/// Replaces the recording only with a whole profile.
fn save(profile: &Profile, destination: &Destination) -> io::Result<()> {
    let folder = destination.profile.parent().unwrap_or(Path::new("/"));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    profile.save(&mut file)?;
    file.as_file()
        .set_permissions(fs::metadata(&destination.recording)?.permissions())?;
    file.persist(&destination.profile)?;
    Ok(())
}
