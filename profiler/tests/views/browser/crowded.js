// 10,000 sites and 30,000 stacks. Time is the page's own CPU time, so a busy machine does not count.

import assert from "node:assert/strict";
import { VIEWS, assertShows, navigating, pageTest, texts, visit } from "./page.js";

const MOST_SECONDS = 2;
const MOST_ELEMENTS = 20_000;

pageTest("no step is slow, and no view is large", async (page) => {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const clock = async () => {
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
    const { metrics } = await session.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "ThreadTime").value;
  };
  const timed = async (step, action) => {
    const start = await clock();
    await action();
    const [seconds, elements] = [(await clock()) - start, await page.locator("*").count()];
    console.log(`${step}: ${seconds.toFixed(2)} s, ${elements} elements`);
    assert.ok(seconds > 0 && seconds < MOST_SECONDS && elements < MOST_ELEMENTS, step);
  };
  await timed("load", () => page.reload());
  for (const view of [...VIEWS, "site/9999", "sites"]) await timed(view, () => visit(page, view));
  await timed("sort", () => page.locator("th button").first().click());
  await timed("search", () => page.fill("#search", "work_999"));
  await assertShows(page, "[role=status]", "10 of 10,000 sites");
});

pageTest("what is not drawn at first can be reached", async (page) => {
  await visit(page, "sites");
  await page.click("button.more");
  assert.equal(await page.locator("tbody tr").count(), 200);
  await visit(page, "source/0/11992");
  await assertShows(page, ":focus", "11992 kept = malloc(8);");
  await visit(page, "flame");
  await page.locator(".box.several").first().click();
  assert.match((await texts(page, ".pointed .name"))[0], /^work_\d+$/);
  await page.locator(".box").first().click();
  await navigating(page, () => page.locator(".box.leaf").first().click());
  await assertShows(page, "h1", "crowded.c:");
});
