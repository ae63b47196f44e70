//! Functions, inlined calls and lines from DWARF.

use super::{Constants, DebugSections, elements, results};
use addr2line::{Context, LookupContinuation, LookupResult};
use gimli::{AttributeValue, DwoId, EndianSlice, LittleEndian, Unit, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// A module's debug information. Each unit is parsed when an address first needs it.
pub struct DebugInfo<'a> {
    context: Context<Bytes<'a>>,
    sections: &'a DebugSections,
    /// What is left in the module of each unit that was split off, once one is needed.
    skeletons: OnceCell<FxHashMap<DwoId, Unit<Bytes<'a>>>>,
}

/// A function or an inlined call, at some address.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceCall<'a> {
    /// Tells it from other inlined calls of the function, within one machine function.
    pub entry: Option<UnitOffset>,
    /// Mangled.
    pub name: Option<Cow<'a, str>>,
    pub file: Option<Cow<'a, str>>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(sections: &'a DebugSections) -> Option<DebugInfo<'a>> {
        Some(DebugInfo {
            context: Context::from_dwarf(sections.dwarf()).ok()?,
            sections,
            skeletons: OnceCell::new(),
        })
    }

    /// The machine function at `address`, then the calls inlined there from the outermost in.
    pub fn calls(&self, address: u64) -> Result<Vec<SourceCall<'_>>, gimli::Error> {
        let mut frames = self.complete(self.context.find_frames(address))?;
        let mut calls = Vec::new();
        while let Some(frame) = frames.next()? {
            let location = frame.location.as_ref();
            let mut call = SourceCall {
                entry: frame.dw_die_offset,
                name: frame
                    .function
                    .map(|function| function.name.to_string_lossy()),
                file: location
                    .and_then(|location| location.file)
                    .map(Cow::Borrowed),
                line: location.and_then(|location| location.line),
                column: location.and_then(|location| location.column),
            };
            // Code merged from several lines has none, and its file may be a neighbour's.
            if call.line.is_none()
                && let Some((file, line)) = call.entry.and_then(|at| self.declaration(address, at))
            {
                (call.file, call.line) = (Some(file.into()), line);
            }
            calls.push(call);
        }
        // Lines whose `.dwo` file is missing would be taken for the machine function's own.
        if calls.iter().all(|call| call.entry.is_none())
            && self.unit(address).is_some_and(|unit| unit.dwo_id.is_some())
        {
            return Err(gimli::Error::MissingUnitDie);
        }
        calls.reverse();
        Ok(calls)
    }

    /// The code of a function or inlined call, in order. `address` is any address in it.
    pub fn ranges(&self, address: u64, entry: UnitOffset) -> Option<Vec<Range<u64>>> {
        let unit = self.unit(address)?;
        let mut list = unit.die_ranges(&unit.entry(entry).ok()?).ok()?;
        let mut ranges = Vec::new();
        while let Some(range) = list.next().ok()? {
            ranges.push(range.begin..range.end);
        }
        ranges.retain(|range| !range.is_empty());
        Some(ranges)
    }

    /// An address in each inlined copy, within its unit, of the function that starts at `address`.
    pub fn inlined_copies(&self, address: u64) -> Option<Vec<u64>> {
        let (unit, function) = (
            self.unit(address)?,
            self.calls(address).ok()?.first()?.entry?,
        );
        let origin = |entry: &gimli::DebuggingInformationEntry<'_, '_, Bytes<'a>>| {
            entry.attr_value(gimli::DW_AT_abstract_origin).ok()?
        };
        let wanted = origin(&unit.entry(function).ok()?)?;
        let (mut entries, mut copies) = (unit.entries(), Vec::new());
        while let Some((_, entry)) = entries.next_dfs().ok()? {
            if entry.tag() == gimli::DW_TAG_inlined_subroutine && origin(entry) == Some(wanted) {
                let first = unit.die_ranges(entry).ok()?.next().ok()?;
                copies.extend(first.map(|range| range.begin));
            }
        }
        Some(copies)
    }

    /// In how many of `rax` and `rdx` the machine function around `address` could return a pointer.
    pub fn pointer_results(&self, address: u64, function: UnitOffset) -> usize {
        (self.unit(address)).map_or(2, |unit| results::pointer_registers(unit, function))
    }

    /// The name and size of what a call at `address` allocates an array of. `name` is demangled.
    pub fn element(&self, address: u64, call: UnitOffset, name: &str) -> Option<elements::Type> {
        let find = elements::finder(name)?;
        find(self.unit(address)?, call, results::MOST_LINKS)
    }

    /// Of the machine function around `address`.
    pub fn constants(&self, address: u64, function: UnitOffset) -> Option<Constants> {
        Constants::read(self.unit(address)?, function)
    }

    fn unit(&self, address: u64) -> Option<UnitRef<'_, Bytes<'a>>> {
        self.complete(self.context.find_dwarf_and_unit(address))
    }

    /// Sees a look-up through, reading the split DWARF that it asks for.
    fn complete<L>(&self, mut lookup: LookupResult<L>) -> L::Output
    where
        L: LookupContinuation<Buf = Bytes<'a>>,
    {
        loop {
            let (load, continuation) = match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => (load, continuation),
            };
            let (built_in, name) = (join([load.comp_dir]), join([load.path]));
            let split = self
                .sections
                .split(load.dwo_id, &load.parent, &built_in, &name);
            lookup = continuation.resume(split.map(Arc::new));
        }
    }

    /// The files of a split unit are listed with its lines, which stay in the module.
    fn file_path(&self, unit: UnitRef<'_, Bytes<'a>>, index: u64) -> Option<String> {
        let Some(id) = unit.dwo_id else {
            return file_path(unit, index);
        };
        let dwarf = self.sections.dwarf();
        let skeletons = self.skeletons.get_or_init(|| {
            let mut headers = dwarf.units();
            let units = std::iter::from_fn(|| headers.next().ok()?).flat_map(|it| dwarf.unit(it));
            units
                .filter_map(|unit| Some((unit.dwo_id?, unit)))
                .collect()
        });
        file_path(skeletons.get(&id)?.unit_ref(&dwarf), index)
    }

    /// Where a function is declared, if its own unit says so.
    fn declaration(&self, address: u64, mut offset: UnitOffset) -> Option<(String, Option<u32>)> {
        let unit = self.unit(address)?;
        // An inlined call names its abstract function, which may name a declaration in a class.
        for _ in 0..3 {
            let entry = unit.entry(offset).ok()?;
            let value = |name| entry.attr_value(name).ok().flatten();
            if let Some(AttributeValue::FileIndex(file)) = value(gimli::DW_AT_decl_file) {
                let line = value(gimli::DW_AT_decl_line).and_then(|line| line.udata_value());
                return Some((self.file_path(unit, file)?, line.map(|line| line as u32)));
            }
            match value(gimli::DW_AT_abstract_origin).or(value(gimli::DW_AT_specification))? {
                AttributeValue::UnitRef(next) => offset = next,
                _ => return None,
            }
        }
        None
    }
}

fn file_path(unit: UnitRef<'_, Bytes<'_>>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let folder = file
        .directory(header)
        .and_then(|folder| unit.attr_string(folder).ok());
    let parts = [
        unit.comp_dir,
        folder,
        Some(unit.attr_string(file.path_name()).ok()?),
    ];
    join(parts).into_os_string().into_string().ok()
}

/// An absolute part replaces those before it.
fn join<const N: usize>(parts: [Option<Bytes<'_>>; N]) -> PathBuf {
    parts
        .into_iter()
        .flatten()
        .map(|part| OsStr::from_bytes(part.slice()))
        .collect()
}
