// What each simulated collector did, with and without stack allocation and clusters.

import { fill, h } from "../dom.js";
import { emptyState, heading, panel, switcher } from "../parts.js";
import { plot, plotLegend } from "../plot.js";
import { simulation } from "../report.js";
import { bytes, counted, number, percent } from "../words.js";

/** @type {(way: Way) => string} */
const wayName = (way) => way.replace("-", " ");

/** @type {(value: number) => string} */
const roundBytes = (value) => bytes(value).replace(".0", "");

/** @type {Record<string, { of: (cost: Cost) => number, isCount?: boolean }>} */
const COSTS = {
  "all pauses": { of: (cost) => cost.total_pause },
  "longest pause": { of: (cost) => cost.longest_pause },
  collections: { of: (cost) => cost.collections, isCount: true },
  copied: { of: (cost) => cost.copied },
};

/** It outlasts a visit to another view. */
const simulated = { collector: simulation?.runs[0].collector ?? "", cost: "all pauses" };

/**
 * @param {string} label
 * @param {string[]} titles
 * @param {{ way: Way, cells: Content[] }[]} rows
 */
function wayTable(label, titles, rows) {
  const head = titles.map((title) => h("th", { class: "number" }, title));
  const body = rows.map(({ way, cells }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, wayName(way)),
      cells.map((cell) => h("td", { class: "number" }, cell)),
    ),
  );
  const table = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, h("th", {}, "way"), head)),
    h("tbody", {}, body),
  );
  return h("div", { class: "ways", role: "group", "aria-label": label, tabindex: "0" }, table);
}

/** @param {Layout[]} ways */
function layoutTable(ways) {
  const titles = ["heap", "stack", "clusters", "peak stack", "peak clusters", "stranded"];
  const rows = ways.map(({ way, heap, stack, clusters, stranded, evacuated, crossings }) => ({
    way,
    cells: [
      ...[heap, stack, clusters].map((region) => percent(region.bytes_percent)),
      ...[stack.peak, clusters.peak, stranded, evacuated].map(bytes),
      number(crossings),
    ],
  }));
  return wayTable("Bytes by region", [...titles, "evacuated", "crossing pointers"], rows);
}

/** @type {(fall: number | null | undefined) => Content} */
const change = (fall) =>
  Math.abs(fall ?? 0) >= 0.05 &&
  h(
    "span",
    { class: "dim" },
    ` (${Number(fall) > 0 ? "−" : "+"}${Math.abs(Number(fall)).toFixed(1)}%)`,
  );

/** @param {Run[]} runs */
function costTable(runs) {
  const titles = ["collections", "traced", "copied", "longest pause", "all pauses", "footprint"];
  const rows = runs.map(({ way, cost, reduction, smallest_heap }) => {
    const figures = cost && [
      [number(cost.collections), change(reduction?.collections)],
      bytes(cost.traced),
      bytes(cost.copied),
      [bytes(cost.longest_pause), change(reduction?.longest_pause)],
      [bytes(cost.total_pause), change(reduction?.total_pause)],
      bytes(cost.peak_footprint),
    ];
    const failed = [h("strong", { class: "caution" }, "too small"), ...Array(5).fill("–")];
    const smallest =
      smallest_heap === null ? "–" : [bytes(smallest_heap), change(reduction?.smallest_heap)];
    return { way, cells: [...(figures ?? failed), smallest] };
  });
  return wayTable("Costs", [...titles, "smallest heap"], rows);
}

/** @param {Run[]} runs */
function costPlot(runs) {
  const { of, isCount } = COSTS[simulated.cost];
  /** @type {import("../plot.js").Line[]} */
  const lines = runs.map(({ way, sweep }) => ({
    name: wayName(way),
    kind: `way-${way}`,
    form: "marked",
    points: sweep.flatMap(({ heap, cost }) => (cost ? [[heap, of(cost)]] : [])),
  }));
  const points = lines.flatMap((line) => line.points);
  if (points.length === 0) return emptyState("Every heap that was tried is too small.");
  const [heap, most] = [0, 1].map((axis) => Math.max(...points.map((point) => point[axis])));
  const title = isCount ? simulated.cost : `${simulated.cost}, in bytes of work`;
  return [
    plotLegend(lines),
    plot(
      `${simulated.cost} against heap size`,
      {
        title: "heap size; those too small have no dot",
        most: heap,
        spell: roundBytes,
        binary: true,
      },
      { title, most, spell: isCount ? number : roundBytes, binary: !isCount },
      lines,
    ),
  ];
}

