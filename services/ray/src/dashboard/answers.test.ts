import fc from "fast-check";
import { expect, test } from "vitest";
import { headline } from "./answers.ts";

test("whatever follows the first line of Ray's words stays out of the headline", () => {
  const first = fc.stringMatching(/^\w[\w .]*\w$/);
  const divider = fc.constantFrom("\n", ":\n", ":\r\n", "\r\n", ", last available logs (truncated):\n");
  const property = fc.property(first, divider, fc.string({ unit: "binary" }), (line, between, log) => {
    expect(headline(`\n${line}${between}${log}x`).trimEnd()).toBe(line);
  });
  fc.assert(property, { seed: 9, numRuns: 300 });
});
