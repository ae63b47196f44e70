//! The variables of a function that the compiler has replaced by one constant after another, as it
//! does with the counter of a loop that it unrolls.

use gimli::{
    AttributeValue, EndianSlice, Expression, LittleEndian, Operation, UnitOffset, UnitRef,
};
use std::ops::Range;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// A variable, or the field of one that starts at `bit`, has a value over some code.
struct Value {
    code: Range<u64>,
    bit: u64,
    value: u64,
}

struct Variable {
    /// The entries of the function, inlined call or block that declares it.
    scope: Range<UnitOffset>,
    is_parameter: bool,
    values: Vec<Value>,
}

/// Those of one machine function.
#[derive(Default)]
pub struct Constants(Vec<Variable>);

impl Constants {
    pub(super) fn read(unit: UnitRef<'_, Bytes<'_>>, function: UnitOffset) -> Option<Constants> {
        let mut entries = unit.entries_at_offset(function).ok()?;
        entries.next_dfs().ok()?;
        let mut variables: Vec<Variable> = Vec::new();
        // The entries around the current one, each with its variables.
        let mut open = vec![(function, Vec::<usize>::new())];
        while let Some((descent, entry)) = entries.next_dfs().ok()? {
            let depth = open.len().saturating_add_signed(descent - 1);
            for index in open.drain(depth.min(open.len())..).flat_map(|it| it.1) {
                variables[index].scope.end = entry.offset();
            }
            let Some((scope, declared)) = open.last_mut() else {
                break;
            };
            let values = (entry.attr_value(gimli::DW_AT_location).ok()?)
                .and_then(|location| values(unit, location));
            if let Some(values) = values.filter(|it| it.len() > 1) {
                declared.push(variables.len());
                variables.push(Variable {
                    scope: *scope..UnitOffset(usize::MAX),
                    is_parameter: entry.tag() == gimli::DW_TAG_formal_parameter,
                    values,
                });
            }
            open.push((entry.offset(), Vec::new()));
        }
        Some(Constants(variables))
    }

    /// Whether a parameter of an inlined call, or a variable around it, is one constant at one
    /// address and another at the other.
    pub fn differ(&self, call: UnitOffset, addresses: [u64; 2]) -> bool {
        let is_callers = |it: &&Variable| {
            it.scope.contains(&call) && (it.is_parameter || it.scope.start != call)
        };
        self.0.iter().filter(is_callers).any(|variable| {
            let at =
                |address| (variable.values.iter()).filter(move |it| it.code.contains(&address));
            at(addresses[0]).any(|first| {
                at(addresses[1])
                    .any(|second| first.bit == second.bit && first.value != second.value)
            })
        })
    }
}

fn values<'a>(
    unit: UnitRef<'_, Bytes<'a>>,
    location: AttributeValue<Bytes<'a>>,
) -> Option<Vec<Value>> {
    let mut list = unit.attr_locations(location).ok()??;
    let mut values = Vec::new();
    while let Ok(Some(entry)) = list.next() {
        let code = entry.range.begin..entry.range.end;
        let fields = fields(entry.data, unit.encoding()).into_iter();
        values.extend(fields.map(|(bit, value)| Value {
            code: code.clone(),
            bit,
            value,
        }));
    }
    Some(values)
}

/// The pieces of a location that are plain constants, each with its first bit.
fn fields(location: Expression<Bytes<'_>>, encoding: gimli::Encoding) -> Vec<(u64, u64)> {
    let mut operations = location.operations(encoding);
    let (mut fields, mut bit, mut last) = (Vec::new(), 0u64, None);
    while let Ok(Some(operation)) = operations.next() {
        match (operation, last.take()) {
            (Operation::UnsignedConstant { value }, _) => last = Some(value),
            (Operation::SignedConstant { value }, _) => last = Some(value as u64),
            (Operation::StackValue, Some(value)) => fields.push((bit, value)),
            (Operation::Piece { size_in_bits, .. }, _) => bit = bit.saturating_add(size_in_bits),
            _ => {}
        }
    }
    fields
}
