//! Gives places their functions and lines, a module to a thread.

use super::inlined::{Judge, Levels, Span};
use super::modules::Modules;
use super::places::Located;
use super::results::Returns;
use crate::code::Code;
use crate::intern::Interner;
use crate::profile::{Call, Element, Place, SizeOrigin, file_name};
use crate::symbols::{DebugInfo, DebugSections, demangle};
use dashmap::{DashMap, DashSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::num::NonZero;
use std::sync::Mutex;

/// What the modules' files say.
#[derive(Default)]
pub struct Source {
    calls: DashMap<u32, Vec<NamedCall>, FxBuildHasher>,
    /// Only for spans whose birth lies in an inlined call.
    pub levels: DashMap<Span, Levels, FxBuildHasher>,
    /// The level, name and size of each [`Element`].
    elements: DashMap<u32, (usize, String, u64), FxBuildHasher>,
    returns: DashMap<u32, [Returns; 2], FxBuildHasher>,
    /// The modules whose DWARF could not be read.
    pub unreadable: DashSet<u32>,
}

#[derive(Default)]
struct NamedCall {
    entry: Option<gimli::UnitOffset>,
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

/// The questions for one module, each with the offset of its place.
#[derive(Default)]
struct Questions {
    places: Vec<(u32, u64)>,
    spans: FxHashSet<(Span, u64)>,
    returning: FxHashSet<(u32, u64)>,
}

/// `returning` are the places whose functions may have returned an object.
pub fn look_up(
    modules: &Modules,
    places: &[Located<'_>],
    spans: impl Iterator<Item = Span>,
    returning: impl Iterator<Item = u32>,
) -> Source {
    let mut questions = FxHashMap::<u32, Questions>::default();
    for (id, place) in (0..).zip(places) {
        if let Some(address) = place.address {
            questions
                .entry(address.module)
                .or_default()
                .places
                .push((id, address.offset));
        }
    }
    for span in spans {
        if let Some(address) = places[span.birth as usize].address {
            questions
                .entry(address.module)
                .or_default()
                .spans
                .insert((span, address.offset));
        }
    }
    for place in returning {
        if let Some(address) = places[place as usize].address {
            let questions = questions.entry(address.module).or_default();
            questions.returning.insert((place, address.offset));
        }
    }

    let source = Source::default();
    let has_dwarf = |&module: &u32| {
        modules
            .image(module)
            .is_some_and(|it| it.debug_file.is_some())
    };
    let slow = questions.keys().filter(|module| has_dwarf(module)).count();
    let threads = std::thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(slow);
    let queue = Mutex::new(questions.iter());
    let work = || {
        while let Some((&module, questions)) = queue.lock().ok().and_then(|mut queue| queue.next())
        {
            source.answer(modules, module, questions);
        }
    };
    std::thread::scope(|scope| {
        // This thread does the work of any that cannot be started.
        for _ in 1..threads {
            std::thread::Builder::new().spawn_scoped(scope, work).ok();
        }
        work();
    });
    source
}

impl Source {
    pub fn returns(&self, place: u32) -> [Returns; 2] {
        self.returns.get(&place).map(|it| *it).unwrap_or_default()
    }

    fn answer(&self, modules: &Modules, module: u32, questions: &Questions) {
        let Some(image) = modules.image(module) else {
            return;
        };
        let sections = image.debug_file.as_ref().and_then(DebugSections::read);
        let debug = sections.as_ref().and_then(DebugInfo::new);
        let mut is_readable = debug.is_some() || image.debug_file.is_none();
        let mut demangled = FxHashMap::<String, String>::default();
        let mut name = |symbol: &str| match demangled.get(symbol) {
            Some(name) => name.clone(),
            None => demangled
                .entry(symbol.into())
                .or_insert(demangle(symbol))
                .clone(),
        };

        for &(place, offset) in &questions.places {
            // The address after a call may belong to the next line, or to the next function.
            let address = offset.wrapping_sub(1);
            let found = debug.as_ref().map(|debug| debug.calls(address)).transpose();
            is_readable &= found.is_ok();
            let mut calls: Vec<_> = (found.ok().flatten().into_iter().flatten())
                .map(|call| NamedCall {
                    entry: call.entry,
                    function: call.name.as_deref().map(&mut name),
                    file: call.file.as_deref().map(normalise),
                    line: call.line,
                })
                .collect();
            calls.resize_with(calls.len().max(1), NamedCall::default);
            if calls[0].function.is_none() {
                calls[0].function = image.name(address).map(&mut name);
            }
            let element = calls.iter().enumerate().rev().find_map(|(level, call)| {
                let function = call.function.as_deref()?;
                let (name, size) = debug.as_ref()?.element(address, call.entry?, function)?;
                Some((level, name, size))
            });
            if let Some(element) = element {
                self.elements.insert(place, element);
            }
            self.calls.insert(place, calls);
        }
        if let Some(debug) = &debug {
            let mut code = Code::new(image);
            for &(place, offset) in &questions.returning {
                if let Some(returns) = Returns::at(debug, &mut code, offset) {
                    self.returns.insert(place, returns);
                }
            }
            let mut judge = Judge::new(debug, code);
            for &(span, offset) in &questions.spans {
                if let Some(levels) = judge.levels(offset, span) {
                    self.levels.insert(span, levels);
                }
            }
        }
        if !is_readable {
            self.unreadable.insert(module);
        }
    }

    /// The places as the profile keeps them.
    pub fn name_places(
        &self,
        modules: &Modules,
        places: &[Located<'_>],
        sizes: &[SizeOrigin],
        names: &mut Interner<String>,
    ) -> Vec<Place> {
        let named = (0..).zip(places).zip(sizes).map(|((id, place), &size)| {
            let anonymous = || match place.function.or(place.address) {
                Some(start) => {
                    format!(
                        "{}+{:#x}",
                        file_name(&modules.module(start.module).path),
                        start.offset
                    )
                }
                None => "generated code".into(),
            };
            let calls = self
                .calls
                .remove(&id)
                .map_or(vec![NamedCall::default()], |(_, it)| it);
            let calls = calls.into_iter().map(|call| Call {
                function: names.id(call.function.unwrap_or_else(anonymous)),
                file: call.file.map(|file| names.id(file)),
                line: call.line,
            });
            Place {
                module: place.address.map(|address| address.module),
                offset: place.address.map_or(0, |address| address.offset),
                calls: calls.collect(),
                size,
                callee: None,
                is_jump: place.is_jump,
                element: self
                    .elements
                    .remove(&id)
                    .map(|(_, (level, name, size))| Element {
                        level: level as u16,
                        name: names.id(name),
                        size,
                    }),
            }
        });
        named.collect()
    }
}

/// Removes `.` and `..`, so that each file has one path. The file may be on another machine.
fn normalise(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    format!(
        "{}{}",
        if path.starts_with('/') { "/" } else { "" },
        parts.join("/")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_lose_their_dots() {
        let clang = "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/vector";
        assert_eq!(super::normalise(clang), "/usr/include/c++/12/vector");
        assert_eq!(super::normalise("./../src//a.c"), "../src/a.c");
    }
}
