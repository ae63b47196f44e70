//! Finds the sites that a person names.

use super::{Report, Site};
use crate::Error;

/// The most sites that a miss suggests.
const MOST_SUGGESTIONS: usize = 5;

impl Report {
    /// The sites at `FILE:LINE`, where the file may be any end of its path and a column may follow;
    /// at a [`Site::location`]; or in the function of that name. There is at least one.
    pub fn sites_at(&self, wanted: &str) -> Result<Vec<&Site>, Error> {
        let (path, line) = split(wanted);
        let in_file = |site: &Site| site.file.as_deref().is_some_and(|it| ends_alike(it, path));
        let is_there = |site: &&Site| {
            site.location == wanted
                || (in_file(site) && site.line == line)
                || names_function(wanted, &site.function)
        };
        let found: Vec<_> = self.sites.iter().filter(is_there).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let mut nearest: Vec<_> = self.sites.iter().filter(|it| in_file(it)).collect();
        nearest.sort_by_key(|site| site.line.zip(line).map(|(a, b)| a.abs_diff(b)));
        let heading = match (nearest.is_empty(), self.sites.is_empty()) {
            (false, _) => "the nearest are:",
            (true, false) => "name one as the report does, such as:",
            (true, true) => "the profile has none",
        };
        if nearest.is_empty() {
            nearest = self.sites.iter().collect();
        }
        let rows = (nearest.iter().take(MOST_SUGGESTIONS))
            .map(|site| format!("\n  {} in {}", site.location, site.function));
        Err(Error::NoSuchSite {
            wanted: wanted.into(),
            nearest: rows.fold(heading.into(), |text: String, row| text + &row),
        })
    }
}

/// Whether a person means that function, whose modules and types they may leave out.
pub fn names_function(wanted: &str, function: &str) -> bool {
    (function.strip_suffix(wanted)).is_some_and(|path| path.is_empty() || path.ends_with("::"))
}

/// The path and line of `FILE:LINE` or `FILE:LINE:COLUMN`.
fn split(wanted: &str) -> (&str, Option<u32>) {
    fn number(text: &str) -> Option<(&str, Option<u32>)> {
        let (rest, digits) = text.rsplit_once(':')?;
        Some((rest, Some(digits.parse().ok()?)))
    }
    let last = number(wanted).unwrap_or((wanted, None));
    number(last.0).unwrap_or(last)
}

/// Whether one path ends with all the parts of the other, `.` and `..` aside. The recorded one may
/// be the shorter, since compilers can be told to record relative paths.
fn ends_alike(recorded: &str, wanted: &str) -> bool {
    fn parts(path: &str) -> impl Iterator<Item = &str> {
        let inward = path.rsplit('/').take_while(|&part| part != "..");
        inward.filter(|part| !matches!(*part, "" | "."))
    }
    let mut pairs = parts(recorded).zip(parts(wanted)).peekable();
    pairs.peek().is_some() && pairs.all(|(left, right)| left == right)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_by_whole_parts_of_its_end() {
        let matches = |wanted| ends_alike("/home/me/src/net/io.c", split(wanted).0);
        assert_eq!(
            ["io.c:3", "./net/io.c:3:9", "../src/net/io.c:3"].map(matches),
            [true; 3]
        );
        assert_eq!(["o.c:3", "disk/io.c:3", ":3"].map(matches), [false; 3]);
        assert_eq!(split("a b.c:3:9"), ("a b.c", Some(3)));
    }
}
