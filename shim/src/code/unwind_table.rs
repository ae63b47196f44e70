//! The unwind table at the start of each area.
//!
//! A return address in an area points at a return marker. One entry describes them all as a frame
//! of no size whose caller is the original call instruction. It is flagged as a signal frame: else
//! libgcc, which tells frames apart by their CFA, would take it for its caller and abort.

use super::interrupted::{Next, Way};
use gimli::constants::*;
use gimli::{Register, X86_64};

/// The room for the table. The area's code follows it.
pub const SIZE: usize = 128;

fn number(register: Register) -> u8 {
    register.0 as u8
}

/// `rip + (the marker's signed distance) - 1`. After a signal frame unwinders subtract nothing, so
/// the address must already lie inside the call.
fn original_call() -> Vec<u8> {
    let sign = [&[DW_OP_const4u.0][..], &(1u32 << 31).to_le_bytes()].concat();
    [
        &[DW_OP_breg0.0 + number(X86_64::RA), 0, DW_OP_dup.0][..],
        &[DW_OP_plus_uconst.0, 4, DW_OP_deref_size.0, 4],
        &sign,
        &[DW_OP_xor.0],
        &sign,
        &[DW_OP_minus.0, DW_OP_plus.0, DW_OP_lit1.0, DW_OP_minus.0],
    ]
    .concat()
}

/// Appends a CIE or FDE, with its length before it and padding after.
fn append_entry(table: &mut Vec<u8>, mut body: Vec<u8>) {
    body.resize(body.len().next_multiple_of(4), DW_CFA_nop.0);
    table.extend((body.len() as u32).to_le_bytes());
    table.extend(body);
}

/// An `.eh_frame_hdr` and `.eh_frame` for an area of `size` bytes. They hold no absolute address.
pub fn build(size: usize) -> Vec<u8> {
    const HEADER: usize = 20;
    let word = |value: usize| (value as u32).to_le_bytes();
    let relative = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;
    let expression = original_call();

    let mut table = vec![0; HEADER];
    let (version, code_alignment, minus_eight) = (1, 1, 0x78);
    let common = [
        &word(0)[..],
        &[version],
        b"zRS\0",
        &[code_alignment, minus_eight, number(X86_64::RA), 1, relative],
        &[DW_CFA_def_cfa.0, number(X86_64::RSP), 0],
        &[
            DW_CFA_val_expression.0,
            number(X86_64::RA),
            expression.len() as u8,
        ],
        &expression,
    ];
    append_entry(&mut table, common.concat());

    let entry = table.len();
    let no_augmentation = [0];
    let fields = [
        &word(entry + 4 - HEADER)[..],
        &word(SIZE - (entry + 8)),
        &word(size - SIZE),
        &no_augmentation,
    ];
    append_entry(&mut table, fields.concat());
    table.resize(SIZE, 0);

    let encodings = [
        version,
        relative,
        DW_EH_PE_udata4.0,
        DW_EH_PE_datarel.0 | DW_EH_PE_sdata4.0,
    ];
    table[..HEADER].copy_from_slice(
        [
            encodings,
            word(HEADER - 4),
            word(1),
            word(SIZE),
            word(entry),
        ]
        .as_flattened(),
    );
    table
}

/// The room for a table made by [`for_one_address`].
pub const SMALL: usize = 96;

/// A table that says how to leave the one instruction at `address`. It has no index, so that it can
/// hold absolute addresses and lie anywhere.
pub fn for_one_address(address: usize, way: Way) -> Option<[u8; SMALL]> {
    const HEADER: usize = 8;
    let word = |value: usize| (value as u32).to_le_bytes();
    let (version, code_alignment, minus_eight, no_augmentation) = (1, 1, 0x78, 0);
    let mut table = [
        [
            version,
            DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0,
            DW_EH_PE_omit.0,
            DW_EH_PE_omit.0,
        ],
        word(HEADER - 4),
    ]
    .concat();
    append_entry(
        &mut table,
        [
            &word(0)[..],
            &[
                version,
                no_augmentation,
                code_alignment,
                minus_eight,
                number(X86_64::RA),
            ],
        ]
        .concat(),
    );

    // Two bytes of LEB128 hold any distance in the shim's frames.
    let distance = u16::try_from(way.rsp)
        .ok()
        .filter(|&distance| distance < 1 << 14)?;
    let base = if way.from_rbp {
        X86_64::RBP
    } else {
        X86_64::RSP
    };
    let mut rules = vec![
        DW_CFA_def_cfa.0,
        number(base),
        distance as u8 | 0x80,
        (distance >> 7) as u8,
    ];
    if let Some(saved) = way.saved_rbp {
        rules.extend([
            DW_CFA_offset.0 | number(X86_64::RBP),
            ((way.rsp - saved) / 8) as u8,
        ]);
    }
    match way.next {
        Next::Caller => rules.extend([DW_CFA_offset.0 | number(X86_64::RA), 1]),
        // An unwinder takes 1 from a return address.
        Next::Program(next) => {
            rules.extend([
                DW_CFA_val_expression.0,
                number(X86_64::RA),
                9,
                DW_OP_const8u.0,
            ]);
            rules.extend((next + 1).to_le_bytes());
        }
    }
    let to_common = word(table.len() + 4 - HEADER);
    append_entry(
        &mut table,
        [
            &to_common[..],
            &address.to_le_bytes(),
            &1usize.to_le_bytes(),
            &rules,
        ]
        .concat(),
    );
    table.resize(SMALL, 0);
    table.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modules::cfi::{Cfi, Exit};

    #[test]
    fn an_unwinder_finds_one_signal_frame_over_the_code() {
        let table: &'static [u8] = build(4096).leak();
        let start = table.as_ptr() as usize;
        let mut cfi = Cfi::new(table, |at| table.get(at - start..)).unwrap();
        assert_eq!(
            cfi.function_at(start + 200),
            Some((0, start + SIZE..start + 4096))
        );
        assert_eq!(cfi.rows(0), [(usize::MAX, Exit::Signal)]);
    }
}
