// A profile of format 1, which has neither source nor lifetimes.

import { assertAllViewsDraw, assertShows, pageTest, visit } from "./page.js";

pageTest("the page says what is missing", async (page) => {
  await visit(page, "histograms");
  await assertShows(page, ".empty", "No lifetime was recorded");
  await visit(page, "source");
  await assertShows(page, ".empty", "This profile holds no source");
  await assertAllViewsDraw(page);
});
