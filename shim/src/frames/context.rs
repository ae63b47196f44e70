//! The tree of calling contexts, kept bounded under recursion.

use super::fold::{self, Step};
use super::site::{ReturnSite, UNKNOWN};
use crate::objects::tally::Tally;
use crate::system::cells::{Half, Short, Word};
use crate::system::memory;
use crate::translate::registers::Registers;
use crate::{program, recording, status};
use rustc_hash::FxHashMap;
use stackable_format::{self as format, NO_HOME, Role, Stop};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Past this many contexts in a process, new chains keep only their two ends.
const PLENTY: u32 = 1 << 19;
/// An id fits in this many bits.
pub const ID_BITS: u32 = 24;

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
    /// The kinds of event that its objects have a witness of.
    pub witnessed: Short,
    /// Its root is [`CUT`].
    is_cut: bool,
}

/// How a context extends its parent. These follow the contexts, in an array of their own.
struct Origin {
    parent: u32,
    site: &'static ReturnSite,
}

const _: () = assert!(size_of::<Context>() == 64);

/// The empty chain at the start of a thread.
pub static WHOLE: Context = Context::root(false);
/// The empty chain above a frame whose caller cannot be followed.
pub static CUT: Context = Context::root(true);

/// The address of the array of contexts, which their ids index, and its length.
static CONTEXTS: Word = Word::new(0);
static CAPACITY: Half = Half::new(0);
/// Lower ids are the roots', or in a forked child the parent's.
static FIRST_ID: Half = Half::new(1);
static NEXT_ID: AtomicU32 = AtomicU32::new(1);

/// Reserves up to `length` bytes for contexts.
pub fn start(length: usize) -> Option<()> {
    const EACH: usize = size_of::<Context>() + size_of::<Origin>();
    let capacity = (length / EACH).min(1 << ID_BITS);
    CONTEXTS.set(memory::map_table(capacity * EACH)?);
    CAPACITY.set(capacity as u32);
    Some(())
}

/// The context with an id that one of them had.
#[inline(always)]
pub fn by_id(id: u32) -> &'static Context {
    // SAFETY: every id is below the capacity, and zeros are a valid context.
    unsafe { &*(CONTEXTS.get() as *const Context).add(id as usize) }
}

fn origin_at(id: u32) -> *mut Origin {
    let origins = CONTEXTS.get() + CAPACITY.get() as usize * size_of::<Context>();
    (origins as *mut Origin).wrapping_add(id as usize)
}

/// Whether an id is that of a context of this process.
#[inline(always)]
pub fn is_own(id: u32) -> bool {
    id >= FIRST_ID.get()
}

fn are_plenty() -> bool {
    let next = NEXT_ID.load(Relaxed);
    next - FIRST_ID.get() > PLENTY || next > CAPACITY.get() / 2
}

impl Context {
    const fn root(is_cut: bool) -> Context {
        Context {
            tally: Tally::new(),
            id: 0,
            length: 0,
            inner_exact: 0,
            outer_exact: 0,
            witnessed: Short::new(0),
            is_cut,
        }
    }

    fn extended(&self, id: u32, gap: bool) -> Context {
        Context {
            id,
            length: self.length + 1,
            inner_exact: if gap { 1 } else { self.inner_exact + 1 },
            outer_exact: self.outer_exact + u32::from(!gap && !self.has_gap()),
            ..Context::root(self.is_cut)
        }
    }

    /// None for a root.
    fn origin(&self) -> Option<&'static Origin> {
        // SAFETY: it was written along with the context.
        (self.id != 0).then(|| unsafe { &*origin_at(self.id) })
    }

    fn parent(&self) -> Option<&'static Context> {
        Some(match (self.origin()?.parent, self.is_cut) {
            (0, true) => &CUT,
            (0, false) => &WHOLE,
            (id, _) => by_id(id),
        })
    }

    fn site(&self) -> &'static ReturnSite {
        self.origin().map_or(&UNKNOWN, |origin| origin.site)
    }

    /// The depth of a birth in it, but for the frames that its gaps leave out.
    #[inline(always)]
    pub fn depth(&self) -> u32 {
        self.length.wrapping_sub(1)
    }

    fn follows_gap(&self) -> bool {
        self.inner_exact == 1 && self.has_gap()
    }

    #[inline(always)]
    pub fn has_gap(&self) -> bool {
        self.outer_exact < self.length
    }

    /// Its return addresses, innermost first.
    pub fn places(&'static self) -> impl Iterator<Item = format::Place> {
        let contexts = std::iter::successors(Some(self), |context| context.parent());
        contexts.filter_map(|context| Some(context.origin()?.site.place))
    }

    /// The depth of the frame at an index in this chain, for an object born at `depth`. Between two
    /// gaps, it is that of the nearest frame outside them.
    pub fn depth_of(&self, depth: u32, index: u32) -> u32 {
        match index < self.inner_exact {
            true => depth.saturating_sub(index),
            false => (self.length.saturating_sub(index).min(self.outer_exact)).saturating_sub(1),
        }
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
pub const RUN: usize = 13;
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

/// What is known of such a run. It takes one cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Run {
    key: RunKey,
    /// The ids of its contexts, innermost first.
    contexts: [u32; RUN],
    /// How many of its frames, from the innermost on, would hand a new block up to one that uses it.
    pub handing_up: u32,
}

