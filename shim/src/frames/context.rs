//! The tree of calling contexts, kept bounded under recursion.

use super::fold::{self, Step};
use super::site::{ReturnSite, UNKNOWN};
use crate::objects::tally::Tally;
use crate::system::cells::forever;
use crate::{program, recording};
use rustc_hash::FxHashMap;
use stackable_format::{self as format, NO_HOME};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Past this many contexts in a process, new chains keep only their two ends.
const PLENTY: u32 = 1 << 19;

/// A chain of return sites. It takes one cache line.
#[repr(C, align(64))]
pub struct Context {
    /// The objects born in it. Only the thread that made the context has births there.
    pub tally: Tally,
    pub id: u32,
    length: u32,
    /// How many sites at the inner and at the outer end have no gap among them.
    inner_exact: u32,
    outer_exact: u32,
    parent: Option<&'static Context>,
    site: &'static ReturnSite,
}

const _: () = assert!(size_of::<Context>() == 64);

/// The empty chain at the start of a thread.
pub static WHOLE: Context = Context::root();
/// The empty chain above a frame whose caller cannot be followed.
pub static CUT: Context = Context::root();
static LAST_ID: AtomicU32 = AtomicU32::new(0);

impl Context {
    const fn root() -> Context {
        let tally = Tally::new();
        Context {
            id: 0,
            parent: None,
            site: &UNKNOWN,
            length: 0,
            inner_exact: 0,
            outer_exact: 0,
            tally,
        }
    }

    fn extended(&'static self, id: u32, site: &'static ReturnSite, gap: bool) -> Context {
        Context {
            id,
            parent: Some(self),
            site,
            length: self.length + 1,
            inner_exact: if gap { 1 } else { self.inner_exact + 1 },
            outer_exact: self.outer_exact + u32::from(!gap && !self.has_gap()),
            tally: Tally::new(),
        }
    }

    fn follows_gap(&self) -> bool {
        self.inner_exact == 1 && self.has_gap()
    }

    #[inline(always)]
    pub fn has_gap(&self) -> bool {
        self.outer_exact < self.length
    }

    /// The index in this chain of the frame at depth `home`, for an object born at `depth`; and
    /// whether that frame may be one that a gap leaves out, so that the index is only a bound.
    #[inline(always)]
    pub fn index_of(&self, depth: u32, home: u32) -> (u32, bool) {
        let distance = depth.wrapping_sub(home);
        if home == 0 || home > depth {
            (NO_HOME, false)
        } else if distance < self.inner_exact {
            (distance, false)
        } else if home < self.outer_exact {
            (self.length - 1 - home, false)
        } else if self.outer_exact > 1 {
            (self.length - self.outer_exact, true)
        } else {
            (NO_HOME, false)
        }
    }
}

/// The most calls that one look-up finds contexts for.
pub const RUN: usize = 15;
const RECENT_RUNS: usize = 1 << 13;

/// A hash of a run of nested calls and the context above them. It has 64 well-mixed bits, and is
/// trusted.
#[derive(Clone, Copy, PartialEq)]
pub struct RunKey(u64);

impl RunKey {
    #[inline(always)]
    pub fn below(parent: &Context) -> RunKey {
        RunKey(0).and(parent)
    }

    /// With one more call, innermost first.
    #[inline(always)]
    pub fn and<T>(self, site: &T) -> RunKey {
        let product = u128::from(self.0 ^ std::ptr::from_ref(site) as u64) * 0x9e37_79b9_7f4a_7c15;
        RunKey(product as u64 ^ (product >> 64) as u64)
    }
}

/// The contexts of such a run, innermost first.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Run {
    key: RunKey,
    contexts: [&'static Context; RUN],
}

/// One thread's edges of the tree. A fiber that changes threads brings its contexts along.
#[derive(Default)]
pub struct Contexts {
    /// From a context's address and a site's, the latter plus 1 after a gap.
    edges: FxHashMap<(usize, usize), &'static Context>,
    /// A direct-mapped cache, which spares a birth one dependent load for each new frame. It grows
    /// with the edges.
    recent: Vec<Run>,
}

#[inline(always)]
fn edge(parent: &Context, site: &ReturnSite, gap: bool) -> (usize, usize) {
    (
        std::ptr::from_ref(parent) as usize,
        std::ptr::from_ref(site) as usize + usize::from(gap),
    )
}

