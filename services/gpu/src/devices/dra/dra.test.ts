import { ResourceSlice } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Malformed } from "../report.ts";
import { DRA_DRIVER, draReport } from "./index.ts";

function read(name: string, memory: string) {
  const attributes = { type: { string: "gpu" }, uuid: { string: "GPU-1" } };
  const slice = ResourceSlice.schema.parse({
    apiVersion: "resource.k8s.io/v1",
    kind: "ResourceSlice",
    metadata: { name: "slice", uid: "uid", resourceVersion: "1", creationTimestamp: "2030-01-01T00:00:00Z" },
    spec: {
      driver: DRA_DRIVER,
      pool: { name: "pool", generation: 1, resourceSliceCount: 1 },
      devices: [{ name, attributes, capacity: { memory: { value: memory } } }],
    },
  });
  return draReport([slice])?.cards[0];
}

test("a card's index and memory are read in any unit", () => {
  const property = fc.property(fc.nat(255), fc.integer({ min: 1, max: 512 }), (index, gib) => {
    for (const memory of [`${gib}Gi`, `${gib * 1024}Mi`, String(gib * 2 ** 30)])
      expect(read(`gpu-${index}`, memory)).toMatchObject({
        index,
        memoryMiB: gib * 1024,
        address: `pool/gpu-${index}`,
      });
  });
  fc.assert(property, { seed: 9 });
});

test("any other name and memory give a usable card, or are reported as malformed", () => {
  const memory = fc.oneof(fc.string(), fc.stringMatching(/^-?\d{1,30}(\.\d)?(m|Mi|Ei|e400)?$/));
  const property = fc.property(fc.string(), memory, (name, memory) => {
    try {
      const card = read(name, memory);
      return card !== undefined && Number.isSafeInteger(card.memoryMiB) && card.memoryMiB > 0;
    } catch (error) {
      return error instanceof Malformed;
    }
  });
  fc.assert(property, { seed: 9, numRuns: 500 });
});
