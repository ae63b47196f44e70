//! How an allocator's functions are described: by `--allocator`, and in the shim's own catalogue.
//!
//! ```text
//! alloc=arena_alloc|arena_calloc(pool,size) free=arena_free(pool,block) reset=arena_reset(pool)
//! ```

use core::fmt;

/// The integer arguments that are passed in registers.
pub const MOST_ARGUMENTS: usize = 6;

/// What a function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// It returns a new block.
    Alloc,
    /// It returns a block that continues the one given.
    Realloc,
    /// It ends one block.
    Free,
    /// It ends every block of a pool.
    Reset,
}

/// The position of each argument that matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    /// The size in bytes.
    pub size: Option<u8>,
    /// What the size is multiplied by.
    pub count: Option<u8>,
    /// The block that is freed or continued.
    pub block: Option<u8>,
    /// The pool.
    pub pool: Option<u8>,
    /// Where the new block's address is stored, if it is not returned.
    pub out: Option<u8>,
    /// The size of every block, if no argument gives it.
    pub fixed_size: Option<usize>,
}

/// Functions that do the same, with the same arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature<'a> {
    symbols: &'a str,
    /// What they take.
    pub arguments: Arguments,
}

/// What is wrong with a description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault<'a> {
    /// This part is not `VERB=SYMBOL(ARGUMENTS)`.
    Shape(&'a str),
    /// No verb is called so.
    Verb(&'a str),
    /// No argument is called so, or it is given twice.
    Argument(&'a str),
    /// An argument of this part lies beyond [`MOST_ARGUMENTS`].
    TooMany(&'a str),
    /// This part lacks that argument.
    Lacks(&'a str, &'static str),
    /// Nothing allocates.
    NoAlloc,
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Shape(part) => write!(to, "`{part}` is not like alloc=arena_alloc(pool,size)"),
            Fault::Verb(verb) => write!(to, "`{verb}` is not alloc, realloc, free or reset"),
            Fault::Argument(name) => write!(
                to,
                "`{name}` is repeated, or is not size, count, block, pool, out, size=BYTES or _"
            ),
            Fault::TooMany(part) => write!(to, "`{part}` names an argument after the sixth"),
            Fault::Lacks(part, name) => {
                write!(to, "`{part}` must say which argument is the {name}")
            }
            Fault::NoAlloc => write!(to, "it has no alloc=SYMBOL"),
        }
    }
}

impl<'a> Signature<'a> {
    /// Reads `SYMBOL|SYMBOL(ARGUMENTS)`. Without parentheses the arguments are `usual`.
    pub fn parse(text: &'a str, usual: &'static str) -> Result<Signature<'a>, Fault<'a>> {
        let (symbols, list) = match text.split_once('(') {
            Some((symbols, rest)) => (symbols, rest.strip_suffix(')').ok_or(Fault::Shape(text))?),
            None => (text, usual),
        };
        if (symbols.split('|')).any(|symbol| symbol.is_empty() || symbol.contains([')', '='])) {
            return Err(Fault::Shape(text));
        }
        let (mut arguments, mut position) = (Arguments::default(), 0);
        for name in list.split(',').map(str::trim).filter(|_| !list.is_empty()) {
            if let Some(bytes) = name.strip_prefix("size=") {
                let bytes = bytes.parse().ok().filter(|&bytes| bytes > 0);
                arguments.fixed_size = Some(bytes.ok_or(Fault::Argument(name))?);
                continue;
            }
            position += 1;
            let field = match name {
                "_" => continue,
                "size" => &mut arguments.size,
                "count" => &mut arguments.count,
                "block" => &mut arguments.block,
                "pool" => &mut arguments.pool,
                "out" => &mut arguments.out,
                _ => return Err(Fault::Argument(name)),
            };
            if position > MOST_ARGUMENTS {
                return Err(Fault::TooMany(text));
            }
            if field.replace(position as u8 - 1).is_some() {
                return Err(Fault::Argument(name));
            }
        }
        Ok(Signature { symbols, arguments })
    }

    /// The names of the functions.
    pub fn symbols(self) -> impl Iterator<Item = &'a str> {
        self.symbols.split('|')
    }
}

