//! Which registers a function's result could have a pointer in, by its type in DWARF.

use gimli::{AttributeValue, EndianSlice, LittleEndian, UnitOffset, UnitRef};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Real chains of origins and type aliases are far shorter. A corrupt one may be a cycle.
pub const MOST_LINKS: u32 = 32;

/// How many of `rax` and `rdx` may hold a pointer. It is 0 only if the result is shown to be void, a
/// float, or too narrow for one.
pub fn pointer_registers(unit: UnitRef<'_, Bytes<'_>>, function: UnitOffset) -> usize {
    follow(unit, function, MOST_LINKS).unwrap_or(2)
}

/// The entry is a function or a type. `None` if it cannot be read.
fn follow(unit: UnitRef<'_, Bytes<'_>>, offset: UnitOffset, links: u32) -> Option<usize> {
    let links = links.checked_sub(1)?;
    let entry = unit.entry(offset).ok()?;
    let value = |name| entry.attr_value(name).ok().flatten();
    let next = match entry.tag() {
        gimli::DW_TAG_subprogram => value(gimli::DW_AT_type)
            .or_else(|| value(gimli::DW_AT_abstract_origin))
            .or_else(|| value(gimli::DW_AT_specification)),
        gimli::DW_TAG_typedef
        | gimli::DW_TAG_const_type
        | gimli::DW_TAG_volatile_type
        | gimli::DW_TAG_atomic_type => value(gimli::DW_AT_type),
        gimli::DW_TAG_base_type | gimli::DW_TAG_enumeration_type => {
            let float = AttributeValue::Encoding(gimli::DW_ATE_float);
            let bytes = value(gimli::DW_AT_byte_size)?.udata_value()?;
            let is_float = value(gimli::DW_AT_encoding) == Some(float);
            return Some(if is_float { 0 } else { bytes as usize / 8 });
        }
        gimli::DW_TAG_pointer_type
        | gimli::DW_TAG_reference_type
        | gimli::DW_TAG_rvalue_reference_type => return Some(1),
        // A larger result is returned in memory, with its address in `rax`; even a small class may be.
        _ => {
            let bytes = value(gimli::DW_AT_byte_size)?.udata_value()?;
            return Some(if (9..=16).contains(&bytes) { 2 } else { 1 });
        }
    };
    match next {
        None => Some(0),
        Some(next) => at_reference(unit, next, |unit, next| follow(unit, next, links)),
    }
}

/// Reads the entry that an attribute names. Link-time optimisation and `dwz` put origins and types
/// in other units and files.
pub fn at_reference<T>(
    unit: UnitRef<'_, Bytes<'_>>,
    reference: AttributeValue<Bytes<'_>>,
    read: impl FnOnce(UnitRef<'_, Bytes<'_>>, UnitOffset) -> Option<T>,
) -> Option<T> {
    let (dwarf, offset) = match reference {
        AttributeValue::UnitRef(next) => return read(unit, next),
        AttributeValue::DebugInfoRef(offset) => (unit.dwarf, offset),
        AttributeValue::DebugInfoRefSup(offset) => (unit.dwarf.sup()?, offset),
        _ => return None,
    };
    let mut headers = dwarf.units();
    loop {
        let header = headers.next().ok()??;
        if let Some(next) = offset.to_unit_offset(&header) {
            return read(dwarf.unit(header).ok()?.unit_ref(dwarf), next);
        }
    }
}
