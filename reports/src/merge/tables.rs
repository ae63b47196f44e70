//! The names, modules and places of the merged profile.

use super::files::{self, Files};
use super::lines::Lines;
use crate::intern::Interner;
use crate::profile::{Call, Element, Module, Place, Run, Source, file_name};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Tables {
    names: Interner<String>,
    modules: Vec<Module>,
    module_ids: FxHashMap<Module, u32>,
    places: Interner<Place>,
    files: Files,
    lines: Lines,
}

/// What one profile's indexes become.
pub struct Numbers {
    pub names: Vec<u32>,
    pub modules: Vec<u32>,
    pub places: Vec<u32>,
}

impl Tables {
    pub fn absorb(&mut self, run: &Run) -> Numbers {
        let used = files::used_by(run);
        let paths = self.files.absorb(&used);
        let names: Vec<_> = ((0..).zip(&run.names))
            .map(|(id, name)| self.names.id(paths.get(&id).unwrap_or(name).clone()))
            .collect();
        let name = |id: u32| names[id as usize];
        let modules: Vec<_> = run.modules.iter().map(|it| self.module(it)).collect();
        let moved = self.lines.absorb(run, &used, &names);

        let places = run.places.iter().map(|place| {
            let call = |call: &Call| Call {
                function: name(call.function),
                file: call.file.map(name),
                line: moved.get(&(place.module, *call)).copied().or(call.line),
            };
            self.places.id(Place {
                is_jump: place.is_jump,
                module: place.module.map(|id| modules[id as usize]),
                offset: place.offset,
                calls: place.calls.iter().map(call).collect(),
                size: place.size,
                callee: place.callee.map(name),
                element: place.element.map(|it| Element {
                    name: name(it.name),
                    ..it
                }),
            })
        });
        Numbers {
            places: places.collect(),
            names,
            modules,
        }
    }

    /// One build is one module, wherever it was installed.
    fn module(&mut self, module: &Module) -> u32 {
        let mut key = module.clone();
        if !key.build_id.is_empty() {
            key.path = file_name(&module.path).into();
        }
        *self.module_ids.entry(key).or_insert_with(|| {
            self.modules.push(module.clone());
            self.modules.len() as u32 - 1
        })
    }

    /// A run with no processes yet.
    pub fn into_run(self) -> Run {
        let sources = self
            .lines
            .into_excerpts()
            .map(|(file, lines)| Source { file, lines });
        Run {
            names: self.names.into_values(),
            modules: self.modules,
            places: self.places.into_values(),
            sources: sources.collect(),
            ..Run::default()
        }
    }
}
