//! The objects of a site that one change could move: those of one shape, less the temporaries of
//! the library call.

use super::histograms::Sizes;
use super::shape::Element;
use crate::profile::Cohort;
use std::collections::BTreeMap;

/// Upper bounds on what is alive at once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Live {
    pub objects: u64,
    pub bytes: u64,
}

impl Live {
    /// Counts `peak` more of a cohort's objects. Returns the new bounds.
    pub fn add(&mut self, peak: u32, cohort: &Cohort) -> Live {
        let peak = u64::from(peak).clamp(1, cohort.objects);
        self.objects += peak;
        self.bytes += peak.saturating_mul(cohort.max_size).min(cohort.bytes);
        *self
    }

    pub fn raise(&mut self, other: Live) {
        self.objects = self.objects.max(other.objects);
        self.bytes = self.bytes.max(other.bytes);
    }
}

#[derive(Debug, Default)]
pub struct Movable<'a> {
    pub objects: u64,
    /// Those that died before the owner's call ended.
    pub stackable: u64,
    /// The calls of the allocator for them.
    pub calls: u64,
    pub sizes: Sizes,
    pub min_size: u64,
    pub max_size: u64,
    pub is_resized: bool,
    /// Some were freed by a container that lived on.
    pub is_erased: bool,
    /// The machine code does not show that the size is a constant.
    pub may_vary: bool,
    /// In one call of the owner, and in one of the farthest near caller that is a home.
    pub live: Live,
    pub live_in_caller: Live,
    /// The most that were seen at once of those that came one way. It is no sum of peaks, so it
    /// does not count a compiler's copies of one call twice.
    pub seen_live: u64,
    /// That of the first cohort.
    pub element: Option<Element<'a>>,
    /// Whether the elements are of several types, or some are of none known.
    pub is_generic: bool,
    /// The objects of the largest cohort, and what the owner called for them.
    pub call: (u64, Option<&'a str>),
    /// The objects by what the owner called for them.
    pub by_call: BTreeMap<&'a str, u64>,
}

/// `whole * part / all`, rounded down.
pub fn share(whole: u64, part: u64, all: u64) -> u64 {
    (u128::from(whole) * u128::from(part.min(all)) / u128::from(all.max(1))) as u64
}

impl<'a> Movable<'a> {
    /// Adds `objects` of a cohort, which made `calls` in all. They are taken to be like the rest.
    pub fn add(&mut self, cohort: &Cohort, objects: u64, calls: u64, element: Option<Element<'a>>) {
        if self.objects == 0 {
            (self.min_size, self.element) = (cohort.min_size, element);
        }
        self.objects += objects;
        self.calls += share(calls, objects, cohort.objects);
        for bucket in &cohort.sizes {
            (self.sizes).add(bucket.limit, share(bucket.objects, objects, cohort.objects));
        }
        self.min_size = self.min_size.min(cohort.min_size);
        self.max_size = self.max_size.max(cohort.max_size);
        self.seen_live = self.seen_live.max(cohort.peak_live_at_depth.into());
        self.is_resized |= cohort.reallocations > 0;
        self.is_generic |= self.element.map(|it| it.size) != element.map(|it| it.size);
    }

    pub fn is_fixed(&self) -> bool {
        self.min_size == self.max_size && !self.is_resized
    }

    /// The type of its elements, if they have one.
    pub fn element(&self) -> Option<Element<'a>> {
        self.element.filter(|_| !self.is_generic)
    }
}
