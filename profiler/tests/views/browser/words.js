// The page's spelling of names and numbers, which needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  bytes,
  percent,
  seconds,
  shortened,
} from "../../../../reports/src/render/html/script/words.js";

test("numbers read as in the text report", () => {
  assert.deepEqual([0, 1023, 1024, 3 * 2 ** 29].map(bytes), [
    "0 B",
    "1023 B",
    "1.0 KiB",
    "1.5 GiB",
  ]);
  assert.deepEqual(
    [0, 0.01, 99.99, 100].map((value) => percent(value)),
    ["0.0%", "<0.1%", "99.9%", "100.0%"],
  );
  assert.deepEqual([0, 0.0034, 0.123, 1.26, 1234].map(seconds), [
    "<1 ms",
    "3 ms",
    "120 ms",
    "1.3 s",
    "1,200 s",
  ]);
});

test("a long name keeps its end", () => {
  assert.equal(shortened("app::net::Pool::get", 19), "app::net::Pool::get");
  assert.equal(shortened("app::net::Pool::get", 10), "Pool::get");
  assert.equal(shortened("app::main::{{closure}}", 4), "main::{{closure}}");
  assert.equal(shortened("<a::B as c::Fn() -> d::E>::call", 20), "call");
  assert.equal(shortened("std::map<a::B>::operator<<", 4), "operator<<");
});
