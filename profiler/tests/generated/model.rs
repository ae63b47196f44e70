//! Runs a program, and finds each object's true home by reachability.
//!
//! A home changes only when a frame ends, so it is enough to trace the heap at those moments: after
//! the frame has dropped its locals, and while it still counts as running.

use crate::program::{Call, DEPTH, EDGES, GLOBALS, LOCALS, Place, Program, Statement};
use std::collections::{BTreeMap, BTreeSet};

/// A program that runs longer is of no more use, and slow to trace.
const MOST_STEPS: u32 = 6000;

/// The truth about one site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SiteTruth {
    pub objects: u64,
    pub stackable_objects: u64,
    pub freed: u64,
    /// Objects by the index of their home's function.
    pub homes: BTreeMap<usize, u64>,
}

pub struct Truth {
    pub sites: Vec<SiteTruth>,
    /// What the compiled program must print, if this model is a model of it.
    pub sum: u64,
}

/// Withdraws each `free` that would leave a dangling pointer. `None` if the program runs too long.
pub fn settle(program: &mut Program) -> Option<Truth> {
    loop {
        let mut machine = Machine {
            sites: vec![SiteTruth::default(); program.sites],
            coin: 1,
            ..Machine::default()
        };
        match machine.call(program, 0, None, Slot::Spare, DEPTH) {
            Ok(_) => {
                return Some(Truth {
                    sites: machine.sites,
                    sum: machine.sum,
                });
            }
            Err(Stop::Dangling(id)) => program.withdrawn[id] = true,
            Err(Stop::TooLong) => return None,
            Err(Stop::Jump) => unreachable!("a jump needs a call that catches"),
        }
    }
}

type Pointer = Option<usize>;

enum Stop {
    Jump,
    Dangling(usize),
    TooLong,
}

/// The address of a place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Local {
        frame: usize,
        index: usize,
    },
    Global(usize),
    Edge {
        object: usize,
        index: usize,
    },
    /// The global that is `main`'s out-parameter.
    Spare,
    /// Inside the native library.
    Kept,
}

struct Frame {
    function: usize,
    out: Slot,
    depth: u32,
}

struct Object {
    site: usize,
    owner: usize,
    /// The innermost frame that has been running since the birth.
    home: usize,
}

#[derive(Default)]
struct Machine {
    frames: Vec<Frame>,
    /// Every pointer that is not null.
    memory: BTreeMap<Slot, usize>,
    live: BTreeMap<usize, Object>,
    /// For each call that catches, the number of frames that a jump to it leaves.
    handlers: Vec<usize>,
    sites: Vec<SiteTruth>,
    coin: u32,
    sum: u64,
    steps: u32,
}

impl Machine {
    fn call(
        &mut self,
        program: &Program,
        function: usize,
        argument: Pointer,
        out: Slot,
        depth: u32,
    ) -> Result<Pointer, Stop> {
        self.frames.push(Frame {
            function,
            out,
            depth,
        });
        self.store(self.local(0), argument);
        self.block(program, &program.functions[function].body)?;
        let result = program.functions[function]
            .result
            .and_then(|local| self.load(self.local(local)));
        self.leave(self.frames.len() - 1, result);
        Ok(result)
    }

    fn block(&mut self, program: &Program, block: &[Statement]) -> Result<(), Stop> {
        block
            .iter()
            .try_for_each(|statement| self.step(program, statement))
    }

