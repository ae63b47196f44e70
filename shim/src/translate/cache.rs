//! What has been translated of one module.

use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

/// What the registers hold at a point of a translation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// The program's own values, before any barrier. Branches may enter here.
    Start,
    /// The same, but a barrier further on relies on what came before, so no branch may enter.
    Sealed,
    /// The program's own values, at the instruction itself.
    Instruction,
    /// The same, but `rsp` is lower by this much: the load of an indirect branch's target.
    Lowered(u8),
}

/// A point of a translation that stands for an original instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub translated: usize,
    pub original: usize,
    pub moment: Moment,
}

/// A point with its addresses as distances from [`Cache::base`].
#[derive(Clone, Copy)]
struct ShortPoint {
    translated: i32,
    original: i32,
    moment: Moment,
}

/// Where a branch leads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Address(usize),
    /// To the address in a word that never changes once it is bound.
    Slot(usize),
}

/// A branch that still leads to its stub.
#[derive(Clone, Copy)]
pub struct Link {
    /// The address of its displacement.
    pub field: usize,
    pub target: Target,
}

#[derive(Default)]
pub struct Cache {
    /// In the order of their translated addresses.
    points: Vec<ShortPoint>,
    /// An address in the module.
    base: usize,
    /// By its original start, each block's points at instructions.
    blocks: BTreeMap<usize, Range<usize>>,
    /// By the return address of its stub's call.
    pub links: FxHashMap<usize, Link>,
    /// The patched function entries in address order, with their own bytes.
    pub patches: Vec<(usize, [u8; super::entries::PATCH])>,
    /// Where among them the last search ended. The next is nearly always in the same function.
    pub last_patch: Cell<usize>,
    /// The stubs of those entries, in the same order.
    pub entry_stubs: Range<usize>,
    /// Jumps to destinations that a 32-bit displacement does not reach.
    pub relays: FxHashMap<usize, usize>,
    /// The names of the functions in the procedure linkage table, by slot.
    pub linkage: Option<FxHashMap<usize, &'static [u8]>>,
    /// The `ret` that stands in for this module's return addresses, or 0.
    pub borrowed_return: usize,
}

/// The translation of the instruction at `original`, among one block's points.
pub fn start_of<P: Copy>(
    points: &[P],
    whole: impl Fn(P) -> Point,
    original: usize,
) -> Option<usize> {
    let point =
        whole(*points.get(points.partition_point(|&point| whole(point).original < original))?);
    (point.original == original && point.moment == Moment::Start).then_some(point.translated)
}

impl Cache {
    /// Adds a block's points, then those of the code that follows it.
    pub fn add_block(&mut self, original: usize, points: &[Point], trailing: &[Point]) {
        self.blocks.insert(
            original,
            self.points.len()..self.points.len() + points.len(),
        );
        if self.points.is_empty() {
            self.base = original;
        }
        let distance = |address: usize| address.wrapping_sub(self.base) as i32;
        self.points
            .extend(points.iter().chain(trailing).map(|point| ShortPoint {
                translated: distance(point.translated),
                original: distance(point.original),
                moment: point.moment,
            }));
    }

    fn whole(&self, point: ShortPoint) -> Point {
        let address = |distance: i32| self.base.wrapping_add_signed(distance as isize);
        Point {
            translated: address(point.translated),
            original: address(point.original),
            moment: point.moment,
        }
    }

    pub fn translation(&self, original: usize) -> Option<usize> {
        let (_, points) = self.blocks.range(..=original).next_back()?;
        start_of(
            &self.points[points.clone()],
            |point| self.whole(point),
            original,
        )
    }

    /// The start of the first block after `original`.
    pub fn next_block(&self, original: usize) -> Option<usize> {
        self.blocks
            .range(original + 1..)
            .next()
            .map(|block| *block.0)
    }

    /// The last point at or before an address in a translation.
    pub fn point_before(&self, translated: usize) -> Option<Point> {
        let after = self
            .points
            .partition_point(|&point| self.whole(point).translated <= translated);
        Some(self.whole(self.points[after.checked_sub(1)?]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_enters_before_the_barrier_and_only_at_an_instruction() {
        let point = |translated, original, moment| Point {
            translated,
            original,
            moment,
        };
        let points = [
            point(100, 10, Moment::Start),
            point(103, 13, Moment::Start),
            point(130, 13, Moment::Instruction),
        ];
        let mut cache = Cache::default();
        cache.add_block(10, &points, &[point(150, 10, Moment::Start)]);
        assert_eq!(
            [9, 10, 12, 13, 14].map(|at| cache.translation(at)),
            [None, Some(100), None, Some(103), None]
        );
        assert_eq!(cache.point_before(135), Some(points[2]));
    }
}