/**
 * One plot for each way, all to one scale.
 * @param {Simulation} whole
 * @param {Run[]} runs
 */
function heapPlots({ trace, ways }, runs) {
  const highs = runs.flatMap(({ used }) => used.map(([, high]) => high));
  const most = Math.max(...highs, ...ways.flatMap(({ live, outside }) => [...live, ...outside]));
  /** @type {(values: number[]) => [number, number][]} */
  const timed = (values) =>
    values.map((value, part) => [((part + 1) * trace.bytes) / ways[0].live.length, value]);
  /** @type {(run: Run, layout: Layout) => import("../plot.js").Line[]} */
  const lines = ({ used }, { live, outside }) => {
    const [low, high] = [0, 1].map((side) => timed(used.map((extremes) => extremes[side])));
    return [
      { name: "used in the heap", kind: "used", form: "band", points: [...high, ...low.reverse()] },
      { name: "live in the heap", kind: "live", points: timed(live) },
      { name: "in frames and clusters", kind: "outside", points: timed(outside) },
    ];
  };
  const plots = runs.map((run, index) =>
    plot(
      `The heap over time: ${wayName(run.way)}`,
      { title: "bytes allocated", most: trace.bytes, spell: roundBytes, binary: true },
      {
        title: wayName(run.way) + (run.cost ? "" : ": too small"),
        most,
        spell: roundBytes,
        binary: true,
      },
      lines(run, ways[index]),
    ),
  );
  return [plotLegend(lines(runs[0], ways[0])), h("div", { class: "pair wide" }, plots)];
}

/** @param {Simulation} whole */
function collectorPanels(whole) {
  const runs = whole.runs.filter((run) => run.collector === simulated.collector);
  const curves = h("div", {}, costPlot(runs));
  const costs = switcher("Cost", Object.keys(COSTS), simulated.cost, (cost) => {
    simulated.cost = cost;
    fill(curves, costPlot(runs));
  });
  const note =
    "Pauses are work, not time: the bytes traced and copied, plus roots. The footprint includes frames and clusters; the smallest heap does not.";
  return [
    panel(`In a heap of ${bytes(whole.heap)}`, costTable(runs), h("p", { class: "dim" }, note)),
    panel("The heap over time", heapPlots(whole, runs)),
    panel("Cost against heap size", h("div", { class: "choices" }, costs), curves),
  ];
}

/** @param {Simulation} whole */
function drawSimulation(whole) {
  const { trace, optimistic, ways, runs } = whole;
  const panels = h("div", {}, collectorPanels(whole));
  const names = [...new Set(runs.map((run) => run.collector))];
  const collectors = switcher("Collector", names, simulated.collector, (collector) => {
    simulated.collector = collector;
    fill(panels, collectorPanels(whole));
  });
  return [
    heading(
      "Simulated collectors",
      h("span", { class: "name" }, trace.program),
      ` allocated ${counted(trace.objects, "object")} (${bytes(trace.bytes)}), with at most ${bytes(trace.peak_live)} live. `,
      `They are placed by ${optimistic ? "optimistic" : "conservative"} verdicts, whatever the switch above says.`,
      !trace.whole && h("strong", { class: "caution" }, " The trace ends before the process did."),
    ),
    panel("Where the bytes go", layoutTable(ways)),
    h("div", { class: "controls choices" }, collectors),
    panels,
  ];
}

/** @type {View[]} A page without a simulation has no such tab. */
export const collectorsViews = (simulation ? [simulation] : []).map((whole) => ({
  name: "collectors",
  tab: "Collectors",
  draw: () => drawSimulation(whole),
}));
