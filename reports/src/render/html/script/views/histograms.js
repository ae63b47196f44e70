// The sizes and lifetimes of all objects, by the verdicts of their sites.

import { h } from "../dom.js";
import { MEASURES, histogram } from "../histogram.js";
import { heading, legend, siteLink, verdictBar } from "../parts.js";
import { objectsByVerdict, report } from "../report.js";

/** @param {import("../histogram.js").Measure} measure */
function overall(measure) {
  const bins = report.summary[measure.key];
  /** @type {Map<number, { site: Site, objects: number }[]>} By the bin's upper bound. */
  const parts = new Map(bins.map((bin) => [bin.to, []]));
  for (const site of report.sites) {
    for (const { to, objects } of site[measure.key]) parts.get(to)?.push({ site, objects });
  }
  /** @param {Bin} bin */
  const partsOf = (bin) => parts.get(bin.to) ?? [];
  /** @param {Bin} bin */
  const largest = (bin) =>
    bin.objects > 0 &&
    siteLink(partsOf(bin).reduce((a, b) => (b.objects > a.objects ? b : a)).site);
  return histogram(measure, bins, (bin, most) => verdictBar(objectsByVerdict(partsOf(bin)), most), {
    title: "most from",
    draw: largest,
  });
}

/** @type {View} */
export const histogramsView = {
  name: "histograms",
  tab: "Histograms",
  draw: () => [
    heading(
      "Sizes and lifetimes",
      "All objects, coloured by the verdicts of their sites. Each site's page has its own.",
    ),
    h("div", { class: "controls" }, legend()),
    h("div", { class: "pair wide" }, MEASURES.map(overall)),
  ],
};
