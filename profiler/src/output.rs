//! Where results go, and how much room they have there.

use crate::failure::Failure;
use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use clap::ValueEnum;
use stackable_reports::render::text::Screen;
use stackable_reports::{Profile, Traces};
use std::fs::Permissions;
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

/// How a file's name may end, and the format that this stands for. The first that fits holds.
const EXTENSIONS: &[(&str, &str)] = &[
    (".html", "html"),
    (".htm", "html"),
    (".csv", "csv"),
    (".sarif", "sarif"),
    (".sarif.json", "sarif"),
    (".json", "json"),
    (".folded", "folded"),
    (".pprof", "pprof"),
    (".pb.gz", "pprof"),
    (".dot", "dot"),
    (".gv", "dot"),
    (".svg", "svg"),
    (".png", "png"),
    (".pdf", "pdf"),
];

/// The format that was named, or else the one that the file's name stands for. If the command has
/// no such format, it fails rather than write text under that name.
pub fn format<F: ValueEnum>(named: Option<F>, file: Option<&Path>) -> Result<Option<F>, Failure> {
    format_or_cure(named, file, |_| None)
}

/// The same for a command that knows another way to some of the formats that it lacks.
pub fn format_or_cure<F: ValueEnum>(
    named: Option<F>,
    file: Option<&Path>,
    cure: fn(&str) -> Option<String>,
) -> Result<Option<F>, Failure> {
    let Some(file) = file.filter(|_| named.is_none()) else {
        return Ok(named);
    };
    let name = file.to_string_lossy().to_lowercase();
    let Some(&(_, format)) = EXTENSIONS.iter().find(|(end, _)| name.ends_with(end)) else {
        return Ok(None);
    };
    F::from_str(format, false).map(Some).map_err(|_| {
        let values = F::value_variants().iter().filter_map(F::to_possible_value);
        let names = Vec::from_iter(values.map(|it| it.get_name().to_owned())).join("|");
        let cause = format!(
            "{} stands for {format}, which this command does not write",
            file.display()
        );
        let cure = cure(format).unwrap_or(format!(
            "Name another file, or choose with --format {names}."
        ));
        Failure::new(cause).cure(cure).status(2)
    })
}

/// Writes a finished result to a file or to stdout. A reader that has seen enough is no failure.
pub fn write(file: Option<&Path>, bytes: &[u8]) -> Result<(), Failure> {
    let result = match file {
        Some(path) => fs::write(path, bytes),
        None => io::stdout()
            .write_all(bytes)
            .and_then(|()| io::stdout().flush()),
    };
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(cannot_write(file.unwrap_or(Path::new("stdout")), &error))
        }
        _ => Ok(()),
    }
}

/// For a file that `-o` named.
pub fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::new(format!("cannot write to {}: {error}", path.display()))
        .cure("Name another file with -o.")
}

/// Replaces the file only with a whole profile.
pub fn save(profile: &Profile, traces: Option<&Traces>, path: &Path) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        // As for any new file, the umask then applies.
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))?;
    profile.save(&mut file)?;
    if let Some(traces) = traces {
        traces.save(file.stream_position()?, &mut file)?;
    }
    file.persist(path)?;
    Ok(())
}

/// The size of the terminal behind `stream`, and whether it wants colour. `COLUMNS` and `LINES`
/// override the size.
pub fn screen(stream: &(impl RawStream + AsFd)) -> Screen {
    let terminal = terminal_size::terminal_size_of(stream);
    let setting = |name| env::var(name).ok()?.parse().ok().filter(|&size| size > 0);
    let plain = Screen::default();
    Screen {
        width: setting("COLUMNS")
            .or(terminal.map(|(width, _)| width.0.into()))
            .unwrap_or(plain.width),
        height: setting("LINES")
            .or(terminal.map(|(_, height)| height.0.into()))
            .unwrap_or(plain.height),
        colour: AutoStream::choice(stream) != ColorChoice::Never,
    }
}
