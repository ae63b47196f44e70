//! Numbers the functions and lines of all profiles, so that equal ones merge.

use super::ownership::{Class, Function, Program, Rules};
use super::paths::Paths;
use crate::intern::Interner;
use crate::profile::{Call, Module, Place, Process, Run, SizeOrigin, file_name};
use rustc_hash::FxHashMap;

/// A function or inlined call at a place.
#[derive(Clone, Copy)]
pub struct Frame {
    /// An index into [`Catalogue::names`].
    pub name: u32,
    /// Tells functions of one name apart.
    pub function: u32,
    /// An index into [`Catalogue::lines`]. The line of an owner is a site.
    pub line: u32,
    pub class: Class,
    /// Where this call gets the size that it asks for.
    pub size: SizeOrigin,
}

/// The frames at each place of a process, by level.
pub struct Frames {
    /// For each context, an index into `places`.
    contexts: Vec<u32>,
    places: Vec<Vec<Frame>>,
}

impl Frames {
    pub fn at(&self, context: u32) -> &[Frame] {
        &self.places[self.contexts[context as usize] as usize]
    }
}

/// A line in a function, as it was first seen.
pub struct Line<'a> {
    pub name: u32,
    pub function: u32,
    pub source: Option<(&'a str, u32)>,
    pub module: &'a str,
    pub offset: u64,
}

#[derive(PartialEq, Eq, Hash)]
enum LineKey<'a> {
    Source {
        function: u32,
        line: u32,
    },
    Address {
        function: u32,
        build_id: &'a [u8],
        offset: u64,
    },
}

#[derive(Default)]
pub struct Catalogue<'a> {
    pub names: Interner<&'a str>,
    /// A name, and the source file or else the module.
    pub functions: Interner<(u32, &'a str)>,
    pub lines: Vec<Line<'a>>,
    users_files: Paths<'a>,
    line_ids: FxHashMap<LineKey<'a>, u32>,
    /// The first path seen for each build id and file name.
    paths: FxHashMap<(&'a [u8], &'a str), &'a str>,
}

impl<'a> Catalogue<'a> {
    /// Classes depend on the process: a library is a dependency of one program and not of another.
    pub fn frames(&mut self, run: &'a Run, process: &Process, rules: &Rules) -> Frames {
        let mut used = Interner::default();
        let contexts = process
            .contexts
            .iter()
            .map(|context| used.id(context.place))
            .collect();
        let used = || {
            used.values()
                .iter()
                .map(|&place| &run.places[place as usize])
        };

        let mut program = Program::default();
        for place in used() {
            let functions = place.calls.iter().map(|call| function(run, place, call));
            for function in functions.filter(|it| it.module.is_some_and(|it| it.is_program)) {
                program.note(function);
            }
        }
        let mut classes = FxHashMap::default();
        let places = used().map(|place| {
            let frames = place.calls.iter().enumerate().map(|(level, call)| {
                let function = function(run, place, call);
                let class = *classes
                    .entry((place.module, call.function, call.file))
                    .or_insert_with(|| {
                        let class = rules.class(function, program);
                        if let Some(file) = function.file.filter(|_| class == Class::User) {
                            self.users_files.add(file);
                        }
                        class
                    });
                // A size that an inlined call was given may be a constant of the machine function.
                let is_sure = level == 0 || place.size == SizeOrigin::Parameter;
                let size = if is_sure {
                    place.size
                } else {
                    SizeOrigin::Unknown
                };
                let line = self.line(function, call.line, place.offset);
                let Line { name, function, .. } = self.lines[line as usize];
                Frame {
                    name,
                    function,
                    line,
                    class,
                    size,
                }
            });
            frames.collect()
        });
        Frames {
            contexts,
            places: places.collect(),
        }
    }

    /// The short form of where a line is.
    pub fn location(&self, line: u32) -> String {
        let line = &self.lines[line as usize];
        match line.source {
            Some((file, number)) => format!("{}:{number}", self.users_files.short(file)),
            None if line.module.is_empty() => self.names[line.name].into(),
            None => format!("{}+{:#x}", file_name(line.module), line.offset),
        }
    }

    /// Copies of one build in several folders, as git installs itself, are one module.
    fn path(&mut self, module: &'a Module) -> &'a str {
        if module.build_id.is_empty() {
            return &module.path;
        }
        let key = (&module.build_id[..], file_name(&module.path));
        self.paths.entry(key).or_insert(&module.path)
    }

    fn line(&mut self, known: Function<'a>, line: Option<u32>, place: u64) -> u32 {
        let module = known.module.map_or("", |module| self.path(module));
        let name = self.names.id(known.name);
        let function = self.functions.id((name, known.file.unwrap_or(module)));
        let source = known.file.zip(line);
        // A place is the address after a call.
        let offset = place.saturating_sub(1);
        let build_id = known.module.map_or(&[][..], |module| &module.build_id);
        let key = match source {
            Some((_, line)) => LineKey::Source { function, line },
            None => LineKey::Address {
                function,
                build_id,
                offset,
            },
        };
        *self.line_ids.entry(key).or_insert_with(|| {
            self.lines.push(Line {
                name,
                function,
                source,
                module,
                offset,
            });
            self.lines.len() as u32 - 1
        })
    }
}

/// Each call that is the user's if no option says otherwise, with its module.
pub fn users_calls(run: &Run) -> impl Iterator<Item = (u32, Call)> {
    let calls = || (run.places.iter()).flat_map(|it| it.calls.iter().map(move |call| (it, call)));
    let mut programs = FxHashMap::<_, Program<'_>>::default();
    for (place, call) in calls() {
        let program = programs.entry(place.module).or_default();
        program.note(function(run, place, call));
    }
    let mut classes = FxHashMap::default();
    calls().filter_map(move |(place, call)| {
        let class = classes.entry((place.module, call.file)).or_insert_with(|| {
            let nameless = Function {
                name: "",
                ..function(run, place, call)
            };
            Rules::default().class(nameless, programs[&place.module])
        });
        Some((place.module?, *call)).filter(|_| *class == Class::User)
    })
}

fn function<'a>(run: &'a Run, place: &Place, call: &Call) -> Function<'a> {
    Function {
        name: &run.names[call.function as usize],
        file: call.file.map(|file| run.names[file as usize].as_str()),
        module: place.module.map(|module| &run.modules[module as usize]),
    }
}
