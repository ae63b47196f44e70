//! Clusters, and the points-to-escape graph that they are found in.

use super::Escape;
use crate::words::short_name;
use serde::Serialize;

/// The version of the JSON of a [`Clustering`]. Fields may be added within a version.
pub const CLUSTERS_FORMAT: u32 = 1;

/// The clusters of some profiles. Every `site` is an index into `sites`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Clustering {
    /// [`CLUSTERS_FORMAT`].
    pub format: u32,
    /// Whether any process recorded edges: not under `--quick`, nor in a profile of format 1.
    pub has_edges: bool,
    /// The bytes of all clusters.
    pub bytes: u64,
    /// Those as a percentage of all bytes.
    pub bytes_percent: f64,
    /// The most bytes first. No object is in two.
    pub clusters: Vec<Cluster>,
    /// Large structures that are no clusters. The most bytes first.
    pub turnovers: Vec<Turnover>,
    /// Of the whole run, or of one function.
    pub graph: Graph,
    /// Those of the functions that release the largest clusters.
    #[serde(skip)]
    pub function_graphs: Vec<Graph>,
    /// The sites of the report, in its order.
    pub sites: Vec<SiteName>,
}

/// What a [`Site`](super::Site) is known by.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SiteName {
    /// Its owner.
    pub function: String,
    /// Its source file, if there is debug information.
    pub file: Option<String>,
    /// Its line there.
    pub line: Option<u32>,
    /// The short form of where it is.
    pub location: String,
}

impl SiteName {
    /// `parse (read.c:12)`. A function without a symbol adds nothing to the location.
    pub fn label(&self) -> String {
        match self.function.contains("+0x") {
            true => self.location.clone(),
            false => format!("{} ({})", short_name(&self.function), self.location),
        }
    }
}

/// Objects that hold each other, and are all dead when one long-lived function returns.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cluster {
    /// That function; `None` if they last until the process ends.
    pub function: Option<String>,
    /// A function inlined into it that they probably die in, though that cannot be shown.
    pub probable_function: Option<String>,
    /// The most allocations that one call of it was seen to span.
    pub longest_call: u64,
    /// The percentage of all allocations that were made during the calls that have the cluster.
    pub clock_percent: f64,
    /// The sums over its members.
    #[serde(flatten)]
    pub amount: Amount,
    /// Its bytes as a percentage of all bytes.
    pub bytes_percent: f64,
    /// Its stranded bytes as a percentage of its bytes.
    pub stranded_percent: f64,
    /// Whether it holds even if native code keeps what it is handed.
    pub conservative: bool,
    /// What to do. Code is in backticks.
    pub advice: String,
    /// The keys first, then by bytes.
    pub members: Vec<ClusterSite>,
    /// Sites that members hold and that die in the function too, but would mostly strand garbage.
    pub left_out: Vec<ClusterSite>,
    /// The pointers to members from objects outside.
    pub pointers_in: Vec<Pointer>,
    /// The pointers from members to objects outside.
    pub pointers_out: Vec<Pointer>,
    /// The globals that held members.
    pub globals: Vec<GlobalPointer>,
}

/// Objects that hold each other and die in a long-lived function, but mostly long before it returns.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Turnover {
    /// That function.
    pub function: String,
    /// As in a [`Cluster`].
    pub probable_function: Option<String>,
    /// The sum of their sizes.
    pub bytes: u64,
    /// That as a percentage of all bytes.
    pub bytes_percent: f64,
    /// Their sites, the most bytes first.
    pub sites: Vec<usize>,
    /// What to look for. Code is in backticks.
    pub advice: String,
}

/// Some objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Amount {
    /// How many.
    pub objects: u64,
    /// The sum of their sizes.
    pub bytes: u64,
    /// An estimate of the bytes that an arena would keep after they had died.
    pub stranded_bytes: u64,
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, more: Amount) {
        self.objects += more.objects;
        self.bytes += more.bytes;
        self.stranded_bytes += more.stranded_bytes;
    }
}

/// A site's part in a cluster.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClusterSite {
    /// Which.
    pub site: usize,
    /// Whether its objects are key objects: those that the rest hang from.
    pub key: bool,
    /// Its objects that belong here.
    #[serde(flatten)]
    pub amount: Amount,
    /// All of its objects.
    pub site_objects: u64,
    /// If only some belong here, the nearest calls that set those apart, the most objects first.
    pub callers: Vec<SiteName>,
}

/// An object of one site was stored in an object of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Pointer {
    /// The site of the object that was stored in.
    pub holder: usize,
    /// That of the one that was stored.
    pub site: usize,
}

/// An object was stored outside the heap and the stack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct GlobalPointer {
    /// The variable, if it has a symbol.
    pub name: Option<String>,
    /// The object's site.
    pub site: usize,
}

/// The observed points-to-escape graph.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Graph {
    /// The function that it is seen from; `None` for the whole run.
    pub function: Option<String>,
    /// The most bytes first, but keys rank by their share of their cluster's bytes.
    pub nodes: Vec<Node>,
    /// In the order of their holders.
    pub edges: Vec<Edge>,
}

impl Graph {
    /// Its first nodes, and the edges between them.
    pub fn part(&self, nodes: usize) -> Graph {
        let edges = (self.edges.iter()).filter(|it| it.holder.max(it.node) < nodes);
        Graph {
            function: self.function.clone(),
            nodes: self.nodes.iter().take(nodes).cloned().collect(),
            edges: edges.copied().collect(),
        }
    }
}

/// Objects of one site. A site has several nodes if its objects differ in `inside` or `cluster`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    /// Their site.
    pub site: usize,
    /// Whether they were born during a call of the graph's function. Without one, all are.
    pub inside: bool,
    /// An index into [`Clustering::clusters`].
    pub cluster: Option<usize>,
    /// Whether they are key objects of that.
    pub key: bool,
    /// How many.
    pub objects: u64,
    /// The sum of their sizes.
    pub bytes: u64,
    /// How those inside outlived the graph's function or, without one, their owner.
    pub escapes: Vec<Escape>,
}

/// An object of one node was stored in an object of another. Both are indexes into the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Edge {
    /// What was stored in.
    pub holder: usize,
    /// What was stored.
    pub node: usize,
    /// Whether both ends are inside.
    pub inside: bool,
}
