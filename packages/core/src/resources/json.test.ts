import { expect, test } from "vitest";
import { sameJson } from "./json.ts";

test.for<[unknown, unknown, boolean]>([
  [{}, { constructor: "1" }, false],
  [{ toString: "1" }, {}, false],
  [{ constructor: undefined }, {}, true],
  [{ a: undefined }, { a: 1 }, false],
  [{ constructor: "1" }, { constructor: "1", b: undefined }, true],
])("%j and %j are the same JSON: %s", ([a, b, expected]) => {
  expect([sameJson(a, b), sameJson(b, a)]).toEqual([expected, expected]);
});
