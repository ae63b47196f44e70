//! Translates one block: the instructions from an address to the first that never falls through.

use super::barriers;
use super::cache::{self, Link, Moment, Point, Target};
use super::epilogue::{self, Epilogue};
use super::indirect::{LOOKUP_STACK, Targets};
use super::provenance;
use super::stores::{self, Need};
use crate::code::area::Area;
use crate::code::emit::{Emitter, NEAR_JUMP};
use crate::code::hooks::{Flags, Hook};
use crate::modules::Module;
use crate::modules::cfi::{self, Exit};
use crate::references::gate::{Effect, Gate};
use crate::references::natives::Natives;
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic,
    Register,
};

/// What translation needs besides the module.
pub struct Shared<'a> {
    pub natives: &'a mut Natives,
    pub targets: &'a Targets,
}

/// An original instruction, with what had to be looked up about it.
struct Source<'a> {
    bytes: &'a [u8],
    /// Where in `bytes` its displacement starts.
    displacement: usize,
    fixed_slot: Option<usize>,
    returns_twice: bool,
    exit: Exit,
}

struct Builder<'a> {
    emitter: Emitter,
    area: &'a Area,
    shared: Shared<'a>,
    info: InstructionInfoFactory,
    points: Vec<Point>,
    links: Vec<Link>,
    /// The indirect calls, each with its displacement. Their lookups follow the block.
    lookups: Vec<(Instruction, usize)>,
}

fn falls_through(instruction: &Instruction) -> bool {
    use FlowControl::*;
    !matches!(
        instruction.flow_control(),
        UnconditionalBranch | IndirectBranch | Return | Exception
    )
}

/// Translates the block at `start`, which must lie in a function with an unwind table. None if the
/// module's area is full.
pub fn translate(module: &mut Module, shared: Shared, start: usize) -> Option<usize> {
    let (function, extent) = module.cfi()?.function_at(start)?;
    let end = module
        .cache
        .next_block(start)
        .unwrap_or(usize::MAX)
        .min(extent.end);
    let code = module.pristine(start..extent.end)?;
    let mut decoder = Decoder::with_ip(64, &code, start as u64, DecoderOptions::NONE);
    let (mut instructions, mut sources) = (Vec::<Instruction>::new(), Vec::new());
    while (decoder.ip() as usize) < end && instructions.last().is_none_or(falls_through) {
        let offset = decoder.position();
        let instruction = decoder.decode();
        let relative = instruction.is_ip_rel_memory_operand();
        sources.push(Source {
            bytes: &code[offset..decoder.position()],
            displacement: if relative {
                decoder
                    .get_constant_offsets(&instruction)
                    .displacement_offset()
            } else {
                0
            },
            fixed_slot: if relative {
                module.fixed_slot(&instruction)
            } else {
                None
            },
            returns_twice: (instruction.is_call_near() || instruction.is_call_near_indirect())
                && module.returns_twice(&instruction),
            exit: Exit::Unknown,
        });
        instructions.push(instruction);
    }
    let rows = module.cfi()?.rows(function);
    sources
        .iter_mut()
        .zip(&instructions)
        .for_each(|(source, each)| source.exit = cfi::exit_at(rows, each.ip() as usize));

    let runs_on = instructions.last().is_some_and(falls_through);
    // What follows the block decides whether flags are live in it.
    let last = instructions.last()?.ip() as usize;
    instructions.extend(module.path_from(last).skip(1));

    let area = module.area.as_ref()?;
    let mut builder = Builder {
        emitter: Emitter::new(area.next()),
        area,
        shared,
        info: InstructionInfoFactory::new(),
        points: Vec::with_capacity(instructions.len()),
        links: Vec::new(),
        lookups: Vec::new(),
    };
    for (index, source) in sources.iter().enumerate() {
        let (before, rest) = instructions.split_at(index);
        builder.instruction(before, rest, source);
    }
    if runs_on {
        builder.link(Code::Jmp_rel32_64, Target::Address(decoder.ip() as usize));
    }
    let points = std::mem::take(&mut builder.points);
    builder.finish_lookups();
    let Builder {
        mut emitter,
        points: trailing,
        links,
        ..
    } = builder;

    for link in links {
        let translated = match link.target {
            Target::Address(target) => cache::start_of(&points, |point| point, target)
                .or_else(|| module.cache.translation(target)),
            Target::Slot(_) => None,
        };
        let destination = translated.or_else(|| link_stub(module, link))?;
        emitter.aim(link.field, link.field + 4, destination);
    }
    let translated = module.area.as_mut()?.append(&emitter.finish()?)?;
    module.cache.add_block(start, &points, &trailing);
    Some(translated)
}

