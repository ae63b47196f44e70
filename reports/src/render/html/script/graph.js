// Draws a points-to-escape graph in rows, with holders above what they hold.

import { h, svg } from "./dom.js";
import { report } from "./report.js";
import { bytes, counted, shortened } from "./words.js";

/** In pixels. */
const NODE = { width: 196, height: 72, across: 216, down: 120, margin: 16 };
const NODES_IN_A_ROW = 5;
const WAYS_OUT = ["returned", "global", "thread"];

/**
 * The nodes' indexes. Each key or other root starts a tree, of the nodes that no earlier one reached;
 * it stays within the root's cluster. Those that stand alone come last.
 * @param {Graph} graph
 * @returns {number[][]}
 */
function graphRows({ nodes, edges }) {
  const isHeld = (/** @type {number} */ node) =>
    edges.some((edge) => edge.node === node && edge.holder !== node);
  const rank = (/** @type {number} */ node) => (nodes[node].key ? 0 : isHeld(node) ? 2 : 1);
  const roots = [...nodes.keys()].sort((first, second) => rank(first) - rank(second));
  /** @type {[Set<number>, number[][], number[]]} */
  const [placed, levels, alone] = [new Set(), [], []];
  for (const root of roots) {
    const { cluster, key } = nodes[root];
    const peers = key
      ? roots.filter((it) => nodes[it].key && nodes[it].cluster === cluster)
      : [root];
    const tree = [];
    for (let level = peers; (level = level.filter((it) => !placed.has(it))).length > 0;) {
      level.forEach((it) => placed.add(it));
      tree.push(level);
      const held = level.flatMap((it) => edges.filter((edge) => edge.holder === it));
      level = [...new Set(held.map((it) => it.node))].filter((it) => nodes[it].cluster === cluster);
    }
    if (tree.flat().length === 1) alone.push(...tree[0]);
    else levels.push(...tree);
  }
  return [...levels, alone].flatMap((level) =>
    Array.from({ length: Math.ceil(level.length / NODES_IN_A_ROW) }, (_, row) =>
      level.slice(row * NODES_IN_A_ROW, (row + 1) * NODES_IN_A_ROW),
    ),
  );
}

/**
 * A curve between two nodes, given by their centres. Those that lead down keep left and those that
 * lead up keep right, so that a pair of them stays apart.
 * @type {(from: { x: number, y: number }, to: { x: number, y: number }) => string}
 */
function curve(from, to) {
  const way = Math.sign(to.y - from.y);
  const side = -14 * (way || Math.sign(to.x - from.x) || 2);
  const [leaving, arriving] = way === 0 ? [1, 1] : [way, -way];
  const [x1, x2] = [from.x + side, to.x + (way === 0 ? -side : side)];
  const [y1, y2] = [from.y + (leaving * NODE.height) / 2, to.y + (arriving * NODE.height) / 2];
  return `M${x1},${y1} C${x1},${y1 + leaving * 30} ${x2},${y2 + arriving * 30} ${x2},${y2}`;
}

/** @type {(node: GraphNode) => HTMLElement} */
function nodeBox(node) {
  const site = report.sites[node.site];
  const tags = [
    node.cluster !== null && `${node.key ? "key of" : "in"} cluster ${node.cluster + 1}`,
    !node.inside && "born outside",
    ...node.escapes.map(({ reason }) => WAYS_OUT.includes(reason) && reason),
  ];
  const kinds = [node.cluster !== null && "member", node.key && "key", !node.inside && "outside"];
  return h(
    "a",
    { href: `#site/${node.site}`, class: kinds.filter(Boolean).join(" "), title: site.function },
    h("strong", { class: "name clipped" }, shortened(site.function, 24)),
    h("span", { class: "name clipped" }, site.location),
    h("span", { class: "clipped" }, `${counted(node.objects, "object")}, ${bytes(node.bytes)}`),
    h("span", { class: "dim clipped" }, tags.filter(Boolean).join(", ")),
  );
}

/** @type {(graph: Graph) => HTMLElement} */
export function drawGraph(graph) {
  const rows = graphRows(graph);
  const width = Math.max(...rows.map((row) => row.length)) * NODE.across;
  /** @type {{ x: number, y: number }[]} */
  const centres = [];
  rows.forEach((row, down) =>
    row.forEach((node, across) => {
      const x = width / 2 + (across - (row.length - 1) / 2) * NODE.across;
      centres[node] = { x, y: NODE.margin + NODE.height / 2 + down * NODE.down };
    }),
  );
  const arrows = graph.edges.map(({ holder, node, inside }) =>
    svg("path", {
      d: curve(centres[holder], centres[node]),
      class: inside ? "edge" : "edge outside",
    }),
  );
  const boxes = rows.flat().map((index) => {
    const box = nodeBox(graph.nodes[index]);
    const { x, y } = centres[index];
    const place = {
      left: x - NODE.width / 2,
      top: y - NODE.height / 2,
      width: NODE.width,
      height: NODE.height,
    };
    for (const [name, pixels] of Object.entries(place)) box.style.setProperty(name, `${pixels}px`);
    const light = () =>
      graph.edges.forEach(({ holder, node }, edge) =>
        arrows[edge].classList.toggle("lit", holder === index || node === index),
      );
    box.addEventListener("pointerenter", light);
    box.addEventListener("focus", light);
    return box;
  });
  const tip = { id: "tip", viewBox: "0 0 8 8", refX: 8, refY: 4, orient: "auto" };
  const marker = svg(
    "marker",
    { ...tip, markerUnits: "userSpaceOnUse", markerWidth: 9, markerHeight: 9 },
    svg("path", { d: "M0,0 8,4 0,8" }),
  );
  const size = { width, height: rows.length * NODE.down, "aria-hidden": "true" };
  return h("div", { class: "points-to" }, h("div", {}, svg("svg", size, marker, ...arrows), boxes));
}
