//! Short names for source files.

use crate::profile::file_name;
use rustc_hash::FxHashMap;

/// Paths that differ only farther out than this many parts are copies of one file.
const MOST_PARTS: usize = 3;

/// The last parts of a path.
fn tail(path: &str, parts: usize) -> &str {
    let slash = path.rmatch_indices('/').nth(parts - 1);
    slash.map_or(path, |(at, _)| &path[at + 1..])
}

/// How many of some distinct paths have each end.
#[derive(Default)]
pub struct Paths<'a> {
    ends: FxHashMap<(usize, &'a str), u32>,
}

impl<'a> Paths<'a> {
    pub fn add(&mut self, path: &'a str) {
        if self.count(path, MOST_PARTS) == 0 {
            for parts in 1..=MOST_PARTS {
                *self.ends.entry((parts, tail(path, parts))).or_default() += 1;
            }
        }
    }

    fn count(&self, path: &'a str, parts: usize) -> u32 {
        self.ends
            .get(&(parts, tail(path, parts)))
            .map_or(0, |it| *it)
    }

    /// The file's name, with as many folders as tell it from the others: `net/mod.rs`.
    pub fn short(&self, path: &'a str) -> &'a str {
        let parts = (1..=MOST_PARTS).find(|&parts| self.count(path, parts) <= 1);
        parts.map_or(file_name(path), |parts| tail(path, parts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_of_one_name_keep_their_folders() {
        let all = [
            "/a/x/src/lib.rs",
            "/a/y/src/lib.rs",
            "/a/net/mod.rs",
            "/a/io/mod.rs",
            "/a/x/src/b.rs",
            "/copy/x/src/b.rs",
        ];
        let mut paths = Paths::default();
        all.iter().for_each(|path| paths.add(path));
        assert_eq!(
            all.map(|path| paths.short(path)),
            [
                "x/src/lib.rs",
                "y/src/lib.rs",
                "net/mod.rs",
                "io/mod.rs",
                "b.rs",
                "b.rs"
            ]
        );
    }
}
