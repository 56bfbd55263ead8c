import { readPodTemplate } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { gating, orRefusal } from "./review.ts";

test("any pod is allowed, or refused by the name of a field", async () => {
  const names = ["gpu", "gpumem", "gpucores", "gpumem-percentage"].map((name) => `nvidia.com/${name}`);
  const amount = fc.oneof(fc.nat(120), fc.constantFrom("1", "500m", "1e3", "1.5Gi", null), fc.jsonValue());
  const container = fc.record({
    name: fc.constant("main"),
    resources: fc.record({
      limits: fc.dictionary(fc.constantFrom("cpu", "amd.com/gpu", "volcano.sh/vgpu-number", ...names), amount, {
        maxKeys: 2,
      }),
    }),
  });
  const spec = fc.oneof(fc.record({ containers: fc.array(container, { maxLength: 2 }) }), fc.jsonValue());
  const noFit = { allowed: false, status: { code: 422, message: expect.stringMatching(/^spec\S*: /) } };
  const property = fc.asyncProperty(spec, async (spec) => {
    const verdict = await orRefusal(() => gating(readPodTemplate({ metadata: {}, spec }, ""), "gang", "group"));
    expect(verdict).toBeOneOf([expect.objectContaining({ allowed: true }), noFit]);
  });
  await fc.assert(property, { seed: 9, numRuns: 500 });
});
