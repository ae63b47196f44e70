//! Functions as `.eh_frame` describes them, which stripping leaves alone.

use super::Elf;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, LittleEndian,
    Pointer, Reader, UnwindContext, UnwindSection, X86_64,
};
use object::{Object, ObjectSection};
use std::ops::Range;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Default)]
pub struct UnwindTables {
    header: Vec<u8>,
    frames: Vec<u8>,
    bases: BaseAddresses,
}

impl UnwindTables {
    pub fn read(file: &Elf<'_>) -> Option<UnwindTables> {
        let header = file.section_by_name(".eh_frame_hdr")?;
        let frames = file.section_by_name(".eh_frame")?;
        Some(UnwindTables {
            header: header.data().ok()?.to_vec(),
            frames: frames.data().ok()?.to_vec(),
            bases: BaseAddresses::default()
                .set_eh_frame_hdr(header.address())
                .set_eh_frame(frames.address()),
        })
    }

    fn section(&self) -> EhFrame<Bytes<'_>> {
        EhFrame::new(&self.frames, LittleEndian)
    }

    fn entry(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let header = EhFrameHdr::new(&self.header, LittleEndian)
            .parse(&self.bases, 8)
            .ok()?;
        let table = header.table()?;
        table
            .fde_for_address(
                &self.section(),
                &self.bases,
                address,
                EhFrame::cie_from_offset,
            )
            .ok()
    }

    pub fn function(&self, address: u64) -> Option<Range<u64>> {
        self.entry(address)
            .map(|entry| entry.initial_address()..entry.end_address())
    }

    /// Whether the stack holds more than a return address at `address`. At the start of an entry
    /// that marks the cold part of another function.
    pub fn has_frame(&self, address: u64) -> bool {
        let mut context = UnwindContext::new();
        let bare = CfaRule::RegisterAndOffset {
            register: X86_64::RSP,
            offset: 8,
        };
        self.entry(address).is_some_and(|entry| {
            entry
                .unwind_info_for_address(&self.section(), &self.bases, &mut context, address)
                .is_ok_and(|row| *row.cfa() != bare)
        })
    }

    /// The start of the function at `address`, and the address of its exception table.
    pub fn exception_table(&self, address: u64) -> Option<(u64, u64)> {
        let entry = self.entry(address)?;
        match entry.lsda()? {
            Pointer::Direct(table) => Some((entry.initial_address(), table)),
            Pointer::Indirect(_) => None,
        }
    }
}

/// Reads the call sites of an exception table: the calls in each range unwind to its landing pad.
pub fn landing_pads(table: &[u8], start: u64) -> Option<Vec<(Range<u64>, u64)>> {
    let mut table = Bytes::new(table, LittleEndian);
    let encoding = |table: &mut Bytes<'_>| table.read_u8().ok().map(gimli::DwEhPe);
    if encoding(&mut table)? != gimli::DW_EH_PE_omit {
        return None;
    }
    if encoding(&mut table)? != gimli::DW_EH_PE_omit {
        table.read_uleb128().ok()?;
    }
    let format = encoding(&mut table)?;
    let length = table.read_uleb128().ok()?;
    let mut sites = table.split(length as usize).ok()?;
    let mut pads = Vec::new();
    while !sites.is_empty() {
        let mut number = || match format {
            gimli::DW_EH_PE_uleb128 => sites.read_uleb128().ok(),
            gimli::DW_EH_PE_udata4 => sites.read_u32().ok().map(u64::from),
            _ => None,
        };
        let (from, length, pad) = (start.checked_add(number()?)?, number()?, number()?);
        sites.read_uleb128().ok()?;
        if pad != 0 {
            pads.push((from..from.checked_add(length)?, start.checked_add(pad)?));
        }
    }
    Some(pads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_call_sites_with_a_pad_are_listed() {
        let table = [0xff, 0xff, 0x01, 8, 4, 5, 0x40, 0, 9, 5, 0, 0];
        assert_eq!(
            landing_pads(&table, 0x100),
            Some(vec![(0x104..0x109, 0x140)])
        );
        assert_eq!(landing_pads(&table[..9], 0x100), None);
    }
}
