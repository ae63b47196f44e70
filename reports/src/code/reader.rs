//! Decodes a module's functions.

use super::graph::Graph;
use super::known;
use super::lower::Lowering;
use super::step::{Callee, Flow, Step};
use crate::symbols::{Image, Target};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A module's machine code, and what has been learnt about the functions that it calls.
pub struct Code<'a> {
    image: &'a Image,
    stubs: FxHashMap<u64, Target<'a>>,
    callees: FxHashMap<Target<'a>, (Callee, bool)>,
}

impl<'a> Code<'a> {
    pub fn new(image: &'a Image) -> Code<'a> {
        Code {
            image,
            stubs: FxHashMap::default(),
            callees: FxHashMap::default(),
        }
    }

    fn decode(&self, range: Range<u64>) -> Vec<Instruction> {
        let bytes = self.image.bytes(range.clone()).unwrap_or_default();
        Decoder::with_ip(64, &bytes, range.start, DecoderOptions::NONE)
            .into_iter()
            .collect()
    }

    /// Where a call or jump leads, looking through the procedure linkage table.
    fn target(&mut self, instruction: &Instruction) -> Target<'a> {
        let address = instruction.near_branch_target();
        if instruction.is_ip_rel_memory_operand() {
            self.image.through(instruction.ip_rel_memory_address())
        } else if instruction.op0_kind() != OpKind::NearBranch64 {
            Target::Unknown
        } else if !self.image.is_plt(address) {
            Target::Local(address)
        } else if let Some(&target) = self.stubs.get(&address) {
            target
        } else {
            let stub = self.decode(address..address.saturating_add(16));
            let jump = stub
                .iter()
                .take(2)
                .find(|each| each.is_ip_rel_memory_operand());
            let slot = jump.map(Instruction::ip_rel_memory_address);
            let target = slot.map_or(Target::Unknown, |slot| self.image.through(slot));
            *self.stubs.entry(address).or_insert(target)
        }
    }

