// What each view says of `shop.c`.

import assert from "node:assert/strict";
import {
  assertAllViewsDraw,
  assertShows,
  navigating,
  pageTest,
  report,
  texts,
  visit,
} from "./page.js";

const siteAt = (line) => `site/${report.sites.findIndex((site) => site.line === line)}`;
const choose = (page, name) => page.getByRole("radio", { name, exact: true }).check();

pageTest("every view draws under both assumptions", async (page) => {
  await assertAllViewsDraw(page);
  await choose(page, "optimistic");
  await assertAllViewsDraw(page);
});

pageTest("the first screen says what to change and what it gains", async (page) => {
  await assertShows(page, "h1", "3 changes would save");
  await assertShows(page, ".lead", "3,800 of");
  assert.deepEqual(await texts(page, ".changes a"), ["shop.c:9", "shop.c:15", "shop.c:29"]);
  const first = ".changes li:first-child";
  await assertShows(page, first, "long *sum = malloc(32);");
  await assertShows(page, first, report.sites[0].advice.text.replaceAll("`", ""));
  await assertShows(page, first, "2,000 calls");
  const { y, height } = await page.locator(first).boundingBox();
  assert.ok(y + height < page.viewportSize().height);
});

pageTest("the switch changes verdicts, advice and totals", async (page) => {
  await visit(page, siteAt(22));
  assert.deepEqual(await texts(page, ".title .verdict"), ["not stackable"]);
  await assertShows(page, ".advice", "Only under the optimistic assumption");
  await assertShows(page, ".panel", "Native calls setvbuf 40");
  await choose(page, "optimistic");
  assert.deepEqual(await texts(page, ".title .verdict"), ["optimistic"]);
  await assertShows(page, ".figures", "80 allocator calls saved");
  await visit(page, "summary");
  await assertShows(
    page,
    ".lead",
    `${report.summary.optimistic.calls_saved.toLocaleString("en")} of`,
  );
  await assertShows(page, ".changes a", "shop.c:22");
});

pageTest("sites sort, filter and are searched", async (page) => {
  const listed = async () =>
    (await texts(page, "tbody a")).map((text) => Number(text.split(":")[1]));
  await visit(page, "sites");
  await page.getByRole("button", { name: "Site" }).click();
  assert.deepEqual(await listed(), [9, 15, 21, 22, 29, 37]);
  await page.getByRole("button", { name: "Site" }).click();
  assert.deepEqual(await listed(), [37, 29, 22, 21, 15, 9]);
  await page.getByRole("button", { name: "Objects" }).click();
  await choose(page, "stackable");
  assert.deepEqual(await listed(), [9, 15]);
  await choose(page, "all");
  await page.fill("#search", "MALLOC receipt");
  assert.deepEqual(await listed(), [29]);
  await page.fill("#search", "(.*");
  await assertShows(page, "main", "0 of 6 sites, 0 calls saved No site matches.");
});

pageTest("a site is explained over its source, with its histograms", async (page) => {
  await visit(page, siteAt(29));
  await assertShows(page, ".line.birth", "29 return malloc(48);");
  await assertShows(page, ".panel", "where they died checkout 300 (100.0%)");
  const steps = report.sites.find((site) => site.line === 29).steps;
  assert.deepEqual(
    await texts(page, ".note > strong"),
    steps.map((step) => step.kind),
  );
  await visit(page, siteAt(15));
  await assertShows(
    page,
    ".histogram tr",
    "≤ 32 B 400 66.7% | ≤ 64 B 0 0.0% | ≤ 128 B 0 0.0% | ≤ 256 B 200 33.3%",
  );
  await assertShows(page, ".pair .panel", "lived to see. 0 600 100.0%");
  await visit(page, "site/99");
  await assertShows(page, "h1", "No such site");
});

pageTest("the source is annotated, and linked with the sites", async (page) => {
  await visit(page, siteAt(37));
  await navigating(page, () => page.locator(".caption a").first().click());
  await assertShows(page, ":focus", "37 ledger = malloc(4000); // escapes not stackable 1 object");
  assert.equal(await page.locator(".line.marked").count(), report.sites.length);
  await navigating(page, () => page.getByRole("link", { name: "Explain shop.c:9" }).click());
  await assertShows(page, "h1", "shop.c:9");
});

pageTest("homes list the sites whose objects die in them", async (page) => {
  await visit(page, "homes");
  await assertShows(page, "details[open]", "total 1 site 1,000");
  await page.fill("#search", "check");
  await page.click("summary");
  await page.waitForSelector("details[open] tbody");
  await assertShows(page, "tbody tr", "shop.c:29 in receipt");
});

pageTest("histograms are split by verdict", async (page) => {
  await visit(page, "histograms");
  const row = page.getByRole("row", { name: /^≤ 64 B/ });
  assert.equal(await row.getByRole("img").getAttribute("title"), "300 not stackable");
  assert.equal(await row.getByRole("link").innerText(), "shop.c:29");
  assert.equal(
    await page.getByRole("row", { name: /^0 / }).getByRole("link").innerText(),
    "shop.c:9",
  );
  const { sizes, lifetimes } = report.summary;
  assert.equal(await page.locator(".histogram tbody tr").count(), sizes.length + lifetimes.length);
});

pageTest("the flame graph is to scale, zooms, searches and opens a site", async (page) => {
  const box = (name) => page.locator(".box").getByText(name, { exact: true });
  const ratio = async (a, b) =>
    ((await box(a).boundingBox()).width / (await box(b).boundingBox()).width).toFixed(1);
  await visit(page, "flame");
  assert.equal((await texts(page, ".box"))[0], "main");
  assert.equal(await ratio("label", "total"), "0.6");
  await page.fill("#search", "shop.c");
  await assertShows(page, ".found", "100.0% of all objects match");
  await choose(page, "bytes");
  assert.equal(await ratio("label", "total"), "1.5");
  await box("label").click();
  assert.deepEqual(await texts(page, ".box"), ["label", "shop.c:15"]);
  await page.getByRole("button", { name: "Show all" }).click();
  assert.equal((await texts(page, ".box"))[0], "all");
  await navigating(page, () => box("shop.c:9").click());
  await assertShows(page, "h1", "shop.c:9");
});
