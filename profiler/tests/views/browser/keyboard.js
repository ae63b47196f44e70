// The page of `shop.c`, without a pointer.

import assert from "node:assert/strict";
import { assertShows, navigating, pageTest, texts } from "./page.js";

/** Presses Tab until the focus is on what `selector` matches. */
async function tabTo(page, selector) {
  for (let presses = 0; presses < 40; presses++) {
    await page.keyboard.press("Tab");
    if (await page.locator(selector).and(page.locator(":focus")).count()) return;
  }
  assert.fail(`Tab does not reach ${selector}`);
}

async function follow(page, selector) {
  await tabTo(page, selector);
  await navigating(page, () => page.keyboard.press("Enter"));
}

pageTest("search, sort, open a site and come back to it", async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("src/shop print");
  await tabTo(page, "th button");
  await page.keyboard.press("Enter");
  assert.deepEqual(await texts(page, "tbody a"), ["shop.c:21", "shop.c:22"]);
  await follow(page, "tbody tr:last-child a");
  await assertShows(page, "h1", "shop.c:22");
  await navigating(page, () => page.goBack());
  assert.deepEqual(await texts(page, ":focus"), ["shop.c:22"]);
  assert.equal(await page.inputValue("#search"), "src/shop print");
});

pageTest("switch the assumption and the theme", async (page) => {
  await tabTo(page, "[value=conservative]");
  await page.keyboard.press("ArrowRight");
  await assertShows(page, ".chosen", "optimistic");
  await tabTo(page, ".theme");
  await page.keyboard.press("Space");
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).colorScheme), "dark");
});

pageTest("open a home", async (page) => {
  await follow(page, "[href='#homes']");
  await tabTo(page, "details:nth-child(2) summary");
  await page.keyboard.press("Enter");
  await page.waitForSelector("details:nth-child(2) tbody");
  await follow(page, "details:nth-child(2) a");
  await assertShows(page, "h1", "shop.c:15");
});

pageTest("walk the flame graph", async (page) => {
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await follow(page, "[href='#flame']");
  await tabTo(page, ".flame");
  await press(...Array(12).fill("ArrowDown"), "ArrowUp", "ArrowRight");
  await assertShows(page, ".pointed", "label 600 objects");
  await press("Enter");
  assert.deepEqual(await texts(page, ".box"), ["label", "shop.c:15"]);
  await press("Escape");
  await assertShows(page, ".box", "checkout");
  await press(...Array(12).fill("ArrowDown"));
  await navigating(page, () => press("Enter"));
  await assertShows(page, "h1", "shop.c:9");
});
