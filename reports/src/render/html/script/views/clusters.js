// The sites whose objects live and die together, and the graph of who holds whom.

import { h } from "../dom.js";
import { drawGraph } from "../graph.js";
import {
  emptyState,
  facts,
  heading,
  ownerAndCall,
  paged,
  panel,
  prose,
  siteLink,
} from "../parts.js";
import { chosen, clustering, report } from "../report.js";
import { numberColumn, siteTable } from "../site-table.js";
import { bytes, counted, number, percent, shortened } from "../words.js";

const CLUSTERS_AT_A_TIME = 10;
const ITEMS_AT_A_TIME = 5;

/** @type {(site: number) => Content} */
const namedSite = (site) => [siteLink(report.sites[site]), " ", ownerAndCall(report.sites[site])];

/** @type {(items: (() => Content)[]) => Content} Each is drawn only once it is shown. */
function shortList(items) {
  const list = h("ul");
  const more = paged(list, items, (item) => h("li", {}, item()), ITEMS_AT_A_TIME);
  return items.length > 0 && [list, more];
}

/** @type {(members: ClusterSite[]) => Content} */
function memberTable(members) {
  const parts = new Map(members.map((member) => [report.sites[member.site], member]));
  const part = (/** @type {Site} */ site) => /** @type {ClusterSite} */ (parts.get(site));
  const cell = (/** @type {Site} */ site) => {
    const { key, objects, site_objects, callers } = part(site);
    const through = callers.slice(0, 3).map((it) => `${it.function} (${it.location})`);
    return [
      h(
        "div",
        { class: "clipped" },
        key && [h("span", { class: "tag" }, "key"), " "],
        namedSite(site.index),
      ),
      objects < site_objects &&
        h(
          "div",
          { class: "dim" },
          `${number(objects)} of its ${counted(site_objects, "object")}`,
          through.length > 0 && `, when called through ${through.join(", ")}`,
          callers.length > through.length && ` and ${callers.length - through.length} more`,
        ),
    ];
  };
  const columns = [
    {
      title: "Site",
      style: "stretch",
      key: (/** @type {Site} */ site) => members.indexOf(part(site)),
      cell,
    },
    numberColumn("Objects", "", (site) => part(site).objects),
    numberColumn("Bytes", "", (site) => part(site).bytes, bytes),
    numberColumn("Stranded", "spare", (site) => part(site).stranded_bytes, bytes),
  ];
  return siteTable([...parts.keys()], columns, { title: "Site", descending: false });
}

/** @type {(cluster: Cluster) => Content} */
function clusterDetails(cluster) {
  /** @type {(pointer: { holder: number, site: number }) => () => Content} */
  const arrow = (pointer) => () => [
    siteLink(report.sites[pointer.holder]),
    " → ",
    namedSite(pointer.site),
  ];
  const globals = cluster.globals.map(({ name, site }) => () => [
    name === null ? "a global" : h("code", {}, name),
    " → ",
    namedSite(site),
  ]);
  const leftOut = cluster.left_out.map((it) => () => [
    namedSite(it.site),
    ` would strand ${bytes(it.stranded_bytes)} of ${bytes(it.bytes)}`,
  ]);
  return [
    facts([
      ["Size", `${counted(cluster.objects, "object")}, ${bytes(cluster.bytes)}`],
      [
        "Stranded",
        cluster.stranded_bytes === 0
          ? "none seen to die early"
          : `about ${bytes(cluster.stranded_bytes)} (${percent(cluster.stranded_percent)})`,
      ],
      [
        "Span",
        cluster.function !== null &&
          `${percent(cluster.clock_percent)} of all allocations, about ${number(cluster.longest_call)} in the longest call`,
      ],
      ["Left out", shortList(leftOut)],
      ["Pointers in", shortList([...globals, ...cluster.pointers_in.map(arrow)])],
      ["Pointers out", shortList(cluster.pointers_out.map(arrow))],
    ]),
    memberTable(cluster.members),
  ];
}

/** @type {(entry: [number, Cluster]) => HTMLElement} */
function clusterEntry([index, cluster]) {
  const isDoubted = !cluster.conservative && chosen.assumption === "conservative";
  const summary = h(
    "summary",
    {},
    `${index + 1}. `,
    isDoubted && h("strong", { class: "caution" }, "Only under the optimistic assumption: "),
    prose(cluster.advice),
  );
  const entry = h("details", { class: "panel cluster", open: index === 0 }, summary);
  const addDetails = () => {
    if (entry.open && entry.childElementCount === 1)
      entry.append(h("div", {}, clusterDetails(cluster)));
  };
  entry.addEventListener("toggle", addDetails);
  addDetails();
  return entry;
}

/** @type {(graphs: { shown: Graph, all_nodes: number }[], current: number | undefined) => Content} */
function graphPanel(graphs, current) {
  const graph = graphs[current ?? 0] ?? graphs[0];
  const links = graphs.map((each, index) => {
    const attributes = {
      href: `#clusters/${index}`,
      "aria-current": each === graph && "true",
      "data-arrival": index === current,
    };
    return h("a", attributes, shortened(each.shown.function ?? "the whole run", 40));
  });
  const { length } = graph.shown.nodes;
  return panel(
    "Who holds whom",
    h("p", { class: "graphs" }, "Seen from:", links),
    h(
      "p",
      { class: "dim" },
      "An arrow leads from a holder to what was stored in it. ",
      length < graph.all_nodes &&
        prose(
          `These are the largest ${length} of ${number(graph.all_nodes)} nodes; \`stackable clusters --all -o app.dot\` has the rest.`,
        ),
    ),
    length > 0 ? drawGraph(graph.shown) : emptyState("Nothing was allocated."),
  );
}

/** @type {View} */
export const clustersView = {
  name: "clusters",
  tab: "Clusters",
  draw(graph) {
    const title = heading(
      "Clusters",
      "Objects that hold each other and die when one long-lived function returns could share an arena. ",
      "Those that die earlier would be stranded in it.",
    );
    if (clustering === null) {
      const text =
        "This profile does not say which objects hold which. Run the program again, without `--quick`.";
      return [title, emptyState(prose(text))];
    }
    const list = h("div");
    return [
      title,
      list,
      clustering.clusters.length > 0
        ? paged(list, [...clustering.clusters.entries()], clusterEntry, CLUSTERS_AT_A_TIME)
        : emptyState("No long-lived function outlasts a structure of many objects."),
      clustering.turnovers.map(({ advice, sites }) =>
        h(
          "div",
          { class: "panel cluster" },
          h("p", {}, "No cluster: ", prose(advice)),
          shortList(sites.map((site) => () => namedSite(site))),
        ),
      ),
      graphPanel(clustering.graphs, graph),
    ];
  },
};
