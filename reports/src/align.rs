//! Pairs the members of two lists that stand for the same things.

use crate::profile::file_name;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::hash::Hash;

/// The most pairs that are weighed. Beyond it, each member is offered only those near its place.
const MOST_PAIRS: usize = 1 << 22;

/// The pairs of indexes, in the order of both lists, whose scores add up to the most. A score of 0
/// forbids a pair.
pub fn in_order(
    old: usize,
    new: usize,
    score: impl Fn(usize, usize) -> u32,
) -> Vec<(usize, usize)> {
    if old == 0 || new == 0 {
        return Vec::new();
    }
    let reach = (MOST_PAIRS / old).max(1);
    // A chain is its total, its last pair and the chain before that. The first is empty.
    let mut chains = vec![(0_u64, (0, 0), 0)];
    // A Fenwick tree of the best chain that ends before each new index.
    let mut best = vec![0; new + 1];
    for left in 0..old {
        let middle = left * new / old;
        for right in (middle.saturating_sub(reach)..new.min(middle + reach)).rev() {
            let gain = score(left, right);
            if gain == 0 {
                continue;
            }
            let below = std::iter::successors(Some(right), |&at| (at > 0).then(|| at & (at - 1)));
            let before = (below.map(|at| best[at])).max_by_key(|&it: &usize| chains[it].0);
            let before = before.unwrap_or(0);
            let total = chains[before].0 + u64::from(gain);
            chains.push((total, (left, right), before));
            let mut at = right + 1;
            while at <= new {
                if chains[best[at]].0 < total {
                    best[at] = chains.len() - 1;
                }
                at += 1 << at.trailing_zeros();
            }
        }
    }
    let last = (0..chains.len()).max_by_key(|&it| (chains[it].0, Reverse(it)));
    let chain = std::iter::successors(last, |&it| Some(chains[it].2)).take_while(|&it| it > 0);
    let mut pairs: Vec<_> = chain.map(|it| chains[it].1).collect();
    pairs.reverse();
    pairs
}

/// How many of their last parts two paths share.
pub fn shared_parts(left: &str, right: &str) -> usize {
    let parts = left.rsplit('/').zip(right.rsplit('/'));
    parts.take_while(|(left, right)| left == right).count()
}

/// A path as all before its last `parts` parts, with the slash, and those parts.
pub fn split_path(path: &str, parts: usize) -> (&str, &str) {
    let slash = path.rmatch_indices('/').nth(parts - 1);
    path.split_at(slash.map_or(0, |(at, _)| at + 1))
}

/// For each key and file name, how many last parts it takes to tell its paths apart.
pub fn distinguishing_parts<'a, K: Copy + Eq + Hash>(
    paths: impl Iterator<Item = (K, &'a str)>,
) -> FxHashMap<(K, &'a str), usize> {
    let mut namesakes = FxHashMap::<_, Vec<&str>>::default();
    for (key, path) in paths {
        namesakes
            .entry((key, file_name(path)))
            .or_default()
            .push(path);
    }
    let needed = |mut paths: Vec<&str>| {
        paths.sort_unstable_by(|left, right| left.rsplit('/').cmp(right.rsplit('/')));
        paths.dedup();
        1 + paths
            .windows(2)
            .map(|pair| shared_parts(pair[0], pair[1]))
            .max()
            .unwrap_or(0)
    };
    namesakes
        .into_iter()
        .map(|(key, paths)| (key, needed(paths)))
        .collect()
}

/// What all builds of a module are called: its file name, without a version or Cargo's hash.
pub fn module_name(path: &str) -> &str {
    let name = file_name(path);
    match (without_hash(name), name.find(".so.")) {
        (Some(stem), _) => stem,
        (_, Some(end)) => &name[..end + ".so".len()],
        _ => name,
    }
}

/// The start of a name that Cargo has ended with a hash.
pub fn without_hash(name: &str) -> Option<&str> {
    let (stem, hash) = name.rsplit_once('-')?;
    (hash.len() == 16 && hash.bytes().all(|it| it.is_ascii_hexdigit())).then_some(stem)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn best_total(scores: &[[u32; 5]], from: usize) -> u32 {
        let Some((row, rest)) = scores.split_first() else {
            return 0;
        };
        let paired = (from..5).map(|at| row[at] + best_total(rest, at + 1));
        paired.fold(best_total(rest, from), u32::max)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_other_pairing_scores_more(scores in prop::collection::vec(prop::array::uniform5(0..4_u32), 0..6)) {
            let pairs = in_order(scores.len(), 5, |old, new| scores[old][new]);
            prop_assert!(pairs.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
            prop_assert!(pairs.iter().all(|&(old, new)| scores[old][new] > 0));
            let total: u32 = pairs.iter().map(|&(old, new)| scores[old][new]).sum();
            prop_assert_eq!(total, best_total(&scores, 0));
        }
    }

    #[test]
    fn long_lists_are_paired_near_their_places() {
        let pairs = in_order(20_000, 20_010, |old, new| (old + 10 == new).into());
        assert_eq!(pairs.len(), 20_000);
    }

    #[test]
    fn paths_and_modules_lose_what_builds_differ_in() {
        assert_eq!(shared_parts("/a/src/x.c", "/b/c/src/x.c"), 2);
        assert_eq!(
            [1, 3, 9].map(|parts| split_path("/a/src/x.c", parts).0),
            ["/a/src/", "/", ""]
        );
        let names = ["/t/app-0123456789abcdef", "/l/libjq.so.1.0", "my-app"].map(module_name);
        assert_eq!(names, ["app", "libjq.so", "my-app"]);
    }
}
