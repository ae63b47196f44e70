// The frame around the views: tabs, the two switches, warnings, and the address of each screen.

import { fill, h } from "./dom.js";
import { prose, switcher } from "./parts.js";
import { chosen, report } from "./report.js";
import { clustersView } from "./views/clusters.js";
import { collectorsViews } from "./views/collectors.js";
import { flameView } from "./views/flame.js";
import { histogramsView } from "./views/histograms.js";
import { homesView } from "./views/homes.js";
import { siteView } from "./views/site.js";
import { sitesView } from "./views/sites.js";
import { sourceView } from "./views/source.js";
import { summaryView } from "./views/summary.js";

/** In the order of the tabs. */
const VIEWS = [
  summaryView,
  sitesView,
  siteView,
  sourceView,
  homesView,
  clustersView,
  ...collectorsViews,
  flameView,
  histogramsView,
];

const main = h("main", { tabindex: "-1" });
const tabs = VIEWS.filter((view) => view.tab).map((view) =>
  h("a", { href: `#${view.name}` }, view.tab),
);

/** Draws the view that the address names. */
function drawView() {
  const [name, ...numbers] = location.hash.slice(1).split("/");
  const view = VIEWS.find((each) => each.name === name) ?? VIEWS[0];
  for (const tab of tabs)
    tab.ariaCurrent = tab.hash === `#${view.within ?? view.name}` ? "page" : null;
  const warnings = report.notes.filter((note) => note.warning);
  fill(
    main,
    warnings.map((note) =>
      h("p", { class: "warning" }, h("strong", {}, "Warning: "), prose(note.text)),
    ),
    view.draw(...numbers.map(Number)),
  );
  document.title = [view.tab ?? main.querySelector("h1")?.textContent, report.command, "stackable"]
    .filter(Boolean)
    .join(" · ");
}

/** The focus moves into the new view, unless a tab has it: then the next tab stays one key away. */
function navigate() {
  drawView();
  const arrival = main.querySelector("[data-arrival]");
  if (arrival instanceof HTMLElement) {
    if (arrival.tabIndex < 0) arrival.tabIndex = -1;
    arrival.focus({ preventScroll: true });
    arrival.scrollIntoView({ block: "center" });
  } else {
    if (!tabs.some((tab) => tab === document.activeElement)) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

function assumptionSwitch() {
  const group = switcher(
    "Assumption",
    ["conservative", "optimistic"],
    chosen.assumption,
    (assumption) => {
      chosen.assumption = assumption;
      drawView();
    },
  );
  const [conservative, optimistic] = group.querySelectorAll("label");
  optimistic.title = "Native code, such as glibc, keeps no pointer that it is handed";
  conservative.title = "Native code, such as glibc, may keep a pointer that it is handed";
  if (report.summary.conservative === null) {
    conservative.title = "A run with --quick has no conservative verdict";
    conservative.control?.setAttribute("disabled", "");
  }
  return [h("span", { class: "dim spare" }, "Assumption"), group];
}

/** The page follows the system's theme until this is pressed. */
function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = h("button", {
    type: "button",
    class: "theme",
    "aria-label": "Dark theme",
    title: "Dark theme",
  });
  /** @param {boolean} isDark */
  const apply = (isDark) => {
    button.ariaPressed = String(isDark);
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  };
  system.addEventListener("change", () => apply(system.matches));
  button.addEventListener("click", () => apply(button.ariaPressed !== "true"));
  apply(system.matches);
  return button;
}

/** @param {KeyboardEvent} event */
function jumpToSearch(event) {
  const isTyping = document.activeElement?.id === "search";
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (document.getElementById("search") === null) {
    history.pushState(null, "", "#sites");
    navigate();
  }
  document.getElementById("search")?.focus();
}

document.body.append(
  h(
    "header",
    {},
    h(
      "button",
      { type: "button", class: "skip", click: () => main.focus() },
      "Skip to the content",
    ),
    h(
      "p",
      { class: "brand clipped" },
      h("strong", {}, "stackable"),
      h("span", { class: "name" }, report.command),
    ),
    h("nav", { "aria-label": "Views" }, tabs),
    h("div", { class: "settings" }, assumptionSwitch(), themeButton()),
  ),
  main,
);
addEventListener("hashchange", navigate);
addEventListener("keydown", jumpToSearch);
if (location.hash) navigate();
else drawView();
