//! Which processes a report covers, and how each ended.

use super::ownership::globs;
use crate::profile::{Process, Run, file_name};
use crate::{End, Error, Profile};
use rustc_hash::FxHashMap;

pub struct Chosen<'a> {
    pub run: &'a Run,
    pub process: &'a Process,
    pub end: End,
}

pub fn choose<'a>(profiles: &'a [Profile], filters: &[String]) -> Result<Vec<Chosen<'a>>, Error> {
    let all: Vec<_> = profiles
        .iter()
        .flat_map(|Profile(run)| processes(run))
        .collect();
    let patterns = globs("--process", filters)?;
    let matches = |pattern: &glob::Pattern, process: &Process| {
        pattern.as_str() == process.pid.to_string()
            || pattern.matches(&process.executable)
            || pattern.matches(file_name(&process.executable))
    };
    if let Some(idle) = patterns
        .iter()
        .find(|it| !all.iter().any(|each| matches(it, each.process)))
    {
        let names = all
            .iter()
            .map(|Chosen { process, .. }| file_name(&process.executable));
        return Err(Error::NoSuchProcess {
            wanted: idle.to_string(),
            recorded: list(names),
        });
    }
    let is_wanted = |each: &Chosen<'_>| {
        patterns.is_empty()
            || patterns
                .iter()
                .any(|pattern| matches(pattern, each.process))
    };
    Ok(all.into_iter().filter(is_wanted).collect())
}

fn processes(run: &Run) -> impl Iterator<Item = Chosen<'_>> {
    let last: FxHashMap<_, _> = run.processes.iter().map(|it| it.pid).zip(0..).collect();
    run.processes.iter().zip(0..).map(move |(process, index)| {
        let end = match &run.launch {
            _ if !process.finished && last[&process.pid] != index => End::Exec,
            Some(launch) if launch.pid == process.pid => launch.exit.into(),
            _ if process.finished => End::Exited,
            _ => End::Unseen,
        };
        Chosen { run, process, end }
    })
}

impl Chosen<'_> {
    pub fn describe(&self) -> crate::Process {
        let process = self.process;
        crate::Process {
            pid: process.pid,
            parent: process.parent,
            executable: process.executable.clone(),
            objects: process.cohorts.iter().map(|cohort| cohort.objects).sum(),
            bytes: process.cohorts.iter().map(|cohort| cohort.bytes).sum(),
            quick: process.quick,
            end: self.end,
        }
    }
}

/// What each profile's launcher ran, unless a filter left that out; else its first process.
pub fn command(chosen: &[Chosen<'_>], profiles: &[Profile]) -> String {
    list(profiles.iter().filter_map(|Profile(run)| {
        let own = || chosen.iter().filter(|each| std::ptr::eq(each.run, run));
        match &run.launch {
            Some(launch) if own().count() == run.processes.len() => Some(launch.command.as_str()),
            _ => own()
                .next()
                .map(|first| file_name(&first.process.executable)),
        }
    }))
}

/// The first few distinct names, joined by commas.
pub fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const MOST: usize = 5;
    let mut seen = rustc_hash::FxHashSet::default();
    let distinct: Vec<_> = names.filter(|&name| seen.insert(name)).collect();
    match distinct.split_at_checked(MOST) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => distinct.join(", "),
    }
}
