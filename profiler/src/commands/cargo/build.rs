//! The calls of Cargo.

use super::target::{Choice, Kind, Package, Verb};
use crate::failure::Failure;
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Message, Metadata, TargetKind};
use clap::Args;
use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::{self, Command, Output, Stdio};

/// They override the user's own runner. A program for musl cannot be profiled, and ours says so.
pub const RUNNERS: [&str; 2] = [
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUNNER",
];

#[derive(Debug, Args)]
#[group(id = "build")]
pub struct Options {
    /// Look for the target in this package of the workspace
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// Look in every package of the workspace
    #[arg(long, conflicts_with = "package")]
    workspace: bool,
    /// Build as this Cargo profile does, with debug information [default: release, or bench for a bench]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The same as --profile dev
    #[arg(long, conflicts_with = "profile")]
    dev: bool,
    /// The same as --profile release
    #[arg(short, long, conflicts_with_all = ["profile", "dev"])]
    release: bool,
    /// Turn these features on
    #[arg(short = 'F', long, short_alias = 'f', value_name = "FEATURES")]
    features: Vec<String>,
    /// Turn every feature on
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
    /// The Cargo.toml of the package or workspace
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Fail rather than change Cargo.lock
    #[arg(long)]
    locked: bool,
    /// Use no network
    #[arg(long)]
    offline: bool,
}

impl Options {
    /// The packages in which to look for a target.
    pub fn packages(&self) -> Result<Vec<Package>, Failure> {
        let output = output(
            self.cargo("metadata")
                .args(["--no-deps", "--format-version=1"]),
        )?;
        if !output.status.success() {
            return Err(Failure::new("Cargo could not read the package")
                .cure("Run this in its folder, or name its Cargo.toml with --manifest-path."));
        }
        let metadata: Metadata = serde_json::from_slice(&output.stdout).map_err(Failure::new)?;
        let mut members = metadata.workspace_packages();
        let names: Vec<_> = members.iter().map(|it| it.name.as_str()).collect();
        if let Some(stranger) = self.package.iter().find(|it| !names.contains(&it.as_str())) {
            return Err(
                Failure::new(format!("the workspace has no package named {stranger}"))
                    .cure(format!("Choose one of these: {}", names.join(", "))),
            );
        }
        if !self.package.is_empty() {
            members.retain(|it| self.package.contains(&it.name));
        } else if !self.workspace {
            members = metadata.workspace_default_packages();
        }
        Ok(members.into_iter().map(describe).collect())
    }

    fn cargo(&self, verb: &str) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.arg(verb);
        if let Some(path) = &self.manifest_path {
            cargo.arg("--manifest-path").arg(path);
        }
        cargo.args(self.locked.then_some("--locked"));
        cargo.args(self.offline.then_some("--offline"));
        cargo
    }

    fn profile(&self, verb: Verb) -> &str {
        match (&self.profile, verb) {
            (Some(profile), _) => profile,
            (None, Verb::Test) if self.dev => "test",
            _ if self.dev => "dev",
            (None, Verb::Bench) if !self.release => "bench",
            _ => "release",
        }
    }
}

fn describe(package: &cargo_metadata::Package) -> Package {
    let targets = package.targets.iter().filter_map(|target| {
        let kind = match target.kind.first()? {
            TargetKind::Bin => Kind::Binary,
            TargetKind::Example => Kind::Example,
            TargetKind::Test => Kind::Test,
            TargetKind::Bench => Kind::Bench,
            TargetKind::CustomBuild => return None,
            _ => Kind::Library,
        };
        Some((kind, target.name.clone()))
    });
    Package {
        name: package.name.to_string(),
        default_run: package.default_run.clone(),
        targets: targets.collect(),
    }
}

fn output(cargo: &mut Command) -> Result<Output, Failure> {
    cargo.stderr(Stdio::inherit()).output().map_err(|error| {
        Failure::new(format!("cannot start Cargo: {error}"))
            .cure("Install Rust, and add it to PATH.")
    })
}

/// One way to build some targets.
pub struct Build<'a> {
    options: &'a Options,
    verb: Verb,
    flags: Vec<String>,
}

impl<'a> Build<'a> {
    pub fn new(options: &'a Options, choice: &Choice) -> Build<'a> {
        let mut flags = choice.flags.clone();
        flags.extend(profile_flags(options.profile(choice.verb)));
        flags.extend(options.features.iter().map(|it| format!("--features={it}")));
        flags.extend(options.all_features.then(|| "--all-features".into()));
        flags.extend(
            options
                .no_default_features
                .then(|| "--no-default-features".into()),
        );
        Build {
            options,
            verb: choice.verb,
            flags,
        }
    }

    fn cargo(&self, words: &[&str]) -> Command {
        let mut cargo = self.options.cargo(words[0]);
        cargo.args(&words[1..]).args(&self.flags);
        cargo
    }

    /// Builds before any profile is touched. Warnings wait for the run, which repeats them.
    pub fn compile(&self) -> Result<(), Failure> {
        let mut cargo = self.cargo(match self.verb {
            Verb::Run => &["build"],
            Verb::Test => &["test", "--no-run"],
            Verb::Bench => &["bench", "--no-run"],
        });
        let output = output(cargo.arg("--message-format=json-diagnostic-rendered-ansi"))?;
        for message in Message::parse_stream(&output.stdout[..]).flatten() {
            if let Message::CompilerMessage(it) = message
                && matches!(
                    it.message.level,
                    DiagnosticLevel::Error | DiagnosticLevel::Ice
                )
            {
                let _ = write!(
                    anstream::stderr(),
                    "{}",
                    it.message.rendered.unwrap_or_default()
                );
            }
        }
        if !output.status.success() {
            return Err(Failure::new("the build failed, so nothing was run"));
        }
        Ok(())
    }

    /// The command that runs what was built, each program through this executable.
    pub fn runner(&self) -> Command {
        // Cargo splits the setting at spaces, which the executable's own path may hold.
        let runner = format!("/proc/{}/exe cargo --runner", process::id());
        let mut cargo = self.cargo(match self.verb {
            Verb::Run => &["run", "--quiet"],
            Verb::Test => &["test", "--no-fail-fast"],
            Verb::Bench => &["bench"],
        });
        cargo.envs(RUNNERS.map(|variable| (variable, &runner)));
        cargo
    }
}

/// A profile of its own leaves what the user ships, in `target/release`, as it is. The profiles
/// for development have debug information as a rule, so their builds are reused.
fn profile_flags(base: &str) -> Vec<String> {
    let mut settings = vec!["debug=true".to_owned(), "strip=false".to_owned()];
    let name = if matches!(base, "dev" | "test") {
        base.to_owned()
    } else {
        settings.push(format!("inherits={base:?}"));
        format!("stackable-{base}")
    };
    let settings = settings
        .iter()
        .map(|it| format!("--config=profile.{name}.{it}"));
    settings.chain([format!("--profile={name}")]).collect()
}
