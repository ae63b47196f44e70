// A program without symbols.

import { assertAllViewsDraw, assertShows, pageTest, visit } from "./page.js";

pageTest("sites are offsets, and the page says how to get source", async (page) => {
  await assertShows(page, ".changes a", "shop+0x");
  await assertAllViewsDraw(page);
  await visit(page, "site/0");
  await assertShows(page, ".excerpt", "birth");
  await visit(page, "source");
  await assertShows(page, ".empty", "Build with debug information");
});
