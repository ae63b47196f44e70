//! Builds a function's graph from its instructions.

use super::graph::Graph;
use super::lower::Lowering;
use super::reader::Code;
use super::step::{Callee, Flow, Registers, Step};
use crate::symbols::Image;
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashSet;
use std::ops::Range;

impl Code<'_> {
    /// The control flow of the function that occupies these ranges, exceptions included.
    pub fn graph(&mut self, ranges: &[Range<u64>]) -> Graph {
        let mut instructions: Vec<_> = ranges
            .iter()
            .flat_map(|it| self.function(it).to_vec())
            .collect();
        instructions.sort_by_key(Instruction::ip);
        self.join(&instructions, ranges)
    }

    /// The last few instructions before `place` that every path to it runs.
    pub fn block_before(&mut self, function: &Range<u64>, place: u64) -> Graph {
        const LONGEST: usize = 16;
        let instructions = self.function(function);
        let jumps = instructions
            .iter()
            .filter(|it| it.mnemonic() != Mnemonic::Call);
        let joins = jumps.map(Instruction::near_branch_target);
        let join = joins.filter(|&target| target < place).max().unwrap_or(0);
        let end = instructions.partition_point(|it| it.ip() < place);
        let earlier = instructions[..end].iter().rev().skip(1).take(LONGEST);
        let length = earlier
            .take_while(|it| it.ip() >= join && it.flow_control() == FlowControl::Next)
            .count();
        self.join(&instructions[end.saturating_sub(length + 1)..end], &[])
    }

    fn join(&mut self, instructions: &[Instruction], ranges: &[Range<u64>]) -> Graph {
        let image = self.image;
        let mut lowering = Lowering::new(instructions, |address| image.is_read_only(address));
        let (mut steps, mut edges, mut wild) = (Vec::new(), Vec::new(), Vec::new());
        for (index, instruction) in instructions.iter().enumerate() {
            let address = instruction.ip();
            let control = instruction.flow_control();
            let conditional = control == FlowControl::ConditionalBranch;
            let flow = match control {
                FlowControl::Call | FlowControl::IndirectCall => {
                    let target = self.target(instruction);
                    let (callee, returns) = self.resolve(instruction, target);
                    Flow::Call { callee, returns }
                }
                _ if leaves(image, &instructions[..=index], ranges) => {
                    let target = self.target(instruction);
                    Flow::TailCall {
                        callee: self.resolve(instruction, target).0,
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
                    let cases = self.cases(instructions, index);
                    wild.extend(cases.is_empty().then_some(address));
                    edges.extend(cases.into_iter().map(|case| (address, case)));
                    Flow::Branch
                }
                FlowControl::Next => Flow::Next,
                _ => Flow::End,
            };
            steps.push(lowering.step(instruction, flow));
        }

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
        if wild.is_empty() {
            self.name_register_calls(instructions, &mut steps, &edges);
        }
        let calls = || {
            steps
                .iter()
                .filter(|step| matches!(step.flow, Flow::Call { .. }))
        };
        for set_jump in calls().filter(|call| call.callee() == Some(Callee::SetJump)) {
            let later = calls().filter(|call| call.address > set_jump.address);
            edges.extend(later.map(|call| (call.address, set_jump.end)));
        }
        // A jump whose table was not found may lead to any code that nothing falls into.
        for jump in wild {
            let unentered = steps.iter().filter(|step| !step.falls_through());
            edges.extend(unentered.map(|step| (jump, step.end)));
        }
        let mut graph = Graph::new(steps, edges);
        // Part of a function does not show every way to a call.
        if !ranges.is_empty() {
            self.name_hoisted_calls(instructions, &mut graph);
        }
        graph
    }

    /// Optimised Rust loads a callee before a loop, into a register that calls preserve.
    fn name_hoisted_calls(&mut self, instructions: &[Instruction], graph: &mut Graph) {
        for (index, call) in instructions.iter().enumerate() {
            let register = call.op0_register();
            if let Flow::Call { returns, .. } = graph.steps[index].flow
                && register.is_gpr64()
                && Registers::PRESERVED.has(register.number() as u8)
                && let writers = graph.writers(index, register.number() as u8)
                && let mut entries = writers.iter().map(|&it| table_entry(&instructions[it]))
                && let Some(Some(entry)) = entries.next()
                && entries.all(|other| other == Some(entry))
            {
                let (callee, _) = self.resolve(call, self.image.through(entry));
                graph.steps[index].flow = Flow::Call { callee, returns };
            }
        }
    }

    /// Unoptimised Rust loads a callee from the global offset table, then its arguments, and calls
    /// the register. The callee is certain if no edge enters between the load and the call.
    fn name_register_calls(
        &mut self,
        instructions: &[Instruction],
        steps: &mut [Step],
        edges: &[(u64, u64)],
    ) {
        let entered: FxHashSet<_> = edges.iter().map(|&(_, to)| to).collect();
        for (index, call) in instructions.iter().enumerate() {
            if call.mnemonic() != Mnemonic::Call || call.op0_kind() != OpKind::Register {
                continue;
            }
            let load = (instructions[..index].iter().rev())
                .take_while(|it| matches!(it.mnemonic(), Mnemonic::Mov | Mnemonic::Lea))
                .take_while(|it| !entered.contains(&it.next_ip()))
                .find(|it| it.op0_register().full_register() == call.op0_register())
                .and_then(table_entry);
            if let Some(entry) = load {
                let (callee, returns) = self.resolve(call, self.image.through(entry));
                steps[index].flow = Flow::Call { callee, returns };
            }
        }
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

/// The address that an instruction loads a register from, if that may be in the global offset table.
fn table_entry(load: &Instruction) -> Option<u64> {
    (load.code() == iced_x86::Code::Mov_r64_rm64 && load.is_ip_rel_memory_operand())
        .then(|| load.ip_rel_memory_address())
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

/// Whether the last of these instructions is a jump out of `ranges`.
pub fn leaves(image: &Image, instructions: &[Instruction], ranges: &[Range<u64>]) -> bool {
    let Some(jump) = instructions.last() else {
        return false;
    };
    match jump.flow_control() {
        FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => !ranges
            .iter()
            .any(|range| range.contains(&jump.near_branch_target())),
        FlowControl::IndirectBranch => {
            table_base(instructions).is_none() && !image.has_frame(jump.ip())
        }
        _ => false,
    }
}
