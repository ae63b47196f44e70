// Lines of C, C++ or Rust, with notes between them.

import { h } from "./dom.js";

const KEYWORDS =
  "as auto break case catch class const continue delete do else enum fn for if impl in let loop match " +
  "mod mut namespace new pub return sizeof static struct switch template throw trait try typedef " +
  "unsafe use using while";

/** Each line is coloured alone, since those before it may not be in the profile. */
const TOKEN = new RegExp(
  [
    String.raw`(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?: .*|\/)?$)`,
    String.raw`("(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])')`,
    String.raw`\b(${KEYWORDS.replaceAll(" ", "|")})\b`,
  ].join("|"),
);
/** `split` gives the plain text, then each group of the match. */
const TOKEN_KINDS = ["", "comment", "string", "keyword"];

/** @type {(text: string) => HTMLElement} */
export const highlighted = (text) =>
  h(
    "code",
    { class: "source" },
    text.split(TOKEN).map((part, index) => {
      const kind = TOKEN_KINDS[index % TOKEN_KINDS.length];
      return part && kind ? h("span", { class: kind }, part) : part;
    }),
  );

/**
 * One line, and below it what there is to say about it.
 * @param {SourceLine} line
 * @param {SourceLine | undefined} previous The line shown above it.
 * @param {{ kind: string, content: Content }[]} notes The first one's kind colours the line.
 */
export function listingLine(line, previous, notes) {
  return h(
    "div",
    { class: notes.length > 0 ? `line marked ${notes[0].kind}` : "line" },
    previous && previous.number + 1 < line.number && h("span", { class: "gap" }, "⋯"),
    h("span", { class: "line-number" }, String(line.number)),
    highlighted(line.text),
    notes.map(({ kind, content }) => h("div", { class: `note ${kind}` }, content)),
  );
}
