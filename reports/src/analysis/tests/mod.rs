//! Drives the analysis with profiles written as text.

mod advice;
mod clusters;
mod verdicts;
mod wrappers;

use super::*;
use crate::Site;
use crate::intern::Interner;
use crate::profile::{
    Bucket, Call, Cohort, Context, Fate, Home, Module, Place, Process, Run, SizeOrigin, Span,
};
use stackable_format::{Ending, Escape, Role, Stop};

/// A finished process of a program with debug information.
#[derive(Default)]
struct Sketch {
    names: Interner<String>,
    places: Interner<&'static str>,
    contexts: Interner<(Option<u32>, &'static str)>,
    cohorts: Vec<Cohort>,
    spans: Vec<Span>,
}

/// The cohort that was added last.
struct Born<'a> {
    cohort: &'a mut Cohort,
    /// Each call of its chain, by its function.
    calls: Vec<(&'static str, Home)>,
}

impl Sketch {
    /// `chain` lists frames from the outermost in: `main:3 work:7/inlined:2`. A `~` before a frame
    /// is a gap, and a `?` a cut. After it, `=` marks a size that is a constant, and `^` a parameter.
    /// Functions in `std::` have a system header for their file.
    fn born(&mut self, chain: &'static str, objects: u64, size: u64) -> Born<'_> {
        let (mut parent, mut calls) = (None, Vec::new());
        for frame in chain.split(' ') {
            let context = self.contexts.id((parent, frame));
            calls.extend((0..).zip(lines(frame)).map(|(level, (function, _))| {
                (
                    function,
                    Home {
                        context,
                        level,
                        possible_level: level,
                        folded: false,
                    },
                )
            }));
            parent = Some(context);
        }
        let cohort = Cohort {
            context: parent.unwrap(),
            peak_live: 1,
            peak_live_at_depth: 1,
            objects,
            bytes: objects * size,
            min_size: size,
            max_size: size,
            sizes: vec![Bucket {
                limit: size,
                objects,
            }],
            ..Cohort::default()
        };
        self.cohorts.push(cohort);
        Born {
            cohort: self.cohorts.last_mut().unwrap(),
            calls,
        }
    }

    fn profile(mut self) -> Profile {
        let contexts = self
            .contexts
            .values()
            .iter()
            .map(|&(parent, frame)| Context {
                parent,
                place: self.places.id(frame.trim_start_matches(['~', '?'])),
                gap: frame.starts_with('~'),
                cut: frame.starts_with('?'),
            });
        let process = Process {
            pid: 10,
            parent: 1,
            executable: "/bin/app".into(),
            quick: false,
            finished: true,
            blind: 0,
            stop: Stop::None,
            modules: vec![0],
            contexts: contexts.collect(),
            spans: self.spans,
            merged: None,
            cohorts: self.cohorts,
        };
        let places = (1..).zip(self.places.values()).map(|(offset, frame)| {
            let calls = lines(frame).map(|(function, line)| {
                let file = if function.starts_with("std::") {
                    "/usr/include/c++/12/map"
                } else {
                    "app.c"
                };
                let file = Some(self.names.id(file.into()));
                Call {
                    function: self.names.id(function.into()),
                    file,
                    line: Some(line),
                }
            });
            let size = match frame.chars().last() {
                Some('=') => SizeOrigin::Constant,
                Some('^') => SizeOrigin::Parameter,
                _ => SizeOrigin::Unknown,
            };
            Place {
                is_jump: false,
                module: Some(0),
                offset,
                calls: calls.collect(),
                size,
                callee: None,
                element: None,
            }
        });
        let path = process.executable.clone();
        Profile(Run {
            places: places.collect(),
            names: self.names.into_values(),
            modules: vec![Module {
                path,
                build_id: Vec::new(),
                role: Role::Watched,
                is_program: true,
                is_rust: false,
                fault: None,
            }],
            processes: vec![process],
            ..Run::default()
        })
    }

    fn sites(self) -> Vec<Site> {
        sites(&[self.profile()])
    }
}

fn lines(frame: &'static str) -> impl Iterator<Item = (&'static str, u32)> {
    frame
        .trim_matches(['~', '?', '=', '^'])
        .split('/')
        .map(|call| {
            let (function, line) = call.rsplit_once(':').unwrap();
            (function, line.parse().unwrap())
        })
}

impl<'a> Born<'a> {
    /// All of its objects are freed in the innermost call of that function, or in none.
    fn freed_in(self, function: &str) -> &'a mut Fate {
        let home = self
            .calls
            .iter()
            .rfind(|call| call.0 == function)
            .map(|call| call.1);
        let (ending, escape, objects) = (Ending::Freed, Escape::Unknown, self.cohort.objects);
        self.cohort.fates.push(Fate {
            home,
            ending,
            escape,
            doubts: 0,
            native_call: None,
            objects,
        });
        self.cohort.fates.last_mut().unwrap()
    }

    fn with(self, change: impl FnOnce(&mut Cohort)) -> Self {
        change(self.cohort);
        self
    }
}

fn sites(profiles: &[Profile]) -> Vec<Site> {
    analyse(profiles, &Options::default()).unwrap().sites
}
