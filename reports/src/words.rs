//! How names and numbers are spelt.

use crate::Verdict;

/// Text that cannot steer a terminal, reorder its neighbours or break an XML file: such
/// characters are spelt as escapes.
pub fn printable(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for character in text.chars() {
        let steers = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}'
        );
        if steers || character.is_control() {
            result.extend(character.escape_default());
        } else {
            result.push(character);
        }
    }
    result
}

/// A path as it would be pasted into a shell.
pub fn shell_word(path: &str) -> String {
    if path
        .chars()
        .all(|each| each.is_alphanumeric() || "/._-+".contains(each))
    {
        path.to_owned()
    } else {
        format!("'{}'", path.replace('\'', r"'\''"))
    }
}

/// A function by its type or module and its own name, for where room is short:
/// `<a::b::Tree as core::clone::Clone>::clone` is `Tree::clone`.
pub fn short_name(name: &str) -> String {
    let last = |path: &str| path.rsplit("::").next().unwrap_or(path).to_owned();
    let (function, closures) = name.split_at(name.find("::{").unwrap_or(name.len()));
    let Some((path, method)) = function.rsplit_once("::") else {
        return name.into();
    };
    // `<Type as Trait>` and `<impl Trait for Type>` go by the type, unless that is a parameter.
    let kind = match path.strip_suffix('>').and_then(|it| it.rsplit_once('<')) {
        Some((_, inner)) => {
            let inner = inner.trim_start_matches("impl ");
            let for_type = inner.split_once(" for ").map(|(bound, kind)| (kind, bound));
            match inner.split_once(" as ").or(for_type) {
                Some((kind, bound)) => last(if kind.len() == 1 { bound } else { kind }),
                None => last(inner),
            }
        }
        None => last(path),
    };
    format!("{kind}::{method}{closures}")
}

/// `1,234,567`.
pub fn number(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// `1 site` or `2 sites`.
pub fn counted(value: u64, one: &str, many: &str) -> String {
    format!("{} {}", number(value), if value == 1 { one } else { many })
}

/// `640 B` or `6.3 KiB`.
pub fn bytes(value: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match value.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{value} B"),
        power => format!(
            "{:.1} {}",
            value as f64 / 1024u64.pow(power) as f64,
            UNITS[power as usize]
        ),
    }
}

/// `3 ms` or `1.5 s`, to two digits at most, as befits an estimate.
pub fn seconds(value: f64) -> String {
    let (value, unit) = match value {
        ..0.000_95 => return "<1 ms".into(),
        ..0.95 => (value * 1e3, "ms"),
        ..9.95 => return format!("{value:.1} s"),
        _ => (value, "s"),
    };
    let step = 10_f64.powi((value.log10() as i32 - 1).max(0));
    format!("{} {unit}", number(((value / step).round() * step) as u64))
}

/// `12.3%`. Only all rounds to 100, and only none to 0.
pub fn percent(value: f64) -> String {
    match value {
        _ if value > 0.0 && value < 0.05 => "<0.1%".into(),
        _ if (99.9..100.0).contains(&value) => "99.9%".into(),
        _ => format!("{value:.1}%"),
    }
}

/// A verdict in a word or two.
pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Conservative => "conservative",
        Verdict::Optimistic => "optimistic",
        Verdict::NotStackable => "not stackable",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_easily() {
        assert_eq!(
            [0, 999, 1000, 12_005_067].map(number),
            ["0", "999", "1,000", "12,005,067"]
        );
        assert_eq!(
            [0, 1023, 1024, 3 << 29, u64::MAX].map(bytes),
            ["0 B", "1023 B", "1.0 KiB", "1.5 GiB", "16.0 EiB"]
        );
        assert_eq!(
            [0.0, 0.003_4, 0.123, 1.26, 1234.0].map(seconds),
            ["<1 ms", "3 ms", "120 ms", "1.3 s", "1,200 s"]
        );
        assert_eq!(
            [0.0, 0.01, 99.99, 100.0].map(percent),
            ["0.0%", "<0.1%", "99.9%", "100.0%"]
        );
    }

    #[test]
    fn short_names_keep_the_type_and_any_closure() {
        assert_eq!(
            [
                "main",
                "<a::Tree as core::clone::Clone>::clone",
                "a::b::parse::{{closure}}"
            ]
            .map(short_name),
            ["main", "Tree::clone", "b::parse::{{closure}}"]
        );
    }

    #[test]
    fn only_steering_characters_are_escaped() {
        assert_eq!(
            printable("größe\x1b[2J\n\u{9b}\u{202e}\\"),
            r"größe\u{1b}[2J\n\u{9b}\u{202e}\"
        );
    }
}