/// The code that a branch leads to until it is first taken.
fn link_stub(module: &mut Module, link: Link) -> Option<usize> {
    const SIZE: usize = 5 + NEAR_JUMP;
    let stub = module.area.as_mut()?.stub(SIZE, |emitter, area| {
        emitter.skip_red_zone();
        emitter.call(area.hook(Hook::Link));
    })?;
    module.cache.links.insert(stub + SIZE, link);
    Some(stub)
}

impl Builder<'_> {
    fn point(&mut self, translated: usize, instruction: &Instruction, moment: Moment) {
        self.points.push(Point {
            translated,
            original: instruction.ip() as usize,
            moment,
        });
    }

    fn seal_after(&mut self, first: &Instruction) {
        let points = self.points.iter_mut().rev();
        let later = points.take_while(|point| point.original > first.ip() as usize);
        later
            .filter(|point| point.moment == Moment::Start)
            .for_each(|point| point.moment = Moment::Sealed);
    }

    /// A barrier before the first of `rest`, for `words` words that are each `value`.
    fn barrier(&mut self, rest: &[Instruction], value: Option<Register>, words: usize) {
        let flags = stores::flags(rest);
        let hook = value.map_or(Hook::Clear(flags), |_| Hook::Store(flags));
        let hook = self.area.hook(hook);
        barriers::registers(&mut self.emitter, hook, &rest[0], &vec![value; words]);
    }

    fn link(&mut self, code: Code, target: Target) {
        self.links.push(Link {
            field: self.emitter.patchable(code),
            target,
        });
    }

    /// Translates the first of `rest`.
    fn instruction(&mut self, before: &[Instruction], rest: &[Instruction], source: &Source) {
        let instruction = &rest[0];
        let (next, target) = (
            instruction.next_ip() as usize,
            instruction.near_branch_target() as usize,
        );
        let direct = source
            .fixed_slot
            .map_or(Target::Address(target), Target::Slot);
        self.point(self.emitter.here(), instruction, Moment::Start);
        match instruction.code() {
            // Let the processor judge it where it stands.
            Code::INVALID => self.emitter.jump(instruction.ip() as usize),
            Code::Endbr64 => {}
            Code::Retnq => self.leave(before),
            _ if instruction.mnemonic() == Mnemonic::Nop => {}
            // A call of the next instruction is a way to read the program counter.
            Code::Call_rel32_64 if target == next && rest.len() > 1 => {
                self.emitter.push_constant(next)
            }
            Code::Call_rm64 if source.fixed_slot.is_none() => {
                self.lookups
                    .push((*instruction, self.emitter.patchable(Code::Call_rel32_64)));
                self.emitter.return_marker(next);
            }
            Code::Call_rel32_64 | Code::Call_rm64 => {
                self.link(Code::Call_rel32_64, direct);
                self.emitter.return_marker(next);
                if source.returns_twice {
                    barriers::mark_lost(&mut self.emitter);
                }
            }
            Code::Jmp_rm64 if source.fixed_slot.is_none() => self.lookup(instruction, 0),
            Code::Jmp_rel8_64 | Code::Jmp_rel32_64 | Code::Jmp_rm64 => {
                self.link(Code::Jmp_rel32_64, direct)
            }
            code if code.is_jcc_short_or_near() || code == Code::Xbegin_rel32 => {
                self.link(code.as_near_branch(), direct)
            }
            // `loop` and `jrcxz` have only a short form.
            code if instruction.flow_control() == FlowControl::ConditionalBranch => {
                let taken = self.emitter.forward(code);
                let not_taken = self.emitter.forward(Code::Jmp_rel8_64);
                self.emitter.bind(taken);
                self.link(Code::Jmp_rel32_64, direct);
                self.emitter.bind(not_taken);
            }
            _ => self.straight(before, rest, source),
        }
    }

    fn leave(&mut self, before: &[Instruction]) {
        match epilogue::of(before) {
            Epilogue::Leaf => self.emitter.plain(Code::Retnq),
            Epilogue::SpoilsFlags(distance) => {
                self.seal_after(&before[before.len() - distance]);
                barriers::leave(&mut self.emitter, self.area, Flags::Dead);
            }
            Epilogue::KeepsFlags => barriers::leave(&mut self.emitter, self.area, Flags::Live),
        }
    }

    fn lookup(&mut self, branch: &Instruction, lowered: usize) {
        let load = self
            .shared
            .targets
            .emit_lookup(&mut self.emitter, branch, lowered);
        self.point(
            load,
            branch,
            Moment::Lowered((lowered + LOOKUP_STACK) as u8),
        );
    }

    fn finish_lookups(&mut self) {
        for (call, field) in std::mem::take(&mut self.lookups) {
            self.emitter.aim(field, field + 4, self.emitter.here());
            self.lookup(&call, 8);
        }
    }

    fn gate_number(&mut self, effect: Effect) -> u32 {
        self.shared.natives.number(Gate::of(effect))
    }

    /// An instruction that is copied, with whatever it needs before and after.
    fn straight(&mut self, before: &[Instruction], rest: &[Instruction], source: &Source) {
        let (instruction, following) = (&rest[0], &rest[1..]);
        let rule = if let Exit::By(rule) = source.exit {
            Some(rule)
        } else {
            None
        };
        let mut need = if stores::copies_byte(instruction, before) {
            Need::LastByte
        } else {
            stores::need(instruction, following, rule, &mut self.info)
        };
        if let Need::Word(_) | Need::Words(_) = need
            && let Some((found, distance)) = provenance::of(rest, before, &mut self.info)
        {
            need = need.knowing(found);
            self.seal_after(&before[before.len() - distance]);
        }

        let start = self.emitter.here();
        self.before(need, rest);
        let copied = self.emitter.here();
        if copied != start {
            self.point(copied, instruction, Moment::Instruction);
        }
        self.emitter.copy(source.bytes);
        if instruction.is_ip_rel_memory_operand() {
            self.emitter.aim(
                copied + source.displacement,
                self.emitter.here(),
                instruction.ip_rel_memory_address() as usize,
            );
        }
        self.after(need, rest);
    }

    fn before(&mut self, need: Need, rest: &[Instruction]) {
        match need {
            Need::Word(value) => self.barrier(rest, value, 1),
            Need::Numbers(words) => self.barrier(rest, None, words),
            Need::Merge(value) => barriers::registers(
                &mut self.emitter,
                self.area.hook(Hook::Merge),
                &rest[0],
                &[Some(value)],
            ),
            Need::Scatter(vector) => {
                // Only AVX-512 has the upper sixteen registers, and it can spill them whole.
                let vector = if vector.number() >= 16 {
                    vector.full_register()
                } else {
                    vector
                };
                let number = self.gate_number(Effect::PinsSpilled {
                    size: vector.size() as u8,
                });
                barriers::gate_with_spill(&mut self.emitter, self.area, number, vector);
            }
            Need::Gate(effect) => self.gate(effect),
            Need::NewStack { leaves: true } => self.gate(Effect::Switches),
            _ => {}
        }
    }

    fn gate(&mut self, effect: Effect) {
        let number = self.gate_number(effect);
        let hook = Gate::of(effect).hook();
        barriers::gate(&mut self.emitter, self.area, hook, number);
    }

    fn after(&mut self, need: Need, rest: &[Instruction]) {
        match need {
            Need::Words(words) => {
                let hook = self.area.hook(Hook::Store(stores::flags(&rest[1..])));
                barriers::stored_words(&mut self.emitter, hook, &rest[0], words);
            }
            Need::LastByte => {
                let hook = self.area.hook(Hook::Store(stores::flags(&rest[1..])));
                barriers::completed_word(&mut self.emitter, hook, &rest[0]);
            }
            Need::Exchange(first, second) => {
                let failed = self.emitter.forward(Code::Jne_rel8_64);
                let values = [Some(first), second];
                let values = &values[..1 + usize::from(second.is_some())];
                barriers::registers(
                    &mut self.emitter,
                    self.area.hook(Hook::Store(Flags::Live)),
                    &rest[0],
                    values,
                );
                self.emitter.bind(failed);
            }
            Need::ReturnAddress(register) => {
                let number = self.gate_number(Effect::RestoresSpilled);
                barriers::gate_with_spill(&mut self.emitter, self.area, number, register);
            }
            Need::NewStack { .. } => barriers::mark_lost(&mut self.emitter),
            _ => {}
        }
    }
}
