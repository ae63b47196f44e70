//! Gives each line one number, however it has moved between builds.

use super::files::{Used, is_telling};
use crate::align::{in_order, module_name};
use crate::profile::{Call, Run};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

/// The lines on each side that tell lines with the same text apart.
const AROUND: usize = 3;

/// A line on which a function makes a call.
#[derive(Clone, Copy)]
struct Mark {
    line: u32,
    /// Hashes of the trimmed text of the lines around it, itself in the middle. 0 if not known.
    texts: [u64; 2 * AROUND + 1],
    /// Which of those are more than brackets.
    telling: [bool; 2 * AROUND + 1],
}

impl Mark {
    fn new(line: u32, excerpt: &[(u32, String)]) -> Mark {
        let texts: [_; 2 * AROUND + 1] = std::array::from_fn(|at| {
            let number = line.checked_add(at as u32)?.checked_sub(AROUND as u32)?;
            let found = excerpt.binary_search_by_key(&number, |it| it.0).ok()?;
            Some(excerpt[found].1.trim())
        });
        Mark {
            line,
            texts: texts.map(|text| text.map_or(0, |it| FxBuildHasher.hash_one(it) | 1)),
            telling: texts.map(|text| text.is_some_and(is_telling)),
        }
    }

    fn has_text(&self) -> bool {
        self.texts[AROUND] != 0
    }

    /// How sure it is that they are one line. In a file that shows no edit, the same text in
    /// another place is more likely another line.
    fn likeness(&self, other: &Mark, is_edited: bool) -> u32 {
        let same = |at: usize| self.texts[at] != 0 && self.texts[at] == other.texts[at];
        let all = 0..self.texts.len();
        let neighbours = all.clone().filter(|&at| same(at)).count() as u32;
        let is_in_place = self.line == other.line;
        let evidence = 2 * neighbours + u32::from(is_in_place);
        let is_framed = same(AROUND - 1) && same(AROUND + 1);
        let has_witness = all
            .clone()
            .any(|at| at != AROUND && same(at) && self.telling[at]);
        match same(AROUND) {
            true if is_edited || is_in_place || is_framed && has_witness => 100 + evidence,
            false if is_edited && is_framed && has_witness => evidence,
            _ => 0,
        }
    }
}

/// What is known of one function in one file.
#[derive(Default)]
struct Function {
    /// By line, as the merged profile numbers it.
    marks: BTreeMap<u32, Mark>,
    /// By build id: what each of that build's lines became.
    builds: FxHashMap<Vec<u8>, FxHashMap<u32, u32>>,
    modules: FxHashSet<String>,
}

impl Function {
    /// Pairs lines that a build has not shown before with those that it has not claimed.
    fn settle(
        &mut self,
        numbers: &mut FxHashMap<u32, u32>,
        new: &[Mark],
        is_edited: bool,
        is_rebuilt: bool,
    ) {
        let claimed: FxHashSet<_> = numbers.values().copied().collect();
        let old: Vec<_> = self
            .marks
            .values()
            .filter(|it| !claimed.contains(&it.line))
            .collect();
        let score = |left: usize, right: usize| match (old[left], &new[right]) {
            (old, new) if old.has_text() && new.has_text() => old.likeness(new, is_edited),
            // Without source, only their order can tell.
            _ => u32::from(is_rebuilt && old.len() == new.len() && left == right),
        };
        for (left, right) in in_order(old.len(), new.len(), score) {
            numbers.insert(new[right].line, old[left].line);
        }
        // What is left may have changed places with its neighbours.
        let claimed: FxHashSet<_> = numbers.values().copied().collect();
        let free = old
            .iter()
            .filter(|it| is_edited && it.has_text() && !claimed.contains(&it.line));
        let by_text: FxHashMap<_, _> = free.map(|it| (it.texts[AROUND], it.line)).collect();
        for mark in new {
            let twin = by_text.get(&mark.texts[AROUND]).copied();
            let line = *numbers
                .entry(mark.line)
                .or_insert(twin.unwrap_or(mark.line));
            self.marks.entry(line).or_insert(*mark);
        }
    }
}

