//! How many integer and pointer arguments a `printf` format takes.

/// None if the format numbers its arguments.
pub fn integer_arguments(format: &[u8]) -> Option<usize> {
    let (mut count, mut in_conversion) = (0, false);
    for &byte in format {
        match byte {
            b'%' => in_conversion = !in_conversion,
            _ if !in_conversion => {}
            b'$' => return None,
            b'*' => count += 1,
            b'h' | b'l' | b'L' | b'q' | b'j' | b'z' | b'Z' | b't' | b'I' => {}
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'm' => in_conversion = false,
            _ if byte.is_ascii_alphabetic() => (count, in_conversion) = (count + 1, false),
            _ => {}
        }
    }
    Some(count)
}

#[cfg(test)]
mod tests {
    #[test]
    fn floats_and_escapes_take_no_integer_register() {
        let counts = ["100%% done", "%-8.3lf %s", "%*.*s %zu", "%2$s %1$s"]
            .map(|format| super::integer_arguments(format.as_bytes()));
        assert_eq!(counts, [Some(0), Some(1), Some(4), None]);
    }
}
