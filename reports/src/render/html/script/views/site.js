// All that is known about one site: the advice, the evidence for it, and the numbers.

import { h } from "../dom.js";
import { MEASURES, histogram } from "../histogram.js";
import { listingLine } from "../listing.js";
import {
  adviceTag,
  adviceText,
  bar,
  emptyState,
  facts,
  ownerAndCall,
  paged,
  panel,
  prose,
  siteVerdict,
  withPercent,
} from "../parts.js";
import { isAdvised, report, sourceIndexOf, sources } from "../report.js";
import { bytes, counted, number, percent, seconds } from "../words.js";
import { siteList } from "./sites.js";

const LINES_AROUND = 2;
const NAMES_AT_A_TIME = 8;

/** @type {(site: Site) => Content} */
function advicePanel(site) {
  const { calls_saved: calls, seconds_saved: time, stack_bytes: stack } = site.advice;
  /** @type {(value: string, meaning: string) => Content} */
  const figure = (value, meaning) =>
    h("div", {}, h("strong", {}, value), h("span", { class: "dim" }, meaning));
  const unsaid = site.why.filter((reason) => !site.advice.text.includes(reason));
  return panel(
    "Advice",
    h("p", { class: "advice" }, adviceTag(site), " ", adviceText(site)),
    isAdvised(site) &&
      h(
        "div",
        { class: "figures" },
        figure(
          number(calls),
          `allocator calls saved, ${percent(calls, report.summary.calls)} of all`,
        ),
        figure(seconds(time), "saved, as an estimate"),
        figure(bytes(stack), "more stack"),
      ),
    unsaid.length > 0 &&
      h(
        "p",
        { class: "dim" },
        "What keeps it from a better verdict: ",
        prose(unsaid.join("; ")),
        ".",
      ),
  );
}

/** @type {(step: Step) => { kind: string, content: Content }} */
const stepNote = (step) => ({
  kind: step.kind,
  content: [h("strong", {}, step.kind), " ", prose(step.text)],
});

/**
 * Steps in one function, over its source if the profile has that.
 * @param {Step[]} steps In the order of their lines.
 */
function excerpt(steps) {
  const [first] = steps;
  const index = sourceIndexOf(first);
  /** @param {SourceLine} line */
  const isNear = (line) =>
    steps.some((step) => step.line && Math.abs(step.line - line.number) <= LINES_AROUND);
  const lines = index === undefined ? [] : sources[index].lines.filter(isNear);
  const unplaced = steps
    .filter((step) => !lines.some((line) => line.number === step.line))
    .map(stepNote);
  const where = h(lines.length > 0 ? "a" : "span", { class: "name" }, first.location);
  if (lines.length > 0) where.setAttribute("href", `#source/${index}/${first.line}`);
  return h(
    "div",
    { class: "excerpt" },
    first.location &&
      h(
        "div",
        { class: "caption clipped" },
        where,
        h("span", { class: "dim" }, " in "),
        h("span", { class: "name" }, first.function),
      ),
    h(
      "div",
      { class: "listing" },
      lines.map((line, at) =>
        listingLine(
          line,
          lines[at - 1],
          steps.filter((step) => step.line === line.number).map(stepNote),
        ),
      ),
      unplaced.map(({ kind, content }) => h("div", { class: `note ${kind}` }, content)),
    ),
  );
}

/** @type {(site: Site) => Content} Steps share an excerpt while they lead down one function's source. */
function explanation(site) {
  /** @type {Step[][]} */
  const groups = [];
  site.steps.forEach((step, index) => {
    const last = site.steps[index - 1];
    const follows =
      last?.function === step.function &&
      last.file === step.file &&
      sourceIndexOf(step) !== undefined &&
      Number(last.line) <= Number(step.line);
    if (follows) groups[groups.length - 1].push(step);
    else groups.push([step]);
  });
  return groups.length > 0 && panel("What happens to its objects", groups.map(excerpt));
}

