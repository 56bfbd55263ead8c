import fc from "fast-check";
import { expect, test } from "vitest";
import { parseDuration } from "./duration.ts";

const seeded = { seed: 1, numRuns: 500 };

test.for<[string, number]>([
  ["90", 90],
  [" 90s\r\n", 90],
  ["1.5h", 5400],
  ["7d", 604_800],
  ["250ms", 0.25],
  ["0", 0],
])("%j is %d seconds", ([text, seconds]) => expect(parseDuration(text)).toBe(seconds));

test.for(["", "s", "-5s", "1w", "1 h", "1h30", "1.5", "1e3", "7D", "forever"])("%j is no duration", (text) =>
  expect(parseDuration(text)).toBeUndefined(),
);

test("parts add up", () => {
  fc.assert(
    fc.property(fc.nat(999), fc.nat(99), fc.nat(99), fc.nat(99), (d, h, m, s) => {
      expect(parseDuration(`${d}d${h}h${m}m${s}s`)).toBe(((d * 24 + h) * 60 + m) * 60 + s);
    }),
    seeded,
  );
});

test("any text gives a finite time that is not negative, or nothing", () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.stringMatching(/^[-.\dsmhd]{0,30}$/));
  fc.assert(
    fc.property(text, (each) => {
      const seconds = parseDuration(each) ?? 0;
      return Number.isFinite(seconds) && seconds >= 0;
    }),
    seeded,
  );
});