/// Cuts a description at the spaces and commas that are outside parentheses.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let separates = move |character: char| {
        inside = character == '(' || inside && character != ')';
        !inside && (character == ',' || character.is_whitespace())
    };
    text.split(separates).filter(|part| !part.is_empty())
}

fn function(part: &str) -> Result<(Verb, Signature<'_>), Fault<'_>> {
    let (verb, rest) = part.split_once('=').ok_or(Fault::Shape(part))?;
    let (verb, usual) = match verb {
        "alloc" => (Verb::Alloc, "size"),
        "realloc" => (Verb::Realloc, "block,size"),
        "free" => (Verb::Free, "block"),
        "reset" => (Verb::Reset, "pool"),
        _ => return Err(Fault::Verb(verb)),
    };
    let signature = Signature::parse(rest, usual)?;
    let given = signature.arguments;
    let has_size = given.size.is_some() || given.fixed_size.is_some();
    match verb {
        Verb::Alloc | Verb::Realloc if !has_size => Err(Fault::Lacks(part, "size")),
        Verb::Realloc | Verb::Free if given.block.is_none() => Err(Fault::Lacks(part, "block")),
        _ => Ok((verb, signature)),
    }
}

/// The functions of one allocator, if all of its description is sound.
pub fn parse(text: &str) -> Result<impl Iterator<Item = (Verb, Signature<'_>)>, Fault<'_>> {
    parts(text).try_for_each(|part| function(part).map(drop))?;
    let all = || parts(text).filter_map(|part| Some((part, function(part).ok()?)));
    let with = |wanted| all().filter(move |(_, (verb, _))| *verb == wanted);
    with(Verb::Alloc).next().ok_or(Fault::NoAlloc)?;
    // A reset of one pool must know each object's.
    if with(Verb::Reset).any(|(_, (_, reset))| reset.arguments.pool.is_some())
        && let Some((part, _)) = with(Verb::Alloc).find(|(_, (_, it))| it.arguments.pool.is_none())
    {
        return Err(Fault::Lacks(part, "pool, unless the reset is NAME()"));
    }
    Ok(all().map(|(_, function)| function))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_numbered_and_have_defaults() {
        let text = "alloc=get|Pool::take(pool, _, count,size=24),free=put reset=clear";
        let mut functions = parse(text).unwrap();
        let (verb, alloc) = functions.next().unwrap();
        assert!(verb == Verb::Alloc && alloc.symbols().eq(["get", "Pool::take"]));
        let wanted = Arguments {
            pool: Some(0),
            count: Some(2),
            fixed_size: Some(24),
            ..Arguments::default()
        };
        assert_eq!(alloc.arguments, wanted);
        assert_eq!(functions.next().unwrap().1.arguments.block, Some(0));
        assert_eq!(functions.next().unwrap().1.arguments.pool, Some(0));
    }

    #[test]
    fn each_fault_names_its_part() {
        let seventh = "f(_,_,_,_,_,_,size)";
        for (text, fault) in [
            ("", Fault::NoAlloc),
            ("free=f", Fault::NoAlloc),
            ("get", Fault::Shape("get")),
            ("alloc=f(size", Fault::Shape("f(size")),
            ("alloc=f|", Fault::Shape("f|")),
            ("make=f", Fault::Verb("make")),
            ("alloc=f(bytes)", Fault::Argument("bytes")),
            ("alloc=f(size,size)", Fault::Argument("size")),
            ("alloc=f(size=0)", Fault::Argument("size=0")),
            ("alloc=f(_,_,_,_,_,_,size)", Fault::TooMany(seventh)),
            ("alloc=f(pool)", Fault::Lacks("alloc=f(pool)", "size")),
            ("alloc=f free=g()", Fault::Lacks("free=g()", "block")),
        ] {
            assert_eq!(parse(text).err(), Some(fault), "{text}");
        }
        let unknown_pool = parse("alloc=f reset=g").err();
        assert!(matches!(unknown_pool, Some(Fault::Lacks("alloc=f", _))));
        assert!(parse("alloc=f reset=g()").is_ok());
    }
}