/** @type {(site: Site) => Content} */
function numbersPanel(site) {
  /** @param {number} objects */
  const ifAny = (objects) => objects > 0 && withPercent(objects, site.objects);
  const varies = site.min_size !== site.max_size;
  return panel(
    "Numbers",
    facts([
      ["Objects", number(site.objects)],
      ["Bytes", bytes(site.bytes)],
      ["Allocator calls", number(site.calls)],
      [
        "Size",
        varies ? `${bytes(site.min_size)} to ${bytes(site.max_size)}` : bytes(site.max_size),
      ],
      ["Median size", varies && `≤ ${bytes(site.median_size)}`],
      ["99th percentile", varies && `≤ ${bytes(site.p99_size)}`],
      ["Reallocations", site.reallocations > 0 && number(site.reallocations)],
      [
        "Alive at once in a call",
        `≤ ${counted(site.max_live_per_frame, "object")}, ${bytes(site.max_bytes_per_frame)}`,
      ],
      ["Recursion depth", site.recursion_depth !== null && number(site.recursion_depth)],
      ["Died within the owner's call", withPercent(site.stackable_objects, site.objects)],
      ["Died within the library call", ifAny(site.temporaries)],
      ["Freed", ifAny(site.deaths.freed)],
      ["Lost their last reference", ifAny(site.deaths.counted)],
      ["Leaked", ifAny(site.leaked)],
      ["Revived", ifAny(site.revived)],
      ["Alive at exit", ifAny(site.alive_at_exit)],
    ]),
  );
}

/**
 * @template {Tally} Entry
 * @param {string} title
 * @param {Entry[]} entries
 * @param {(entry: Entry) => Content} value
 */
function tallyPanel(title, entries, value) {
  const list = h("dl");
  /** @param {Entry} entry */
  const row = (entry) =>
    h("div", {}, h("dt", { class: "name" }, entry.function), h("dd", {}, value(entry)));
  return entries.length > 0 && panel(title, list, paged(list, entries, row, NAMES_AT_A_TIME));
}

/** @type {(site: Site) => Content} */
function neighbours(site) {
  /** @type {(index: number, text: string) => Content} */
  const link = (index, text) => index in report.sites && h("a", { href: `#site/${index}` }, text);
  return h(
    "p",
    { class: "pager" },
    h("a", { href: "#sites" }, "← Sites"),
    link(site.index - 1, "Previous"),
    h("span", { class: "dim" }, `Rank ${number(site.index + 1)} of ${number(report.sites.length)}`),
    link(site.index + 1, "Next"),
  );
}

/** @type {View} */
export const siteView = {
  name: "site",
  within: "sites",
  draw(index) {
    const site = (siteList.opened = report.sites[index]);
    if (site === undefined)
      return [h("h1", {}, "No such site"), emptyState("The address may be from another report.")];
    /** @param {Tally} entry */
    const share = (entry) => withPercent(entry.objects, site.objects);
    const escapes = site.escapes.map(({ reason, objects }) => ({ function: reason, objects }));
    const histograms = MEASURES.map((measure) =>
      histogram(measure, site[measure.key], (bin, most) => bar(bin.objects / most)),
    );
    return [
      neighbours(site),
      h("div", { class: "title" }, h("h1", { class: "name" }, site.location), siteVerdict(site)),
      h(
        "p",
        { class: "lead" },
        ownerAndCall(site),
        h("span", { class: "path dim" }, site.file ?? site.module),
      ),
      h(
        "div",
        { class: "columns" },
        h("div", {}, advicePanel(site), explanation(site), h("div", { class: "pair" }, histograms)),
        h(
          "div",
          {},
          numbersPanel(site),
          tallyPanel("Homes: where they died", site.homes, share),
          tallyPanel("How far they escaped", escapes, share),
          tallyPanel("Native calls", site.native_calls, share),
          tallyPanel("Callers, and the share that was stackable", site.callers, (caller) => [
            number(caller.objects),
            h("span", { class: "dim" }, ` (${percent(caller.stackable_objects, caller.objects)})`),
          ]),
        ),
      ),
    ];
  },
};
