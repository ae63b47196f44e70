// The parts of the JSON report that the page reads. `reports/src/report` says what each means.

type Assumption = "conservative" | "optimistic";
type Verdict = Assumption | "not-stackable";

interface Data {
  report: ProfileReport;
  worth_changing: number;
  homes: HomeFunction[];
  sources: SourceFile[];
  tree: CallTree;
  simulation: Simulation | null;
  clustering: {
    clusters: Cluster[];
    turnovers: { advice: string; sites: number[] }[];
    graphs: { shown: Graph; all_nodes: number }[];
  } | null;
}

interface Amount {
  objects: number;
  bytes: number;
  stranded_bytes: number;
}

interface Cluster extends Amount {
  function: string | null;
  longest_call: number;
  clock_percent: number;
  bytes_percent: number;
  stranded_percent: number;
  conservative: boolean;
  advice: string;
  members: ClusterSite[];
  left_out: ClusterSite[];
  pointers_in: { holder: number; site: number }[];
  pointers_out: { holder: number; site: number }[];
  globals: { name: string | null; site: number }[];
}

interface ClusterSite extends Amount {
  site: number;
  key: boolean;
  site_objects: number;
  callers: Place[];
}

interface Graph {
  function: string | null;
  nodes: GraphNode[];
  edges: { holder: number; node: number; inside: boolean }[];
}

interface GraphNode {
  site: number;
  inside: boolean;
  cluster: number | null;
  key: boolean;
  objects: number;
  bytes: number;
  escapes: { reason: string; objects: number }[];
}

interface ProfileReport {
  command: string;
  summary: Summary;
  sites: Site[];

  processes: Process[];
  notes: { kind: string; warning: boolean; text: string }[];
}

interface Summary {
  objects: number;
  bytes: number;
  collectible: number;
  sites: number;
  calls: number;
  sizes: Bin[];
  lifetimes: Bin[];
  conservative: Share | null;
  optimistic: Share;
}

interface Share {
  objects: number;
  bytes: number;
  sites: number;
  objects_percent: number;
  bytes_percent: number;
  sites_percent: number;
  calls_saved: number;
}

interface Bin {
  from: number;
  to: number;
  objects: number;
}

interface Place {
  function: string;
  file: string | null;
  line: number | null;
  location: string;
}

interface Site extends Place {
  /** Its place in the report's list, which the page adds. */
  index: number;
  module: string;
  call: string | null;
  source: string | null;
  objects: number;
  bytes: number;
  calls: number;
  min_size: number;
  median_size: number;
  p99_size: number;
  max_size: number;
  reallocations: number;
  temporaries: number;
  leaked: number;
  alive_at_exit: number;
  stackable_objects: number;
  revived: number;
  verdict: Verdict;
  why: string[];
  deaths: { freed: number; counted: number };
  max_live_per_frame: number;
  max_bytes_per_frame: number;
  recursion_depth: number | null;
  sizes: Bin[];
  lifetimes: Bin[];
  homes: Tally[];
  escapes: { reason: string; objects: number }[];
  native_calls: Tally[];
  callers: (Tally & { stackable_objects: number })[];
  steps: Step[];
  advice: Advice;
}

interface Tally {
  function: string;
  objects: number;
}

interface Step extends Place {
  kind: string;
  text: string;
}

interface Advice {
  kind: string;
  text: string;
  calls_saved: number;
  seconds_saved: number;
  stack_bytes: number;
  conservative: boolean;
}

interface HomeFunction extends Tally {
  sites: { site: number; objects: number }[];
}

interface SourceFile {
  path: string;
  lines: SourceLine[];
  sites: number[];
}

interface SourceLine {
  number: number;
  text: string;
}

interface Process {
  pid: number;
  executable: string;
  objects: number;
  end: { kind: "status" | "signal" | "exited" | "exec" | "unseen"; number?: number };
}

interface CallTree {
  names: string[];
  calls: [caller: number, name: number][];
  stacks: [owner: number, site: number, objects: number, bytes: number][];
}

/** What an element may be given to hold. Strings become text, never markup. */
type Content = Node | string | false | null | undefined | Content[];

/** One screen of the page, at the address `#NAME/NUMBER/...`. */
interface View {
  name: string;
  /** Its label among the tabs. A view without one belongs to the tab `within`. */
  tab?: string;
  within?: string;
  /** An element marked `data-arrival` is scrolled to and focused. */
  draw(...numbers: number[]): Content;
}
