import fc from "fast-check";
import { expect, test } from "vitest";
import type { Line } from "../../src/protocol.ts";
import { LogBuffer } from "./buffer.ts";

const line = fc.tuple(
  fc.nat(20),
  fc.constantFrom("node-0", "node-1"),
  fc.constantFrom("loss (1)", "LOSS (2)", "saved"),
);

test("batches in any order are merged by time, and a filter holds for the lines before and after it", () =>
  fc.assert(
    fc.property(fc.array(fc.array(line)), fc.array(fc.array(line)), (before, after) => {
      const buffer = new LogBuffer();
      for (const batch of before) buffer.add(batch);
      buffer.filter("loss (");
      for (const batch of after) buffer.add(batch);
      const all = [...before, ...after].flat().sort((a, b) => a[0] - b[0]);
      expect(buffer.lines).toEqual(all);
      expect(buffer.shown).toEqual(all.filter(([, , text]) => text !== "saved"));
    }),
  ));

test("past its limit it drops the oldest lines, and counts them", () => {
  const buffer = new LogBuffer({ lines: 19, characters: Infinity });
  buffer.filter("1");
  buffer.add(Array.from({ length: 20 }, (_, i): Line => [i, "node-0", String(i)]));
  expect([buffer.dropped, buffer.lines[0]?.[2], buffer.shown[0]?.[2]]).toEqual([2, "2", "10"]);
});
