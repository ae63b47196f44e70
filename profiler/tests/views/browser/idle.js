// A program that allocates nothing.

import { assertAllViewsDraw, assertShows, pageTest, report } from "./page.js";

pageTest("the warning stays above the views", async (page) => {
  await assertShows(page, "h1", "No allocation was recorded");
  await assertAllViewsDraw(page);
  await assertShows(page, ".warning", report.notes[0].text.replaceAll("`", ""));
});
