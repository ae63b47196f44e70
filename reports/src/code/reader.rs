//! Decodes a module's functions.

use super::flow::leaves;
use super::known;
use super::step::Callee;
use crate::symbols::{Image, Target};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;

/// A module's machine code, and what has been learnt about the functions that it calls.
pub struct Code<'a> {
    pub(super) image: &'a Image,
    functions: FxHashMap<u64, Rc<[Instruction]>>,
    stubs: FxHashMap<u64, Target<'a>>,
    callees: FxHashMap<Target<'a>, (Callee, bool)>,
    /// Where each call in the graphs built so far leads, by its address.
    targets: FxHashMap<u64, Target<'a>>,
}

impl<'a> Code<'a> {
    pub fn new(image: &'a Image) -> Code<'a> {
        Code {
            image,
            functions: FxHashMap::default(),
            stubs: FxHashMap::default(),
            callees: FxHashMap::default(),
            targets: FxHashMap::default(),
        }
    }

    fn decode(&self, range: Range<u64>) -> Vec<Instruction> {
        let bytes = self.image.bytes(range.clone()).unwrap_or_default();
        Decoder::with_ip(64, &bytes, range.start, DecoderOptions::NONE)
            .into_iter()
            .collect()
    }

    /// The instructions of a function, or of a cold part of one.
    pub(super) fn function(&mut self, range: &Range<u64>) -> Rc<[Instruction]> {
        if let Some(instructions) = self.functions.get(&range.start) {
            return Rc::clone(instructions);
        }
        let instructions = self.decode(range.clone()).into();
        Rc::clone(self.functions.entry(range.start).or_insert(instructions))
    }

    /// Where a call or jump leads, looking through the procedure linkage table.
    pub(super) fn target(&mut self, instruction: &Instruction) -> Target<'a> {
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
        let image = self.image;
        let range = image.function(start).unwrap_or_default();
        let instructions = self.function(&range);
        (0..instructions.len())
            .filter(|&index| leaves(image, &instructions[..=index], std::slice::from_ref(&range)))
            .filter(|&index| !image.has_frame(instructions[index].ip()))
            .map(|index| {
                (
                    instructions[index].next_ip(),
                    self.target(&instructions[index]),
                )
            })
            .collect()
    }

    /// Notes where a call leads, and says the same as [`Code::callee`].
    pub(super) fn resolve(&mut self, call: &Instruction, target: Target<'a>) -> (Callee, bool) {
        if target != Target::Unknown {
            self.targets.insert(call.ip(), target);
        }
        self.callee(target)
    }

    pub(super) fn target_at(&self, call: u64) -> Target<'a> {
        *self.targets.get(&call).unwrap_or(&Target::Unknown)
    }

    pub(super) fn symbol(&self, target: Target<'a>) -> Option<&'a str> {
        match target {
            Target::Local(start) => self.image.name(start),
            Target::Import(name) => Some(name),
            Target::Unknown => None,
        }
    }

    /// What sort of function that is, and whether it may return.
    pub(super) fn callee(&mut self, target: Target<'a>) -> (Callee, bool) {
        if let Some(&known) = self.callees.get(&target) {
            return known;
        }
        let returns = match target {
            Target::Local(start) => self.may_return(start),
            Target::Import(name) => !known::never_returns(name),
            Target::Unknown => true,
        };
        let callee = self.symbol(target).map(known::callee).unwrap_or_default();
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
}
