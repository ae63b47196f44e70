// The first screen: what to change, and what that gains.

import { h } from "../dom.js";
import { highlighted } from "../listing.js";
import {
  adviceTag,
  adviceText,
  bar,
  emptyState,
  facts,
  ownerAndCall,
  panel,
  prose,
  siteLink,
  verdictMark,
} from "../parts.js";
import { chosen, chosenShare, isAdvised, isSlight, report } from "../report.js";
import { baseName, bytes, counted, number, percent, seconds, shortened } from "../words.js";

const MOST_CHANGES = 8;
const MOST_OTHERS = 5;
const NAME_LETTERS = 20;

/** @type {(advised: Site[], listed: Site[]) => Content} */
function headline(advised, listed) {
  const { calls, objects, optimistic } = report.summary;
  const saved = chosenShare().calls_saved;
  const more = optimistic.calls_saved - saved;
  const ifOptimistic =
    more > 0 && ` The optimistic assumption allows another ${percent(more, calls)}.`;
  if (objects === 0) return h("h1", {}, "No allocation was recorded");
  if (advised.length === 0) {
    return [
      h("h1", {}, `Nothing to change under the ${chosen.assumption} assumption`),
      h(
        "p",
        { class: "lead" },
        `The program made ${counted(calls, "allocator call")}.`,
        ifOptimistic,
      ),
    ];
  }
  /** @param {"calls_saved" | "seconds_saved"} gain */
  const sum = (gain) => listed.reduce((total, site) => total + site.advice[gain], 0);
  const first = sum("calls_saved");
  const rest = advised.length - listed.length;
  return [
    h(
      "h1",
      {},
      `${counted(listed.length, "change")} would save `,
      h("em", {}, percent(first, calls)),
      " of the allocator calls",
    ),
    h(
      "p",
      { class: "lead" },
      `That is ${number(first)} of ${number(calls)} calls, and an estimated ${seconds(sum("seconds_saved"))}.`,
      rest > 0 &&
        ` ${counted(rest, "smaller change")} would save ${percent(saved - first, calls)} more.`,
      ifOptimistic,
    ),
    bar(first / calls),
  ];
}

/** @type {(site: Site) => HTMLElement} */
const changeCard = (site) =>
  h(
    "li",
    {},
    h(
      "div",
      { class: "what" },
      h("div", {}, siteLink(site), " ", ownerAndCall(site)),
      site.source && highlighted(site.source),
      h("p", {}, adviceTag(site), " ", adviceText(site)),
    ),
    h(
      "div",
      { class: "gain" },
      h("strong", {}, percent(site.advice.calls_saved, report.summary.calls)),
      h("span", { class: "dim" }, counted(site.advice.calls_saved, "call")),
    ),
  );

/** @type {(advised: Site[], listed: Site[]) => Content} */
function changes(advised, listed) {
  const rest = advised.length - listed.length;
  return panel(
    "What to change",
    advised.length === 0
      ? emptyState("No site has advice that holds under this assumption.")
      : h("ol", { class: "changes" }, listed.map(changeCard)),
    rest > 0 &&
      h(
        "a",
        { class: "more", href: "#sites" },
        `See ${counted(rest, "more change")} among the sites`,
      ),
  );
}

function figures() {
  const { summary } = report;
  /** @param {Assumption} assumption */
  const row = (assumption) => {
    const share = summary[assumption];
    const cells = share && [share.objects_percent, share.bytes_percent, share.sites_percent];
    return h(
      "tr",
      { class: assumption === chosen.assumption ? "chosen" : "dim" },
      h("th", { scope: "row" }, verdictMark(assumption, assumption)),
      cells?.map((value) => h("td", { class: "number" }, percent(value))) ??
        h("td", { class: "number", colspan: "3" }, "none with --quick"),
    );
  };
  const titles = ["objects", "bytes", "sites"].map((title) => h("th", { class: "number" }, title));
  return panel(
    "Stackable",
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, h("td"), titles)),
      h("tbody", {}, row("conservative"), row("optimistic")),
    ),
    h(
      "p",
      { class: "dim" },
      "A site is stackable if all its objects died before the call that made them ended. ",
      "Conservative: native code, such as glibc, may keep what it is handed. Optimistic: it keeps nothing. ",
      "The share of objects is of those that died.",
    ),
  );
}

function largestLeft() {
  const left = report.sites
    .filter((site) => !isAdvised(site))
    .sort((a, b) => b.objects - a.objects);
  /** @type {(site: Site) => [Content, Content]} */
  const entry = (site) => [
    [
      siteLink(site),
      " in ",
      h("span", { class: "name" }, shortened(site.function, NAME_LETTERS)),
      h("div", {}, prose(site.why[0] ?? site.advice.text)),
    ],
    number(site.objects),
  ];
  return (
    left.length > 0 &&
    panel("Most objects left on the heap", facts(left.slice(0, MOST_OTHERS).map(entry)))
  );
}

/** @type {(process: Process) => string} */
const ending = ({ end }) =>
  ({
    status: `exited with status ${end.number}`,
    signal: `killed by signal ${end.number}`,
    exited: "exited",
    exec: "called exec",
    unseen: "killed, or still running",
  })[end.kind];

function totals() {
  const { summary, processes } = report;
  const busiest = [...processes].sort((a, b) => b.objects - a.objects).slice(0, MOST_OTHERS);
  /** @type {(process: Process) => [Content, Content]} */
  const entry = (process) => [`${baseName(process.executable)} (${process.pid})`, ending(process)];
  return panel(
    "The run",
    facts([
      ["Objects", number(summary.objects)],
      ["Objects that died", number(summary.collectible)],
      ["Bytes", bytes(summary.bytes)],
      ["Sites", number(summary.sites)],
      ["Processes", processes.length > 1 && number(processes.length)],
      ...busiest.map(entry),
    ]),
  );
}

/** @type {View} */
export const summaryView = {
  name: "summary",
  tab: "Summary",
  draw() {
    const advised = report.sites.filter(isAdvised);
    const listed = advised
      .filter((site, rank) => rank === 0 || !isSlight(site))
      .slice(0, MOST_CHANGES);
    const notes = report.notes
      .filter((note) => !note.warning)
      .map((note) => h("p", {}, prose(note.text)));
    return [
      h("div", { class: "headline" }, headline(advised, listed)),
      h(
        "div",
        { class: "columns" },
        h("div", {}, changes(advised, listed)),
        h("div", {}, figures(), notes.length > 0 && panel("Notes", notes), largestLeft(), totals()),
      ),
    ];
  },
};
