//! The JSON report, read as a user's script would read it.

use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// A report whose summary follows from its sites.
pub struct Report(pub Value);

/// One of a report's sites.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a>(pub &'a Value);

impl Report {
    /// Fails the test if the summary and the sites disagree.
    pub fn parse(json: &[u8]) -> Self {
        let report = Report(serde_json::from_slice(json).unwrap());
        let summary = &report.0["summary"];
        let total = |key| report.sites().map(|site| site.number(key)).sum::<u64>();
        assert_eq!(summary["sites"], report.sites().count());
        assert_eq!(summary["objects"], total("objects"));
        assert_eq!(
            summary["collectible"],
            total("objects") - total("alive_at_exit")
        );
        for assumption in ["conservative", "optimistic"]
            .into_iter()
            .filter(|&each| !summary[each].is_null())
        {
            let stackable = || report.sites().filter(|site| site.0[assumption] == true);
            assert_eq!(summary[assumption]["sites"], stackable().count());
            for key in ["objects", "bytes"] {
                assert_eq!(
                    summary[assumption][key],
                    stackable().map(|site| site.number(key)).sum::<u64>()
                );
            }
        }
        report
    }

    /// The members of a list at the top level.
    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    /// Every site.
    pub fn sites(&self) -> impl Iterator<Item = Site<'_>> {
        self.list("sites").iter().map(Site)
    }

    /// The sites on one line of the source file with this name.
    pub fn sites_at(&self, file: &str, line: usize) -> Vec<Site<'_>> {
        let is_there =
            |site: &Site| site.0["line"] == line && Path::new(site.text("file")).ends_with(file);
        self.sites().filter(is_there).collect()
    }

    /// The sites in modules whose file name starts so.
    pub fn sites_in(&self, module: &str) -> impl Iterator<Item = Site<'_>> {
        self.sites().filter(move |site| {
            let name = site.text("module").rsplit('/').next();
            name.is_some_and(|name| name.starts_with(module))
        })
    }

    /// The only site of an owner.
    #[track_caller]
    pub fn site_of(&self, function: &str) -> Site<'_> {
        let sites: Vec<_> = self
            .sites()
            .filter(|site| site.text("function") == function)
            .collect();
        assert_eq!(sites.len(), 1, "sites of {function} in {:#}", self.0);
        sites[0]
    }

    /// The kinds of the notes that say that objects or symbols are missing.
    pub fn warnings(&self) -> Vec<&str> {
        let grave = self.list("notes").iter().filter(|it| it["warning"] == true);
        grave.map(|note| Site(note).text("kind")).collect()
    }

    /// Whether there is a note of this kind.
    pub fn has_note(&self, kind: &str) -> bool {
        self.list("notes").iter().any(|note| note["kind"] == kind)
    }
}

impl<'a> Site<'a> {
    /// A field that is a count.
    pub fn number(self, key: &str) -> u64 {
        self.0[key]
            .as_u64()
            .unwrap_or_else(|| panic!("{key} is no number in {}", self.0))
    }

    /// A field that is text, or nothing if it is null.
    pub fn text(self, key: &str) -> &'a str {
        self.0[key].as_str().unwrap_or_default()
    }

    /// A list such as `homes` as a count of objects for each value of `key`.
    pub fn tally(self, list: &str, key: &str) -> BTreeMap<String, u64> {
        let mut tally = BTreeMap::new();
        for entry in self.0[list].as_array().unwrap().iter().map(Site) {
            *tally.entry(entry.text(key).to_owned()).or_default() += entry.number("objects");
        }
        tally
    }

    /// Whether every one of its objects was freed.
    pub fn is_all_freed(self) -> bool {
        self.0["deaths"]["freed"] == self.0["objects"]
    }
}
