//! Gives each source file one path, however many checkouts it was built in.

use crate::align::{module_name, shared_parts, split_path};
use crate::analysis::users_calls;
use crate::profile::{Run, file_name};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A source file, as one profile knows it.
#[derive(Default)]
pub struct Used<'a> {
    path: &'a str,
    pub is_users: bool,
    functions: FxHashSet<&'a str>,
    modules: FxHashSet<&'a str>,
    /// Each with its number, in order.
    pub excerpt: &'a [(u32, String)],
}

/// By the index of its name.
pub fn used_by(run: &Run) -> BTreeMap<u32, Used<'_>> {
    let mut used = BTreeMap::<u32, Used<'_>>::new();
    for place in &run.places {
        let module = place
            .module
            .map(|id| module_name(&run.modules[id as usize].path));
        for call in &place.calls {
            if let Some(id) = call.file {
                let file = used.entry(id).or_default();
                file.path = &run.names[id as usize];
                file.functions.insert(&run.names[call.function as usize]);
                file.modules.extend(module);
            }
        }
    }
    for id in users_calls(run).filter_map(|(_, call)| call.file) {
        used.entry(id).and_modify(|file| file.is_users = true);
    }
    for source in &run.sources {
        used.entry(source.file)
            .and_modify(|file| file.excerpt = &source.lines);
    }
    used
}

/// Whether a line is more than brackets and a keyword, and so says something of where it is from.
pub fn is_telling(text: &str) -> bool {
    text.chars().filter(|it| it.is_alphanumeric()).count() > 6
}

impl Used<'_> {
    fn texts(&self) -> impl Iterator<Item = &str> {
        let texts = self.excerpt.iter().map(|(_, text)| text.trim());
        texts.filter(|text| is_telling(text))
    }
}

/// A file of the merged profile.
#[derive(Default)]
struct Known {
    is_users: bool,
    functions: FxHashSet<String>,
    modules: FxHashSet<String>,
    texts: FxHashSet<String>,
}

impl Known {
    /// Whether a file of the same name, whose path ends in `parts` parts of this one's, is this one.
    fn is_like(&self, used: &Used<'_>, parts: usize) -> bool {
        let texts: FxHashSet<_> = used.texts().collect();
        let shared = texts.iter().filter(|it| self.texts.contains(**it)).count();
        let fewest = texts.len().min(self.texts.len());
        let shares_function = used.functions.iter().any(|it| self.functions.contains(*it));
        let shares_module = used.modules.iter().any(|it| self.modules.contains(*it));
        // Small programs have much in common, and a file may have been edited throughout.
        let reads_alike = fewest > 0 && shared * 10 >= fewest * if shares_module { 3 } else { 9 };
        self.is_users == used.is_users
            && (reads_alike || shares_function && (shares_module || parts > 1))
    }
}

#[derive(Default)]
pub struct Files {
    /// By file name, then by path.
    known: FxHashMap<String, BTreeMap<String, Known>>,
}

impl Files {
    /// Returns the paths that files get in place of their own.
    pub fn absorb(&mut self, used: &BTreeMap<u32, Used<'_>>) -> FxHashMap<u32, String> {
        // Two files of one profile are never one file.
        let mut taken: FxHashSet<_> = used.values().map(|it| it.path.to_owned()).collect();
        let mut paths = FxHashMap::default();
        let mut strangers: Vec<_> = used.iter().filter(|(_, it)| !self.has(it.path)).collect();
        let mut likenesses: Vec<_> = (strangers.iter())
            .flat_map(|&(&id, file)| self.like(file).map(move |(parts, path)| (parts, id, path)))
            .collect();
        likenesses.sort_by_key(|&(parts, ..)| std::cmp::Reverse(parts));

        let mut checkouts = BTreeMap::new();
        for (parts, id, path) in likenesses {
            if !paths.contains_key(&id) && taken.insert(path.to_owned()) {
                paths.insert(id, path.to_owned());
                if used[&id].is_users {
                    let own = split_path(used[&id].path, parts).0;
                    checkouts.entry(own).or_insert(split_path(path, parts).0);
                }
            }
        }
        // The other files of a checkout follow those that were recognised.
        strangers.retain(|(id, file)| file.is_users && !paths.contains_key(*id));
        for (&id, file) in strangers {
            let moved = checkouts.iter().rev().find_map(|(own, first)| {
                let rest = file
                    .path
                    .strip_prefix(own)
                    .filter(|it| !it.starts_with('/'))?;
                Some(format!("{first}{rest}"))
            });
            paths.extend(
                moved
                    .filter(|path| taken.insert(path.clone()))
                    .map(|path| (id, path)),
            );
        }

        for (id, file) in used {
            self.learn(paths.get(id).map_or(file.path, String::as_str), file);
        }
        paths
    }

    fn has(&self, path: &str) -> bool {
        self.known
            .get(file_name(path))
            .is_some_and(|it| it.contains_key(path))
    }

    /// The paths of the files that it could be, each after the number of parts that they share.
    fn like<'a>(&'a self, file: &'a Used<'_>) -> impl Iterator<Item = (usize, &'a str)> {
        let namesakes = self.known.get(file_name(file.path)).into_iter().flatten();
        namesakes.filter_map(|(path, known)| {
            let parts = shared_parts(path, file.path);
            known.is_like(file, parts).then_some((parts, path.as_str()))
        })
    }

    fn learn(&mut self, path: &str, file: &Used<'_>) {
        let namesakes = self.known.entry(file_name(path).into()).or_default();
        let known = namesakes.entry(path.into()).or_default();
        known.is_users |= file.is_users;
        known
            .functions
            .extend(file.functions.iter().map(|&it| it.into()));
        known
            .modules
            .extend(file.modules.iter().map(|&it| it.into()));
        known.texts.extend(file.texts().map(Into::into));
    }
}
