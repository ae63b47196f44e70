//! An instruction, reduced to how it moves control and values.

/// A general register by its number in encodings, or a vector register from [`FIRST_VECTOR`].
pub type Register = u8;
pub const RAX: Register = 0;
pub const RCX: Register = 1;
pub const RDX: Register = 2;
pub const RSP: Register = 4;
pub const RSI: Register = 6;
pub const RDI: Register = 7;
pub const FIRST_VECTOR: Register = 16;

/// How much of the stack is taken to be reached from a pointer into it, or by an index.
pub const REACH_BYTES: u8 = 32;

/// A set of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Registers(u64);

impl Registers {
    /// Those of some integer arguments, given as a bit for each position.
    pub fn of_arguments(positions: u8) -> Registers {
        let all = [RDI, RSI, RDX, RCX, 8, 9].into_iter().zip(0..);
        let chosen = all.filter(|(_, at)| positions >> at & 1 != 0);
        Registers::of(&chosen.map(|it| it.0).collect::<Vec<_>>())
    }

    /// Those in which a call takes its integer arguments.
    pub const ARGUMENTS: Registers = Registers::of(&[RDI, RSI, RDX, RCX, 8, 9]);
    /// Those that a call leaves as they were.
    pub const PRESERVED: Registers = Registers::of(&[3, 5, 12, 13, 14, 15]);
    /// Those in which a call returns its results.
    pub const RESULTS: Registers = Registers::of(&[RAX, RDX, FIRST_VECTOR, FIRST_VECTOR + 1]);

    pub const fn of(registers: &[Register]) -> Registers {
        match registers {
            [] => Registers(0),
            [first, rest @ ..] => Registers::of(rest).with(*first),
        }
    }

    pub const fn with(self, register: Register) -> Registers {
        Registers(self.0 | 1 << register)
    }

    pub fn has(self, register: Register) -> bool {
        self.0 >> register & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Register> {
        (0..u64::BITS as u8).filter(move |&register| self.has(register))
    }
}

/// Somewhere in the function's own frame or registers that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Register(Register),
    /// A stack slot, by its offset.
    Slot(i64),
}

/// Something that a written value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Cell(Cell),
    /// The address of a stack slot.
    Address(i64),
    /// Memory at some offset from this register.
    Through(Register),
    /// A global, or whatever else is not followed.
    Opaque,
}

/// The main result of an instruction. With no inputs and no offset it is a constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Write {
    pub to: Cell,
    pub bytes: u8,
    pub inputs: [Option<Input>; 2],
    /// An input that cannot be the pointer in a pointer result: a scaled index, a subtrahend.
    pub offset: Option<Input>,
    /// Each byte comes from the same byte of the only input.
    pub is_copy: bool,
}

impl Write {
    /// How far into the written bytes `cell` starts, if it is among them.
    pub fn covers(&self, cell: Cell) -> Option<i64> {
        match (self.to, cell) {
            (Cell::Slot(start), Cell::Slot(at)) => {
                Some(at.wrapping_sub(start)).filter(|lane| (0..self.bytes.into()).contains(lane))
            }
            (to, cell) => (to == cell).then_some(0),
        }
    }
}

/// What is known of a called function from its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Callee {
    #[default]
    Other,
    /// It returns a new object.
    Allocator,
    /// It makes a new value, and returns it or builds it where its first argument points.
    Maker,
    /// It returns the object that its first argument points to, perhaps moved.
    Resizer,
    /// It may move an object from one of its arguments to another.
    Mover,
    /// It frees its first argument and nothing else.
    Deallocator,
    /// It may free what its first argument leads to, and nothing else.
    Confined,
    /// It may return again after any later call.
    SetJump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// On to the next instruction.
    Next,
    Call {
        callee: Callee,
        returns: bool,
    },
    /// A choice of ways on within the function.
    Branch,
    /// To one other place within the function.
    Jump,
    /// A jump to another function, which takes over the frame.
    TailCall {
        callee: Callee,
        conditional: bool,
    },
    /// A return or a trap.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub address: u64,
    /// The address after it.
    pub end: u64,
    pub flow: Flow,
    pub write: Option<Write>,
    /// A store to memory at some offset from a register, which may point into the stack. It is
    /// given as it would be if that pointed to slot 0.
    pub store: Option<(Register, Write)>,
    /// The register from which it copies a word or more to memory other than a named slot.
    pub sends: Option<Register>,
    /// What it writes is computed, and is no pointer that `free` could be given.
    pub is_arithmetic: bool,
    /// The registers that it reads.
    pub uses: Registers,
    /// Further registers that it changes, in ways that are not followed.
    pub clobbers: Registers,
}

impl Step {
    pub fn falls_through(&self) -> bool {
        match self.flow {
            Flow::Next | Flow::Branch => true,
            Flow::Call { returns, .. } => returns,
            Flow::TailCall { conditional, .. } => conditional,
            Flow::Jump | Flow::End => false,
        }
    }

    pub fn callee(&self) -> Option<Callee> {
        match self.flow {
            Flow::Call { callee, .. } | Flow::TailCall { callee, .. } => Some(callee),
            _ => None,
        }
    }
}
