// The report, and how it reads under the chosen assumption.

/** @type {Data} */
const DATA = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const { report, homes, sources, tree, clustering, simulation } = DATA;
report.sites.forEach((site, index) => (site.index = index));

/** @type {{ assumption: Assumption }} */
export const chosen = { assumption: report.summary.conservative ? "conservative" : "optimistic" };

/** @type {() => Share} */
export const chosenShare = () => report.summary[chosen.assumption] ?? report.summary.optimistic;

/** @type {() => Verdict[]} The verdicts that a site can have now, the best first. */
export const possibleVerdicts = () => [
  ...(report.summary.conservative ? /** @type {const} */ (["conservative"]) : []),
  ...(chosen.assumption === "optimistic" ? /** @type {const} */ (["optimistic"]) : []),
  "not-stackable",
];

/** @type {(site: Site) => Verdict} */
export const verdictOf = (site) =>
  site.verdict === "optimistic" && chosen.assumption === "conservative"
    ? "not-stackable"
    : site.verdict;

/** @type {(site: Site) => boolean} Whether it has advice that holds now. */
export const isAdvised = ({ advice }) =>
  advice.kind !== "none" && (advice.conservative || chosen.assumption === "optimistic");

/** @type {(site: Site) => boolean} Whether its advice saves too little to notice. */
export const isSlight = (site) => site.index >= DATA.worth_changing;

/** @type {(site: Site) => number} */
export const callsSaved = (site) => (isAdvised(site) ? site.advice.calls_saved : 0);

const SOURCE_INDEXES = new Map(sources.map(({ path }, index) => [path, index]));

/** @type {(place: Place) => number | undefined} An index into the report's sources. */
export const sourceIndexOf = ({ file }) => (file === null ? undefined : SOURCE_INDEXES.get(file));

/**
 * Sums the objects of some sites by their verdicts.
 * @param {{ site: Site, objects: number }[]} parts
 * @returns {Record<Verdict, number>}
 */
export function objectsByVerdict(parts) {
  const sums = { conservative: 0, optimistic: 0, "not-stackable": 0 };
  for (const { site, objects } of parts) sums[verdictOf(site)] += objects;
  return sums;
}
