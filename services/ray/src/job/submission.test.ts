import { InvalidSpec, orInvalid } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { rayJob } from "../ray.fixture.ts";
import { readWork } from "./submission.ts";

const { spec } = rayJob().stored();
const read = (entrypointResources: string) => readWork({ ...spec, entrypointResources }).entrypoint_resources;

test("any amounts in entrypointResources are read as written, with any line ending", () => {
  const amounts = fc.dictionary(fc.string({ unit: "grapheme" }), fc.double({ min: 0, max: 1e9, noNaN: true }));
  const property = fc.property(amounts, (written) => {
    expect(read(JSON.stringify(written, null, 2).replaceAll("\n", "\r\n"))).toEqual(written);
  });
  fc.assert(property, { seed: 9 });
});

test("any other text gives amounts that are not negative, or is refused by name", () => {
  const property = fc.property(fc.oneof(fc.string(), fc.json({ maxDepth: 1 })), (text) => {
    const result = orInvalid(() => read(text));
    if (result instanceof InvalidSpec) expect(result.field).toMatch(/^spec\.entrypointResources/);
    else for (const amount of Object.values(result ?? {})) expect(amount).toBeGreaterThanOrEqual(0);
  });
  fc.assert(property, { seed: 9, numRuns: 500 });
});