    /// What the call that returns to `place` called.
    pub fn called_before(&mut self, place: u64) -> Target<'a> {
        // A call through the global offset table takes 6 bytes, and a direct one 5. The tail of
        // other instructions may decode so too, but then leads to no function's start.
        for length in [6, 5] {
            if let [call] = self.decode(place.saturating_sub(length)..place)[..]
                && call.mnemonic() == Mnemonic::Call
            {
                match self.target(&call) {
                    Target::Local(start) if !self.is_start(start) => {}
                    Target::Unknown => {}
                    target => return target,
                }
            }
        }
        Target::Unknown
    }

    fn is_start(&self, address: u64) -> bool {
        self.image
            .function(address)
            .is_some_and(|range| range.start == address)
    }

    /// The jumps by which the function at `start` hands its frame to another: the address after
    /// each, and where it leads.
    pub fn tail_calls(&mut self, start: u64) -> Vec<(u64, Target<'a>)> {
        let range = self.image.function(start).unwrap_or_default();
        let instructions = self.decode(range.clone());
        (0..instructions.len())
            .filter(|&index| self.leaves(&instructions[..=index], std::slice::from_ref(&range)))
            .filter(|&index| !self.image.has_frame(instructions[index].ip()))
            .map(|index| instructions[index])
            .collect::<Vec<_>>()
            .iter()
            .map(|jump| (jump.next_ip(), self.target(jump)))
            .collect()
    }

    /// Whether the last of these instructions is a jump out of `ranges`.
    fn leaves(&self, instructions: &[Instruction], ranges: &[Range<u64>]) -> bool {
        let Some(jump) = instructions.last() else {
            return false;
        };
        match jump.flow_control() {
            FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => !ranges
                .iter()
                .any(|range| range.contains(&jump.near_branch_target())),
            FlowControl::IndirectBranch => {
                table_base(instructions).is_none() && !self.image.has_frame(jump.ip())
            }
            _ => false,
        }
    }

    /// What sort of function that is, and whether it may return.
    fn callee(&mut self, target: Target<'a>) -> (Callee, bool) {
        if let Some(&known) = self.callees.get(&target) {
            return known;
        }
        let (name, returns) = match target {
            Target::Local(start) => (self.image.name(start), self.may_return(start)),
            Target::Import(name) => (Some(name), !known::never_returns(name)),
            Target::Unknown => (None, true),
        };
        let callee = name.map(known::callee).unwrap_or_default();
        *self.callees.entry(target).or_insert((callee, returns))
    }

    fn may_return(&self, start: u64) -> bool {
        // Functions that only panic, throw or exit are short.
        const LONGEST: u64 = 1024;
        let Some(range) = self
            .image
            .function(start)
            .filter(|it| it.end - it.start <= LONGEST)
        else {
            return true;
        };
        self.decode(range.clone())
            .iter()
            .any(|instruction| match instruction.flow_control() {
                FlowControl::Return | FlowControl::IndirectBranch => true,
                FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                    !range.contains(&instruction.near_branch_target())
                }
                _ => false,
            })
    }

    /// The control flow of the function that occupies these ranges, exceptions included.
    pub fn graph(&mut self, ranges: &[Range<u64>]) -> Graph {
        let image = self.image;
        let mut instructions: Vec<_> = ranges
            .iter()
            .flat_map(|it| self.decode(it.clone()))
            .collect();
        instructions.sort_by_key(Instruction::ip);
        let mut lowering = Lowering::new(&instructions, |address| image.is_read_only(address));
        let (mut steps, mut edges, mut wild) = (Vec::new(), Vec::new(), Vec::new());
        for (index, instruction) in instructions.iter().enumerate() {
            let address = instruction.ip();
            let control = instruction.flow_control();
            let conditional = control == FlowControl::ConditionalBranch;
            let flow = match control {
                FlowControl::Call | FlowControl::IndirectCall => {
                    let target = self.target(instruction);
                    let (callee, returns) = self.callee(target);
                    Flow::Call { callee, returns }
                }
                _ if self.leaves(&instructions[..=index], ranges) => {
                    let target = self.target(instruction);
                    Flow::TailCall {
                        callee: self.callee(target).0,
                        conditional,
                    }
                }
                FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                    edges.push((address, instruction.near_branch_target()));
                    if conditional {
                        Flow::Branch
                    } else {
                        Flow::Jump
                    }
                }
                FlowControl::IndirectBranch => {
                    let cases = self.cases(&instructions, index);
                    wild.extend(cases.is_empty().then_some(address));
                    edges.extend(cases.into_iter().map(|case| (address, case)));
                    Flow::Branch
                }
                FlowControl::Next => Flow::Next,
                _ => Flow::End,
            };
            let (write, clobbers) = lowering.effect(instruction);
            steps.push(Step {
                address,
                end: instruction.next_ip(),
                flow,
                write,
                clobbers,
            });
        }

        let calls = || {
            steps
                .iter()
                .filter(|step| matches!(step.flow, Flow::Call { .. }))
        };
        for (covered, pad) in ranges
            .iter()
            .filter_map(|it| image.landing_pads(it.start))
            .flatten()
        {
            let first = steps.partition_point(|step| step.address < covered.start);
            let within = steps[first..]
                .iter()
                .take_while(|step| step.address < covered.end);
            edges.extend(
                within
                    .filter(|it| it.callee().is_some())
                    .map(|call| (call.address, pad)),
            );
        }
        for set_jump in calls().filter(|call| call.callee() == Some(Callee::SetJump)) {
            let later = calls().filter(|call| call.address > set_jump.address);
            edges.extend(later.map(|call| (call.address, set_jump.end)));
        }
        // A jump whose table was not found may lead to any code that nothing falls into.
        for jump in wild {
            let unentered = steps.iter().filter(|step| !step.falls_through());
            edges.extend(unentered.map(|step| (jump, step.end)));
        }
        Graph::new(steps, edges)
    }

    /// The targets of a `switch` in position-independent code: offsets from their own table.
    fn cases(&self, instructions: &[Instruction], jump: usize) -> Vec<u64> {
        const MOST_CASES: u64 = 1024;
        let Some(base) = table_base(&instructions[..=jump]) else {
            return Vec::new();
        };
        let is_table =
            |it: &&Instruction| it.mnemonic() == Mnemonic::Lea && it.is_ip_rel_memory_operand();
        let mut earlier = instructions[..jump].iter().rev().filter(is_table);
        let Some(table) = earlier.find(|it| it.op0_register() == base) else {
            return Vec::new();
        };
        let table = table.ip_rel_memory_address();
        let end = (instructions.iter().filter(is_table))
            .map(Instruction::ip_rel_memory_address)
            .filter(|&other| other > table)
            .fold(table.saturating_add(4 * MOST_CASES), u64::min);
        let entries = self.image.bytes(table..end).unwrap_or_default();
        (entries.as_chunks().0.iter())
            .map(|&entry| table.wrapping_add_signed(i32::from_le_bytes(entry).into()))
            .take_while(|case| {
                instructions
                    .binary_search_by_key(case, Instruction::ip)
                    .is_ok()
            })
            .collect()
    }
}

/// If these instructions end in `add target, base; ...; jmp target`, the base.
fn table_base(instructions: &[Instruction]) -> Option<Register> {
    let (jump, before) = instructions.split_last()?;
    let target = Some(jump.op0_register()).filter(|&register| register != Register::None)?;
    let last = before
        .iter()
        .rev()
        .take(6)
        .find(|it| it.op0_register() == target)?;
    (last.mnemonic() == Mnemonic::Add && last.op1_kind() == OpKind::Register)
        .then(|| last.op1_register())
}
