//! Builds the shim, so that the command can carry it inside.

use std::env;
use std::error::Error;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Settings meant for the command. Coverage, sanitizers or `target-cpu` must not reach code that
/// runs inside other programs, and under `cargo clippy` the wrapper would lint instead of build.
const NOT_FOR_THE_SHIM: [&str; 4] = [
    "RUSTC_WORKSPACE_WRAPPER",
    "RUSTFLAGS",
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_BUILD_BUILD_DIR",
];
const TARGET: &str = "x86_64-unknown-linux-gnu";

fn main() -> Result<(), Box<dyn Error>> {
    if env::var("TARGET")? != TARGET {
        return Err(format!("stackable works only on {TARGET}").into());
    }
    let workspace = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    for input in ["shim", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target_folder = target_folder(&out);
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir(workspace)
        .args(["build", "--locked", "--package", "stackable-shim"])
        .args(["--profile", "shim", "--target", TARGET, "--target-dir"])
        .arg(&target_folder);
    for variable in NOT_FOR_THE_SHIM {
        cargo.env_remove(variable);
    }
    // Setting any flag also keeps out those of Cargo's configuration. Exceptions pass through the
    // shim's frames, which before Rust 1.92 had no unwind tables where panics abort.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Cforce-unwind-tables=yes");
    if !cargo.status()?.success() {
        return Err("the shim did not build".into());
    }

    let library = fs::read(target_folder.join(TARGET).join("shim/libstackable_shim.so"))?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&library);
    println!("cargo::rustc-env=SHIM_HASH={:016x}", hasher.finish());
    Ok(fs::write(out.join("shim.so"), library)?)
}

/// The nested build needs a target folder of its own, since the outer one is locked. Where `out`
/// is the usual `TARGET/PROFILE/build/PACKAGE/out`, checks, tests and releases share one.
fn target_folder(out: &Path) -> PathBuf {
    let ancestors: Vec<&Path> = out.ancestors().collect();
    match ancestors[..] {
        [_, _, build, _, target, ..] if build.ends_with("build") => target.join("carried-shim"),
        _ => out.join("carried-shim"),
    }
}
