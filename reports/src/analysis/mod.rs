//! From profiles to a report: frames, then owners, then a tally for each site, then verdicts.

mod advice;
mod catalogue;
mod chains;
mod clusters;
mod erasure;
mod histograms;
mod indexes;
mod movable;
mod notes;
mod ownership;
mod paths;
mod processes;
mod recursion;
mod shape;
mod site;
mod spelling;
mod stacks;
mod steps;
mod summary;
mod tallies;
mod tally;
mod wrappers;

#[cfg(test)]
mod tests;

use crate::{Collected, Error, Note, Placements, Profile, REPORT_FORMAT, Report};
use catalogue::Catalogue;
pub(crate) use catalogue::users_calls;
use chains::Chains;
use clusters::Clusters;
use ownership::Rules;
pub(crate) use processes::as_merged;
use std::cmp::Reverse;

/// What steers an analysis. None of it needs a new run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Globs that say which code is the user's, in place of the usual rule. Each is matched against
    /// a frame's source file and its module: the whole path, and every part that follows a `/`.
    pub own: Vec<String>,
    /// Regular expressions for the names of functions that are wrappers, whatever their behaviour.
    pub wrappers: Vec<String>,
    /// Pids, or globs for the names of executables: the processes to cover. Empty means all.
    pub processes: Vec<String>,
    /// Whether to work out each site's call stacks, which a flame graph needs.
    pub stacks: bool,
    /// Whether to find clusters.
    pub clusters: bool,
    /// The function that their graph is seen from, if it is not the whole run's.
    pub graph_of: Option<String>,
}

/// Works out owners, wrappers, sites and verdicts. A site is stackable only if it was so in each
/// process of each profile.
pub fn analyse(profiles: &[Profile], options: &Options) -> Result<Report, Error> {
    study(profiles, options, |_| ())
}

/// The same with clusters, and with rules that say where the objects of another run could live.
pub fn place(profiles: &[Profile], options: &Options) -> Result<(Report, Placements), Error> {
    let options = Options {
        clusters: true,
        ..options.clone()
    };
    let mut placements = Placements::default();
    let report = study(profiles, &options, |found| placements = found.placements())?;
    Ok((report, placements))
}

/// The [grave](crate::NoteKind::is_grave) notes of a report on all processes, for far less work.
pub fn warnings(profiles: &[Profile]) -> Vec<Note> {
    // No grave note depends on sites.
    let mut notes = notes::notes(profiles, &processes::all(profiles), std::iter::empty(), 0);
    notes.retain(|note| note.kind.is_grave());
    notes
}

/// `visit` is shown the clusters, if the options ask for them.
fn study(
    profiles: &[Profile],
    options: &Options,
    visit: impl FnOnce(&Clusters<'_>),
) -> Result<Report, Error> {
    let rules = Rules::new(options)?;
    let chosen = processes::choose(profiles, &options.processes)?;
    let mut catalogue = Catalogue::default();
    let frames: Vec<_> = (chosen.iter())
        .map(|each| catalogue.frames(each.run, each.process, &rules))
        .collect();
    let chains: Vec<_> = (chosen.iter().zip(&frames))
        .map(|(each, frames)| Chains::new(each.process, frames))
        .collect();

    let owners = wrappers::find_owners(&chains, &catalogue);
    let recursive = recursion::recursive_functions(&chains, &catalogue);
    let shapes = shape::Shapes::new(&catalogue);
    let mut stories = steps::Stories::default();
    let mut tallies = tallies::Tallies::default();
    for ((each, chains), owners) in chosen.iter().zip(&chains).zip(&owners) {
        tallies.add(each.run, chains, owners, &recursive, &shapes, &catalogue);
        stories.add(&catalogue, each.run, chains, owners);
    }
    let mut stacks = if options.stacks {
        stacks::by_site(&chains, &owners)
    } else {
        Default::default()
    };

    let counted = chosen.iter().all(|each| !each.process.quick);
    let unfollowed = tallies.values().map(|tally| tally.unfollowed).sum();
    let mut sites: Vec<_> = (tallies.iter())
        .map(|(&line, tally)| {
            let mut site = site::site(&catalogue, line, tally, counted);
            site.stacks = stacks.remove(&line).unwrap_or_default();
            site.steps = stories.0[&line].steps(&catalogue, line, &site);
            (site, tally.is_users, line)
        })
        .collect();
    let unadvised = sites.iter_mut().map(|(site, _, line)| (site, *line));
    advice::advise_all(unadvised.collect(), &tallies, &stories, &catalogue, &chains);
    sites.sort_by_key(|(site, _, line)| {
        Reverse((site.advice.calls_saved, site.calls, Reverse(*line)))
    });
    let users_sites = sites
        .iter()
        .filter(|(_, is_users, _)| *is_users)
        .map(|(site, ..)| site);
    let notes = notes::notes(profiles, &chosen, users_sites, unfollowed);
    let sites = sites.into_iter().map(|(site, _, line)| (site, line));
    let (mut sites, lines): (Vec<_>, Vec<_>) = sites.unzip();
    let sources = indexes::sources(profiles.iter().map(|Profile(run)| run), &sites);
    indexes::locate(&mut sites, &sources);

    let mut clustering = None;
    if options.clusters {
        let processes = chosen.iter().zip(&chains).zip(&owners);
        let processes = processes.map(|((each, chains), owners)| (each.run, chains, &owners[..]));
        let found = Clusters::find(&catalogue, processes, &sites, &lines);
        clustering = Some(found.clustering(options.graph_of.as_deref())?);
        visit(&found);
    }

    let collected = Collected::sum(profiles.iter().map(|Profile(run)| run.collected));
    let names = catalogue.names.values().iter().filter(|_| options.stacks);
    Ok(Report {
        format: REPORT_FORMAT,
        command: processes::command(&chosen, profiles),
        summary: summary::summary(&sites, &tallies, counted, collected),
        homes: indexes::homes(&sites),
        sources,
        sites,
        processes: chosen
            .iter()
            .flat_map(processes::Chosen::describe)
            .collect(),
        notes,
        clustering,
        frame_names: names.map(|&name| name.into()).collect(),
    })
}
