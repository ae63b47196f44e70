//! The variables that bring the shim into the program and steer it.

use super::Options;
use crate::{shim, system};
use stackable_format::{plan, settings};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::parent_id;
use std::path::Path;
use std::{env, process};

const PRELOAD: &str = "LD_PRELOAD";

/// Sets every variable, and removes those left by an outer run or by the user. Without `shim`,
/// they have no effect until [`enter`].
pub fn prepare(run: &Options, shim: Option<&Path>, recording: &Path) {
    set_preload(shim);
    let flag = |on: bool| on.then(|| OsString::from("1"));
    let lines = |list: &[String]| (!list.is_empty()).then(|| list.join("\n").into());
    let variables = [
        (settings::OUTPUT, Some(recording.into())),
        (plan::VARIABLE, None),
        (settings::QUICK, flag(run.quick)),
        (settings::TRACE, flag(run.trace)),
        (settings::STRICT_NATIVE, flag(run.watching.strict_native)),
        (settings::NATIVE, lines(&run.watching.native)),
        (settings::ALLOCATOR, lines(&run.watching.allocator)),
        (
            settings::ONLY_CHILD_OF,
            run.no_children.then(|| process::id().to_string().into()),
        ),
    ];
    for (name, value) in variables {
        system::set_variable(name, value.as_deref());
    }
}

/// Completes the variables, in a process that is about to become the program.
pub fn enter(shim: &Path) {
    set_preload(Some(shim));
    if env::var_os(settings::ONLY_CHILD_OF).is_some() {
        system::set_variable(
            settings::ONLY_CHILD_OF,
            Some(parent_id().to_string().as_ref()),
        );
    }
}

fn set_preload(shim: Option<&Path>) {
    let libraries = preload(shim, &env::var_os(PRELOAD).unwrap_or_default());
    system::set_variable(PRELOAD, Some(&*libraries).filter(|it| !it.is_empty()));
}

/// The shim goes first, so that it sees the calls which a preloaded allocator then serves. An
/// outer run's shim is dropped: two would each translate the other.
fn preload(shim: Option<&Path>, existing: &OsStr) -> OsString {
    let is_shim = |entry: &[u8]| {
        let name = entry.rsplit(|&byte| byte == b'/').next();
        name.is_some_and(|name| name.starts_with(shim::NAME_PREFIX.as_bytes()))
    };
    let entries = existing.as_bytes().split(|byte| b" :".contains(byte));
    let mut libraries = Vec::from_iter(shim.map(|shim| shim.as_os_str().as_bytes()));
    libraries.extend(entries.filter(|entry| !entry.is_empty() && !is_shim(entry)));
    OsString::from_vec(libraries.join(&b':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_libraries_stay_and_another_shim_goes() {
        let with = |existing: &str| preload(Some(Path::new("/new.so")), OsStr::new(existing));
        assert_eq!(with(""), "/new.so");
        assert_eq!(
            with("a.so /x/libstackable_shim-1.so:b.so"),
            "/new.so:a.so:b.so"
        );
    }
}