    fn step(&mut self, program: &Program, statement: &Statement) -> Result<(), Stop> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(Stop::TooLong);
        }
        match *statement {
            Statement::New { to, site } => {
                let (id, owner) = (self.steps as usize, self.frames.len() - 1);
                self.live.insert(
                    id,
                    Object {
                        site,
                        owner,
                        home: owner,
                    },
                );
                self.sites[site].objects += 1;
                self.store(self.local(to), Some(id));
            }
            Statement::Copy { to, from } => self.copy(to, from),
            Statement::Clear(place) => self
                .slot(place)
                .into_iter()
                .for_each(|slot| self.store(slot, None)),
            Statement::Free { id, .. } if program.withdrawn[id] => {}
            Statement::Free { local, id } => {
                if let Some(object) = self.memory.remove(&self.local(local)) {
                    if self.reachable(None).contains(&object) {
                        return Err(Stop::Dangling(id));
                    }
                    self.sites[self.live[&object].site].freed += 1;
                    self.die(object);
                }
            }
            Statement::CopyEdges { to, from } => {
                (0..EDGES)
                    .for_each(|index| self.copy(Place::Edge(to, index), Place::Edge(from, index)));
            }
            Statement::Touch(local) | Statement::NativePeek(local) => {
                let site = self
                    .load(self.local(local))
                    .map(|object| self.live[&object].site);
                self.sum += site.map_or(0, |site| site as u64 + 1);
            }
            Statement::Call(ref call) => self.call_from_here(program, call)?,
            Statement::Jump => {
                if let Some(&frames) = self.handlers.last() {
                    self.leave(frames, None);
                    return Err(Stop::Jump);
                }
            }
            Statement::NativeKeep(local) => self.store(Slot::Kept, self.load(self.local(local))),
            Statement::NativeTake(local) => {
                let kept = self.memory.remove(&Slot::Kept);
                self.store(self.local(local), kept);
            }
            Statement::Sometimes(ref body) => {
                self.coin = self.coin.wrapping_mul(1_103_515_245).wrapping_add(12_345);
                if self.coin >> 16 & 1 == 1 {
                    self.block(program, body)?;
                }
            }
            Statement::Repeat(times, ref body) => {
                (0..times).try_for_each(|_| self.block(program, body))?
            }
        }
        Ok(())
    }

    fn call_from_here(&mut self, program: &Program, call: &Call) -> Result<(), Stop> {
        let caller = &self.frames[self.frames.len() - 1];
        let depth = caller
            .depth
            .checked_sub((call.callee <= caller.function).into());
        let Some((depth, out)) = depth.zip(self.slot(call.out)) else {
            return Ok(());
        };
        let argument = self.load(self.local(call.argument));
        if call.moves {
            self.store(self.local(call.argument), None);
        }
        let outer_handlers = self.handlers.len();
        self.handlers
            .extend(call.catches.then_some(self.frames.len()));
        let result = self.call(program, call.callee, argument, out, depth);
        self.handlers.truncate(outer_handlers);
        match result {
            Ok(result) => self.store(self.local(call.result), result),
            Err(Stop::Jump) if call.catches => {}
            Err(stop) => return Err(stop),
        }
        Ok(())
    }

    /// Ends all but the outermost `remaining` frames, at once.
    fn leave(&mut self, remaining: usize, result: Pointer) {
        for frame in remaining..self.frames.len() {
            (0..LOCALS).for_each(|index| self.store(Slot::Local { frame, index }, None));
        }
        let reachable = self.reachable(result);
        let dead: Vec<usize> = self
            .live
            .keys()
            .copied()
            .filter(|object| !reachable.contains(object))
            .collect();
        dead.into_iter().for_each(|object| self.die(object));
        self.frames.truncate(remaining);
        for object in self.live.values_mut() {
            object.home = object.home.min(remaining.saturating_sub(1));
        }
    }

    /// An out-parameter that points at an edge is no root: the caller's local holds that object.
    fn reachable(&self, result: Pointer) -> BTreeSet<usize> {
        let locals = (0..self.frames.len())
            .flat_map(|frame| (0..LOCALS).map(move |index| Slot::Local { frame, index }));
        let roots = locals
            .chain((0..GLOBALS).map(Slot::Global))
            .chain([Slot::Spare, Slot::Kept]);
        let mut pending: Vec<usize> = roots
            .filter_map(|slot| self.load(slot))
            .chain(result)
            .collect();
        let mut reachable = BTreeSet::new();
        while let Some(object) = pending.pop() {
            if reachable.insert(object) {
                pending
                    .extend((0..EDGES).filter_map(|index| self.load(Slot::Edge { object, index })));
            }
        }
        reachable
    }

    fn die(&mut self, object: usize) {
        let Object { site, owner, home } = self.live.remove(&object).expect("an object dies once");
        self.sites[site].stackable_objects += u64::from(home == owner);
        *self.sites[site]
            .homes
            .entry(self.frames[home].function)
            .or_default() += 1;
    }

    fn local(&self, index: usize) -> Slot {
        Slot::Local {
            frame: self.frames.len() - 1,
            index,
        }
    }

    fn slot(&self, place: Place) -> Option<Slot> {
        Some(match place {
            Place::Local(index) => self.local(index),
            Place::Global(index) => Slot::Global(index),
            Place::Edge(local, index) => Slot::Edge {
                object: self.load(self.local(local))?,
                index,
            },
            Place::Out => self.frames.last()?.out,
        })
    }

    fn load(&self, slot: Slot) -> Pointer {
        self.memory.get(&slot).copied()
    }

    fn store(&mut self, slot: Slot, pointer: Pointer) {
        match pointer {
            Some(object) => self.memory.insert(slot, object),
            None => self.memory.remove(&slot),
        };
    }

    fn copy(&mut self, to: Place, from: Place) {
        if let Some((to, from)) = self.slot(to).zip(self.slot(from)) {
            self.store(to, self.load(from));
        }
    }
}
