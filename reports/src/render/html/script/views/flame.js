// The flame graph, with callers on top. A click or Enter zooms in, or opens a site.

import { layOutCalls, trunkEnd, weighCalls, weightOf } from "../call-tree.js";
import { fill, h, sized } from "../dom.js";
import {
  VERDICT_WORDS,
  emptyState,
  heading,
  legend,
  matcher,
  searchBox,
  switcher,
} from "../parts.js";
import { verdictOf } from "../report.js";
import { bytes, counted, percent, shortened } from "../words.js";

/** @typedef {import("../call-tree.js").Box} Box */
/** @typedef {import("../call-tree.js").Call} Call */

const NARROWEST_PIXELS = 6;
const LETTER_PIXELS = 7.5;
const FEWEST_LETTERS = 4;
const MOST_CRUMBS = 4;
const CRUMB_LETTERS = 24;
/** The most that `frame.css` gives a view, whose width is not known until it is drawn. */
const WIDEST_PIXELS = 1344;

const flame = {
  query: "",
  /** @type {import("../call-tree.js").Weight} */
  weight: "objects",
  /** @type {Call[][] | undefined} Each zoom so far, the latest last. Until the first, the trunk is skipped. */
  zooms: undefined,
};

/** @type {(calls: Call[]) => string} */
const labelOf = (calls) =>
  calls.length > 1 ? counted(calls.length, "narrow frame") : calls[0].name;

/** @type {(calls: Call[], root: Call) => Content} */
function describe(calls, root) {
  const weight = weightOf(calls);
  const stackable = weightOf(calls, "conservative") + weightOf(calls, "optimistic");
  const site = calls.length === 1 && calls[0].site;
  const amount = flame.weight === "bytes" ? bytes(weight) : counted(weight, "object");
  const verdict = site
    ? VERDICT_WORDS[verdictOf(site)]
    : `${percent(stackable, weight)} from stackable sites`;
  return [
    h("div", { class: "name clipped" }, labelOf(calls)),
    h("div", { class: "dim" }, `${amount}, ${percent(weight, root.weight)} of all, ${verdict}`),
  ];
}

/** @type {(box: Box, pixels: number, matches: (name: string) => boolean) => HTMLElement} */
function boxElement({ calls, row, left, width }, pixels, matches) {
  const [{ site, name }] = calls;
  const kind = calls.length > 1 ? "several" : site ? `leaf ${verdictOf(site)}` : "";
  const isMatch = calls.length > 1 ? weightOf(calls, "matched") > 0 : matches(name);
  const letters = (width * pixels) / LETTER_PIXELS;
  const label = letters >= FEWEST_LETTERS && shortened(labelOf(calls), letters);
  const element = h("div", { class: `box ${kind}${isMatch ? " match" : ""}` }, label);
  const [weight, sure] = [weightOf(calls), weightOf(calls, "conservative")];
  element.style.setProperty("--row", String(row));
  return sized(element, {
    left,
    width,
    sure: sure / weight,
    likely: (sure + weightOf(calls, "optimistic")) / weight,
  });
}

