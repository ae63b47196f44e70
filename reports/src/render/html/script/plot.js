// Line plots. Each axis starts at 0.

import { h, sized, svg } from "./dom.js";

/**
 * @typedef {object} Axis
 * @property {string} title
 * @property {number} most The largest value that must fit.
 * @property {(value: number) => string} spell
 * @property {boolean} [binary] Whether round values are powers of two.
 *
 * @typedef {object} Line
 * @property {string} name
 * @property {string} kind A class that gives its colour and dashes.
 * @property {[number, number][]} points
 * @property {"band" | "marked"} [form] A band is filled, and a marked line has a dot at each point.
 */

/**
 * Round values from 0 to the first that is at least the axis's largest.
 * @param {Axis} axis
 */
function axisTicks({ most, binary }) {
  const rough = Math.max(most / 4, 1);
  const base = binary ? 2 : 10;
  const power = base ** Math.floor(Math.log(rough) / Math.log(base));
  const step = [1, 2, 5].map((it) => it * power).find((it) => it >= rough) ?? 10 * power;
  return Array.from({ length: Math.ceil(most / step || 1) + 1 }, (_, index) => index * step);
}

/**
 * @param {string} label What the plot shows, for those who cannot see it.
 * @param {Axis} across
 * @param {Axis} up
 * @param {Line[]} lines
 */
export function plot(label, across, up, lines) {
  const [xs, ys] = [axisTicks(across), axisTicks(up)];
  const [width, height] = [across.most || 1, ys[ys.length - 1]];
  /** @type {(point: [number, number]) => string} */
  const at = ([x, y]) =>
    `${((100 * x) / width).toFixed(2)},${(100 - (100 * y) / height).toFixed(2)}`;
  /** @param {Line} line */
  const draw = ({ name, kind, points, form }) => {
    const shape = { class: kind, points: points.map(at).join(" ") };
    /** @param {[number, number]} point */
    const dot = (point) => {
      const title = svg("title", {});
      title.textContent = `${name}: ${up.spell(point[1])} at ${across.spell(point[0])}`;
      return svg("path", { class: `dot ${kind}`, d: `M${at(point)}h0` }, title);
    };
    const dots = form === "marked" ? points.map(dot) : [];
    return [svg(form === "band" ? "polygon" : "polyline", shape), ...dots];
  };
  const grid = ys.map((y) => svg("path", { class: "grid", d: `M${at([0, y])}h100` }));
  /** @type {(side: string, axis: Axis, full: number) => (value: number) => HTMLElement} */
  const tick = (side, axis, full) => (value) =>
    sized(h("span", { class: `tick ${side}` }, axis.spell(value)), { at: value / full });
  const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
  return h(
    "figure",
    { class: "plot" },
    h("p", { class: "dim" }, up.title),
    h(
      "div",
      { class: "canvas", role: "img", "aria-label": label },
      svg("svg", frame, ...grid, ...lines.flatMap(draw)),
      ys.map(tick("up", up, height)),
      xs.filter((x) => x <= width).map(tick("across", across, width)),
    ),
    h("p", { class: "dim across" }, across.title),
  );
}

/** @type {(lines: Pick<Line, "name" | "kind" | "form">[]) => HTMLElement} */
export const plotLegend = (lines) =>
  h(
    "p",
    { class: "legend plot" },
    lines.map(({ name, kind, form }) => {
      const sample =
        form === "band"
          ? svg("polygon", { class: kind, points: "0,1 28,1 28,9 0,9" })
          : svg("polyline", { class: kind, points: "0,5 28,5" });
      return h(
        "span",
        {},
        svg("svg", { width: 28, height: 10, "aria-hidden": "true" }, sample),
        name,
      );
    }),
  );
