//! What the loader puts in a module's global offset table.

use super::Elf;
use super::extent::Extent;
use super::table::Symbols;
use object::read::elf::{Rela, SectionHeader};
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::OnceLock;

#[derive(Clone, Copy)]
pub enum Slot {
    Address(u64),
    /// An offset into the dynamic strings.
    Symbol(u32),
}

pub struct Got {
    ranges: Vec<Range<u64>>,
    relocations: Vec<Extent>,
    slots: OnceLock<FxHashMap<u64, Slot>>,
}

impl Got {
    pub fn new(file: &Extent, elf: &Elf<'_>, ranges: Vec<Range<u64>>) -> Got {
        let sections = elf.elf_section_table().enumerate();
        let relocations = sections.filter(|(_, header)| header.sh_type(LE) == elf::SHT_RELA);
        Got {
            ranges,
            relocations: relocations.map(|(at, _)| file.section(elf, at)).collect(),
            slots: OnceLock::new(),
        }
    }

    fn contains(&self, address: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&address))
    }

    /// `symbols` are the dynamic ones.
    pub fn slot(&self, address: u64, symbols: &Symbols) -> Option<Slot> {
        let slots = (self.contains(address)).then(|| self.slots.get_or_init(|| self.read(symbols)));
        slots?.get(&address).copied()
    }

    fn read(&self, symbols: &Symbols) -> FxHashMap<u64, Slot> {
        let (names, mut slots) = (symbols.name_offsets(), FxHashMap::default());
        // Most relocations are of other data, and one comparison rules them out.
        let start = self.ranges.iter().map(|it| it.start).min().unwrap_or(0);
        let span = self.ranges.iter().map(|it| it.end).max().unwrap_or(0) - start;
        for section in &self.relocations {
            section.for_each(|relocation: &elf::Rela64<LE>| {
                let address = relocation.r_offset(LE);
                if address.wrapping_sub(start) >= span || !self.contains(address) {
                    return;
                }
                let slot = match relocation.r_type(LE, false) {
                    elf::R_X86_64_RELATIVE => Some(Slot::Address(relocation.r_addend(LE) as u64)),
                    elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT => {
                        let name = names.get(relocation.r_sym(LE, false) as usize);
                        name.copied().map(Slot::Symbol)
                    }
                    _ => None,
                };
                slots.extend(slot.map(|slot| (address, slot)));
            });
        }
        slots
    }
}
