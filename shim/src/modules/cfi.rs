//! A module's unwind tables: where its functions lie, and how to step out of each.

use crate::frames::rule::{Base, Rule, SavedRbp};
use gimli::{BaseAddresses, CallFrameInstruction as Step, CfaRule, EhFrame, EhFrameOffset};
use gimli::{DW_EH_PE_datarel, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4};
use gimli::{EndianSlice, LittleEndian, Operation, RegisterRule, UnwindSection, X86_64};
use rustc_hash::FxHashMap;
use std::ops::Range;
use zerocopy::{FromBytes, I32};

type Bytes = EndianSlice<'static, LittleEndian>;
type Fde = gimli::FrameDescriptionEntry<Bytes>;

/// How to leave a frame that is stopped at some instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    By(Rule),
    /// It has no caller: the start of a thread.
    Outermost,
    /// It is the kernel's frame for a signal.
    Signal,
    /// Its rule is not one that compilers emit.
    Unknown,
}

pub struct Cfi {
    section: EhFrame<Bytes>,
    bases: BaseAddresses,
    /// Each function's start and its entry, in address order, as distances from `header`.
    index: &'static [[I32<zerocopy::LE>; 2]],
    header: usize,
    /// The address of `section`.
    entries: usize,
    common: FxHashMap<usize, gimli::CommonInformationEntry<Bytes>>,
    /// For the functions asked about so far: each rule, with the address at which it ends.
    rows: FxHashMap<usize, Box<[(usize, Exit)]>>,
    context: gimli::UnwindContext<usize>,
}

impl Cfi {
    /// Reads `.eh_frame_hdr`. `segment_from` gives the memory from an address to its segment's end.
    pub fn new(
        header: &'static [u8],
        segment_from: impl Fn(usize) -> Option<&'static [u8]>,
    ) -> Option<Cfi> {
        // Every linker writes this version and these encodings, and libgcc searches no other.
        let [relative, from_header] =
            [DW_EH_PE_pcrel, DW_EH_PE_datarel].map(|base| base.0 | DW_EH_PE_sdata4.0);
        let rest = header.strip_prefix(&[1, relative, DW_EH_PE_udata4.0, from_header])?;
        let ([to_entries, count], table) = <[i32; 2]>::read_from_prefix(rest).ok()?;
        let start = (rest.as_ptr() as usize).wrapping_add_signed(to_entries as isize);
        let header = header.as_ptr() as usize;
        let bases = BaseAddresses::default().set_eh_frame_hdr(header as u64);
        Some(Cfi {
            section: EhFrame::new(segment_from(start)?, LittleEndian),
            bases: bases.set_eh_frame(start as u64),
            index: FromBytes::ref_from_prefix_with_elems(table, count as usize)
                .ok()?
                .0,
            header,
            entries: start,
            common: FxHashMap::default(),
            rows: FxHashMap::default(),
            context: gimli::UnwindContext::new(),
        })
    }

    fn address(&self, distance: I32<zerocopy::LE>) -> usize {
        self.header.wrapping_add_signed(distance.get() as isize)
    }

    pub fn function_count(&self) -> usize {
        self.index.len()
    }

    pub fn start_of(&self, number: usize) -> Option<usize> {
        self.index.get(number).map(|entry| self.address(entry[0]))
    }

    /// The number of the function that starts at `address`.
    pub fn number_of(&self, address: usize) -> Option<usize> {
        self.index
            .binary_search_by_key(&address, |entry| self.address(entry[0]))
            .ok()
    }

    fn entry(&mut self, number: usize) -> Option<Fde> {
        let offset = self
            .address(self.index[number][1])
            .checked_sub(self.entries)?;
        let common = |section: &EhFrame<Bytes>, bases: &BaseAddresses, offset: EhFrameOffset| {
            if let Some(known) = self.common.get(&offset.0) {
                return Ok(known.clone());
            }
            let parsed = section.cie_from_offset(bases, offset)?;
            Ok(self.common.entry(offset.0).or_insert(parsed).clone())
        };
        self.section
            .fde_from_offset(&self.bases, EhFrameOffset(offset), common)
            .ok()
    }

