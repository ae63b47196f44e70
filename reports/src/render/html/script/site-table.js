// A table of sites that sorts by any column.

import { fill, h } from "./dom.js";
import { adviceTag, adviceText, ownerAndCall, paged, siteLink, siteVerdict } from "./parts.js";
import { callsSaved, isAdvised, verdictOf } from "./report.js";
import { bytes, number } from "./words.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} style Its classes. A `number` sorts downward first; a `spare` may be hidden.
 * @property {(site: Site) => number | string} key
 * @property {(site: Site) => Content} cell
 */

/**
 * @typedef {object} Order
 * @property {string} title That of the column.
 * @property {boolean} descending
 */

const ROWS_AT_A_TIME = 100;
/** How far down the table will go to return to a site. */
const MOST_FIRST_ROWS = 500;
/** Puts `a.c:9` before `a.c:10`. */
const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @type {(title: string, style: string, key: (site: Site) => number, spell?: typeof number) => Column} */
export const numberColumn = (title, style, key, spell = number) => ({
  title,
  style: `number ${style}`,
  key,
  cell: (site) => spell(key(site)),
});

/** @type {Column[]} */
export const SITE_COLUMNS = [
  {
    title: "Site",
    style: "stretch",
    key: (site) => site.location,
    cell: (site) => [
      h("div", { class: "clipped" }, siteLink(site), " ", ownerAndCall(site)),
      h("div", { class: "dim" }, adviceText(site)),
    ],
  },
  { title: "Verdict", style: "", key: verdictOf, cell: siteVerdict },
  {
    title: "Advice",
    style: "spare",
    key: (site) => (isAdvised(site) ? site.advice.kind : "none"),
    cell: adviceTag,
  },
  numberColumn("Calls saved", "", callsSaved, (calls) => (calls > 0 ? number(calls) : "–")),
  numberColumn("Objects", "", (site) => site.objects),
  numberColumn("Bytes", "spare", (site) => site.bytes, bytes),
  numberColumn("Largest", "spare", (site) => site.max_size, bytes),
];

/** @type {(sites: Site[], column: Column, descending: boolean) => Site[]} Ties keep their order. */
function sortedBy(sites, { key }, descending) {
  return [...sites].sort((first, second) => {
    const [a, b] = descending ? [key(second), key(first)] : [key(first), key(second)];
    return typeof a === "number" ? a - Number(b) : COLLATOR.compare(a, String(b));
  });
}

/**
 * @param {Site[]} sites
 * @param {Column[]} columns
 * @param {Order} order Changed in place by a click on a heading.
 * @param {Site} [arrival] The site whose link is to get the focus.
 */
export function siteTable(sites, columns, order, arrival) {
  const [body, foot] = [h("tbody"), h("div")];
  /** @param {Site} site */
  const row = (site) => {
    const cells = columns.map(({ title, style, cell }) =>
      h("td", { class: style, "data-title": title }, cell(site)),
    );
    cells[0].querySelector("a")?.toggleAttribute("data-arrival", site === arrival);
    return h("tr", {}, cells);
  };
  const update = () => {
    const index = columns.findIndex(({ title }) => title === order.title);
    headings.forEach((cell) => cell.removeAttribute("aria-sort"));
    headings[index].setAttribute("aria-sort", order.descending ? "descending" : "ascending");
    const sorted = sortedBy(sites, columns[index], order.descending);
    const needed = arrival ? sorted.indexOf(arrival) + 1 : 0;
    fill(body);
    fill(foot, paged(body, sorted, row, ROWS_AT_A_TIME, needed <= MOST_FIRST_ROWS ? needed : 0));
    arrival = undefined;
  };
  const headings = columns.map(({ title, style }) => {
    const click = () => {
      order.descending = order.title === title ? !order.descending : style.includes("number");
      order.title = title;
      update();
    };
    return h("th", { scope: "col", class: style }, h("button", { type: "button", click }, title));
  });
  update();
  return [h("table", { class: "sites" }, h("thead", {}, h("tr", {}, headings)), body), foot];
}