/// Lines by number. `None` where builds disagree, so that no text is shown for another's line.
type Excerpt = BTreeMap<u32, Option<String>>;

/// Files and functions are indexes into the merged profile's names.
#[derive(Default)]
pub struct Lines {
    functions: FxHashMap<(u32, u32), Function>,
    excerpts: BTreeMap<u32, Excerpt>,
}

impl Lines {
    /// Returns the line that each call of each module gets. `names` are what the run's names become.
    pub fn absorb(
        &mut self,
        run: &Run,
        used: &BTreeMap<u32, Used<'_>>,
        names: &[u32],
    ) -> FxHashMap<(Option<u32>, Call), u32> {
        let mut moved = FxHashMap::default();
        for (file, functions) in lines_of(run) {
            let own = used[&file].excerpt;
            let excerpt = self.excerpts.entry(names[file as usize]).or_default();
            let mut is_edited = own.iter().any(|(line, text)| {
                excerpt
                    .get(line)
                    .is_some_and(|it| it.as_ref().is_none_or(|it| it.trim() != text.trim()))
            });
            let mut kept = BTreeSet::new();
            for ((module_id, name), lines) in functions {
                let module = &run.modules[module_id as usize];
                let key = (names[file as usize], names[name as usize]);
                let function = self.functions.entry(key).or_default();
                let is_namesake = !function.modules.insert(module_name(&module.path).into());
                let is_rebuilt = is_namesake && used[&file].is_users && !module.build_id.is_empty();
                let mut numbers = function.builds.remove(&module.build_id).unwrap_or_default();
                let new = lines.iter().filter(|line| !numbers.contains_key(line));
                let new: Vec<_> = new.map(|&line| Mark::new(line, own)).collect();
                let had: FxHashSet<_> = (new.iter().map(|it| it.line))
                    .filter(|line| function.marks.contains_key(line))
                    .collect();
                function.settle(&mut numbers, &new, is_edited, is_rebuilt);
                kept.extend(
                    new.iter()
                        .map(|it| it.line)
                        .filter(|line| numbers[line] == *line && !had.contains(line)),
                );
                for line in lines {
                    let call = Call {
                        function: name,
                        file: Some(file),
                        line: Some(line),
                    };
                    moved.insert((Some(module_id), call), numbers[&line]);
                    is_edited |= numbers[&line] != line;
                }
                if !module.build_id.is_empty() {
                    function.builds.insert(module.build_id.clone(), numbers);
                }
            }
            // Of another version of the file, only the lines that the first lacks are of use.
            for (line, text) in own
                .iter()
                .filter(|(line, _)| !is_edited || kept.contains(line))
            {
                let known = excerpt.entry(*line).or_insert_with(|| Some(text.clone()));
                known.take_if(|known| known.trim() != text.trim());
            }
        }
        moved
    }

    pub fn into_excerpts(self) -> impl Iterator<Item = (u32, Vec<(u32, String)>)> {
        self.excerpts.into_iter().filter_map(|(file, lines)| {
            let lines: Vec<_> = lines
                .into_iter()
                .filter_map(|(line, text)| Some((line, text?)))
                .collect();
            (!lines.is_empty()).then_some((file, lines))
        })
    }
}

/// By file, then by module and function.
fn lines_of(run: &Run) -> BTreeMap<u32, BTreeMap<(u32, u32), BTreeSet<u32>>> {
    let mut files = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
    for place in &run.places {
        for call in &place.calls {
            if let (Some(module), Some(file), Some(line)) = (place.module, call.file, call.line) {
                let functions = files.entry(file).or_default();
                functions
                    .entry((module, call.function))
                    .or_default()
                    .insert(line);
            }
        }
    }
    files
}
