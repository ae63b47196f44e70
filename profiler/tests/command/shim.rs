//! The shim that the command carries.

use crate::support::Scratch;
use crate::{assert_profiled, subject};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// Where the shim goes when the cache is this folder of `scratch`.
fn unpacked(scratch: &Scratch, cache: &str) -> PathBuf {
    fs::set_permissions(scratch.path(""), Permissions::from_mode(0o755)).unwrap();
    let script = format!("XDG_CACHE_HOME=\"$PWD/{cache}\" \"$STACKABLE\" shim");
    scratch.sh(&script).success().text().trim_end().into()
}

#[test]
fn it_can_be_preloaded_by_hand() {
    let scratch = subject();
    scratch
        .sh("LD_PRELOAD=$(\"$STACKABLE\" shim) STACKABLE_OUTPUT=$PWD/out ./subject")
        .success();
    assert_profiled(&scratch, "out");
}

#[test]
fn a_copy_of_the_command_needs_no_home_and_little_address_space() {
    let scratch = subject();
    scratch.sh("cp \"$STACKABLE\" copy").success();
    for setting in [
        "env -i",
        "HOME=/proc",
        "HOME=/absent TMPDIR=/absent",
        "ulimit -v 400000;",
    ] {
        scratch
            .sh(&format!("{setting} ./copy run -o out ./subject"))
            .success();
        assert_profiled(&scratch, "out");
    }
}

#[test]
fn a_damaged_copy_is_replaced() {
    let scratch = Scratch::default();
    let path = unpacked(&scratch, "cache");
    assert!(
        path.starts_with(scratch.path("cache").canonicalize().unwrap()),
        "{}",
        path.display()
    );
    let intact = fs::read(&path).unwrap();
    fs::write(&path, vec![0; intact.len()]).unwrap();
    assert_eq!(unpacked(&scratch, "cache"), path);
    assert!(fs::read(&path).unwrap() == intact);
}

#[test]
fn folders_that_others_can_write_or_the_loader_cannot_name_are_passed_over() {
    let scratch = Scratch::default();
    scratch.sh("mkdir -p open sticky/stackable 'a b' a:b && chmod 777 open && chmod 1777 sticky/stackable").success();
    for cache in ["open", "sticky", "a b", "a:b"] {
        let path = unpacked(&scratch, cache);
        assert!(
            path.is_file() && !path.starts_with(scratch.path(cache)),
            "{}",
            path.display()
        );
    }
}

#[test]
fn an_existing_preload_stays() {
    let scratch = subject();
    let source = r#"int puts(const char *); __attribute__((constructor)) void greet(void) { puts("loaded"); }"#;
    scratch
        .sh(&format!(
            "echo '{source}' | gcc -fPIC -shared -o greet.so -x c -"
        ))
        .success();
    let outcome = scratch
        .sh("LD_PRELOAD=$PWD/greet.so \"$STACKABLE\" run -o out ./subject")
        .success();
    assert!(outcome.text().starts_with("loaded\n"), "{}", outcome.text());
    assert_profiled(&scratch, "out");
}

/// Boehm's collector scans every module's data as roots, and sizes its heap by them.
#[test]
fn it_has_little_static_data() {
    use object::{Object, ObjectSection, SectionKind};
    let scratch = Scratch::default();
    let file = fs::read(unpacked(&scratch, "cache")).unwrap();
    let shim = object::File::parse(&*file).unwrap();
    let data = shim.sections().filter(|section| {
        [SectionKind::Data, SectionKind::UninitializedData].contains(&section.kind())
    });
    let bytes: u64 = data.map(|section| section.size()).sum();
    assert!((1..256 << 10).contains(&bytes), "{bytes}");
}
