// The stacks as a tree of calls with sites for leaves, and where its boxes go in a flame graph.

import { report, tree } from "./report.js";

/** @typedef {"objects" | "bytes"} Weight */

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {Call | undefined} caller
 * @property {Call[]} callees
 * @property {Site} [site] Set for a leaf.
 * @property {number} weight
 * @property {number} conservative The part of the weight that sites with this verdict have.
 * @property {number} optimistic The same.
 * @property {number} matched The part of the weight that lies at or below a match of the search.
 */

/**
 * One call, or neighbours that are too narrow to show apart.
 * @typedef {object} Box
 * @property {Call[]} calls
 * @property {Box | undefined} parent
 * @property {number} row
 * @property {number} left As a fraction of the graph's width.
 * @property {number} width The same.
 */

/** Every call, each after its caller. The first is the root. */
function buildCalls() {
  /** @type {Call[]} */
  const calls = [];
  /** @type {(name: string, caller?: Call, site?: Site) => void} */
  const add = (name, caller, site) => {
    const call = {
      name,
      caller,
      site,
      callees: [],
      weight: 0,
      conservative: 0,
      optimistic: 0,
      matched: 0,
    };
    caller?.callees.push(call);
    calls.push(call);
  };
  add("all");
  for (const [caller, name] of tree.calls) add(tree.names[name], calls[caller]);
  for (const [owner, site] of tree.stacks)
    add(report.sites[site].location, calls[owner], report.sites[site]);
  return calls;
}

/** @type {Call[] | undefined} */
let allCalls;

/**
 * Weighs every call, and returns the root.
 * @param {Weight} weight
 * @param {(site: Site) => Verdict} verdict
 * @param {(name: string) => boolean} matches
 */
export function weighCalls(weight, verdict, matches) {
  const calls = (allCalls ??= buildCalls());
  for (const call of calls) call.weight = call.conservative = call.optimistic = call.matched = 0;
  tree.stacks.forEach(([, site, objects, bytes], index) => {
    const leaf = calls[1 + tree.calls.length + index];
    const part = verdict(report.sites[site]);
    leaf.weight = weight === "objects" ? objects : bytes;
    if (part !== "not-stackable") leaf[part] = leaf.weight;
  });
  for (const call of [...calls].reverse()) {
    const { caller } = call;
    if (caller === undefined) break;
    if (matches(call.name)) call.matched = call.weight;
    caller.weight += call.weight;
    caller.conservative += call.conservative;
    caller.optimistic += call.optimistic;
    caller.matched += call.matched;
  }
  return calls[0];
}

/** @type {(calls: Call[], part?: "weight" | "matched" | Assumption) => number} */
export const weightOf = (calls, part = "weight") =>
  calls.reduce((sum, call) => sum + call[part], 0);

/**
 * The innermost call that nearly all the weight passes through. Above it is mostly start-up code.
 * @param {Call} root
 */
export function trunkEnd(root) {
  /** @param {Call} call */
  const isTrunk = (call) => !call.site && call.weight > root.weight * 0.99;
  let end = root;
  for (let next; (next = end.callees.find(isTrunk));) end = next;
  return end;
}

/**
 * Splits calls into runs, the heaviest first. A call under `least` shares its run with the next
 * ones, until they weigh three times that.
 * @param {Call[]} calls
 * @param {number} least
 */
function runsOf(calls, least) {
  /** @type {Call[][]} */
  const runs = [];
  let room = 0;
  for (const call of calls.filter(({ weight }) => weight > 0).sort((a, b) => b.weight - a.weight)) {
    if (room <= 0) {
      runs.push([]);
      room = call.weight < least ? 3 * least : 0;
    }
    runs[runs.length - 1].push(call);
    room -= call.weight;
  }
  return runs;
}

/**
 * The boxes of a graph in which `zoomed` fill the width, row by row and from the left. Their
 * number is bounded by the graph's area, not by the number of stacks.
 * @param {Call[]} zoomed Calls with one caller.
 * @param {number} narrowest The least width of a call that is shown alone, as a fraction.
 */
export function layOutCalls(zoomed, narrowest) {
  const whole = weightOf(zoomed);
  /** @type {Box[]} */
  const boxes = [];
  /** @type {(calls: Call[], parent?: Box) => void} */
  const place = (calls, parent) => {
    let left = parent?.left ?? 0;
    for (const run of runsOf(calls, whole * narrowest)) {
      const width = weightOf(run) / whole;
      boxes.push({ calls: run, parent, row: parent ? parent.row + 1 : 0, left, width });
      left += width;
    }
  };
  place(zoomed);
  // The loop also visits the boxes that it adds.
  for (const box of boxes) {
    if (box.calls.length === 1 && box.width >= narrowest) place(box.calls[0].callees, box);
  }
  return boxes;
}
