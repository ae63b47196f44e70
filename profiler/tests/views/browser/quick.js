// A profile made with `--quick`.

import assert from "node:assert/strict";
import { assertAllViewsDraw, assertShows, pageTest, visit } from "./page.js";

pageTest("only the optimistic assumption is offered", async (page) => {
  assert.ok(await page.getByRole("radio", { name: "conservative" }).isDisabled());
  assert.ok(await page.getByRole("radio", { name: "optimistic" }).isChecked());
  await assertShows(page, "tr", "conservative none with --quick");
  await assertShows(page, ".changes a", "shop.c:9");
  await visit(page, "clusters");
  await assertShows(page, ".empty", "without --quick");
  await assertAllViewsDraw(page);
});
