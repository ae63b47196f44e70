// Contrast, labels and layout, on a wide light screen and a narrow dark one.

import axe from "axe-core";
import assert from "node:assert/strict";
import { VIEWS, pageTest, visit } from "./page.js";

for (const [colorScheme, width] of [
  ["light", 1280],
  ["dark", 360],
]) {
  const check = async (page) => {
    const colour = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(Number(colour.match(/\d+/)) < 128, colorScheme === "dark");
    await page.getByRole("radio", { name: "optimistic" }).check();
    await page.evaluate(axe.source);
    for (const view of VIEWS) {
      await visit(page, view);
      const { violations } = await page.evaluate(() =>
        window.axe.run({ resultTypes: ["violations"] }),
      );
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${view}: ${id}: ${nodes[0].html}`),
        [],
      );
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, view);
    }
  };
  pageTest(`${colorScheme}, ${width} pixels`, check, {
    colorScheme,
    viewport: { width, height: 720 },
  });
}
