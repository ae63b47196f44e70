// Opens `out.html` of the current folder in Chromium. CHROMIUM names another browser to use.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const ADDRESS = pathToFileURL("out.html").href;
export const VIEWS = [
  "summary",
  "sites",
  "site/0",
  "source",
  "homes",
  "clusters",
  "flame",
  "histograms",
];

/** What `--format json` says of the same profile. */
export const report = JSON.parse(readFileSync("out.json", "utf8"));

const name = process.env.CHROMIUM ?? "chromium-headless-shell";
const browser = await chromium.launch({
  executablePath: execFileSync("which", [name], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/**
 * A test with a page of its own. It also fails on any error, dialog or request.
 * @param {string} title
 * @param {(page: Page) => Promise<void>} body
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export function pageTest(title, body, options) {
  test(title, async () => {
    const page = await browser.newPage({ offline: true, ...options });
    page.setDefaultTimeout(15_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => faults.push(message.text()));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on(
      "request",
      (request) => request.url().startsWith(ADDRESS) || faults.push(request.url()),
    );
    await page.goto(ADDRESS);
    try {
      await body(page);
    } finally {
      await page.close();
      assert.deepEqual(faults, []);
    }
  });
}

/**
 * Does something that changes the address, and waits until the page has answered.
 * @param {Page} page
 * @param {() => Promise<unknown>} action
 */
export async function navigating(page, action) {
  await page.evaluate(() => {
    window.navigated = false;
    addEventListener("hashchange", () => (window.navigated = true));
  });
  await action();
  await page.waitForFunction(() => window.navigated);
}

/** @type {(page: Page, view: string) => Promise<void>} */
export const visit = (page, view) => navigating(page, () => page.goto(`${ADDRESS}#${view}`));

/** @type {(page: Page, selector: string) => Promise<string[]>} As shown, with single spaces. */
export const texts = async (page, selector) =>
  (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());

/** @type {(page: Page, selector: string, expected: string) => Promise<void>} */
export async function assertShows(page, selector, expected) {
  const shown = (await texts(page, selector)).join(" | ");
  assert.ok(shown.includes(expected), `${selector} lacks "${expected}": ${shown.slice(0, 2000)}`);
}

/** @type {(page: Page) => Promise<void>} Every view draws, and shows no missing value. */
export async function assertAllViewsDraw(page) {
  for (const view of VIEWS) {
    await visit(page, view);
    assert.equal(await page.locator("h1").count(), 1, view);
    assert.doesNotMatch(
      await page.innerText("body"),
      /undefined|NaN|Infinity|\[object|[^/]\bnull\b/,
      view,
    );
  }
}