    /// The number and extent of the function that holds `address`.
    pub fn function_at(&mut self, address: usize) -> Option<(usize, Range<usize>)> {
        let number = self
            .index
            .partition_point(|entry| self.address(entry[0]) <= address)
            .checked_sub(1)?;
        let range = self.start_of(number)?..self.entry(number)?.end_address() as usize;
        range.contains(&address).then_some((number, range))
    }

    /// The extent of a function that starts as a called function does. That leaves out the PLT,
    /// the `.cold` parts of functions with frames, and signal trampolines.
    pub fn callable(&mut self, number: usize) -> Option<Range<usize>> {
        let entry = self.entry(number)?;
        let mut steps = entry.instructions(&self.section, &self.bases);
        let untouched = matches!(
            steps.next().ok()?,
            None | Some(Step::AdvanceLoc { delta: 1.. } | Step::Nop)
        );
        let range = entry.initial_address() as usize..entry.end_address() as usize;
        (untouched && !entry.is_signal_trampoline() && !range.is_empty()).then_some(range)
    }

    /// The rules of a function, each with the address at which it ends.
    pub fn rows(&mut self, number: usize) -> &[(usize, Exit)] {
        if !self.rows.contains_key(&number) {
            let rows = self.evaluate(number).unwrap_or_default();
            self.rows.insert(number, rows.into());
        }
        &self.rows[&number]
    }

    fn evaluate(&mut self, number: usize) -> Option<Vec<(usize, Exit)>> {
        let entry = self.entry(number)?;
        if entry.is_signal_trampoline() {
            return Some(vec![(usize::MAX, Exit::Signal)]);
        }
        let mut table = entry
            .rows(&self.section, &self.bases, &mut self.context)
            .ok()?;
        let mut rows = Vec::new();
        while let Some(row) = table.next_row().ok()? {
            let exit = match row.register(X86_64::RA) {
                RegisterRule::Undefined => Exit::Outermost,
                RegisterRule::Offset(-8) => {
                    rule(row, &self.section).map_or(Exit::Unknown, Exit::By)
                }
                _ => Exit::Unknown,
            };
            rows.push((row.end_address() as usize, exit));
        }
        Some(rows)
    }
}

/// The rule in force at `address`.
pub fn exit_at(rows: &[(usize, Exit)], address: usize) -> Exit {
    rows.get(rows.partition_point(|row| row.0 <= address))
        .map_or(Exit::Unknown, |row| row.1)
}

fn rule(row: &gimli::UnwindTableRow<usize>, section: &EhFrame<Bytes>) -> Option<Rule> {
    // GCC realigns a stack with `DW_OP_breg6 N` for rbp, and the same and a dereference for the
    // CFA.
    let from_rbp = |expression: &gimli::UnwindExpression<usize>, dereferenced: bool| {
        let encoding = gimli::Encoding {
            address_size: 8,
            format: gimli::Format::Dwarf32,
            version: 4,
        };
        let mut operations = expression.get(section).ok()?.operations(encoding);
        let Operation::RegisterOffset {
            register: X86_64::RBP,
            offset,
            ..
        } = operations.next().ok()??
        else {
            return None;
        };
        let shaped =
            !dereferenced || matches!(operations.next(), Ok(Some(Operation::Deref { .. })));
        (shaped && operations.next().ok()?.is_none()).then_some(offset)
    };
    let (base, offset) = match row.cfa() {
        CfaRule::RegisterAndOffset {
            register: X86_64::RSP,
            offset,
        } => (Base::Rsp, *offset),
        CfaRule::RegisterAndOffset {
            register: X86_64::RBP,
            offset,
        } => (Base::Rbp, *offset),
        CfaRule::RegisterAndOffset { .. } => return None,
        CfaRule::Expression(expression) => (Base::LoadedFromRbp, from_rbp(expression, true)?),
    };
    let (rbp, rbp_offset) = match row.register(X86_64::RBP) {
        RegisterRule::Undefined | RegisterRule::SameValue => (SavedRbp::Unchanged, 0),
        RegisterRule::Offset(offset) => (SavedRbp::FromCfa, offset),
        RegisterRule::Expression(expression) => (SavedRbp::FromRbp, from_rbp(&expression, false)?),
        _ => return None,
    };
    Some(Rule {
        base,
        rbp,
        offset: offset.try_into().ok()?,
        rbp_offset: rbp_offset.try_into().ok()?,
    })
}
