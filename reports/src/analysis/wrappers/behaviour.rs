//! Decides, from the sizes and homes seen, which lines pass on a block that their caller sized.

use crate::analysis::catalogue::Catalogue;
use crate::analysis::chains::Chains;
use crate::profile::{Cohort, SizeOrigin};
use crate::symbols::last_segment;

/// How many callers out the choice of a size is looked for. A wrapper's only callers may be
/// wrappers too, each of which passes on every size.
pub const CALLERS: usize = 3;

/// A line, the way to it from the allocator, and the lines of its callers from the nearest out.
pub type Key = (u32, u64, [Option<u32>; CALLERS]);

/// The objects that share a [`Key`].
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    objects: u64,
    least: u64,
    most: u64,
    origin: SizeOrigin,
}

impl Sample {
    pub fn of(cohort: &Cohort, origin: SizeOrigin) -> Sample {
        // A block that was resized says nothing about who chose its first size.
        let most = if cohort.reallocations > 0 {
            cohort.min_size
        } else {
            cohort.max_size
        };
        Sample {
            objects: cohort.objects,
            least: cohort.min_size,
            most,
            origin,
        }
    }

    pub fn merge(&mut self, other: Sample) {
        self.objects += other.objects;
        self.least = self.least.min(other.least);
        self.most = self.most.max(other.most);
        self.origin = self.origin.max(other.origin);
    }

    fn of_all(samples: &[(Key, Sample)]) -> Sample {
        let mut all = samples[0].1;
        samples[1..]
            .iter()
            .for_each(|&(_, sample)| all.merge(sample));
        all
    }
}

/// What a line's sizes show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Sizes {
    #[default]
    Unseen,
    /// The line chooses one size itself.
    Fixed,
    InDoubt,
    Callers,
}

pub struct Behaviour<'a> {
    catalogue: &'a Catalogue<'a>,
    /// By line.
    sizes: Vec<Sizes>,
    /// By function.
    functions: Vec<Function>,
}

#[derive(Clone, Copy, Default)]
struct Function {
    /// The objects whose home it was, or may have been.
    kept: u64,
    /// The objects born at its lines whose size the caller chose.
    passed: u64,
}

impl<'a> Behaviour<'a> {
    pub fn new(all: &[Chains<'_>], catalogue: &'a Catalogue<'a>) -> Behaviour<'a> {
        let mut functions = vec![Function::default(); catalogue.functions.values().len()];
        for chains in all {
            for fate in chains
                .process
                .cohorts
                .iter()
                .flat_map(|cohort| &cohort.fates)
            {
                let Some(home) = fate.home.filter(|home| !home.folded) else {
                    continue;
                };
                // A counted death may have been in any inlined call, and so accuses none.
                let is_freed = fate.ending == stackable_format::Ending::Freed;
                let innermost = if is_freed {
                    home.possible_level
                } else {
                    home.level
                };
                for frame in &chains.frames(home.context)[home.level.into()..=innermost.into()] {
                    functions[frame.function as usize].kept += fate.objects;
                }
            }
        }
        Behaviour {
            catalogue,
            sizes: vec![Sizes::Unseen; catalogue.lines.len()],
            functions,
        }
    }

    pub fn learn(&mut self, mut samples: Vec<(Key, Sample)>) {
        samples.sort_unstable_by_key(|&(key, _)| key);
        for alike in
            samples.chunk_by(|(left, _), (right, _)| (left.0, left.1) == (right.0, right.1))
        {
            let id = alike[0].0.0 as usize;
            let line = &self.catalogue.lines[id];
            let sizes = judge(alike, self.catalogue.names[line.name]);
            self.sizes[id] = self.sizes[id].max(sizes);
            if self.sizes[id] == Sizes::Callers {
                self.functions[line.function as usize].passed += Sample::of_all(alike).objects;
            }
        }
    }

    /// A wrapper's rarely used lines are judged by its others. One block in a hundred may die in
    /// it: a caller that ignores the result does not make `xmalloc` a site.
    pub fn is_wrapper(&self, line: u32) -> bool {
        let function = self.functions[self.catalogue.lines[line as usize].function as usize];
        self.sizes[line as usize] >= Sizes::InDoubt && function.kept < function.passed.div_ceil(100)
    }
}

/// `alike` is ordered, and its keys differ only in their callers.
fn judge(alike: &[(Key, Sample)], name: &str) -> Sizes {
    let all = Sample::of_all(alike);
    let by_callers = |depth: usize| {
        alike
            .chunk_by(move |left, right| left.0.2[..depth] == right.0.2[..depth])
            .map(Sample::of_all)
    };
    let are_disjoint = |depth| {
        by_callers(depth).map(|it| it.most).min() < by_callers(depth).map(|it| it.least).max()
    };
    let differ = by_callers(CALLERS).any(|it| (it.least, it.most) != (all.least, all.most));
    let own_name = last_segment(name).to_ascii_lowercase();
    let is_named = own_name.contains("alloc");
    let is_one_size = all.least == all.most;
    match all.origin {
        SizeOrigin::Constant if is_one_size => Sizes::Fixed,
        SizeOrigin::Parameter if differ || is_named => Sizes::Callers,
        SizeOrigin::Parameter => Sizes::InDoubt,
        _ if is_one_size && by_callers(1).count() > 1 && !own_name.ends_with("alloc") => {
            Sizes::Fixed
        }
        _ if is_named || are_disjoint(1) => Sizes::Callers,
        SizeOrigin::Unknown if are_disjoint(CALLERS) => Sizes::Callers,
        _ => Sizes::InDoubt,
    }
}

/// Whether a library function hands out a bare block, and not a container.
pub fn is_allocator_name(name: &str) -> bool {
    let name = last_segment(name);
    let parts = [
        "alloc",
        "operator new",
        "strdup",
        "strndup",
        "memdup",
        "asprintf",
        "memalign",
    ];
    parts.iter().any(|part| name.contains(part)) && !name.starts_with("_M_")
}
