//! Functions as `.eh_frame` describes them, which stripping leaves alone.

use super::Elf;
use super::extent::Extent;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice, FrameDescriptionEntry,
    LittleEndian, Pointer, Reader, UnwindContext, UnwindSection, X86_64,
};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// How linkers start `.eh_frame_hdr`: after 12 bytes come pairs of 32-bit offsets from its start.
const USUAL_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
/// Most records are no longer than this.
const USUAL_RECORD_BYTES: u64 = 256;

#[derive(Default)]
pub struct UnwindTables {
    header: Section,
    frames: Section,
    index: OnceLock<Vec<u8>>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Section {
    address: u64,
    extent: Extent,
}

/// What has been read of `.eh_frame`, by offset.
#[derive(Default)]
struct Known {
    common: FxHashMap<u64, Option<Vec<u8>>>,
    entries: FxHashMap<u64, Option<Entry>>,
}

struct Entry {
    function: Range<u64>,
    exception_table: Option<Pointer>,
    /// Where the stack holds more than a return address, in order, once that has been asked.
    framed: Option<Vec<Range<u64>>>,
}

/// An FDE after a copy of its CIE, as a section of their own in which the FDE keeps its address.
struct Excerpt {
    bytes: Vec<u8>,
    bases: BaseAddresses,
    entry: EhFrameOffset,
}

impl UnwindTables {
    pub fn new(file: &Extent, elf: &Elf<'_>) -> Option<UnwindTables> {
        let section = |name| {
            elf.section_by_name(name).map(|section| Section {
                address: section.address(),
                extent: file.section(elf, section.index()),
            })
        };
        Some(UnwindTables {
            header: section(".eh_frame_hdr")?,
            frames: section(".eh_frame")?,
            ..UnwindTables::default()
        })
    }

    /// The address of the last FDE whose function starts no later than `address`.
    fn search(&self, address: u64) -> Option<u64> {
        let index = (self.index).get_or_init(|| self.header.extent.read().unwrap_or_default());
        let base = self.header.address;
        // The general search takes ten times as long.
        if let [USUAL_HEADER, _, count, table @ ..] = index.as_chunks().0 {
            let rows = table.as_chunks::<2>().0;
            let rows = rows.get(..u32::from_le_bytes(*count) as usize)?;
            let absolute = |offset| base.wrapping_add_signed(i32::from_le_bytes(offset).into());
            let after = rows.partition_point(|&[start, _]| absolute(start) <= address);
            return Some(absolute(rows[..after].last()?[1]));
        }
        let bases = BaseAddresses::default().set_eh_frame_hdr(base);
        let header = EhFrameHdr::new(index, LittleEndian).parse(&bases, 8).ok()?;
        header.table()?.lookup(address, &bases).ok()?.direct().ok()
    }

    /// A CIE or an FDE, with the length that it starts with.
    fn record(&self, offset: u64) -> Option<Vec<u8>> {
        let mut bytes = self.frames.extent.read_up_to(offset, USUAL_RECORD_BYTES)?;
        let length = 4 + u64::from(u32::from_le_bytes(*bytes.first_chunk()?));
        if length > bytes.len() as u64 {
            return self.frames.extent.part(offset, length)?.read();
        }
        bytes.truncate(length as usize);
        Some(bytes)
    }

    fn excerpt(
        &self,
        offset: u64,
        common: &mut FxHashMap<u64, Option<Vec<u8>>>,
    ) -> Option<Excerpt> {
        let mut entry = self.record(offset)?;
        // An FDE's second word is the distance from there back to its CIE.
        let link = entry.get_mut(4..)?.first_chunk_mut()?;
        let start = (offset + 4).checked_sub(u32::from_le_bytes(*link).into())?;
        let common = common.entry(start).or_insert_with(|| self.record(start));
        let common = common.as_deref()?;
        *link = u32::try_from(common.len() + 4).ok()?.to_le_bytes();
        let address = (self.frames.address + offset).wrapping_sub(common.len() as u64);
        Some(Excerpt {
            bytes: [common, &entry].concat(),
            bases: BaseAddresses::default().set_eh_frame(address),
            entry: EhFrameOffset(common.len()),
        })
    }

