//! Turns symbols into the short names that reports show.

use cpp_demangle::{DemangleOptions, Symbol};

/// The parts of a C++ name that reports leave out.
const NOISE: [&str; 3] = ["(anonymous namespace)::", "[abi:cxx11]", "__cxx11::"];

/// A C, C++ or Rust function's name, without parameters, generic arguments, hash or the suffix of
/// a compiler's clone. All instances of a generic function share their source lines, and so a name.
pub fn demangle(symbol: &str) -> String {
    if let Ok(name) = rustc_demangle::try_demangle(symbol)
        && (symbol.starts_with("_R") || symbol.contains("17h"))
    {
        let name = without_arguments(&format!("{name:#}"));
        return name.split('.').next().unwrap_or_default().to_owned();
    }
    let base = symbol
        .split(['.', '@'])
        .next()
        .filter(|base| !base.is_empty())
        .unwrap_or(symbol);
    let cpp = base
        .starts_with("_Z")
        .then(|| cpp_name(base).or_else(|| cpp_template_name(base)));
    match cpp.flatten() {
        Some(name) => NOISE.iter().fold(without_arguments(&name), |name, noise| {
            if name.contains(noise) {
                name.replace(noise, "")
            } else {
                name
            }
        }),
        // DWARF gives a function without linkage its plain name, with any generic arguments.
        None if symbol.contains('<') => without_arguments(symbol),
        None => base.to_owned(),
    }
}

fn cpp_name(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_params().no_return_type();
    Symbol::new(symbol).ok()?.demangle(&options).ok()
}

/// What defeats the demangler is an expression in a template's arguments or signature, and reports
/// show neither. So this cuts the symbol at an `I`, which opens arguments, as late as it can.
fn cpp_template_name(symbol: &str) -> Option<String> {
    const MOST_CUTS: usize = 32;
    let end = if symbol.starts_with("_ZN") { "E" } else { "" };
    let cuts: Vec<_> = symbol.match_indices('I').take(MOST_CUTS).collect();
    (cuts.iter().rev()).find_map(|&(at, _)| cpp_name(&format!("{}{end}", &symbol[..at])))
}

/// The function's own name, without its path.
pub fn last_segment(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

/// Drops each `<...>` that follows a name. Rust's `<T as Trait>` follows none, and stays.
fn without_arguments(name: &str) -> String {
    if !name.contains('<') {
        return name.into();
    }
    let mut short = String::with_capacity(name.len());
    let mut depth = 0;
    let mut previous = ' ';
    for (at, letter) in name.char_indices() {
        let (before, after) = (&name[..at], &name[at + letter.len_utf8()..]);
        // Whether the letter is part of an operator's name.
        let continues = |starts: &[&str]| {
            let mut rests = starts.iter().filter_map(|start| before.strip_suffix(start));
            rests.any(|rest| rest.ends_with("operator"))
        };
        match letter {
            '<' if continues(&["", "<"]) => short.extend((depth == 0).then_some(letter)),
            '<' if depth > 0 => depth += 1,
            '<' if previous == ':' && !after.starts_with("impl ") => {
                short.truncate(short.trim_end_matches(':').len());
                depth = 1;
            }
            '<' if previous.is_alphanumeric() || "_])".contains(previous) => depth = 1,
            '<' if before.contains("operator") => {
                short.truncate(short.trim_end().len());
                depth = 1;
            }
            '>' if depth > 0 && previous != '-' && !continues(&["", ">", "<="]) => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
        previous = letter;
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_all_but_their_path() {
        for (symbol, name) in [
            ("parse.constprop.0", "parse"),
            ("_Znwm", "operator new"),
            ("_ZN12_GLOBAL__N_14workEi", "work"),
            ("_Z8make_rowv.cold", "make_row"),
            (
                "_ZNSt6vectorIiSaIiEE9push_backERKi",
                "std::vector::push_back",
            ),
            ("_ZNSolsEi", "std::ostream::operator<<"),
            ("_Z4nameB5cxx11v", "name"),
            ("_ZStplIcEvT_", "std::operator+"),
            ("_ZStlsIcEvT_", "std::operator<<"),
            (
                "_ZSt11make_sharedI4NodeJEESt10shared_ptrINSt9enable_ifIXntsrSt8is_arrayIT_E5valueES4_E4typeEEDpOT0_",
                "std::make_shared",
            ),
            ("fill<std::pair<int, int> >", "fill"),
            (
                "_ZN4demo9local_vec17h0123456789abcdefE.llvm.42",
                "demo::local_vec",
            ),
            ("_RINvNtCs1234_4core3mem4dropmEB4_", "core::mem::drop"),
            (
                "_ZN60_$LT$alloc..vec..Vec$LT$T$GT$$u20$as$u20$core..ops..Drop$GT$4drop17h0123456789abcdefE",
                "<alloc::vec::Vec as core::ops::Drop>::drop",
            ),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}
