// The functions whose calls bound the lives of objects, each with the sites that feed it.

import { fill, h } from "../dom.js";
import {
  emptyState,
  heading,
  legend,
  matcher,
  paged,
  searchBox,
  verdictBar,
  withPercent,
} from "../parts.js";
import { homes, objectsByVerdict, report } from "../report.js";
import { SITE_COLUMNS, numberColumn, siteTable } from "../site-table.js";
import { counted, number } from "../words.js";

const HOMES_AT_A_TIME = 100;

const homeList = {
  query: "",
  /** @type {Set<HomeFunction>} */
  open: new Set(homes.slice(0, 1)),
};

/** @type {(home: HomeFunction) => HTMLElement} */
function homeEntry(home) {
  const parts = home.sites.map(({ site, objects }) => ({ site: report.sites[site], objects }));
  const entry = h(
    "details",
    { open: homeList.open.has(home) },
    h(
      "summary",
      {},
      h("span", { class: "name clipped" }, home.function),
      h("span", { class: "dim number spare" }, counted(parts.length, "site")),
      verdictBar(objectsByVerdict(parts), homes[0].objects),
      h("span", { class: "number" }, withPercent(home.objects, report.summary.objects)),
    ),
  );
  const addTable = () => {
    if (!entry.open || entry.childElementCount > 1) return;
    const died = new Map(parts.map(({ site, objects }) => [site, objects]));
    const column = numberColumn("Died here", "", (site) => died.get(site) ?? 0);
    const columns = [
      ...SITE_COLUMNS.filter(({ title }) => !["Bytes", "Objects"].includes(title)),
      column,
    ];
    entry.append(
      h("div", {}, siteTable([...died.keys()], columns, { title: column.title, descending: true })),
    );
  };
  entry.addEventListener("toggle", () => {
    if (entry.open) homeList.open.add(home);
    else homeList.open.delete(home);
    addTable();
  });
  addTable();
  return entry;
}

/** @type {View} */
export const homesView = {
  name: "homes",
  tab: "Homes",
  draw() {
    const [status, results] = [
      h("p", { class: "dim", role: "status" }),
      h("div", { class: "panel flush homes" }),
    ];
    const update = () => {
      const matches = matcher(homeList.query);
      const listed = homes.filter((home) => matches(home.function));
      const list = h("div");
      fill(status, `${number(listed.length)} of ${counted(homes.length, "function")}`);
      fill(
        results,
        list,
        listed.length > 0
          ? paged(list, listed, homeEntry, HOMES_AT_A_TIME)
          : emptyState("No home matches."),
      );
    };
    update();
    return [
      heading(
        "Homes",
        "An object's home is the innermost call that ran from its birth to its death. ",
        "A buffer or an arena would go there; each site's advice says whether one is safe.",
      ),
      h(
        "div",
        { class: "controls" },
        searchBox("Search functions", homeList, update),
        legend(),
        status,
      ),
      results,
    ];
  },
};
