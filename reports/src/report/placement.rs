//! Where an object could live, to judge by the chain of its birth.

/// Rules for the objects of any run of the builds that were profiled.
///
/// A chain is the return addresses on the stack, innermost first, as the shim records them but
/// without the shim's own. An object that both sets of rules match belongs on the stack.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placements {
    /// What return addresses lie in.
    pub modules: Vec<PlacedModule>,
    /// The objects of stackable sites. Indexes are into [`Report::sites`](super::Report::sites).
    pub stackable: Rules,
    /// The members of clusters. Indexes are into [`Clustering::clusters`](super::Clustering).
    pub clustered: Rules,
}

/// An ELF file.
#[derive(Clone, Debug, PartialEq)]
pub struct PlacedModule {
    /// Where it was first seen.
    pub path: String,
    /// Empty if it has none.
    pub build_id: Vec<u8>,
}

/// A frame of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReturnAddress {
    /// An index into [`Placements::modules`]; `None` for generated code.
    pub module: Option<u32>,
    /// The address as the module's ELF file numbers it.
    pub offset: u64,
}

/// In the order of their chains, none of which starts another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules(pub Vec<Rule>);

/// What holds for every object that was seen with some innermost frames.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// Those frames. They reach at least as far as the owner's and the one that releases.
    pub chain: Vec<ReturnAddress>,
    /// What holds.
    pub placement: Placement,
}

/// When an object's memory could be released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Its site or its cluster.
    pub index: usize,
    /// The index in the chain of the machine frame at whose return it is dead; `None` for the end
    /// of the process.
    pub frame: Option<u32>,
    /// Whether that holds even if native code keeps what it is handed.
    pub conservative: bool,
}

impl Placements {
    /// The module with that build id or, if there is none, with that path.
    pub fn module(&self, path: &str, build_id: &[u8]) -> Option<u32> {
        let is_it = |it: &PlacedModule| {
            it.build_id == build_id && (it.path == path || !build_id.is_empty())
        };
        Some(self.modules.iter().position(is_it)? as u32)
    }
}

impl Rules {
    /// What holds for an object with that chain.
    pub fn find(&self, chain: &[ReturnAddress]) -> Option<Placement> {
        let after = self.0.partition_point(|rule| rule.chain[..] <= *chain);
        let rule = self.0[..after].last()?;
        chain.starts_with(&rule.chain).then_some(rule.placement)
    }
}
