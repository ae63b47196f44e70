// The source, with each site's verdict and advice under its line.

import { h } from "../dom.js";
import { listingLine } from "../listing.js";
import { adviceTag, adviceText, emptyState, heading, paged, siteVerdict } from "../parts.js";
import { callsSaved, report, sources, verdictOf } from "../report.js";
import { baseName, bytes, counted } from "../words.js";

const FILES_AT_A_TIME = 200;
const LINES_AT_A_TIME = 600;

/** The files, those with the most to gain first. */
function rankedFiles() {
  const files = sources.map((file, index) => {
    const sites = file.sites.map((site) => report.sites[site]);
    /** @param {(site: Site) => number} value */
    const sum = (value) => sites.reduce((total, site) => total + value(site), 0);
    return { ...file, index, sites, saved: sum(callsSaved), objects: sum((site) => site.objects) };
  });
  return files.sort((a, b) => b.saved - a.saved || b.objects - a.objects);
}

/** @typedef {ReturnType<typeof rankedFiles>[number]} RankedFile */

/** @type {(files: RankedFile[], current: RankedFile) => Content} */
function fileList(files, current) {
  const list = h("div");
  /** @param {RankedFile} file */
  const entry = (file) =>
    h(
      "a",
      {
        href: `#source/${file.index}/${file.sites[0]?.line ?? ""}`,
        title: file.path,
        "aria-current": file === current && "true",
      },
      h("span", { class: "name" }, file.path.split("/").slice(-2).join("/")),
      h(
        "span",
        { class: "dim" },
        counted(file.sites.length, "site"),
        file.saved > 0 && `, ${counted(file.saved, "call")} saved`,
      ),
    );
  const listed = files.filter((file) => file.sites.length > 0 || file === current);
  const position = listed.indexOf(current);
  const more = paged(list, listed, entry, FILES_AT_A_TIME, position + 1);
  const nav = h("nav", { class: "panel flush files", "aria-label": "Files" }, list, more);
  // It can only be scrolled once it is in the page.
  queueMicrotask(
    () =>
      (nav.scrollTop =
        (list.offsetHeight * (position + 0.5)) / list.childElementCount - nav.offsetHeight / 2),
  );
  return nav;
}

/** @type {(site: Site) => { kind: string, content: Content }} */
const siteNote = (site) => ({
  kind: verdictOf(site),
  content: [
    h(
      "div",
      { class: "controls" },
      siteVerdict(site),
      h("span", {}, `${counted(site.objects, "object")}, ${bytes(site.bytes)}`),
      site.call && h("span", { class: "name" }, site.call),
      h("a", { href: `#site/${site.index}`, "aria-label": `Explain ${site.location}` }, "Explain"),
    ),
    h("p", {}, adviceTag(site), " ", adviceText(site)),
  ],
});

/**
 * @param {RankedFile} file
 * @param {number | undefined} wanted The line to arrive at.
 */
function annotated(file, wanted) {
  /** @type {Map<number | null, Site[]>} */
  const byLine = new Map(file.sites.map((site) => [site.line, []]));
  for (const site of file.sites) byLine.get(site.line)?.push(site);
  const at = file.lines.findIndex((line) => line.number === wanted);
  const start = Math.max(0, at - LINES_AT_A_TIME / 2);
  const listing = h("div", { class: "listing" });
  /** @param {number} index */
  const draw = (index) => {
    const line = file.lines[index];
    const element = listingLine(
      line,
      file.lines[index - 1],
      (byLine.get(line.number) ?? []).map(siteNote),
    );
    element.toggleAttribute("data-arrival", index === at);
    return element;
  };
  return h(
    "div",
    { class: "panel flush" },
    h(
      "h2",
      { class: "caption name" },
      h("span", { class: "dim" }, file.path.slice(0, file.path.lastIndexOf("/") + 1)),
      baseName(file.path),
    ),
    start > 0 &&
      h(
        "a",
        { class: "more", href: `#source/${file.index}/${file.lines[start].number}` },
        "Show earlier lines",
      ),
    listing,
    paged(listing, [...file.lines.keys()].slice(start), draw, LINES_AT_A_TIME),
  );
}

/** @type {View} */
export const sourceView = {
  name: "source",
  tab: "Source",
  draw(index, line) {
    const files = rankedFiles();
    const file = files.find((each) => each.index === index) ?? files[0];
    return [
      heading("Source", "The lines around each site, as they were when the profile was made."),
      file
        ? h("div", { class: "browser" }, fileList(files, file), annotated(file, line))
        : emptyState(
            "This profile holds no source. Build with debug information (",
            h("code", {}, "-g"),
            ", or ",
            h("code", {}, "debug = true"),
            " in Cargo), and profile where the source files are.",
          ),
    ];
  },
};