/** @type {(boxes: Box[], from: Box, key: string) => Box | undefined} */
function stepFrom(boxes, from, key) {
  if (key === "ArrowUp") return from.parent;
  if (key === "ArrowDown") return boxes.find((box) => box.parent === from);
  const next = boxes[boxes.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  return next?.row === from.row ? next : undefined;
}

/**
 * The graph is one stop of the Tab key. Within it, arrows move a cursor, which `status` describes.
 * @param {Call} root
 * @param {Call[][]} zooms
 * @param {(name: string) => boolean} matches
 * @param {HTMLElement} status
 * @param {(zooms: Call[][]) => void} zoom
 */
function graph(root, zooms, matches, status, zoom) {
  const pixels = Math.min(innerWidth, WIDEST_PIXELS);
  const boxes = layOutCalls(zooms.at(-1) ?? [root], NARROWEST_PIXELS / pixels);
  const elements = boxes.map((box) => boxElement(box, pixels, matches));
  let cursor = 0;
  /** @param {number} index */
  const point = (index) => {
    if (index < 0) return;
    elements[cursor].classList.remove("cursor");
    elements[(cursor = index)].classList.add("cursor");
    fill(status, describe(boxes[cursor].calls, root));
  };
  const enter = () => {
    const { calls, width } = boxes[cursor];
    if (calls.length === 1 && calls[0].site) location.hash = `#site/${calls[0].site.index}`;
    else if (cursor > 0 || width < 1) zoom([...zooms, calls]);
  };
  /** @param {Event} event */
  const indexUnder = (event) => elements.findIndex((element) => element === event.target);
  const attributes = {
    class: "flame",
    tabindex: "0",
    role: "application",
    "aria-label": "Flame graph",
  };
  const element = h("div", { ...attributes, "aria-describedby": "flame-keys" }, elements);
  element.style.setProperty("--rows", String(boxes[boxes.length - 1].row + 1));
  element.addEventListener("pointermove", (event) => point(indexUnder(event)));
  element.addEventListener("click", (event) => {
    point(indexUnder(event));
    if (event.target !== element) enter();
  });
  element.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") enter();
    else if (event.key === "Escape") zoom(zooms.slice(0, -1));
    else if (event.key.startsWith("Arrow")) {
      point(boxes.indexOf(stepFrom(boxes, boxes[cursor], event.key) ?? boxes[cursor]));
      elements[cursor].scrollIntoView({ block: "nearest" });
    } else return;
    event.preventDefault();
  });
  point(0);
  return element;
}

/** @type {(zooms: Call[][], zoom: (zooms: Call[][]) => void) => Content} The nearest hidden callers. */
function crumbs(zooms, zoom) {
  /** @type {Call[]} */
  const callers = [];
  for (let call = zooms.at(-1)?.[0].caller; call?.caller; call = call.caller) callers.unshift(call);
  /** @type {(text: string, target: Call[][]) => Content} */
  const crumb = (text, target) =>
    h(
      "button",
      { type: "button", class: "clipped", title: text, click: () => zoom(target) },
      shortened(text, CRUMB_LETTERS),
    );
  return (
    zooms.length > 0 && [
      crumb("Show all", []),
      callers.length > 0 &&
        h(
          "span",
          { class: "dim" },
          callers.length > MOST_CRUMBS ? "Called from … " : "Called from",
        ),
      callers.slice(-MOST_CRUMBS).map((call) => crumb(call.name, [[call]])),
    ]
  );
}

/** @type {View} */
export const flameView = {
  name: "flame",
  tab: "Flame graph",
  draw() {
    const [found, status] = ["dim found", "pointed"].map((kind) =>
      h("div", { class: kind, role: "status" }),
    );
    const [path, area] = [h("div", { class: "crumbs" }), h("div")];
    const update = () => {
      const matches = flame.query.trim() ? matcher(flame.query) : () => false;
      const root = weighCalls(flame.weight, verdictOf, matches);
      const zooms = (flame.zooms ?? [[trunkEnd(root)]]).filter(
        (calls) => calls[0] !== root && weightOf(calls) > 0,
      );
      fill(
        found,
        flame.query.trim() && `${percent(root.matched, root.weight)} of all ${flame.weight} match`,
      );
      fill(path, crumbs(zooms, zoom));
      fill(status);
      fill(
        area,
        root.weight > 0
          ? graph(root, zooms, matches, status, zoom)
          : emptyState(`No ${flame.weight} were allocated.`),
      );
    };
    /** @param {Call[][]} zooms */
    const zoom = (zooms) => {
      flame.zooms = zooms;
      update();
      area.querySelector("div")?.focus({ preventScroll: true });
      area.querySelector(".cursor")?.scrollIntoView({ block: "nearest" });
    };
    const weights = switcher("Width", ["objects", "bytes"], flame.weight, (weight) => {
      flame.weight = weight;
      update();
    });
    update();
    const keys =
      "Click or press Enter to zoom in, or to open a site. Arrows move, and Escape zooms out.";
    return [
      heading(
        "Flame graph",
        "Callers are above callees, and underlined by their stackable share. ",
        h("span", { id: "flame-keys" }, keys),
      ),
      h(
        "div",
        { class: "controls" },
        searchBox("Search frames", flame, update),
        weights,
        legend(),
        found,
      ),
      h("div", { class: "panel graph" }, path, status, area),
    ];
  },
};
