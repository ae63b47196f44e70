//! Paths as the URIs that code scanning matches with a repository's files.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// The customary name of the root in a log.
const BASE: &str = "%SRCROOT%";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

/// The folder to which a log's paths are relative: the top of the repository.
#[derive(Debug)]
pub struct Root(PathBuf);

impl Root {
    /// The folder need not exist, since the program may have been built on another machine.
    pub fn new(folder: &Path) -> io::Result<Root> {
        Ok(Root(resolved(&std::path::absolute(folder)?)))
    }

    /// Whether a file is in the folder or below it.
    pub fn holds(&self, file: &str) -> bool {
        self.locate(file).is_relative()
    }

    /// A relative path was made so at build time, as by `-ffile-prefix-map=$PWD=.`.
    fn locate(&self, file: &str) -> PathBuf {
        let path = resolved(&self.0.join(file));
        path.strip_prefix(&self.0).unwrap_or(&path).into()
    }

    /// An `artifactLocation`.
    pub(super) fn artifact(&self, file: &str) -> Value {
        match self.locate(file) {
            path if path.is_relative() => json!({ "uri": uri(&path), "uriBaseId": BASE }),
            path => json!({ "uri": uri(&path) }),
        }
    }

    /// A run's `originalUriBaseIds`. Joining nothing leaves the final `/` that a base must have.
    pub(super) fn bases(&self) -> Value {
        json!({ BASE: { "uri": uri(&self.0.join("")) } })
    }
}

/// Code scanning follows no symbolic link. Of a file that is not here, only the dots can be resolved.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let mut result = PathBuf::new();
        for component in path.components() {
            match component {
                Component::ParentDir => _ = result.pop(),
                _ => result.push(component),
            }
        }
        result
    })
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    let path = percent_encode(path.as_os_str().as_bytes(), ESCAPED);
    format!("{scheme}{path}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_below_the_root_are_relative() {
        let root = Root::new(Path::new("/no/such/app/")).unwrap();
        for (file, uri) in [
            ("/no/such/app/build/../src/a b#ü.c", "src/a%20b%23%C3%BC.c"),
            ("./src/a:b.c", "src/a%3Ab.c"),
            ("../lib/b.c", "file:///no/such/lib/b.c"),
            ("/no/such/apple/c.c", "file:///no/such/apple/c.c"),
        ] {
            assert_eq!(root.artifact(file)["uri"], uri);
            assert_eq!(root.holds(file), !uri.starts_with("file:"));
        }
        assert_eq!(root.bases()[BASE]["uri"], "file:///no/such/app/");
    }
}
