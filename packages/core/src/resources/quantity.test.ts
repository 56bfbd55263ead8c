import fc from "fast-check";
import { expect, test } from "vitest";
import { parseMilli, quantity, sumQuantities, toMilli, toUnits } from "./quantity.ts";

const seeded = { seed: 1, numRuns: 500 };

test.for<[string | number, number]>([
  ["0.5", 500],
  [0.5, 500],
  [".5", 500],
  ["500m", 500],
  ["1e3", 1_000_000],
  ["1E3", 1_000_000],
  ["1k", 1_000_000],
  ["1.5Gi", 1.5 * 2 ** 30 * 1000],
  ["+2.", 2000],
  ["1n", 1],
  [1e-7, 1],
  ["-1500u", -2],
])("%s is %d thousandths", ([text, milli]) => expect(toMilli(text)).toBe(milli));

test.for(["", ".", "Gi", "1GB", "1gi", "1 Gi", "1e", "0x10", "1e9999", "1,5", "١", Number.NaN, Infinity])(
  "%j is refused with the right form",
  (text) => expect(quantity.safeParse(text).error?.issues[0]?.message).toContain("write it like 2, 0.5, 500m or 1.5Gi"),
);

test("units are rounded up", () => expect(["1m", "1000m", "1001m", "1Ki"].map(toUnits)).toEqual([1, 1, 2, 1024]));

test("no text makes the parser throw", () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.stringMatching(/^[-+.\deEKMGimn]{0,12}$/));
  fc.assert(
    fc.property(text, (each) => ["bigint", "undefined"].includes(typeof parseMilli(each))),
    seeded,
  );
});

test("a sum reads back as the sum of its terms", () => {
  const amount = fc.tuple(fc.nat(99_999), fc.constantFrom("", ".5", "m", "k", "M", "Ki", ".25Gi", "e2"));
  const term = fc.record({ quantity: amount.map((parts) => parts.join("")), times: fc.nat(2000) });
  fc.assert(
    fc.property(fc.array(term), (terms) => {
      const exact = terms.reduce((sum, { quantity, times }) => sum + parseMilli(quantity)! * BigInt(times), 0n);
      expect(parseMilli(sumQuantities(terms))).toBe(exact);
    }),
    seeded,
  );
});