impl Run {
    #[inline(always)]
    pub fn context(&self, number: usize) -> &'static Context {
        by_id(self.contexts[number])
    }
}

fn handing_up(sites: impl Iterator<Item = &'static ReturnSite>) -> u32 {
    let mut found = 0;
    for (number, site) in (0..).zip(sites) {
        if site.live.contains(Registers::RAX)
            && site.role == Some(Role::Watched)
            && !site.is_native()
        {
            found = number;
        }
        if !site.hands_up {
            break;
        }
    }
    found
}

/// One thread's edges of the tree. A fiber that changes threads brings its contexts along.
#[derive(Default)]
pub struct Contexts {
    /// From a context's address and a site's, the latter plus 1 after a gap.
    edges: FxHashMap<(usize, usize), &'static Context>,
    /// A direct-mapped cache, which spares a birth one dependent load for each new frame. It grows
    /// with its misses, so two busy runs do not go on evicting each other.
    recent: Vec<Run>,
    misses: usize,
}

#[inline(always)]
fn edge(parent: &Context, site: &ReturnSite, gap: bool) -> (usize, usize) {
    (
        std::ptr::from_ref(parent) as usize,
        std::ptr::from_ref(site) as usize + usize::from(gap),
    )
}

impl Contexts {
    /// Up to [`RUN`] nested calls below a frame whose callers are `parent`, by their sites, innermost
    /// first.
    #[inline(always)]
    pub fn run(
        &mut self,
        parent: &'static Context,
        key: RunKey,
        sites: impl ExactSizeIterator<Item = &'static ReturnSite> + DoubleEndedIterator + Clone,
    ) -> &Run {
        let place = key.0 as usize & self.recent.len().wrapping_sub(1);
        if self.recent.get(place).is_some_and(|run| run.key == key) {
            return &self.recent[place];
        }
        self.remember(parent, key, sites)
    }

    #[inline(never)]
    fn remember(
        &mut self,
        mut parent: &'static Context,
        key: RunKey,
        sites: impl ExactSizeIterator<Item = &'static ReturnSite> + DoubleEndedIterator + Clone,
    ) -> &Run {
        let mut run = Run {
            key,
            contexts: [0; RUN],
            handing_up: handing_up(sites.clone()),
        };
        for (context, site) in run.contexts.iter_mut().zip(sites).rev() {
            parent = self.child(parent, site);
            *context = parent.id;
        }
        self.misses = (self.misses + 1).min(RECENT_RUNS);
        let wanted = self.misses.next_power_of_two();
        self.recent.resize(wanted, run);
        let remembered = &mut self.recent[key.0 as usize % wanted];
        *remembered = run;
        remembered
    }

    /// The context of a call made in a frame whose callers are `parent`.
    pub fn child(
        &mut self,
        parent: &'static Context,
        site: &'static ReturnSite,
    ) -> &'static Context {
        let known = self.edges.get(&edge(parent, site, false)).copied();
        known.unwrap_or_else(|| self.add(parent, site))
    }

    #[cold]
    fn add(&mut self, parent: &'static Context, site: &'static ReturnSite) -> &'static Context {
        let mut nodes = Vec::with_capacity(parent.length as usize + 1);
        nodes.extend(std::iter::successors(Some(parent), |node| node.parent()));
        nodes.reverse();
        let sites = nodes[1..].iter().map(|node| node.site()).chain([site]);
        let steps: Vec<Step> = sites.map(|site| site.function).collect();
        let dropped = fold::frames_to_drop(&steps, are_plenty());

        // Step `n` is node `n + 1`, since the root has none.
        let mut context = nodes[dropped.start];
        let mut gap = !dropped.is_empty();
        for node in &nodes[dropped.end + 1..] {
            context = self.intern(
                context,
                node.site(),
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
                let id = NEXT_ID.fetch_add(1, Relaxed);
                if id >= CAPACITY.get() {
                    status::stop(Stop::Memory);
                    return parent;
                }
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
                let place = CONTEXTS.get() + id as usize * size_of::<Context>();
                // SAFETY: within the arrays, and nothing has had this id yet.
                unsafe {
                    (place as *mut Context).write(parent.extended(id, gap));
                    origin_at(id).write(Origin {
                        parent: parent.id,
                        site,
                    });
                }
                by_id(id)
            })
    }
}

/// In a forked child, whose recording starts empty.
pub fn forget_all() {
    FIRST_ID.set(NEXT_ID.load(Relaxed));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::cells::forever;

    fn chain(gaps: &[bool]) -> &'static Context {
        gaps.iter()
            .fold(&WHOLE, |parent, &gap| forever(parent.extended(0, gap)))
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
    fn an_index_between_gaps_stands_for_a_frame_outside_them() {
        let context = chain(&[false, false, false, true, true, false]);
        let depths = [0, 1, 2, 3, 4, 5].map(|index| context.depth_of(10, index));
        assert_eq!(depths, [10, 9, 2, 2, 1, 0]);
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
