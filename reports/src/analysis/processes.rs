//! Which processes a report covers, and how each ended.

use super::ownership::globs;
use crate::profile::{Member, Merged, Process, Run, file_name};
use crate::{End, Error, Profile};
use rustc_hash::FxHashMap;

pub struct Chosen<'a> {
    pub run: &'a Run,
    pub process: &'a Process,
    pub end: End,
}

pub fn all(profiles: &[Profile]) -> Vec<Chosen<'_>> {
    (profiles.iter().flat_map(|Profile(run)| processes(run))).collect()
}

pub fn choose<'a>(profiles: &'a [Profile], filters: &[String]) -> Result<Vec<Chosen<'a>>, Error> {
    let all = all(profiles);
    let patterns = globs("--process", filters)?;
    let matches = |pattern: &glob::Pattern, process: &Process| {
        // The objects of processes that were merged cannot be told apart.
        let mut members = process.merged.iter().flat_map(|it| &it.members);
        pattern.as_str() == process.pid.to_string() && members.all(|it| it.pid == process.pid)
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
        let end = process.merged.as_ref().map_or(end, |it| it.end);
        Chosen { run, process, end }
    })
}

impl Chosen<'_> {
    /// The processes that it stands for.
    pub fn members(&self) -> Vec<Member> {
        let process = self.process;
        let alone = || Member {
            pid: process.pid,
            parent: process.parent,
            objects: process.cohorts.iter().map(|cohort| cohort.objects).sum(),
            bytes: process.cohorts.iter().map(|cohort| cohort.bytes).sum(),
        };
        (process.merged.as_ref()).map_or_else(|| vec![alone()], |it| it.members.clone())
    }

    pub fn describe(&self) -> impl Iterator<Item = crate::Process> {
        self.members().into_iter().map(|member| crate::Process {
            pid: member.pid,
            parent: member.parent,
            executable: self.process.executable.clone(),
            objects: member.objects,
            bytes: member.bytes,
            quick: self.process.quick,
            end: self.end,
        })
    }
}

/// Each process of a run, as a merged profile would keep it.
pub fn as_merged(run: &Run) -> impl Iterator<Item = Merged> {
    processes(run).map(|each| Merged {
        command: each.command(true).into(),
        end: each.end,
        members: each.members(),
    })
}

impl<'a> Chosen<'a> {
    /// What its launcher ran, or else the run's first process. `is_whole` says that no filter has
    /// left that out.
    fn command(&self, is_whole: bool) -> &'a str {
        match (&self.process.merged, &self.run.launch) {
            _ if !is_whole => file_name(&self.process.executable),
            (Some(merged), _) => &merged.command,
            (None, Some(launch)) => &launch.command,
            (None, None) => file_name(&self.run.processes[0].executable),
        }
    }
}

/// The distinct commands of the processes.
pub fn command(chosen: &[Chosen<'_>], profiles: &[Profile]) -> String {
    let idle = profiles
        .iter()
        .filter(|Profile(run)| run.processes.is_empty());
    let idle = idle.filter_map(|Profile(run)| Some(run.launch.as_ref()?.command.as_str()));
    let runs = chosen.chunk_by(|left, right| std::ptr::eq(left.run, right.run));
    let commands = runs.flat_map(|own| {
        let is_whole = own.len() == own[0].run.processes.len();
        own.iter().map(move |each| each.command(is_whole))
    });
    list(commands.chain(idle))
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
