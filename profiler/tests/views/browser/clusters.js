// The page of `examples/clusters/sometimes.c`.

import assert from "node:assert/strict";
import { assertShows, navigating, pageTest, texts, visit } from "./page.js";

pageTest("a cluster has its advice, members and crossing pointers", async (page) => {
  await visit(page, "clusters");
  await assertShows(page, ".cluster summary", "die together when take_stock returns");
  assert.deepEqual(await texts(page, ".cluster tbody a"), ["sometimes.c:23", "sometimes.c:17"]);
  await assertShows(
    page,
    ".cluster tbody",
    "1,000 of its 2,001 objects, when called through stock",
  );
  await assertShows(page, ".cluster dl", "Pointers in selected → sometimes.c:23");
});

pageTest("the graph is seen from the whole run or from a function", async (page) => {
  await visit(page, "clusters");
  const count = (selector) => page.locator(`.points-to ${selector}`).count();
  assert.deepEqual([await count("a"), await count(".edge"), await count(".outside")], [3, 3, 0]);
  await navigating(page, () => page.locator(".graphs a", { hasText: "take_stock" }).click());
  await assertShows(page, ".points-to a.outside", "1 object, 8 B born outside");
  assert.equal(await count(".edge.outside"), 1);
  await page.locator(".points-to a.member:not(.key)").focus();
  assert.equal(await count(".lit"), 1);
  await navigating(page, () => page.locator(".points-to .key").click());
  await assertShows(page, "h1", "sometimes.c:23");
});
