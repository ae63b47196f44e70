//! Walks a process's chains call by call, inlined calls included.

use super::catalogue::{Frame, Frames};
use super::ownership::Class;
use crate::profile::{Cohort, Context, Home, Place, Process, Run};

/// A call in a chain. Within one chain, a greater position is farther in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub context: u32,
    pub level: u16,
}

impl From<Home> for Position {
    fn from(home: Home) -> Position {
        Position {
            context: home.context,
            level: home.level,
        }
    }
}

pub struct Chains<'a> {
    pub process: &'a Process,
    frames: &'a Frames,
    outward: Vec<Outward>,
}

/// What lies at a context or farther out.
#[derive(Clone, Copy)]
struct Outward {
    user: Option<Position>,
    dependency: Option<Position>,
    root: u32,
    /// The innermost context with a gap between it and its parent.
    gap: Option<u32>,
}

impl<'a> Chains<'a> {
    pub fn new(process: &'a Process, frames: &'a Frames) -> Chains<'a> {
        let mut outward = Vec::<Outward>::with_capacity(process.contexts.len());
        for (context, recorded) in (0..).zip(&process.contexts) {
            let none = Outward {
                user: None,
                dependency: None,
                root: context,
                gap: None,
            };
            let parent = recorded
                .parent
                .map_or(none, |parent| outward[parent as usize]);
            let own = |class| innermost(frames.at(context), context, class);
            outward.push(Outward {
                user: own(Class::User).or(parent.user),
                dependency: own(Class::Dependency).or(parent.dependency),
                root: parent.root,
                gap: recorded.gap.then_some(context).or(parent.gap),
            });
        }
        Chains {
            process,
            frames,
            outward,
        }
    }

    pub fn context(&self, context: u32) -> Context {
        self.process.contexts[context as usize]
    }

    pub fn place<'r>(&self, run: &'r Run, context: u32) -> &'r Place {
        &run.places[self.context(context).place as usize]
    }

    /// The allocator that made a cohort, where the code shows it.
    pub fn callee<'r>(&self, run: &'r Run, cohort: &Cohort) -> Option<&'r str> {
        Some(&run.names[self.place(run, cohort.context).callee? as usize])
    }

    /// What the owner calls to allocate, by the name in its own code if there is one. `via` is the
    /// call just inside it.
    pub fn called<'r>(
        &self,
        run: &'r Run,
        owner: Position,
        via: Option<Position>,
    ) -> Option<&'r str> {
        let callee = self
            .place(run, owner.context)
            .callee
            .filter(|_| owner == self.tip(owner.context));
        let function = |at: Position| self.place(run, at.context).calls[at.level as usize].function;
        Some(&run.names[callee.or(via.map(function))? as usize])
    }

    /// Whether `at` is a call inside the owner of code that is not the owner's kind.
    pub fn is_library_call(&self, owner: Position, at: Position) -> bool {
        at > owner && self.frame(at).class != self.frame(owner).class
    }

    pub fn frames(&self, context: u32) -> &'a [Frame] {
        self.frames.at(context)
    }

    pub fn frame(&self, at: Position) -> Frame {
        self.frames(at.context)[at.level as usize]
    }

    /// The innermost call of a context.
    pub fn tip(&self, context: u32) -> Position {
        Position {
            context,
            level: self.frames(context).len() as u16 - 1,
        }
    }

    /// `from`, then each call farther out.
    pub fn walk(&self, from: Position) -> impl Iterator<Item = Position> {
        std::iter::successors(Some(from), |&at| self.caller(at))
    }

    fn caller(&self, at: Position) -> Option<Position> {
        match at.level.checked_sub(1) {
            Some(level) => Some(Position { level, ..at }),
            None => self
                .context(at.context)
                .parent
                .map(|parent| self.tip(parent)),
        }
    }

    /// The innermost call of the user's, or of a dependency, at `from` or farther out.
    pub fn nearest(&self, from: Position, class: Class) -> Option<Position> {
        let own = &self.frames(from.context)[..=from.level as usize];
        innermost(own, from.context, class).or_else(|| {
            let outward = self.outward[self.context(from.context).parent? as usize];
            match class {
                Class::User => outward.user,
                Class::Dependency => outward.dependency,
                Class::Runtime => None,
            }
        })
    }

    /// The next call out that is of the same class.
    pub fn next_peer(&self, at: Position) -> Option<Position> {
        self.nearest(self.caller(at)?, self.frame(at).class)
    }

    /// A cohort's owner if there were no wrappers.
    pub fn first_owner(&self, cohort: &Cohort) -> Position {
        let birth = self.tip(cohort.context);
        let root = Position {
            context: self.outward[cohort.context as usize].root,
            level: 0,
        };
        (self
            .nearest(birth, Class::User)
            .or_else(|| self.nearest(birth, Class::Dependency)))
        .unwrap_or(root)
    }

    /// Whether the chain ends because frames could not be followed.
    pub fn is_cut(&self, context: u32) -> bool {
        self.context(self.outward[context as usize].root).cut
    }

    /// The context just inside the innermost gap between two contexts of a chain.
    pub fn gap(&self, inner: u32, outer: u32) -> Option<u32> {
        self.outward[inner as usize].gap.filter(|&gap| gap > outer)
    }

    /// Whether frames are left out between two contexts of a chain.
    pub fn has_gap(&self, inner: u32, outer: Option<u32>) -> bool {
        self.outward[inner as usize].gap > outer
    }
}

fn innermost(frames: &[Frame], context: u32, class: Class) -> Option<Position> {
    let level = frames.iter().rposition(|frame| frame.class == class)?;
    Some(Position {
        context,
        level: level as u16,
    })
}
