//! Copies the user's source lines around places into the profile, which then reads the same after
//! they change.

use super::modules::Modules;
use crate::analysis::users_calls;
use crate::profile::{Run, Source};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

/// The lines kept on each side of a place.
const AROUND: u32 = 10;
/// Larger files, and longer lines, are generated.
const MOST_FILE_BYTES: u64 = 16 << 20;
const MOST_LINE_CHARACTERS: usize = 400;
/// Files are taken until the excerpts reach this many bytes.
const MOST_BYTES: usize = 8 << 20;

pub fn excerpts(run: &Run, modules: &Modules) -> Vec<Source> {
    let modified = |module| modules.path(module).metadata().ok()?.modified().ok();
    let mut built = BTreeMap::new();
    // A file in several modules must be no newer than any. `None` is the least of times.
    let mut wanted = BTreeMap::<u32, (Option<SystemTime>, BTreeSet<u32>)>::new();
    for (module, call) in users_calls(run) {
        if let Some((file, line)) = call.file.zip(call.line) {
            let built = *built.entry(module).or_insert_with(|| modified(module));
            let (oldest, lines) = wanted.entry(file).or_insert((built, BTreeSet::new()));
            *oldest = built.min(*oldest);
            lines.insert(line);
        }
    }
    let sources = wanted.into_iter().filter_map(|(file, (built, lines))| {
        let text = read(Path::new(&run.names[file as usize]), built?)?;
        let lines = around(&text, &lines);
        Some(Source { file, lines })
    });
    let mut bytes = 0;
    let fits = |source: &Source| {
        bytes += source.lines.iter().map(|it| it.1.len()).sum::<usize>();
        bytes <= MOST_BYTES
    };
    sources.take_while(fits).collect()
}

/// The file, if it can be the one that was compiled. A relative path is relative to nothing known.
fn read(path: &Path, built: SystemTime) -> Option<Vec<u8>> {
    let file = path.is_absolute().then(|| path.metadata().ok())??;
    let is_plain = file.is_file() && (1..=MOST_FILE_BYTES).contains(&file.len());
    (is_plain && file.modified().ok()? <= built).then(|| std::fs::read(path).ok())?
}

fn around(text: &[u8], wanted: &BTreeSet<u32>) -> Vec<(u32, String)> {
    let text = String::from_utf8_lossy(text);
    let is_near = |&(number, _): &(u32, &str)| {
        let near = number.saturating_sub(AROUND)..=number + AROUND;
        wanted.range(near).next().is_some()
    };
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    (lines.filter(is_near))
        .map(|(number, line)| (number, line.chars().take(MOST_LINE_CHARACTERS).collect()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn lines_are_kept_as_people_save_them() {
        let text = [
            b"\xef\xbb\xbfone\r\n\tgr\xf6\xdfe\r\n",
            &b"x\n".repeat(99)[..],
        ]
        .concat();
        let lines = around(&text, &[1, 50].into());
        assert_eq!(lines[0], (1, "one".into()));
        assert_eq!(lines[1], (2, "\tgr\u{fffd}\u{fffd}e".into()));
        assert!(lines.iter().map(|it| it.0).eq((1..=11).chain(40..=60)));
    }

    #[test]
    fn only_a_regular_file_that_is_no_newer_than_the_binary_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.c");
        std::fs::write(&path, "int a;").unwrap();
        let written = path.metadata().unwrap().modified().unwrap();
        let second = Duration::from_secs(1);
        assert_eq!(read(&path, written).unwrap(), b"int a;");
        assert_eq!(read(&path, written - second), None);
        assert_eq!(read(folder.path(), written + second), None);
        assert_eq!(read(Path::new("Cargo.toml"), written + second), None);
    }
}
