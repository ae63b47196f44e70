// The page of `stackable simulate`, with a heap that is too small for some collectors.

import axe from "axe-core";
import assert from "node:assert/strict";
import { assertAllViewsDraw, assertShows, pageTest, report, texts, visit } from "./page.js";

/** @type {(collector: string) => any[]} */
const runsOf = (collector) => report.runs.filter((run) => run.collector === collector);

pageTest("each collector's table and plots show its figures", async (page) => {
  await visit(page, "collectors");
  await assertShows(page, "tr", "as is too small");
  for (const collector of new Set(report.runs.map((run) => run.collector))) {
    await page.getByRole("radio", { name: collector }).check();
    const runs = runsOf(collector);
    const cells = await texts(page, '[aria-label="Costs"] td:first-of-type');
    assert.deepEqual(
      cells.map((cell) => cell.replace(/ \(.*|,/g, "")),
      runs.map(({ cost }) => (cost ? `${cost.collections}` : "too small")),
    );
    const working = runs.flatMap(({ sweep }) => sweep.filter(({ cost }) => cost));
    assert.equal(await page.locator(".dot").count(), working.length);
    assert.equal(await page.locator(".canvas .used").count(), 4);
    assert.doesNotMatch(await page.innerHTML("main"), /undefined|NaN|Infinity|\[object|null/);
  }
  await assertAllViewsDraw(page);
});

pageTest("a dot lies at its heap size and its cost", async (page) => {
  await visit(page, "collectors");
  await page.getByRole("radio", { name: "mark-compact" }).check();
  await page.getByRole("radio", { name: "collections" }).check();
  const points = runsOf("mark-compact")[0].sweep.filter(({ cost }) => cost);
  const figure = page.locator("figure").last();
  const top = Number((await figure.locator(".tick.up").last().innerText()).replaceAll(",", ""));
  const drawn = await figure.locator("polyline.way-as-is").getAttribute("points");
  const expected = points.map(({ heap, cost }) => [
    (100 * heap) / points.at(-1).heap,
    100 - (100 * cost.collections) / top,
  ]);
  assert.equal(drawn, expected.map((point) => point.map((it) => it.toFixed(2))).join(" "));
});

for (const [colorScheme, width] of [
  ["light", 1280],
  ["dark", 360],
]) {
  const check = async (page) => {
    await visit(page, "collectors");
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => window.axe.run());
    assert.deepEqual(
      violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
      [],
    );
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  };
  pageTest(`it is accessible in ${colorScheme}, at ${width} pixels`, check, {
    colorScheme,
    viewport: { width, height: 720 },
  });
}
