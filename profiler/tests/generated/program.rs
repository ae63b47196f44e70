//! A small language of pointer programs, and random programs in it.
//!
//! Every function is `node *f(node *v0, node **out, int depth)`, with the locals `v0` to `v3`.

use fastrand::Rng;

pub const LOCALS: usize = 4;
pub const GLOBALS: usize = 3;
pub const EDGES: usize = 2;
/// How many calls back to an earlier function may be running at once.
pub const DEPTH: u32 = 3;

pub type Local = usize;

/// Somewhere that holds a pointer. A statement that names an edge of a null local does nothing.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Local(Local),
    Global(usize),
    Edge(Local, usize),
    /// What the out-parameter points at.
    Out,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: usize,
    pub argument: Local,
    /// The caller gives up its own reference, so that the callee may free the object.
    pub moves: bool,
    pub out: Place,
    pub result: Local,
    /// The call is made under `setjmp`.
    pub catches: bool,
}

#[derive(Clone, Debug)]
pub enum Statement {
    New {
        to: Local,
        site: usize,
    },
    Copy {
        to: Place,
        from: Place,
    },
    Clear(Place),
    /// Frees a local's object and clears the local, unless the program has withdrawn this `id`.
    Free {
        local: Local,
        id: usize,
    },
    /// Copies one object's edges to another with `memmove`.
    CopyEdges {
        to: Local,
        from: Local,
    },
    /// Adds the object's site to the sum that the program prints.
    Touch(Local),
    Call(Call),
    /// A `longjmp` to the innermost call that catches, if there is one.
    Jump,
    NativePeek(Local),
    NativeKeep(Local),
    NativeTake(Local),
    Sometimes(Vec<Statement>),
    Repeat(u32, Vec<Statement>),
}

pub struct Function {
    pub body: Vec<Statement>,
    pub result: Option<Local>,
}

pub struct Program {
    /// The first is `main`, which allocates nothing and is never called.
    pub functions: Vec<Function>,
    pub sites: usize,
    /// For each `Free`, whether it is left out because it would leave a dangling pointer.
    pub withdrawn: Vec<bool>,
    /// Whether native code may keep a pointer, so that the optimistic assumption is untrue.
    pub native_keeps: bool,
}

impl Program {
    pub fn random(rng: &mut Rng, with_moves: bool) -> Program {
        let count = rng.usize(5..12);
        let program = Program {
            functions: Vec::new(),
            sites: 0,
            withdrawn: Vec::new(),
            native_keeps: rng.u8(..3) == 0,
        };
        let mut maker = Maker {
            rng,
            with_moves,
            count,
            program,
        };
        let calls = (1..count)
            .map(|callee| Statement::Call(maker.call_to(callee)))
            .collect();
        maker.program.functions.push(Function {
            body: vec![Statement::Repeat(2, calls)],
            result: None,
        });
        for _ in 1..count {
            let mut body = maker.block(0);
            let result = maker.rng.bool().then(|| maker.local());
            if let Some(local) = result.filter(|_| maker.rng.bool()) {
                body.insert(maker.rng.usize(..=body.len()), maker.new_in(local));
            }
            maker.program.functions.push(Function { body, result });
        }
        maker.program
    }
}

struct Maker<'a> {
    rng: &'a mut Rng,
    with_moves: bool,
    count: usize,
    program: Program,
}

impl Maker<'_> {
    fn local(&mut self) -> Local {
        self.rng.usize(..LOCALS)
    }

    /// Any place but a local.
    fn far_place(&mut self) -> Place {
        match self.rng.u8(..4) {
            0 => Place::Global(self.rng.usize(..GLOBALS)),
            1 => Place::Out,
            // The argument is the likeliest way to an older frame's object.
            2 => Place::Edge(0, self.rng.usize(..EDGES)),
            _ => Place::Edge(self.local(), self.rng.usize(..EDGES)),
        }
    }

    fn new_in(&mut self, to: Local) -> Statement {
        self.program.sites += 1;
        Statement::New {
            to,
            site: self.program.sites - 1,
        }
    }

    fn free(&mut self, local: Local) -> Statement {
        self.program.withdrawn.push(false);
        Statement::Free {
            local,
            id: self.program.withdrawn.len() - 1,
        }
    }

    fn call_to(&mut self, callee: usize) -> Call {
        let catches = self.rng.u8(..6) == 0;
        // C leaves a local undefined if it changes between `setjmp` and `longjmp`.
        let out = if !catches && self.rng.bool() {
            Place::Local(self.local())
        } else {
            self.far_place()
        };
        let moves =
            self.with_moves && !catches && !matches!(out, Place::Edge(..)) && self.rng.u8(..3) == 0;
        Call {
            callee,
            argument: self.local(),
            moves,
            out,
            result: self.local(),
            catches,
        }
    }

    fn block(&mut self, nesting: u32) -> Vec<Statement> {
        let length = if nesting == 0 {
            self.rng.usize(3..9)
        } else {
            self.rng.usize(1..3)
        };
        (0..length).flat_map(|_| self.phrase(nesting)).collect()
    }

    /// One statement, or a few that real programs write together.
    fn phrase(&mut self, nesting: u32) -> Vec<Statement> {
        use Statement::*;
        let (local, other, far) = (self.rng.usize(1..LOCALS), self.local(), self.far_place());
        let copy = |to, from| Copy { to, from };
        let (here, there) = (Place::Local(local), Place::Local(other));
        let may_nest = nesting < 2;
        match self.rng.u8(..30) {
            0 => vec![self.new_in(local)],
            1..6 => vec![self.new_in(local), copy(far, here)],
            6..9 if may_nest => [
                vec![self.new_in(local)],
                self.block(nesting + 1),
                vec![self.free(local)],
            ]
            .concat(),
            9 if may_nest => [
                vec![self.new_in(local), copy(far, here)],
                self.block(nesting + 1),
                vec![Clear(far)],
            ]
            .concat(),
            10 => vec![
                self.new_in(local),
                self.new_in(other),
                copy(Place::Edge(local, 0), there),
                copy(Place::Edge(other, 1), here),
            ],
            11 => vec![copy(here, far), Clear(far), self.free(local)],
            12 => vec![copy(here, far), Touch(local)],
            13 => vec![copy(far, here)],
            14 => vec![copy(here, there)],
            15 => vec![Clear(far)],
            16 => vec![self.free(other)],
            17 => vec![CopyEdges {
                to: local,
                from: other,
            }],
            18 => vec![Sometimes(vec![Jump])],
            19 => vec![NativePeek(local)],
            20 if self.program.native_keeps => vec![self.new_in(local), NativeKeep(local)],
            21 if self.program.native_keeps => vec![NativeTake(local), Touch(local)],
            22 if may_nest => vec![Sometimes(self.block(nesting + 1))],
            23 if may_nest => vec![Repeat(self.rng.u32(2..4), self.block(nesting + 1))],
            24..29 => {
                let later = self.program.functions.len() + 1;
                let first = if later < self.count && self.rng.u8(..5) > 0 {
                    later
                } else {
                    1
                };
                let callee = self.rng.usize(first..self.count);
                let call = self.call_to(callee);
                let before = self.rng.bool().then(|| self.new_in(call.argument));
                let after = self.rng.bool().then(|| self.free(call.result));
                before
                    .into_iter()
                    .chain([Call(call)])
                    .chain(after)
                    .collect()
            }
            _ => vec![Touch(local)],
        }
    }
}
