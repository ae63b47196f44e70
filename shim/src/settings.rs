//! What the user asked for, read once from the environment.

use crate::modules::file_name;
use glob::Pattern;
use stackable_format::settings as names;
use std::sync::OnceLock;

#[derive(Default)]
pub struct Settings {
    pub output: Vec<u8>,
    pub plan: Vec<u8>,
    pub quick: bool,
    pub strict_native: bool,
    pub trace: bool,
    pub only_child_of: Option<u32>,
    pub allocators: Vec<String>,
    native: Vec<Pattern>,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// The settings; the defaults before [`Settings::install`].
pub fn settings() -> &'static Settings {
    SETTINGS.get_or_init(Settings::default)
}

impl Settings {
    /// Reads `NAME=value` entries.
    pub fn parse<'a>(environment: impl Iterator<Item = &'a [u8]>) -> Settings {
        let mut settings = Settings::default();
        for entry in environment {
            let mut parts = entry.splitn(2, |&byte| byte == b'=');
            let (Some(name), Some(value)) = (parts.next(), parts.next()) else {
                continue;
            };
            let text = || String::from_utf8_lossy(value);
            match str::from_utf8(name) {
                Ok(names::OUTPUT) => settings.output = value.to_vec(),
                Ok(stackable_format::plan::VARIABLE) => settings.plan = value.to_vec(),
                Ok(names::QUICK) => settings.quick = value == b"1",
                Ok(names::TRACE) => settings.trace = value == b"1",
                Ok(names::STRICT_NATIVE) => settings.strict_native = value == b"1",
                Ok(names::ONLY_CHILD_OF) => settings.only_child_of = text().parse().ok(),
                Ok(names::NATIVE) => {
                    settings.native = text().lines().flat_map(Pattern::new).collect()
                }
                Ok(names::ALLOCATOR) => {
                    let text = text();
                    let lines = text.lines().filter(|line| !line.trim().is_empty());
                    settings.allocators = lines.map(String::from).collect()
                }
                _ => {}
            }
        }
        settings
    }

    pub fn install(self) -> &'static Settings {
        SETTINGS.get_or_init(|| self)
    }

    /// Whether the user named the module at `path` as native.
    pub fn names_native(&self, path: &[u8]) -> bool {
        let [name, path] = [file_name(path), path].map(String::from_utf8_lossy);
        self.native
            .iter()
            .any(|glob| glob.matches(&name) || glob.matches(&path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_the_file_name_or_the_path() {
        let entries = [
            "HOME=/",
            "STACKABLE_NATIVE=libz.so*\n/opt/*",
            "STACKABLE_OUTPUT=a=b",
        ];
        let settings = Settings::parse(entries.iter().map(|entry| entry.as_bytes()));
        assert_eq!(settings.output, b"a=b");
        assert!(settings.names_native(b"/lib/libz.so.1"));
        assert!(settings.names_native(b"/opt/x/liby.so"));
        assert!(!settings.names_native(b"/lib/libzstd.so.1"));
    }
}
