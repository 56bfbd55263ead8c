import { customKinds } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { findKind, label, splitTarget } from "./kinds.ts";

test("any label that is printed is read back as its kind and name, in any letter case", () => {
  const name = fc.option(fc.string({ minLength: 1 }), { nil: undefined });
  const property = fc.property(fc.constantFrom(...customKinds), name, (kind, name) => {
    const [word, read] = splitTarget(label(kind.kind, name));
    expect(read).toBe(name);
    for (const spelling of [word, word.toUpperCase()]) expect(findKind(spelling, customKinds)).toBe(kind);
  });
  fc.assert(property, { seed: 9 });
});
