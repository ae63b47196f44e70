//! The variables that bring the shim into the program and steer it.

use crate::commands::run::Arguments as Run;
use crate::{shim, system};
use stackable_format::settings;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::{env, process};

const PRELOAD: &str = "LD_PRELOAD";

/// Sets every variable, and removes those left by an outer run or by the user.
pub fn prepare(run: &Run, shim: &Path, recording: &Path) {
    let flag = |on: bool| on.then(|| OsString::from("1"));
    let variables = [
        (
            PRELOAD,
            Some(preload(shim, &env::var_os(PRELOAD).unwrap_or_default())),
        ),
        (settings::OUTPUT, Some(recording.into())),
        (settings::QUICK, flag(run.quick)),
        (settings::STRICT_NATIVE, flag(run.strict_native)),
        (
            settings::NATIVE,
            (!run.native.is_empty()).then(|| run.native.join("\n").into()),
        ),
        (
            settings::ONLY_CHILD_OF,
            run.no_children.then(|| process::id().to_string().into()),
        ),
    ];
    for (name, value) in variables {
        system::set_variable(name, value.as_deref());
    }
}

/// The shim goes first, so that it sees the calls which a preloaded allocator then serves. An
/// outer run's shim is dropped: two would each translate the other.
fn preload(shim: &Path, existing: &OsStr) -> OsString {
    let is_shim = |entry: &[u8]| {
        let name = entry.rsplit(|&byte| byte == b'/').next();
        name.is_some_and(|name| name.starts_with(shim::NAME_PREFIX.as_bytes()))
    };
    let entries = existing.as_bytes().split(|byte| b" :".contains(byte));
    let mut libraries = vec![shim.as_os_str().as_bytes()];
    libraries.extend(entries.filter(|entry| !entry.is_empty() && !is_shim(entry)));
    OsString::from_vec(libraries.join(&b':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_libraries_stay_and_another_shim_goes() {
        let with = |existing: &str| preload(Path::new("/new.so"), OsStr::new(existing));
        assert_eq!(with(""), "/new.so");
        assert_eq!(
            with("a.so /x/libstackable_shim-1.so:b.so"),
            "/new.so:a.so:b.so"
        );
    }
}
