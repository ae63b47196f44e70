//! Reads the numbers that options take.

use stackable_reports::simulate::Size;

const MOST_BYTES: f64 = (1u64 << 50) as f64;

/// `640`, `64K`, `1.5M`, `2GiB` and the like. Units are powers of 1024.
pub fn bytes(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(1),
        "m" | "mb" | "mib" => Some(2),
        "g" | "gb" | "gib" => Some(3),
        "t" | "tb" | "tib" => Some(4),
        _ => None,
    };
    (number.trim().parse::<f64>().ok().zip(power))
        .map(|(number, power)| number * 1024f64.powi(power))
        .filter(|bytes| (0.0..=MOST_BYTES).contains(bytes))
        .map(|bytes| bytes as u64)
        .ok_or("give a size such as 4096, 64K or 1.5M, up to 1024T".into())
}

pub fn some_bytes(text: &str) -> Result<u64, String> {
    Some(bytes(text)?)
        .filter(|&it| it > 0)
        .ok_or("give a size above 0".into())
}

/// Bytes, or a multiple such as `2.5x`.
pub fn heap(text: &str) -> Result<Size, String> {
    let size = match text.strip_suffix(['x', 'X']) {
        Some(ratio) => positive(ratio).map(Size::TimesLive),
        None => some_bytes(text).map(Size::Bytes),
    };
    size.or(Err(
        "give a size such as 64M, or a multiple of the live bytes such as 2.5x".into(),
    ))
}

fn number(text: &str, fits: fn(&f64) -> bool, wanted: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|it: &f64| it.is_finite());
    number.filter(fits).ok_or(format!("give a number {wanted}"))
}

pub fn positive(text: &str) -> Result<f64, String> {
    number(text, |&it| it > 0.0, "above 0")
}

pub fn at_least_one(text: &str) -> Result<f64, String> {
    number(text, |&it| it >= 1.0, "of at least 1")
}

pub fn share(text: &str) -> Result<f64, String> {
    number(text, |&it| it > 0.0 && it <= 1.0, "above 0 and at most 1")
}

/// The steps of each generation.
#[derive(Clone, Debug)]
pub struct Steps(pub Vec<u8>);

impl std::fmt::Display for Steps {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&Vec::from_iter(self.0.iter().map(u8::to_string)).join(","))
    }
}

pub fn steps(text: &str) -> Result<Steps, String> {
    let count = |word: &str| word.trim().parse().ok().filter(|&it| it > 0);
    let steps: Option<Vec<u8>> = text.split(',').map(count).collect();
    (steps.filter(|it| it != &[1]).map(Steps)).ok_or(
        "give 1 to 255 steps for each generation, and at least two in all, as in 2,2,1".into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let sizes = ["640", "64k", "1.5M", "2 GiB", "3KB"].map(|it| bytes(it).unwrap());
        assert_eq!(sizes, [640, 64 << 10, 3 << 19, 2 << 30, 3 << 10]);
        assert_eq!(heap("2.5x"), Ok(Size::TimesLive(2.5)));
        for bad in ["", "x", "0", "0x", "-1M", "M", "3Q", "infx", "NaN", "9999T"] {
            assert!(heap(bad).is_err(), "{bad}");
        }
        for bad in ["", "1", "2,0", "2,,1", "256"] {
            assert!(steps(bad).is_err(), "{bad}");
        }
    }
}
