//! Other ways into the sites: by home function, and by source file.

use crate::profile::Run;
use crate::{HomeFunction, HomeSite, Site, SourceFile, SourceLine};
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub fn homes(sites: &[Site]) -> Vec<HomeFunction> {
    let mut homes = BTreeMap::<&str, Vec<HomeSite>>::new();
    for (site, each) in sites.iter().enumerate() {
        for &crate::Home {
            ref function,
            objects,
        } in &each.homes
        {
            homes
                .entry(function)
                .or_default()
                .push(HomeSite { site, objects });
        }
    }
    let describe = |(function, mut sites): (&str, Vec<HomeSite>)| {
        sites.sort_by_key(|it| Reverse(it.objects));
        HomeFunction {
            function: function.into(),
            objects: sites.iter().map(|it| it.objects).sum(),
            sites,
        }
    };
    let mut homes: Vec<_> = homes.into_iter().map(describe).collect();
    homes.sort_by_key(|it| Reverse(it.objects));
    homes
}

/// The files of sites and steps, by path. Where runs disagree about a line, the first is believed.
pub fn sources<'a>(runs: impl Iterator<Item = &'a Run>, sites: &[Site]) -> Vec<SourceFile> {
    let mut files = BTreeMap::<&str, (BTreeMap<u32, &str>, Vec<usize>)>::new();
    for (index, site) in sites.iter().enumerate() {
        for path in site.steps.iter().filter_map(|it| it.file.as_deref()) {
            files.entry(path).or_default();
        }
        if let Some(path) = &site.file {
            files.entry(path).or_default().1.push(index);
        }
    }
    for run in runs {
        for source in &run.sources {
            if let Some((lines, _)) = files.get_mut(run.names[source.file as usize].as_str()) {
                for (number, text) in &source.lines {
                    lines.entry(*number).or_insert(text);
                }
            }
        }
    }
    let line = |(number, text): (u32, &str)| SourceLine {
        number,
        text: text.into(),
    };
    let known = files
        .into_iter()
        .filter(|(_, (lines, _))| !lines.is_empty());
    let file = |(path, (lines, sites)): (&str, (BTreeMap<_, _>, _))| SourceFile {
        path: path.into(),
        lines: lines.into_iter().map(line).collect(),
        sites,
    };
    known.map(file).collect()
}

/// Gives each site the text of its line, and its number among the sites of its function.
pub fn locate(sites: &mut [Site], sources: &[SourceFile]) {
    for file in sources {
        for &index in &file.sites {
            let site = &mut sites[index];
            site.source = (site.line.and_then(|it| file.line(it))).map(|it| it.trim().into());
        }
    }
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for site in sites {
        let file = site.file.as_ref().unwrap_or(&site.module);
        let function = functions.entry((&site.function, file)).or_default();
        function.push((site.line, site.offset, &mut site.ordinal));
    }
    for mut function in functions.into_values() {
        function.sort_unstable();
        (0..)
            .zip(function)
            .for_each(|(number, (.., ordinal))| *ordinal = number);
    }
}
