//! Each frame's list of the objects that may die when it ends.
//!
//! Every live, unpinned object with a count of zero, but the newest, is listed at its stamp. A list
//! may also hold objects that have since gained a reference or been freed; they drop out when it is
//! next read. If a freed one's record has been used again, that only lists its new object twice.

use crate::frames::site::facts;
use crate::frames::stack::Stack;
use crate::objects::record::{Object, traits};
use crate::objects::store::{self, Known};
use crate::system::cells::{Growing, Half, Ref};
use crate::thread::Pace;

/// A frame is first tidied when its list is this long.
pub const FIRST_LIMIT: u32 = 32;

#[derive(Default)]
pub struct List {
    /// The index of the first node, or 0.
    head: Half,
    length: Half,
    /// By how much it may pass [`FIRST_LIMIT`] before the frame is crowded.
    pub allowance: Half,
}

impl List {
    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.length.get() >= FIRST_LIMIT + self.allowance.get()
    }
}

#[derive(Default)]
struct Node {
    object: Half,
    next: Half,
}

/// The nodes of one stack's lists.
pub struct Candidates {
    nodes: Growing<Node>,
    /// The latest object to be born. Most are stored or freed before the next birth, so it is
    /// listed only then, or when the frame at its stamp ends.
    newest: Ref<Object>,
    spare: Half,
    used: Half,
    /// The depth of a frame whose list has passed its limit, or 0.
    pub crowded: Half,
}

impl Default for Candidates {
    fn default() -> Self {
        Candidates {
            nodes: Growing::new(16),
            newest: Ref::new(&store::NO_OBJECT),
            spare: Half::new(0),
            used: Half::new(0),
            crowded: Half::new(0),
        }
    }
}

impl Candidates {
    #[inline(always)]
    pub fn newest(&self) -> Known {
        Known(self.newest.get())
    }

    #[inline(always)]
    pub fn set_newest(&self, object: Known) {
        self.newest.set(object.0);
    }

    /// Lists the newest object, if it is a candidate with a stamp at least this deep.
    #[inline(always)]
    pub fn enlist_newest(&self, pace: &mut impl Pace, stack: &Stack, depth: u32) -> Option<()> {
        let object = self.newest();
        if object.stamp.get() >= depth && object.is_candidate() && object.belongs_to(stack) {
            pace.uncommon()?;
            self.reserve(pace)?;
            self.enlist(stack, object);
        }
        Some(())
    }

    /// Makes sure of a spare node. [`Self::take`] leaves one too.
    #[inline(always)]
    pub fn reserve(&self, pace: &mut impl Pace) -> Option<()> {
        if self.spare.get() == 0 {
            pace.rare(|_| self.spare.set(self.fresh_node()))?;
        }
        Some(())
    }

    /// Lists an object at its stamp, which must be up to date, unless it is listed or cannot die
    /// by its count. There must be a spare node.
    #[inline(always)]
    pub fn enlist(&self, stack: &Stack, object: Known) {
        let depth = object.stamp.get();
        if object.is(traits::LISTED) || object.is_pinned() || depth == 0 {
            return;
        }
        object.set(traits::LISTED, true);
        let index = self.spare.get();
        let (node, frame) = (self.nodes.at(index as usize), stack.frame(depth));
        let list = &frame.candidates;
        frame.becomes(facts::LADEN);
        self.spare.set(node.next.get());
        node.object.set(object.id());
        node.next.set(list.head.get());
        list.head.set(index);
        list.length.set(list.length.get() + 1);
        if list.is_crowded() {
            self.crowded.set(depth);
        }
    }

    #[cold]
    fn fresh_node(&self) -> u32 {
        let index = self.used.get() + 1;
        if index as usize == self.nodes.length() {
            self.nodes.double(|old, new| {
                for (old, new) in old.iter().zip(new) {
                    new.object.set(old.object.get());
                    new.next.set(old.next.get());
                }
            });
        }
        self.used.set(index);
        index
    }

    /// The objects on a list and the newest, candidates or not.
    pub fn listed(&self, list: &List) -> Vec<Known> {
        let node = |index: u32| (index != 0).then(|| self.nodes.at(index as usize));
        let nodes = std::iter::successors(node(list.head.get()), |each| node(each.next.get()));
        let listed = nodes
            .take(list.length.get() as usize)
            .filter_map(|each| store::by_id(each.object.get()));
        listed.chain([self.newest()]).collect()
    }

    /// Takes the next object that is still a candidate off a list.
    #[inline(always)]
    pub fn take(&self, stack: &Stack, list: &List) -> Option<Known> {
        while list.head.get() != 0 {
            let index = list.head.get();
            let node = self.nodes.at(index as usize);
            list.head.set(node.next.get());
            list.length.set(list.length.get().wrapping_sub(1));
            node.next.set(self.spare.get());
            self.spare.set(index);
            if let Some(object) = store::by_id(node.object.get())
                && object.belongs_to(stack)
                && object.is(traits::LISTED)
            {
                object.set(traits::LISTED, false);
                if object.is_candidate() {
                    return Some(object);
                }
            }
        }
        None
    }
}
