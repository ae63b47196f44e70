// Every site, to search, filter and sort.

import { fill, h } from "../dom.js";
import { emptyState, matcher, searchBox, switcher } from "../parts.js";
import { callsSaved, isAdvised, report, verdictOf } from "../report.js";
import { SITE_COLUMNS, siteTable } from "../site-table.js";
import { counted, number } from "../words.js";

/** @type {Record<string, (site: Site) => boolean>} */
const FILTERS = {
  all: () => true,
  "with advice": isAdvised,
  stackable: (site) => verdictOf(site) !== "not-stackable",
  "not stackable": (site) => verdictOf(site) === "not-stackable",
};

export const siteList = {
  query: "",
  filter: "all",
  order: { title: "Calls saved", descending: true },
  /** @type {Site | undefined} The one last opened, to which the list returns. */
  opened: undefined,
};

/** @type {(site: Site) => string} */
const searchedText = (site) =>
  [
    site.location,
    site.function,
    site.file ?? site.module,
    site.call,
    site.source,
    site.advice.kind,
    site.advice.text,
  ].join("\n");

/** @type {View} */
export const sitesView = {
  name: "sites",
  tab: "Sites",
  draw() {
    const [status, results] = [
      h("p", { class: "dim", role: "status" }),
      h("div", { class: "panel flush" }),
    ];
    const update = () => {
      const matches = matcher(siteList.query);
      const sites = report.sites.filter(
        (site) => FILTERS[siteList.filter](site) && matches(searchedText(site)),
      );
      const saved = sites.reduce((sum, site) => sum + callsSaved(site), 0);
      fill(
        status,
        `${number(sites.length)} of ${counted(report.sites.length, "site")}, ${counted(saved, "call")} saved`,
      );
      fill(
        results,
        sites.length > 0
          ? siteTable(sites, SITE_COLUMNS, siteList.order, siteList.opened)
          : emptyState("No site matches."),
      );
      siteList.opened = undefined;
    };
    const filters = switcher("Sites to list", Object.keys(FILTERS), siteList.filter, (filter) => {
      siteList.filter = filter;
      update();
    });
    update();
    return [
      h("h1", {}, "Sites"),
      h(
        "div",
        { class: "controls" },
        searchBox("Search names, source and advice", siteList, update),
        filters,
        status,
      ),
      results,
    ];
  },
};
