//! The frames that hold objects: on the stack, or in a cluster that ends with the frame.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
pub struct Frame {
    /// The bytes of its live objects on the stack.
    pub stack: u64,
    /// Those in its clusters, and the dead ones there.
    pub cluster: u64,
    pub stranded: u64,
    /// The pointers into the heap that it holds.
    pub roots: u64,
    /// It has ended, and the objects that were still alive have moved to the heap with this birth.
    pub moved: Option<u64>,
}

impl Frame {
    pub fn live(&self) -> u64 {
        self.stack + self.cluster
    }
}

#[derive(Default)]
pub struct Frames {
    pub all: Vec<Frame>,
    spare: Vec<usize>,
    /// The depth and index of each running frame of the current stack, outermost first.
    running: Vec<(u32, usize)>,
    stack: u32,
    others: FxHashMap<u32, Vec<(u32, usize)>>,
}

impl Frames {
    pub fn switch(&mut self, stack: u32) {
        if stack != self.stack {
            let running = self.others.remove(&stack).unwrap_or_default();
            let left = std::mem::replace(&mut self.running, running);
            if !left.is_empty() {
                self.others.insert(self.stack, left);
            }
            self.stack = stack;
        }
    }

    /// The index of the frame that runs at a depth. The one at depth 0 never ends.
    #[inline(always)]
    pub fn at(&mut self, depth: u32) -> usize {
        let position = self.running.partition_point(|it| it.0 < depth);
        if let Some(&(_, index)) = self.running.get(position).filter(|it| it.0 == depth) {
            return index;
        }
        let index = self.spare.pop().unwrap_or_else(|| {
            self.all.push(Frame::default());
            self.all.len() - 1
        });
        self.running.insert(position, (depth, index));
        index
    }

    /// Ends the innermost frame if it is deeper than `depth`, and returns its index.
    #[inline(always)]
    pub fn pop(&mut self, depth: u32) -> Option<usize> {
        Some(self.running.pop_if(|it| it.0 > depth)?.1)
    }

    /// Gives up a frame that has ended and has no live object.
    pub fn release(&mut self, index: usize) {
        self.all[index] = Frame::default();
        self.spare.push(index);
    }
}
