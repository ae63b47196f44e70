// Histograms, as tables with a bar in each row.

import { h } from "./dom.js";
import { emptyState, panel } from "./parts.js";
import { bytes, number, percent } from "./words.js";

/**
 * @typedef {object} Measure
 * @property {"sizes" | "lifetimes"} key
 * @property {string} title
 * @property {string} unit
 * @property {(value: number) => string} spell
 * @property {string} absent What to say if there is no bin.
 */

/** @type {Measure[]} */
export const MEASURES = [
  {
    key: "sizes",
    title: "Sizes",
    unit: "The largest size that each object had.",
    spell: (value) => bytes(value).replace(".0", ""),
    absent: "No object was born.",
  },
  {
    key: "lifetimes",
    title: "Lifetimes",
    unit: "How many later allocations on its thread each object lived to see.",
    spell: number,
    absent: "No lifetime was recorded: no object died, or the profile is of format 1.",
  },
];

/** @type {(bin: Bin, measure: Measure) => string} */
function binLabel({ from, to }, { spell }) {
  if (to > Number.MAX_SAFE_INTEGER) return `≥ ${spell(from)}`;
  return from === to ? spell(to) : `≤ ${spell(to)}`;
}

/**
 * @param {Measure} measure
 * @param {Bin[]} bins
 * @param {(bin: Bin, most: number) => Content} drawBar `most` is the objects of the fullest bin.
 * @param {{ title: string, draw: (bin: Bin) => Content }} [extra] One more column.
 */
export function histogram(measure, bins, drawBar, extra) {
  if (bins.length === 0) return panel(measure.title, emptyState(measure.absent));
  const most = Math.max(...bins.map((bin) => bin.objects));
  const all = bins.reduce((sum, bin) => sum + bin.objects, 0);
  /** @param {Bin} bin */
  const row = (bin) =>
    h(
      "tr",
      {},
      h("th", { scope: "row", class: "number" }, binLabel(bin, measure)),
      h("td", { class: "stretch" }, drawBar(bin, most)),
      h("td", { class: "number" }, number(bin.objects)),
      h("td", { class: "number dim" }, percent(bin.objects, all)),
      extra && h("td", { class: "spare" }, extra.draw(bin)),
    );
  const head = extra && [
    h("td", { colspan: "2" }),
    h("th", { colspan: "2" }, "objects"),
    h("th", { class: "spare" }, extra.title),
  ];
  return panel(
    measure.title,
    h("p", { class: "dim" }, measure.unit),
    h(
      "table",
      { class: "histogram" },
      head && h("thead", {}, h("tr", {}, head)),
      h("tbody", {}, bins.map(row)),
    ),
  );
}