impl Contexts {
    /// The contexts of up to [`RUN`] nested calls below a frame whose callers are `parent`. Both
    /// they and their sites are innermost first.
    #[inline(always)]
    pub fn run(
        &mut self,
        parent: &'static Context,
        key: RunKey,
        sites: impl ExactSizeIterator<Item = &'static ReturnSite> + DoubleEndedIterator,
    ) -> &[&'static Context; RUN] {
        let place = key.0 as usize & self.recent.len().wrapping_sub(1);
        if self.recent.get(place).is_some_and(|run| run.key == key) {
            return &self.recent[place].contexts;
        }
        self.remember(parent, key, sites)
    }

    #[inline(never)]
    fn remember(
        &mut self,
        mut parent: &'static Context,
        key: RunKey,
        sites: impl ExactSizeIterator<Item = &'static ReturnSite> + DoubleEndedIterator,
    ) -> &[&'static Context; RUN] {
        let mut run = Run {
            key,
            contexts: [&CUT; RUN],
        };
        for (context, site) in run.contexts.iter_mut().zip(sites).rev() {
            parent = self
                .edges
                .get(&edge(parent, site, false))
                .copied()
                .unwrap_or_else(|| self.add(parent, site));
            *context = parent;
        }
        let wanted = (self.edges.len() * 4).next_power_of_two().min(RECENT_RUNS);
        self.recent.resize(wanted, run);
        let remembered = &mut self.recent[key.0 as usize % wanted];
        *remembered = run;
        &remembered.contexts
    }

    #[cold]
    fn add(&mut self, parent: &'static Context, site: &'static ReturnSite) -> &'static Context {
        let mut nodes: Vec<&'static Context> =
            std::iter::successors(Some(parent), |node| node.parent).collect();
        nodes.reverse();
        let mut steps: Vec<Step> = nodes[1..].iter().map(|node| node.site.function).collect();
        steps.push(site.function);
        let dropped = fold::frames_to_drop(&steps, LAST_ID.load(Relaxed) > PLENTY);

        // Step `n` is node `n + 1`, since the root has none.
        let mut context = nodes[dropped.start];
        let mut gap = !dropped.is_empty();
        for node in &nodes[dropped.end + 1..] {
            context = self.intern(
                context,
                node.site,
                std::mem::take(&mut gap) || node.follows_gap(),
            );
        }
        let child = self.intern(context, site, gap);
        self.edges.insert(edge(parent, site, false), child);
        child
    }

    fn intern(
        &mut self,
        parent: &'static Context,
        site: &'static ReturnSite,
        gap: bool,
    ) -> &'static Context {
        self.edges
            .entry(edge(parent, site, gap))
            .or_insert_with(|| {
                if !recording::has_process() {
                    program::with(|program| program.announce(true));
                }
                let id = LAST_ID.fetch_add(1, Relaxed) + 1;
                let cut = std::ptr::eq(parent, &CUT).into();
                let record = format::Context {
                    id,
                    parent: parent.id,
                    place: site.place,
                    gap: gap.into(),
                    cut,
                    reserved: [0; 6],
                };
                recording::add(record, &[]);
                forever(parent.extended(id, site, gap))
            })
    }
}

/// In a forked child, whose recording starts empty.
pub fn forget_all() {
    LAST_ID.store(0, Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chain(gaps: &[bool]) -> &'static Context {
        gaps.iter().fold(&WHOLE, |parent, &gap| {
            forever(parent.extended(0, &UNKNOWN, gap))
        })
    }

    #[test]
    fn without_a_gap_the_index_is_the_distance() {
        let context = chain(&[false; 4]);
        assert_eq!(
            [3, 2, 1, 0].map(|home| context.index_of(3, home).0),
            [0, 1, 2, NO_HOME]
        );
    }

    #[test]
    fn a_home_in_a_gap_is_bounded_by_the_frame_outside_it() {
        let context = chain(&[false, false, false, true, false]);
        let indexes = [10, 9, 8, 3, 2, 1].map(|home| context.index_of(10, home));
        assert_eq!(
            indexes,
            [
                (0, false),
                (1, false),
                (2, true),
                (2, true),
                (2, false),
                (3, false)
            ]
        );
    }
}
