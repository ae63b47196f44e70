// How numbers are spelt, as in the text report.

const GROUPED = new Intl.NumberFormat("en-US");

/** @type {(value: number) => string} */
export const number = (value) => GROUPED.format(value);

/** @type {(value: number, one: string, many?: string) => string} */
export const counted = (value, one, many = `${one}s`) =>
  `${number(value)} ${value === 1 ? one : many}`;

/** @type {(path: string) => string} */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/**
 * `640 B` or `6.3 KiB`.
 * @param {number} value
 */
export function bytes(value) {
  if (value < 1024) return `${value} B`;
  const power = Math.floor(Math.log2(value) / 10);
  return `${(value / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}iB`;
}

/**
 * `12.3%`. Only all rounds to 100, and only none to 0.
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole = 100) {
  const value = whole > 0 ? (part * 100) / whole : 0;
  if (value > 0 && value < 0.05) return "<0.1%";
  return `${(value < 100 ? Math.min(value, 99.9) : value).toFixed(1)}%`;
}

/**
 * An estimate, to two figures.
 * @param {number} value
 */
export function seconds(value) {
  if (value < 0.00095) return "<1 ms";
  if (value < 0.95) return `${Number(Math.round(value * 1000).toPrecision(2))} ms`;
  return `${value < 9.95 ? value.toFixed(1) : number(Number(value.toPrecision(2)))} s`;
}

/**
 * Drops a function's modules and types from the left until it fits, or only its own name is left.
 * @param {string} name
 * @param {number} letters
 */
export function shortened(name, letters) {
  let [start, depth] = [0, 0];
  for (const { 0: token, index } of name.matchAll(/::(?![{<])|->|[<(>)]/g)) {
    if (name.length - start <= letters) break;
    if (token === "::" && depth === 0) start = index + token.length;
    depth += Number("<(".includes(token)) - Number(">)".includes(token));
  }
  return name.slice(start);
}
