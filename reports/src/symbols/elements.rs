//! The type of a container's elements, from the DWARF of the generic function that allocates them.

use super::results::at_reference;
use gimli::{DwAt, EndianSlice, LittleEndian, UnitOffset, UnitRef};

type Unit<'a, 'b> = UnitRef<'a, EndianSlice<'b, LittleEndian>>;
/// The name and size of a type.
pub type Type = (String, u64);
/// Finds a type from an entry, following no more links than its last argument.
type Finder = fn(Unit<'_, '_>, UnitOffset, u32) -> Option<Type>;

/// How to find what a function allocates an array of, if its demangled name is one that does.
pub fn finder(name: &str) -> Option<Finder> {
    let is_rust = (name.rsplit_once("::"))
        .map(|(path, _)| path.trim_matches(['<', '>']))
        .is_some_and(|path| matches!(path, "alloc::raw_vec::RawVec" | "alloc::vec::Vec"));
    if is_rust {
        Some(first_type_argument)
    } else if name.ends_with("allocator::allocate") && !name.contains("pmr::") {
        Some(pointee)
    } else {
        None
    }
}

/// Goes to the entry that the first of these attributes names.
fn follow(
    unit: Unit<'_, '_>,
    (offset, links): (UnitOffset, u32),
    attributes: &[DwAt],
    then: Finder,
) -> Option<Type> {
    let (entry, links) = (unit.entry(offset).ok()?, links.checked_sub(1)?);
    let next = (attributes.iter()).find_map(|&name| entry.attr_value(name).ok()?)?;
    at_reference(unit, next, |unit, next| then(unit, next, links))
}

const ORIGINS: [DwAt; 2] = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];

fn first_type_argument(unit: Unit<'_, '_>, function: UnitOffset, links: u32) -> Option<Type> {
    follow(unit, (function, links), &ORIGINS, first_type_argument).or_else(|| {
        let mut tree = unit.entries_tree(Some(function)).ok()?;
        let mut children = tree.root().ok()?.children();
        loop {
            let child = children.next().ok()??;
            if child.entry().tag() == gimli::DW_TAG_template_type_parameter {
                let argument = (child.entry().offset(), links);
                return follow(unit, argument, &[gimli::DW_AT_type], describe);
            }
        }
    })
}

/// The entry is a function that returns a pointer, or that pointer's type.
fn pointee(unit: Unit<'_, '_>, offset: UnitOffset, links: u32) -> Option<Type> {
    let is_pointer = unit.entry(offset).ok()?.tag() == gimli::DW_TAG_pointer_type;
    let attributes = [gimli::DW_AT_type, ORIGINS[0], ORIGINS[1]];
    let then = if is_pointer { describe } else { pointee };
    follow(unit, (offset, links), &attributes, then)
}

fn describe(unit: Unit<'_, '_>, offset: UnitOffset, links: u32) -> Option<Type> {
    let entry = unit.entry(offset).ok()?;
    let value = |name| entry.attr_value(name).ok().flatten();
    let size = match value(gimli::DW_AT_byte_size) {
        Some(size) => size.udata_value()?,
        None if entry.tag() == gimli::DW_TAG_pointer_type => 8,
        // An array names the type of its elements, which is smaller.
        None if entry.tag() == gimli::DW_TAG_array_type => return None,
        None => return follow(unit, (offset, links), &[gimli::DW_AT_type], describe),
    };
    let name = value(gimli::DW_AT_name).and_then(|name| unit.attr_string(name).ok());
    let name = name.map(|name| name.to_string_lossy().into_owned());
    (size > 0).then(|| (name.unwrap_or_default(), size))
}
