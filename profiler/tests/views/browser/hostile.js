// A file name and a source line that are markup.

import assert from "node:assert/strict";
import { VIEWS, assertShows, pageTest, visit } from "./page.js";

pageTest("markup and steering characters are shown, not obeyed", async (page) => {
  for (const view of VIEWS) {
    await visit(page, view);
    await assertShows(page, "main", String.raw`=1+1;"a",\n<!--<script>\u{202e}#%日本.c`);
    assert.ok(!(await page.innerText("body")).includes("\u202e"), view);
    assert.equal(await page.locator("img, script").count(), 2, view);
  }
  await visit(page, "source");
  await assertShows(
    page,
    ".comment",
    String.raw`// </script><img src=x onerror=alert(1)><!-- \u{202e}&amp;`,
  );
});

pageTest("the policy allows only the page's own script and style", async (page) => {
  const policy = await page.getAttribute("meta[http-equiv=Content-Security-Policy]", "content");
  assert.match(
    policy,
    /^default-src 'none'; script-src 'sha256-[^' ]+'; style-src 'sha256-[^' ]+';/,
  );
});