    /// Asks about the entry that covers `address`. The second argument reads it again.
    fn ask<T>(
        &self,
        address: u64,
        question: impl FnOnce(&mut Entry, &mut dyn FnMut() -> Option<Excerpt>) -> Option<T>,
    ) -> Option<T> {
        let offset = self.search(address)?.checked_sub(self.frames.address)?;
        let Known { common, entries } = &mut *self.known.lock().ok()?;
        let mut read = || self.excerpt(offset, common);
        let entry = entries.entry(offset).or_insert_with(|| read()?.entry());
        let entry = entry.as_mut().filter(|it| it.function.contains(&address))?;
        question(entry, &mut read)
    }

    pub fn function(&self, address: u64) -> Option<Range<u64>> {
        self.ask(address, |entry, _| Some(entry.function.clone()))
    }

    /// Whether the stack holds more than a return address at `address`. At the start of an entry
    /// that marks the cold part of another function.
    pub fn has_frame(&self, address: u64) -> bool {
        let found = self.ask(address, |entry, read| {
            let framed = (entry.framed)
                .get_or_insert_with(|| read().and_then(|it| it.framed()).unwrap_or_default());
            let next = framed.get(framed.partition_point(|range| range.end <= address))?;
            Some(next.contains(&address))
        });
        found == Some(true)
    }

    /// The start of the function at `address`, and the address of its exception table.
    pub fn exception_table(&self, address: u64) -> Option<(u64, u64)> {
        self.ask(address, |entry, _| {
            Some((entry.function.start, entry.exception_table?.direct().ok()?))
        })
    }
}

impl Excerpt {
    fn section(&self) -> EhFrame<Bytes<'_>> {
        EhFrame::new(&self.bytes, LittleEndian)
    }

    fn parse(&self) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let section = self.section();
        (section.fde_from_offset(&self.bases, self.entry, EhFrame::cie_from_offset)).ok()
    }

    fn entry(&self) -> Option<Entry> {
        self.parse().map(|entry| Entry {
            function: entry.initial_address()..entry.end_address(),
            exception_table: entry.lsda(),
            framed: None,
        })
    }

    fn framed(&self) -> Option<Vec<Range<u64>>> {
        let bare = CfaRule::RegisterAndOffset {
            register: X86_64::RSP,
            offset: 8,
        };
        let (section, mut context) = (self.section(), UnwindContext::new());
        let mut rows = (self.parse()?.rows(&section, &self.bases, &mut context)).ok()?;
        let mut framed = Vec::<Range<u64>>::new();
        while let Ok(Some(row)) = rows.next_row() {
            match framed.last_mut() {
                _ if *row.cfa() == bare => {}
                Some(last) if last.end == row.start_address() => last.end = row.end_address(),
                _ => framed.push(row.start_address()..row.end_address()),
            }
        }
        Some(framed)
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
    use super::super::{open, with_elf};
    use super::*;
    use gimli::CieOrFde;

    #[test]
    fn excerpts_say_what_the_whole_section_does() {
        let path = std::env::current_exe().unwrap();
        let file = Extent::whole(open(&path).unwrap()).unwrap();
        let tables = with_elf(&path, |elf| UnwindTables::new(&file, elf)).unwrap();
        let whole = tables.frames.extent.read().unwrap();
        let whole = EhFrame::new(&whole, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(tables.frames.address);
        let (mut entries, mut context) = (whole.entries(&bases), UnwindContext::new());
        let mut answers = [0, 0];
        while let Some(entry) = entries.next().unwrap() {
            let CieOrFde::Fde(entry) = entry else {
                continue;
            };
            let entry = entry.parse(EhFrame::cie_from_offset).unwrap();
            let (start, end) = (entry.initial_address(), entry.end_address());
            for address in [start, start.midpoint(end), end - 1]
                .into_iter()
                .filter(|_| start < end)
            {
                assert_eq!(tables.function(address), Some(start..end));
                let table = entry.lsda().map(|it| (start, it.pointer()));
                assert_eq!(tables.exception_table(address), table);
                let row = entry.unwind_info_for_address(&whole, &bases, &mut context, address);
                let is_bare = matches!(
                    row.unwrap().cfa(),
                    CfaRule::RegisterAndOffset {
                        register: X86_64::RSP,
                        offset: 8
                    }
                );
                assert_eq!(tables.has_frame(address), !is_bare);
                answers[usize::from(is_bare)] += 1;
            }
        }
        assert!(answers.iter().all(|&count| count > 100));
        assert_eq!([0, u64::MAX].map(|it| tables.function(it)), [None, None]);
    }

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
