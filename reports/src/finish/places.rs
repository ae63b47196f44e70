//! The distinct places of a run, with what the machine code says about each.

use super::diversions::Diversion;
use super::modules::Modules;
use crate::code::{Code, Registers, size_arguments};
use crate::symbols::Target;
use rustc_hash::FxHashMap;

/// An address in a module of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub module: u32,
    pub offset: u64,
}

/// A place before it has its symbols.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    /// `None` in generated code.
    pub address: Option<Address>,
    /// The start of the machine function around it.
    pub function: Option<Address>,
    /// That function's length.
    pub function_bytes: u64,
    /// Where the call or jump before it leads.
    pub target: Target<'a>,
    pub is_jump: bool,
}

pub struct Places<'a> {
    pub modules: &'a Modules,
    code: FxHashMap<u32, Code<'a>>,
    tail_calls: FxHashMap<Address, Vec<(u64, Target<'a>)>>,
    ids: FxHashMap<Option<Address>, u32>,
    all: Vec<Located<'a>>,
    /// The arguments that set the size, for each diverted entry by its address and by its symbol.
    entries: FxHashMap<Address, Registers>,
    imports: FxHashMap<String, Registers>,
}

impl<'a> Places<'a> {
    pub fn new(modules: &'a Modules) -> Places<'a> {
        Places {
            modules,
            code: FxHashMap::default(),
            tail_calls: FxHashMap::default(),
            ids: FxHashMap::default(),
            all: Vec::new(),
            entries: FxHashMap::default(),
            imports: FxHashMap::default(),
        }
    }

    pub fn learn_entries(&mut self, diversions: &[Diversion]) {
        for entry in diversions.iter().filter(|it| it.size_arguments != 0) {
            let registers = Registers::of_arguments(entry.size_arguments);
            self.entries.extend(entry.address.map(|at| (at, registers)));
            self.imports.insert(entry.symbol.clone(), registers);
        }
    }

    /// If a call or jump in `module` leads to an allocator's entry, the arguments that set the size.
    pub fn size_arguments(&self, module: u32, target: Target<'a>) -> Option<Registers> {
        let diverted = match target {
            Target::Local(offset) => self.entries.get(&Address { module, offset }),
            Target::Import(symbol) => self.imports.get(symbol),
            Target::Unknown => None,
        };
        (diverted.copied()).or_else(|| size_arguments(self.symbol(module, target)?))
    }

    pub fn all(&self) -> &[Located<'a>] {
        &self.all
    }

    pub fn get(&self, id: u32) -> Located<'a> {
        self.all[id as usize]
    }

    pub fn code(&mut self, module: u32) -> Option<&mut Code<'a>> {
        let image = self.modules.image(module)?;
        Some(self.code.entry(module).or_insert_with(|| Code::new(image)))
    }

    /// The jumps that end a function: the offset after each, and where it leads.
    pub fn tail_calls(&mut self, function: Address) -> Option<&[(u64, Target<'a>)]> {
        if !self.tail_calls.contains_key(&function) {
            let jumps = self.code(function.module)?.tail_calls(function.offset);
            self.tail_calls.insert(function, jumps);
        }
        Some(&self.tail_calls[&function])
    }

    /// The place at a return address.
    pub fn after_call(&mut self, address: Option<Address>) -> u32 {
        if let Some(&id) = self.ids.get(&address) {
            return id;
        }
        let target = address.and_then(|at| Some(self.code(at.module)?.called_before(at.offset)));
        self.add(address, target.unwrap_or(Target::Unknown), false)
    }

    /// The place after a jump that ends a function.
    pub fn after_jump(&mut self, address: Address, target: Target<'a>) -> u32 {
        self.ids
            .get(&Some(address))
            .copied()
            .unwrap_or_else(|| self.add(Some(address), target, true))
    }

    fn add(&mut self, address: Option<Address>, target: Target<'a>, is_jump: bool) -> u32 {
        let range = address.and_then(|at| {
            self.modules
                .image(at.module)?
                .function(at.offset.checked_sub(1)?)
        });
        self.all.push(Located {
            address,
            function: (address.zip(range.as_ref())).map(|(at, range)| Address {
                offset: range.start,
                ..at
            }),
            function_bytes: range.map_or(0, |range| range.end - range.start),
            target,
            is_jump,
        });
        *self.ids.entry(address).or_insert(self.all.len() as u32 - 1)
    }

    /// The symbol that a call or jump in `module` leads to.
    pub fn symbol(&self, module: u32, target: Target<'a>) -> Option<&'a str> {
        match target {
            Target::Local(start) => self.modules.image(module)?.name(start),
            Target::Import(symbol) => Some(symbol),
            Target::Unknown => None,
        }
    }
}
