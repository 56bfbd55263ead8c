import fc from "fast-check";
import { expect, test } from "vitest";
import { isAtLeast } from "./version.ts";

test("any release compares by its numbers, whatever surrounds them", () => {
  const release = fc.tuple(fc.nat(3), fc.nat(120));
  const [prefix, suffix] = [fc.constantFrom("", "v", " "), fc.constantFrom("", ".0", ".0.dev0", "rc1", ".1-py312\r\n")];
  const property = fc.property(release, release, prefix, suffix, ([a, b], [major, minor], before, after) => {
    expect(isAtLeast(`${before}${a}.${b}${after}`, major, minor)).toBe(a * 1000 + b >= major * 1000 + minor);
  });
  fc.assert(property, { seed: 9, numRuns: 500 });
});

test("text with no version in it is no release", () => {
  const property = fc.property(fc.stringMatching(/^[^.]*$/), (text) => !isAtLeast(text, 0, 0));
  fc.assert(property, { seed: 9 });
});
