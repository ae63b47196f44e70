// Small pieces that several views show.

import { h, sized } from "./dom.js";
import { isAdvised, possibleVerdicts, verdictOf } from "./report.js";
import { number, percent } from "./words.js";

/** @type {Record<Verdict, string>} */
export const VERDICT_WORDS = {
  conservative: "stackable",
  optimistic: "optimistic",
  "not-stackable": "not stackable",
};

/** @type {(verdict: Verdict, text?: string) => HTMLElement} */
export const verdictMark = (verdict, text = VERDICT_WORDS[verdict]) =>
  h("span", { class: `verdict ${verdict}` }, text);

/** @type {(site: Site) => HTMLElement} */
export const siteVerdict = (site) => verdictMark(verdictOf(site));

/** @type {() => HTMLElement} */
export const legend = () =>
  h(
    "p",
    { class: "legend" },
    possibleVerdicts().map((verdict) =>
      verdictMark(
        verdict,
        verdict === "optimistic" ? "stackable if native code keeps nothing" : undefined,
      ),
    ),
  );

/** @type {(site: Site) => HTMLElement} */
export const siteLink = (site) =>
  h("a", { class: "name", href: `#site/${site.index}` }, site.location);

/** @type {(site: Site) => Content} */
export const ownerAndCall = (site) => [
  h("span", { class: "dim" }, "in "),
  h("span", { class: "name" }, site.function),
  site.call && [h("span", { class: "dim" }, " through "), h("span", { class: "name" }, site.call)],
];

/** @type {(text: string) => Content} A sentence of the report, whose code is in backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @type {(site: Site) => Content} */
export const adviceTag = (site) => isAdvised(site) && h("span", { class: "tag" }, site.advice.kind);

/** @type {(site: Site) => Content} The advice, marked if it needs the other assumption. */
export const adviceText = (site) => [
  site.advice.kind !== "none" &&
    !isAdvised(site) &&
    h("strong", { class: "caution" }, "Only under the optimistic assumption: "),
  prose(site.advice.text),
];

/** @type {(fraction: number, kind?: string) => HTMLElement} */
export const bar = (fraction, kind = "") =>
  h(
    "span",
    { class: "bar" },
    fraction > 0 && sized(h("span", { class: kind }), { width: fraction }),
  );

/**
 * A bar with a part for each verdict.
 * @param {Record<Verdict, number>} objects
 * @param {number} full What the whole width stands for.
 */
export function verdictBar(objects, full) {
  const present = possibleVerdicts().filter((verdict) => objects[verdict] > 0);
  const label = present
    .map((verdict) => `${number(objects[verdict])} ${VERDICT_WORDS[verdict]}`)
    .join(", ");
  return h(
    "span",
    { class: "bar", role: "img", title: label || "none" },
    present.map((verdict) =>
      sized(h("span", { class: verdict }), { width: objects[verdict] / full }),
    ),
  );
}

/** @type {(part: number, whole: number) => Content} */
export const withPercent = (part, whole) => [
  number(part),
  h("span", { class: "dim" }, ` (${percent(part, whole)})`),
];

/** @type {(title: string, ...content: Content[]) => HTMLElement} */
export const panel = (title, ...content) =>
  h("section", { class: "panel" }, h("h2", {}, title), content);

/** @type {(title: string, ...lead: Content[]) => Content} */
export const heading = (title, ...lead) => [h("h1", {}, title), h("p", { class: "lead" }, lead)];

/** @type {(...content: Content[]) => HTMLElement} */
export const emptyState = (...content) => h("p", { class: "empty" }, content);

/**
 * Names with their values. One without a value is left out.
 * @param {[Content, Content][]} entries
 */
export function facts(entries) {
  const known = entries.filter(([, value]) => value);
  return h(
    "dl",
    {},
    known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * A search box whose text lives in `state`, so that it outlasts a visit to another view.
 * @param {string} label
 * @param {{ query: string }} state
 * @param {() => void} update
 */
export function searchBox(label, state, update) {
  const attributes = {
    type: "search",
    id: "search",
    placeholder: `${label} (press /)`,
    "aria-label": label,
  };
  const box = h("input", { ...attributes, spellcheck: "false", value: state.query });
  box.addEventListener("input", () => {
    state.query = box.value;
    update();
  });
  return box;
}

/**
 * A test of whether a text has every word of the query, in any case.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
export function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

/**
 * A row of radio buttons.
 * @template {string} Value
 * @param {string} label
 * @param {Value[]} values
 * @param {Value} current
 * @param {(value: Value) => void} choose
 */
export function switcher(label, values, current, choose) {
  /** @param {Value} value */
  const option = (value) => {
    const change = () => choose(value);
    return h(
      "label",
      {},
      h("input", { type: "radio", name: label, value, checked: value === current, change }),
      value,
    );
  };
  return h(
    "div",
    { class: "switcher", role: "radiogroup", "aria-label": label },
    values.map(option),
  );
}

/**
 * Puts the first items into `list`, and returns a button that adds more. Long lists stay quick.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} draw
 * @param {number} step How many to add at a time.
 * @param {number} first The least to start with.
 */
export function paged(list, items, draw, step, first = step) {
  const button = h("button", { class: "more", type: "button" });
  let shown = 0;
  /** @param {number} count */
  const add = (count) => {
    const added = items.slice(shown, shown + count).map(draw);
    added.forEach((element) => list.append(element));
    shown += added.length;
    button.textContent = `Show more (${number(items.length - shown)} left)`;
    button.hidden = shown === items.length;
    return added;
  };
  add(Math.max(first, step));
  button.addEventListener("click", () => {
    const [next] = add(step);
    next.tabIndex = -1;
    next.focus();
  });
  return button;
}
